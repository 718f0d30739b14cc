import pytest

from memwarden.database import VAULT, Database
from memwarden.keyvault import FileCustody, Vault


@pytest.fixture(params=["sqlite", "postgresql"])
def where(request, tmp_path):
    return (
        tmp_path / "vault.db"
        if request.param == "sqlite"
        else request.getfixturevalue("postgres").new_database()
    )


@pytest.fixture
def opener(tmp_path):
    """Opens a vault as another process would: with connections and root keys of its own."""
    databases = []

    def open_vault(where=tmp_path / "vault.db", custody=None, create=True):
        databases.append(Database(where, VAULT))
        databases[-1].migrate()
        return Vault(databases[-1], custody or FileCustody(tmp_path / "keys"), create=create)

    yield open_vault
    for database in databases:
        database.close()
