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
    """Add the commands."""
    vault = commands.group("vault", "Rotate and retire root keys.", tenant=False)
    vault.add("status", status)
    vault.add("rotate", rotate)
    vault.add("retire", retire, asks=True)
    commands.add("backup", backup, tenant=False).add_argument(
        "folder", metavar="DIR", help="a new or empty folder"
    )
    parser = commands.add("restore", restore, asks=True, tenant=False)
    parser.add_argument("folder", metavar="DIR", help="a folder that `backup` wrote")
    parser.add_argument(
        "--unsafe-revive-erased-data",
        action="store_true",
        help="go on without the ledger: what was erased, deleted or revoked since the "
        "backup comes back",
    )
    parser = commands.add("move", move, asks=True, tenant=False)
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
        report(arguments, operate("GET /v1/vault"), _status_text)


def rotate(arguments: Arguments) -> None:
    """Make a new root key and move the vault to it, while serving.
    An unfinished rotation is resumed.
    """
    with operator(arguments) as operate:
        done = operate("POST /v1/vault/rotate")
    verb = "Rotated"
    if done["resumed"]:
        verb = "Finished the rotation"
    report(arguments, done, f"{verb}: {done['rows_moved']} rows moved.\n{_status_text(done)}")
    if done["custody"] == "file":
        key_file = folder_of(arguments) / "keys" / f"root-{done['epoch']}.key"
        say(f"Keep a copy of {key_file} apart from your backups.")


def retire(arguments: Arguments) -> None:
    """Destroy every root key but the newest.
    Earlier backups can no longer be restored, and earlier erasures become final.
    """
    with operator(arguments) as operate:
        before = operate("POST /v1/vault/retire", dry_run=True)
        say(
            f"This destroys every root key before epoch {before['epoch']}. No backup from before "
            "the rotation to that epoch can ever be restored again."
        )
        confirm(arguments, "Destroy them?")
        done = operate("POST /v1/vault/retire")
    text = f"Retired. Erasures that ended before epoch {done['epoch']} began are final."
    report(arguments, done, text)
    say("Destroy your own copies of the older root keys too: with one, old backups still open.")


def backup(arguments: Arguments) -> None:
    """Write a consistent backup, while serving.
    It never holds the root key, the signing key or the ledger.
    """
    from memwarden.gateway.installation import back_up, ledger_file

    destination = Path(arguments.folder).expanduser()
    keys = str(folder_of(arguments) / "keys")
    with open_pipeline(arguments) as pipeline:
        manifest = back_up(pipeline, destination)
        if pipeline.settings.transit_url:
            keys = "the transit engine"
        elif pipeline.settings.kms_alias:
            keys = "AWS KMS"
        ledger = ledger_file(pipeline) or "PostgreSQL"
    text = f"Backed up to {destination}, under root epoch {manifest['oldest_epoch']}."
    report(arguments, manifest, text)
    say(
        f"A restore also needs the root key and signing key (in {keys}) and the newest ledger "
        f"(in {ledger}). The backup leaves them out: keep them safe, and apart from it."
    )


def restore(arguments: Arguments) -> None:
    """Replace the databases with a backup. What was erased, deleted or revoked since stays so."""
    from memwarden.gateway import installation
    from memwarden.gateway.settings import Settings

    def ask(manifest: Json) -> None:
        say(
            "This replaces all memories, API keys, policies and the audit log with those of "
            f"{manifest['created_at']}. What was written since is lost: `memwarden audit export` "
            "saves the newer audit entries first."
        )
        confirm(arguments, "Restore?")

    folder = folder_of(arguments)
    source = Path(arguments.folder).expanduser()
    done = installation.restore(
        folder,
        Settings.load(folder),
        source,
        ask,
        unsafe_revive_erased_data=arguments.unsafe_revive_erased_data,
    )
    summary = (
        f"Restored the backup of {done['created_at']}, and replayed {done['events_replayed']} "
        f"ledger events.\nThe audit log goes on as {done['origin']}."
    )
    report(arguments, done, summary)
    _say_what_to_repeat(done)


def _say_what_to_repeat(done: Json) -> None:
    say("The policy is the backup's. If it was changed since, apply it again before serving.")
    if not done["ledger_complete"]:
        say(
            "The ledger was lost. Repeat every erasure, deletion, hold and revocation since the "
            "backup before serving."
        )
    for erasure_id in done["erasures_to_repeat"]:
        say(
            f"Erasure {erasure_id} lost its identifiers. Run `memwarden erase --identifier` for it "
            "again, once any hold on the person is lifted."
        )
    for subject in done["identifiers_to_correct"]:
        say(f"The identifiers of {subject} were corrected after the backup. Correct them again.")
    for memory_id in done["shredded_whole"]:
        say(f"Memory {memory_id} was shredded whole: an erased mention could not be cut from it.")
    for kind in ("hold", "restriction"):
        for one in done[f"{kind}s_to_repeat"]:
            say(
                f"The {kind} {one} is on a person who is newer than the backup, and protects "
                f"nobody. Their id is lost; `memwarden {kind} list` says who placed it, and when. "
                "Place it again, then lift this one."
            )


def move(arguments: Arguments) -> None:
    """Move an embedded installation to PostgreSQL. Its audit log goes on under the same origin."""
    from memwarden.gateway import installation
    from memwarden.gateway.settings import Settings

    folder = folder_of(arguments)

    def ask() -> None:
        say(
            f"This copies the installation in {folder} to PostgreSQL. "
            "Its files will never serve again."
        )
        confirm(arguments, "Move?")

    urls = {"database_url": arguments.database_url, "vault_url": arguments.vault_url}
    if arguments.ledger_url is not None:
        urls["ledger_url"] = arguments.ledger_url
    settings = Settings.load(folder, **urls)  # other settings, such as the owners', rely on these
    done = installation.move(folder, settings, urls, ask)
    text = f"Moved {done['rows']} rows. The log verifies: {done['entries']} entries."
    report(arguments, done, text)
    say(f"Set {', '.join(done['variables'])} to those URLs, and keep {folder / 'keys'}.")
    left_behind = " and ".join(done["left_behind"])
    say(f"Then delete {left_behind}: like a backup, they hold keys that no erasure reaches.")


def _status_text(vault: Json) -> str:
    custody = {"file": "a file", "transit": "transit", "kms": "AWS KMS"}[vault["custody"]]
    text = f"Root epoch {vault['epoch']}, with its key in {custody}."
    behind = vault["rows_behind"]
    older = ", ".join(map(str, vault["unretired_epochs"]))
    if behind:
        text += f"\n{behind} rows are still under an older key. Next: `memwarden vault rotate`."
    elif older:
        step = "`memwarden backup DIR`, then `vault retire`"
        if vault["backed_up"]:
            step = "`memwarden vault retire`"
        text += f"\nOlder epochs that are not retired: {older}. Next: {step}."
    return text
