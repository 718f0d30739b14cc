"""Move an embedded installation to PostgreSQL.

The log keeps its origin, so the old files must never serve again.

1. Check that the targets are empty, or hold an earlier attempt at this same move. Ask.
2. Bar gateways from starting, and copy the tables.
3. Verify the copy of the log against the last checkpoint of the original.
4. Record in the ledger that the installation has moved. Until then the old files are the
   installation, and are whole.
"""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from pydantic import SecretStr

from memwarden.database import Database
from memwarden.database.copying import copy_tables, has_rows, snapshot
from memwarden.database.maintenance import is_absent
from memwarden.errors import Conflict, Invalid
from memwarden.gateway.actions.admin.backup.storage import Storage, audited, pointed_at
from memwarden.gateway.core.registry import actions
from memwarden.gateway.core.services import Services
from memwarden.gateway.settings import Settings
from memwarden.model import Json, system_clock

Pairs = list[tuple[Database, Database]]  # each old database, with the one that it moves to


def move(
    folder: Path, settings: Settings, urls: dict[str, str], confirm: Callable[[], object]
) -> Json:
    """`urls` has `database_url`, `vault_url` and perhaps `ledger_url`, as they will be set."""
    actions()  # their modules declare the tables
    # The variables may already name the targets. What is moved is always the folder's own files.
    embedded = pointed_at(settings, dict.fromkeys(urls))
    moved = settings.model_copy(update={name: SecretStr(url) for name, url in urls.items()})
    with closing(Storage(folder, embedded)) as source, closing(Storage(folder, moved)) as target:
        pairs = [(source.vault, target.vault), (source.memory, target.memory)]
        ledger_stays = settings.ledger_url is not None and "ledger_url" not in urls
        if not ledger_stays:
            pairs.append((source.ledger.database, target.ledger.database))
        attempt = _check(source, target, pairs)  # 1
        confirm()
        with closing(Services(folder, embedded, system_clock, create=False)) as services:
            services.outbox.flush()
            audited(services, "move", {"moved": sorted(urls)})
            copied_log = services.log.on(target.memory)
            checkpoint = services.log.checkpoint()
        with source.barred("move"):  # 2
            try:
                source.ledger.set_flags(moving=attempt)
                rows = _copy(pairs)
                verified = copied_log.verify(checkpoint)  # 3
                for ledger in (target.ledger, source.ledger):  # 4
                    ledger.set_flags(unfinished=None, moved=" ".join(sorted(urls)), moving=None)
            except BaseException:
                source.ledger.set_flags(unfinished=None)
                raise
    return {
        "rows": rows,
        "entries": verified.entries,
        "origin": checkpoint.split("\n")[0],
        "variables": [f"MEMWARDEN_{name.upper()}" for name in urls],
        "left_behind": [str(source.memory.path), str(source.vault.path)],
    }


def _copy(pairs: Pairs) -> int:
    rows = 0
    for old, new in pairs:
        with snapshot(old) as connection:
            rows += sum(copy_tables(connection, new).values())
    return rows


def _check(source: Storage, target: Storage, pairs: Pairs) -> str:
    """Returns a name for this set of targets, with no password in it."""
    if any(new.path is not None for _, new in pairs):
        raise Invalid("The URLs to move to must start with postgresql://.")
    places = [_place_of(new) for _, new in pairs]
    if places.count(_place_of(target.memory)) > 1:
        raise Invalid(
            "Give the memories a database of their own: the vault and the ledger are kept apart "
            "from them."
        )
    if any(map(is_absent, (source.vault, source.memory, source.ledger.database))):
        raise Conflict("The data folder has no embedded installation to move. Check --data.")
    source.check_unused()
    flags = source.ledger.flags()
    if "moved" in flags:
        raise Conflict("This installation has moved already. Its old files are out of date.")
    attempt = " ".join(places)
    for _, new in pairs:
        target.prepare(new)
        if flags.get("moving") != attempt and has_rows(new):
            raise Conflict(f"The {new.name} database to move to is not empty. Name a new one.")
    if flags.get("unfinished") == "move":  # it was killed, and had not touched the old files
        source.ledger.set_flags(unfinished=None)
    return attempt


def _place_of(database: Database) -> str:
    url = database.engine.url
    return f"{url.host}:{url.port}/{url.database}"
