import pytest

from tests.backends import stack


@pytest.fixture(scope="session")
def valkey(tmp_path_factory):
    with stack.valkey(tmp_path_factory.mktemp("valkey")) as server:
        yield server


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    with stack.valkey_cluster(tmp_path_factory.mktemp("cluster")) as nodes:
        yield nodes
