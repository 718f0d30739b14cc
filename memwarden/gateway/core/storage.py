"""Where each store lies, and what the gateway's role may do there."""

from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import SecretStr
from sqlalchemy import MetaData

from memwarden.database import LEDGER, MEMORY, VAULT, Database
from memwarden.database.engine import Pool
from memwarden.errors import Unavailable
from memwarden.gateway.settings import Settings
from memwarden.stores.indexes import VectorIndex

if TYPE_CHECKING:
    from memwarden.stores.redis import Redis

_APPEND = "SELECT, INSERT"
_NARROWER = {
    "audit_entries": _APPEND,
    "audit_by_memory": _APPEND,
    "audit_by_subject": _APPEND,
    "audit_bundles": _APPEND,
    "audit_bundle_leaves": _APPEND,
    "audit_postings": _APPEND,
    "audit_callers": _APPEND,
    "audit_archived": "SELECT",  # archiving takes the tables' owner
    "audit_checkpoints": _APPEND,
    "audit_waiting": f"{_APPEND}, DELETE",  # a trigger refuses, until the entry is in the tree
    "audit_head": f"{_APPEND}, UPDATE",  # one row, and signed
    "ledger_events": _APPEND,
    "policies": _APPEND,
}


def location(
    settings: Settings, folder: Path, schema: MetaData, *, owner: bool = False
) -> str | Path:
    """A database's URL or file.

    With `owner`, the URL of the role that owns its tables, if the settings have one.
    """
    owner_url = _owner_url(settings, schema)
    if owner and owner_url:
        return owner_url
    if schema is MEMORY:
        return secret_text(settings.database_url) or folder / "memory.db"
    vault_url = secret_text(settings.vault_url)
    if schema is VAULT:
        return vault_url or folder / "vault.db"
    ledger_url = secret_text(settings.ledger_url)
    if ledger_url:
        return ledger_url
    if vault_url and vault_url.startswith("postgres"):
        return vault_url  # replicas need not share a folder
    return folder / "keys" / "ledger.db"


def open_database(settings: Settings, folder: Path, schema: MetaData) -> Database:
    """Open a database as the gateway's role, with its tables at this release's revision."""
    where = location(settings, folder, schema)
    pool = Pool(settings.database_pool_size, settings.database_max_connections)
    database = Database(where, schema, pool)
    try:
        if isinstance(where, Path):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            where.parent.mkdir(mode=0o700, exist_ok=True)
        database.migrate(_owner_url(settings, schema), _NARROWER)
    except OSError as error:
        database.close()
        raise Unavailable(f"Cannot use the data folder {folder}: {error.strerror}.") from None
    except Unavailable:
        database.close()
        if database.is_down():
            raise ServerDown(
                f"The {database.name} database failed: its server takes no connections. "
                "Check that it runs, and the host and port in its URL."
            ) from None
        raise
    except BaseException:
        database.close()
        raise
    return database


def open_redis(settings: Settings, installation: str) -> "Redis | None":
    """The Redis that the settings name, if any."""
    url = secret_text(settings.redis_url)
    if url is None:
        return None
    try:
        from memwarden.stores.redis import Redis
    except ImportError:
        raise Unavailable(
            "`redis_url` needs the `redis` extra: install memwarden[redis]."
        ) from None
    return Redis(url, installation)


def open_vector_index(settings: Settings, installation: str) -> VectorIndex | None:
    """The vector index that the settings name, if any."""
    if settings.vector_index == "pgvector":
        from memwarden.stores.indexes.pgvector import Pgvector

        pgvector_url = secret_text(settings.pgvector_url or settings.database_url)
        return Pgvector(pgvector_url or "", installation)
    url = secret_text(settings.qdrant_url)
    if url is None:
        return None
    try:
        from memwarden.stores.indexes.qdrant import Qdrant
    except ImportError:
        raise Unavailable(
            "`qdrant_url` needs the `qdrant` extra: install memwarden[qdrant]."
        ) from None
    return Qdrant(url, secret_text(settings.qdrant_api_key), installation)


class ServerDown(Unavailable):
    """A database's server cannot be reached, which waiting may mend."""


def secret_text(secret: SecretStr | None) -> str | None:
    """The text of a secret setting. None if it is unset or empty."""
    if not secret:
        return None
    return secret.get_secret_value()


def _owner_url(settings: Settings, schema: MetaData) -> str | None:
    if schema is MEMORY:
        return secret_text(settings.database_owner_url)
    if schema is LEDGER:
        return secret_text(settings.ledger_owner_url)
    return None
