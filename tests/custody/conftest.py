import pytest

from tests.support.gateway import Site


@pytest.fixture
def urls(postgres):
    return {name: postgres.new_database() for name in ("database_url", "vault_url", "ledger_url")}


@pytest.fixture(params=["sqlite", "postgresql"])
def any_site(request, tmp_path):
    site = Site(
        tmp_path / "data",
        **(request.getfixturevalue("urls") if request.param == "postgresql" else {}),
    )
    yield site
    site.close()
