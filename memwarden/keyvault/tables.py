"""The vault's tables. Each `wrapped` column is sealed under the root epoch in the same row,
and under its tenant's key.

Rows that hold key material have a fixed size, because SQLite can leave stale copies of rows that
change size.

`wrapped` is sealed as `epoch-N`, with the context `TABLE/ID`. A fingerprint is 16 bytes of
HMAC-SHA-256 under a key from the installation's secret, or the tenant's. It is stored only wrapped,
or blinded by a second HMAC under a key from the root key.

- `root_epochs`: the `ticket` is `file`, a transit ciphertext, or `kms:v1:` and KMS's in base64.
- `constants`: the installation's secret. Under transit or KMS, also the signing key.
- `tenant_keys`, `record_secrets`: 32 bytes.
- `subject_keys`: by random handle, the 32-byte key and the fingerprint of the subject's id.
  `lookup` is that fingerprint, blinded.
- `profiles`: the subject's id and identifiers as JSON, sealed under the subject key.
- `profile_index`: blinded fingerprints of those, and of the words of names. Not wrapped.
- `token_maps`: a 4-byte count, that many term fingerprints, then the values as JSON, sealed under
  the record key.
- `blind_index`: blinded term fingerprints, by record key. Not wrapped.
"""

from typing import Any

from sqlalchemy import BigInteger, Column, Index, LargeBinary, Table, Text, text

from memwarden.database import VAULT, all_tenants, tenant_table


def _wrapped_table(name: str, *parts: Column[Any] | Index) -> Table:
    return tenant_table(
        name,
        VAULT,
        Column("id", Text, primary_key=True),
        Column("epoch", BigInteger, nullable=False),
        Column("wrapped", LargeBinary, nullable=False),
        *parts,
    )


EPOCHS = Table(
    "root_epochs",
    VAULT,
    Column("epoch", BigInteger, primary_key=True, autoincrement=False),
    Column("check_value", Text, nullable=False),  # tells the right root key from a wrong one
    Column("ticket", Text, nullable=False),  # what the custodian needs to hand the key back
    Column("backed_up", BigInteger, nullable=False),  # 1 once a backup needs no older epoch
)
CONSTANTS = _wrapped_table("constants")  # only `default` has any
# The key of each other tenant, by its id. These rows are `default`'s, under the root epoch alone.
TENANT_KEYS = _wrapped_table("tenant_keys")
SUBJECT_KEYS = _wrapped_table("subject_keys", Column("lookup", Text, nullable=False, unique=True))
Index("subject_keys_by_handle", all_tenants(SUBJECT_KEYS).c.id)  # to check against the ledger
# `indexed` is the epoch that blinds the profile's rows in `profile_index`, or 0 without rows.
PROFILES = _wrapped_table(
    "profiles",
    Column("indexed", BigInteger, nullable=False, server_default=text("0")),
    Index("profiles_by_indexed", "indexed"),
)
PROFILE_INDEX = tenant_table(
    "profile_index",
    VAULT,
    Column("handle", Text, primary_key=True),
    Column("digest", Text, primary_key=True),
    Index("profile_index_by_digest", "digest"),
    sqlite_with_rowid=False,
)
RECORD_SECRETS = _wrapped_table("record_secrets")
TOKEN_MAPS = _wrapped_table("token_maps")
BLIND_INDEX = tenant_table(
    "blind_index",
    VAULT,
    Column("key_id", Text, primary_key=True),
    Column("digest", Text, primary_key=True),
    Index("blind_index_by_digest", "digest"),
    sqlite_with_rowid=False,
)

WRAPPED = (CONSTANTS, TENANT_KEYS, SUBJECT_KEYS, PROFILES, RECORD_SECRETS, TOKEN_MAPS)
