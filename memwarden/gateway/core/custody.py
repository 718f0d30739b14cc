"""Where the root keys are kept, and whether an installation may start."""

from pathlib import Path

from memwarden.database import Database
from memwarden.errors import Unavailable
from memwarden.gateway.core.identifier_terms import profile_terms
from memwarden.gateway.settings import Settings
from memwarden.keyvault import Custody, FileCustody, Ledger, TransitCustody, Vault


def custody_for(folder: Path, settings: Settings) -> Custody:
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
    """Comes before the other databases are touched: they may be half replaced, or left behind by a move."""
    ledger = Ledger(database)
    if command := ledger.flags().get("unfinished"):
        raise Unavailable(
            f"A {command} is under way, or was interrupted. Run `memwarden {command}` again to finish it."
        )
    check_not_moved(ledger, settings)
    return ledger


def check_not_moved(ledger: Ledger, settings: Settings) -> None:
    if missing := [name for name in ledger.flags().get("moved", "").split() if getattr(settings, name) is None]:
        variables = " and ".join(f"MEMWARDEN_{name.upper()}" for name in missing)
        raise Unavailable(f"This installation has moved to PostgreSQL. Set {variables}.")


def open_vault(database: Database, ledger: Ledger, folder: Path, settings: Settings, *, create: bool) -> Vault:
    """A ledger that has served an installation shows that there was data, so no new vault is made beside it."""
    create = create and "installation" not in ledger.flags()
    vault = Vault(database, custody_for(folder, settings), create=create, terms_of=profile_terms)
    ledger.claim(vault.installation)
    return vault
