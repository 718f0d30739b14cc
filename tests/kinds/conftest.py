"""One gateway serves most of these tests.

Each test has a subject of its own, and so sees only its own memories.
"""

import uuid

import pytest

from tests.support.gateway import Site


@pytest.fixture(scope="package")
def shared(tmp_path_factory):
    site = Site(
        tmp_path_factory.mktemp("kinds") / "data",
        many_valued_relations=["speaks"],
        ranked_writers=["boss"],
    )
    yield site
    site.close()


@pytest.fixture
def who():
    return f"cust-{uuid.uuid4().hex}"
