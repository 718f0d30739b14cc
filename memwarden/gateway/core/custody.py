"""Where the root keys are kept, and whether an installation may start."""

from pathlib import Path

from memwarden.database import Database
from memwarden.errors import Unavailable
from memwarden.gateway.core.identifier_terms import profile_terms
from memwarden.gateway.core.storage import secret_text
from memwarden.gateway.settings import Settings
from memwarden.keyvault import (
    Custody,
    FileCustody,
    KmsCustody,
    Ledger,
    TransitCustody,
    Vault,
    transit_login,
)


def custody_for(folder: Path, settings: Settings) -> Custody:
    """Who keeps the root keys: the transit engine or KMS if the settings say so, else files."""
    files = FileCustody(folder / "keys")
    if settings.kms_alias:
        return KmsCustody(files, settings.kms_alias)
    if not (settings.transit_url and settings.transit_key):
        return files
    return TransitCustody(
        files,
        url=settings.transit_url,
        login=transit_login.Login(_login_method(settings)),
        key=settings.transit_key,
        mount=settings.transit_mount,
        namespace=settings.transit_namespace,
        ca_file=settings.transit_ca_file,
    )


def _login_method(settings: Settings) -> transit_login.Method:
    mount = settings.transit_auth_mount
    if settings.transit_role_id:
        secret_id = secret_text(settings.transit_secret_id) or ""
        return transit_login.approle(settings.transit_role_id, secret_id, mount or "approle")
    if settings.transit_kubernetes_role:
        jwt_file = Path(settings.transit_kubernetes_token_file)
        role = settings.transit_kubernetes_role
        return transit_login.kubernetes(role, jwt_file, mount or "kubernetes")
    if settings.transit_token_file:
        return transit_login.token_file(Path(settings.transit_token_file))
    return transit_login.given_token(secret_text(settings.transit_token) or "")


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
