"""The three databases. Each package declares its own tables on one of these.

Columns are Text, BigInteger or LargeBinary only: statements run on the driver's cursor, with no
type conversion.
"""

from sqlalchemy import MetaData

MEMORY = MetaData(info={"name": "memory"})
VAULT = MetaData(info={"name": "vault", "holds_keys": True})
LEDGER = MetaData(info={"name": "ledger"})
