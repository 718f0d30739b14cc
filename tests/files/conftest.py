import pytest

from memwarden.gateway.doors.cli.files import ReadOptions, read_memories


@pytest.fixture(scope="session")
def save(tmp_path_factory):
    path = tmp_path_factory.mktemp("files") / "sample"

    def save(content):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture(scope="session")
def read(save):
    def read(content, reader=read_memories, **options):
        return list(reader(save(content), ReadOptions(**options)))

    return read
