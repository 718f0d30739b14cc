"""`vault`, `backup`, `restore` and `move`."""

from pathlib import Path

from memwarden.gateway.doors.cli._support import (
    Arguments,
    Commands,
    confirm,
    folder_of,
    open_pipeline,
    operator,
    report,
    say,
)
from memwarden.model import Json


def register(commands: Commands) -> None:
    vault = commands.group("vault", "Rotate and retire root keys.")
    vault.add("status", status)
    vault.add("rotate", rotate)
    vault.add("retire", retire, asks=True)
    commands.add("backup", backup).add_argument(
        "folder", metavar="DIR", help="a new or empty folder"
    )
    parser = commands.add("restore", restore, asks=True)
    parser.add_argument("folder", metavar="DIR", help="a folder that `backup` wrote")
    parser.add_argument(
        "--unsafe-revive-erased-data",
        action="store_true",
        help="go on without the ledger: what was erased, deleted or revoked since the backup comes back",
    )
    parser = commands.add("move", move, asks=True)
    parser.add_argument(
        "--database-url",
        required=True,
        metavar="URL",
        help="an empty database for memories and audit",
    )
    parser.add_argument(
        "--vault-url", required=True, metavar="URL", help="an empty database for the vault"
    )
    parser.add_argument(
        "--ledger-url",
        metavar="URL",
        help="an empty database for the ledger (default: the vault's)",
    )


def status(arguments: Arguments) -> None:
    """Show the root epochs, and the next step of a rotation."""
    with operator(arguments) as operate:
        report(arguments, operate("GET /v1/vault"), _standing)


def rotate(arguments: Arguments) -> None:
    """Make a new root key and move the vault to it, while serving. An unfinished rotation is resumed."""
    with operator(arguments) as operate:
        done = operate("POST /v1/vault/rotate")
    verb = "Finished the rotation" if done["resumed"] else "Rotated"
    report(
        arguments, done, lambda _: f"{verb}: {done['rows_moved']} rows moved.\n{_standing(done)}"
    )
    if done["custody"] == "file":
        say(
            f"Keep a copy of {folder_of(arguments) / 'keys' / 'root'}-{done['epoch']}.key apart from your backups."
        )


def retire(arguments: Arguments) -> None:
    """Destroy every root key but the newest. Earlier backups die, and earlier erasures become final."""
    with operator(arguments) as operate:
        before = operate("POST /v1/vault/retire", dry_run=True)
        say(
            f"This destroys every root key before epoch {before['epoch']}. No backup from before the rotation to that "
            "epoch can ever be restored again."
        )
        confirm(arguments, "Destroy them?")
        done = operate("POST /v1/vault/retire")
    report(
        arguments,
        done,
        lambda _: f"Retired. Erasures that ended before epoch {done['epoch']} began are final.",
    )
    say("Destroy your own copies of the older root keys too: with one, old backups still open.")


def backup(arguments: Arguments) -> None:
    """Write a consistent backup, while serving. It never holds the root key, the signing key or the ledger."""
    from memwarden.gateway.installation import back_up, ledger_file

    destination = Path(arguments.folder).expanduser()
    with open_pipeline(arguments) as pipeline:
        manifest = back_up(pipeline, destination)
        keys = (
            "the transit engine" if pipeline.settings.transit_url else folder_of(arguments) / "keys"
        )
        ledger = ledger_file(pipeline) or "PostgreSQL"
    report(
        arguments,
        manifest,
        lambda _: f"Backed up to {destination}, under root epoch {manifest['oldest_epoch']}.",
    )
    say(
        f"A restore also needs the root key and signing key (in {keys}) and the newest ledger (in {ledger}). "
        "The backup leaves them out: keep them safe, and apart from it."
    )


def restore(arguments: Arguments) -> None:
    """Replace the databases with a backup. What was erased, deleted or revoked since stays so."""
    from memwarden.gateway.installation import restore
    from memwarden.gateway.settings import Settings

    def ask(manifest: Json) -> None:
        say(
            f"This replaces all memories, API keys, policies and the audit log with those of {manifest['created_at']}. "
            "What was written since is lost: `memwarden audit export` saves the newer audit entries first."
        )
        confirm(arguments, "Restore?")

    folder, unsafe = folder_of(arguments), arguments.unsafe_revive_erased_data
    source = Path(arguments.folder).expanduser()
    done = restore(folder, Settings.load(folder), source, ask, unsafe_revive_erased_data=unsafe)
    summary = f"Restored the backup of {done['created_at']}, and replayed {done['events_replayed']} ledger events."
    report(arguments, done, lambda _: f"{summary}\nThe audit log goes on as {done['origin']}.")
    say("The policy is the backup's. If it was changed since, apply it again before serving.")
    if not done["ledger_complete"]:
        say(
            "The ledger was lost. Repeat every erasure, deletion, hold and revocation since the backup before serving."
        )
    for erasure_id in done["erasures_to_repeat"]:
        say(
            f"Erasure {erasure_id} lost its identifiers. Run `memwarden erase --identifier` for it again, once any "
            "hold on the person is lifted."
        )
    for subject in done["identifiers_to_correct"]:
        say(f"The identifiers of {subject} were corrected after the backup. Correct them again.")
    for memory_id in done["shredded_whole"]:
        say(f"Memory {memory_id} was shredded whole: an erased mention could not be cut from it.")
    for kind in ("hold", "restriction"):
        for one in done[f"{kind}s_to_repeat"]:
            say(
                f"The {kind} {one} is on a person who is newer than the backup, and protects nobody. Their id is lost; "
                f"`memwarden {kind} list` says who placed it, and when. Place it again, then lift this one."
            )


def move(arguments: Arguments) -> None:
    """Move an embedded installation to PostgreSQL. Its audit log goes on under the same origin."""
    from memwarden.gateway.installation import move
    from memwarden.gateway.settings import Settings

    def ask() -> None:
        say(
            f"This copies the installation in {folder} to PostgreSQL. Its files will never serve again."
        )
        confirm(arguments, "Move?")

    folder, names = folder_of(arguments), ("database_url", "vault_url", "ledger_url")
    urls = {name: url for name in names if (url := getattr(arguments, name)) is not None}
    done = move(folder, Settings.load(folder), urls, ask)
    report(
        arguments,
        done,
        lambda _: f"Moved {done['rows']} rows. The log verifies: {done['entries']} entries.",
    )
    say(f"Set {', '.join(done['variables'])} to those URLs, and keep {folder / 'keys'}.")
    say(
        f"Then delete {' and '.join(done['left_behind'])}: like a backup, they hold keys that no erasure reaches."
    )


def _standing(vault: Json) -> str:
    lines = [
        f"Root epoch {vault['epoch']}, with its key in {'a file' if vault['custody'] == 'file' else 'transit'}."
    ]
    if vault["rows_behind"]:
        lines.append(
            f"{vault['rows_behind']} rows are still under an older key. Next: `memwarden vault rotate`."
        )
    elif older := ", ".join(map(str, vault["unretired_epochs"])):
        step = (
            "`memwarden vault retire`"
            if vault["backed_up"]
            else "`memwarden backup DIR`, then `vault retire`"
        )
        lines.append(f"Older epochs that are not retired: {older}. Next: {step}.")
    return "\n".join(lines)
