"""Settings for where data lies."""

from pydantic import BaseModel, SecretStr


class BackendSettings(BaseModel, use_attribute_docstrings=True):
    database_url: SecretStr | None = None
    """The database of memories and the audit log. Default: `memory.db` in the data folder."""
    vault_url: SecretStr | None = None
    """The vault's database. Default: `vault.db` in the data folder."""
    ledger_url: SecretStr | None = None
    """The ledger's database, which backups leave out. Default: `keys/ledger.db` in the data folder."""
