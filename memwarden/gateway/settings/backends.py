"""Settings for where data lies."""

from typing import Literal, Self

from pydantic import BaseModel, PositiveInt, SecretStr, model_validator


class BackendSettings(BaseModel, use_attribute_docstrings=True):
    """The databases, Redis and the vector index."""

    database_url: SecretStr | None = None
    """The database of memories and the audit log. Default: `memory.db` in the data folder."""
    database_owner_url: SecretStr | None = None
    """The same database, as the role that owns its tables. Give it to `init`, `move` and
    `restore`, and not to a server."""
    vault_url: SecretStr | None = None
    """The vault's database. Default: `vault.db` in the data folder."""
    ledger_url: SecretStr | None = None
    """The ledger's database, which backups leave out. Default: the vault's if on PostgreSQL, else
    `keys/ledger.db`."""
    ledger_owner_url: SecretStr | None = None
    """The ledger's database, as the role that owns its table. Give it to `init`, `move` and
    `restore`, and not to a server."""
    database_pool_size: PositiveInt = 8
    """The idle connections that a process keeps to each PostgreSQL database."""
    database_max_connections: PositiveInt = 32
    """The most connections that a process opens to each PostgreSQL database."""
    redis_url: SecretStr | None = None
    """Redis or Valkey, for working memory and rate limits. For a cluster, some of its nodes,
    as `redis://HOST:PORT,HOST:PORT`. For Sentinel, `redis+sentinel://HOST:PORT,HOST:PORT/NAME`."""
    vector_index: Literal["pgvector", "qdrant"] | None = None
    """An index for partitions too large for memory. It holds their vectors unsealed. `qdrant_url`
    implies `qdrant`."""
    vector_index_threshold: PositiveInt = 50_000
    """A partition with this many memories or more is searched through the vector index."""
    pgvector_url: SecretStr | None = None
    """The PostgreSQL database for pgvector. Default: `database_url`, whose dumps then hold unsealed
    vectors."""
    qdrant_url: SecretStr | None = None
    """A Qdrant server, or `file:///FOLDER` for its client's local mode, which serves one process
    only."""
    qdrant_api_key: SecretStr | None = None
    """The key for `qdrant_url`."""

    @model_validator(mode="after")
    def _check_back_ends(self) -> Self:
        if self.vector_index == "qdrant" and self.qdrant_url is None:
            raise ValueError("with `vector_index` qdrant, set `qdrant_url`")
        if self.vector_index == "pgvector" and (self.pgvector_url or self.database_url) is None:
            raise ValueError("with `vector_index` pgvector, set `pgvector_url`")
        if self.vector_index != "pgvector" and self.pgvector_url is not None:
            raise ValueError("with `pgvector_url`, set `vector_index` to pgvector")
        if self.ledger_owner_url is not None and self.ledger_url is None:
            raise ValueError("with `ledger_owner_url`, set `ledger_url`")
        return self
