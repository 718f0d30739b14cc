"""Where the root keys are kept, and whether an installation may start."""

from pathlib import Path

from memwarden.database import Database
from memwarden.errors import Unavailable
from memwarden.gateway.core.identifier_terms import profile_terms
from memwarden.gateway.settings import Settings
from memwarden.keyvault import Custody, FileCustody, Ledger, TransitCustody, Vault


def custody_for(folder: Path, settings: Settings) -> Custody:
    """Who keeps the root keys: the transit engine if the settings name one, else files."""
    files = FileCustody(folder / "keys")
    if not (settings.transit_url and settings.transit_token and settings.transit_key):
        return files
    return TransitCustody(
        files,
        url=settings.transit_url,
        token=settings.transit_token.get_secret_value(),
        key=settings.transit_key,
        mount=settings.transit_mount,
        namespace=settings.transit_namespace,
        ca_file=settings.transit_ca_file,
    )


def open_ledger(database: Database, settings: Settings) -> Ledger:
    """Open it before the other databases, which may be half restored or left behind by a move."""
    ledger = Ledger(database)
    command = ledger.flags().get("unfinished")
    if command:
        raise Unavailable(
            f"A {command} is under way, or was interrupted. "
            f"Run `memwarden {command}` again to finish it."
        )
    check_not_moved(ledger, settings)
    return ledger


def check_not_moved(ledger: Ledger, settings: Settings) -> None:
    """Refuse the old files of an installation that has moved to PostgreSQL."""
    missing = []
    for name in ledger.flags().get("moved", "").split():
        if getattr(settings, name) is None:
            missing.append(f"MEMWARDEN_{name.upper()}")
    if missing:
        variables = " and ".join(missing)
        raise Unavailable(f"This installation has moved to PostgreSQL. Set {variables}.")


def open_vault(
    database: Database, ledger: Ledger, folder: Path, settings: Settings, *, create: bool
) -> Vault:
    """Open the vault. No new one is made beside a ledger that has served an installation."""
    create = create and "installation" not in ledger.flags()
    vault = Vault(database, custody_for(folder, settings), create=create, terms_of=profile_terms)
    ledger.claim(vault.installation)
    return vault
