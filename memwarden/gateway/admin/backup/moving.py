"""Move an embedded installation to PostgreSQL. The log keeps its origin, so the old files must never serve again.

1. Check that the targets are empty, or hold an earlier attempt at this same move. Ask.
2. Bar gateways from starting, and copy the tables.
3. Verify the copy of the log against the last checkpoint of the original.
4. Record in the ledger that the installation has moved. Until then the old files are the installation, and are whole.
"""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from pydantic import SecretStr

from memwarden.audit import AuditLog
from memwarden.database import Database
from memwarden.errors import Conflict, Invalid
from memwarden.gateway.admin.backup.copying import copy_tables, has_rows, snapshot
from memwarden.gateway.admin.backup.storage import Storage, audited, is_absent
from memwarden.gateway.core.parts import Parts
from memwarden.gateway.core.registry import actions
from memwarden.gateway.settings import Settings
from memwarden.model import Json, system_clock


def move(folder: Path, settings: Settings, urls: dict[str, str], confirm: Callable[[], object]) -> Json:
    """`urls` has the settings `database_url`, `vault_url` and perhaps `ledger_url`, as they will be."""
    actions()  # their modules declare the tables
    # The variables may already name the targets. What is moved is always the folder's own files.
    embedded = settings.model_copy(update=dict.fromkeys(urls))
    moved = settings.model_copy(update={name: SecretStr(url) for name, url in urls.items()})
    with closing(Storage(folder, embedded)) as source, closing(Storage(folder, moved)) as target:
        pairs = [(source.vault, target.vault), (source.memory, target.memory)]
        pairs += [(source.ledger.database, target.ledger.database)] if "ledger_url" in urls else []
        attempt = _check(source, pairs)  # 1
        confirm()
        with closing(Parts(folder, embedded, system_clock, create=False)) as parts:
            parts.outbox.flush()
            audited(parts, "move", {"moved": sorted(urls)})
            signer, checkpoint = parts.signer, parts.log.checkpoint()
        with source.barred("move"):  # 2
            try:
                source.ledger.set_flags(moving=attempt)
                rows = 0
                for old, new in pairs:
                    with snapshot(old) as connection:
                        rows += sum(copy_tables(connection, new).values())
                verified = AuditLog(target.memory, signer).verify(checkpoint)  # 3
                done = {"moved": " ".join(sorted(urls)), "moving": None}  # 4
                if "ledger_url" in urls:
                    target.ledger.set_flags(unfinished=None, **done)
                source.ledger.set_flags(unfinished=None, **done)
            except BaseException:
                source.ledger.set_flags(unfinished=None)
                raise
    return {
        "rows": rows,
        "entries": verified.entries,
        "origin": checkpoint.split("\n")[0],
        "variables": [f"MEMWARDEN_{name.upper()}" for name in urls],
        "left_behind": [str(old.path) for old, _ in pairs[:2]],
    }


def _check(source: Storage, pairs: list[tuple[Database, Database]]) -> str:
    """Returns a name for this set of targets, with no password in it."""
    if any(new.path is not None for _, new in pairs):
        raise Invalid("The URLs to move to must start with postgresql://.")
    places = [f"{new.engine.url.host}:{new.engine.url.port}/{new.engine.url.database}" for _, new in pairs]
    if len(set(places)) < len(places):
        raise Invalid("Give each URL a database of its own: the vault and the ledger are kept apart from the memories.")
    if any(is_absent(old) for old, _ in pairs) or is_absent(source.ledger.database):
        raise Conflict("The data folder has no embedded installation to move. Check --data.")
    source.check_unused()
    flags, attempt = source.ledger.flags(), " ".join(places)
    if "moved" in flags:
        raise Conflict("This installation has moved already. Its old files are out of date.")
    for _, new in pairs:
        new.migrate()
        if flags.get("moving") != attempt and has_rows(new):
            raise Conflict(f"The {new.name} database to move to is not empty. Name a new one.")
    if flags.get("unfinished") == "move":  # it was killed, and had not touched the old files
        source.ledger.set_flags(unfinished=None)
    return attempt
