from contextlib import closing

import pytest

from tests.support.gateway import Site


@pytest.fixture(params=["sqlite", "postgresql"])
def any_site(request, tmp_path):
    settings = (
        {"database_url": request.getfixturevalue("postgres").new_database()}
        if request.param != "sqlite"
        else {}
    )
    with closing(Site(tmp_path / "data", **settings)) as site:
        yield site
