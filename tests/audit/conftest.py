import pytest

from memwarden.audit import AuditLog
from tests.audit.support import SIGNER, open_database


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request, tmp_path):
    return (
        tmp_path / "memory.db"
        if request.param == "sqlite"
        else request.getfixturevalue("postgres").new_database()
    )


@pytest.fixture
def database(url):
    database = open_database(url)
    yield database
    database.close()


@pytest.fixture
def log(database):
    return AuditLog(database, SIGNER)
