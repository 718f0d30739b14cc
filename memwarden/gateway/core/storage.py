"""Where each store lies, and what the gateway's role may do there."""

from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import SecretStr
from sqlalchemy import MetaData

from memwarden.database import LEDGER, MEMORY, VAULT, Database
from memwarden.errors import Unavailable
from memwarden.gateway.settings import Settings
from memwarden.stores.indexes import VectorIndex

if TYPE_CHECKING:
    from memwarden.stores.redis import Redis

_APPEND = "SELECT, INSERT"
_NARROWER = {
    **dict.fromkeys(("audit_entries", "audit_by_memory", "audit_by_subject", "audit_checkpoints"), _APPEND),
    "audit_waiting": f"{_APPEND}, DELETE",  # a trigger refuses, until the entry has its place in the log
    "audit_head": f"{_APPEND}, UPDATE",  # one row, and signed
    "ledger_events": _APPEND,
    "policies": _APPEND,
}


def location(settings: Settings, folder: Path, schema: MetaData, *, owner: bool = False) -> str | Path:
    """A database's URL or file. With `owner`, the URL of the role that owns its tables, if the settings have one."""
    if owner and (url := _owner_url(settings, schema)):
        return url
    if schema is MEMORY:
        return _plain(settings.database_url) or folder / "memory.db"
    vault = _plain(settings.vault_url)
    if schema is VAULT:
        return vault or folder / "vault.db"
    shared = vault if vault and vault.startswith("postgres") else None  # replicas need not share a folder
    return _plain(settings.ledger_url) or shared or folder / "keys" / "ledger.db"


def open_database(settings: Settings, folder: Path, schema: MetaData) -> Database:
    """Open a database as the gateway's role, with its tables at this release's revision."""
    where = location(settings, folder, schema)
    database = Database(where, schema)
    try:
        if isinstance(where, Path):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            where.parent.mkdir(mode=0o700, exist_ok=True)
        database.migrate(_owner_url(settings, schema), _NARROWER)
    except OSError as error:
        database.close()
        raise Unavailable(f"Cannot use the data folder {folder}: {error.strerror}.") from None
    except BaseException:
        database.close()
        raise
    return database


def open_redis(settings: Settings, installation: str) -> "Redis | None":
    if (url := _plain(settings.redis_url)) is None:
        return None
    try:
        from memwarden.stores.redis import Redis
    except ImportError:
        raise Unavailable("`redis_url` needs the `redis` extra: install memwarden[redis].") from None
    return Redis(url, installation)


def open_vector_index(settings: Settings, installation: str) -> VectorIndex | None:
    if settings.vector_index == "pgvector":
        from memwarden.stores.indexes.pgvector import Pgvector

        return Pgvector(_plain(settings.pgvector_url or settings.database_url) or "", installation)
    if (url := _plain(settings.qdrant_url)) is None:
        return None
    try:
        from memwarden.stores.indexes.qdrant import Qdrant
    except ImportError:
        raise Unavailable("`qdrant_url` needs the `qdrant` extra: install memwarden[qdrant].") from None
    return Qdrant(url, _plain(settings.qdrant_api_key), installation)


def _owner_url(settings: Settings, schema: MetaData) -> str | None:
    return _plain({MEMORY: settings.database_owner_url, LEDGER: settings.ledger_owner_url}.get(schema))


def _plain(url: SecretStr | None) -> str | None:
    return url.get_secret_value() if url else None
