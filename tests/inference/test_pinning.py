import huggingface_hub
import pytest

from memwarden.errors import Unavailable
from memwarden.inference import fetch, is_pinned
from memwarden.stores.search import DEFAULT_EMBEDDER, DEFAULT_RERANKER, LocalEmbedder, Reranker

OTHER_COMMIT = "0" * 40


@pytest.fixture
def asked(tmp_path, monkeypatch):
    """An empty cache and a hub that is down. Gives the commits that the hub was asked for."""
    commits = []

    def refuse(_, revision):
        commits.append(revision)
        raise OSError

    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub, "list_repo_files", refuse)
    return commits


def test_the_released_vector_space_is_one_commit_and_another_commit_is_another_space():
    commit = fetch(DEFAULT_EMBEDDER).name
    released = "local:sentence-transformers/all-MiniLM-L6-v2"
    assert commit == "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
    assert LocalEmbedder().name == LocalEmbedder(f"{DEFAULT_EMBEDDER}@{commit}").name == released
    assert LocalEmbedder(f"{DEFAULT_EMBEDDER}@{OTHER_COMMIT}").name == f"{released}@{OTHER_COMMIT}"
    assert is_pinned(f"some/model@{OTHER_COMMIT}") and not is_pinned("some/model")


def test_after_the_download_at_the_start_no_search_tries_one(asked):
    reranker = Reranker(f"{DEFAULT_RERANKER}@{OTHER_COMMIT}")
    with pytest.raises(Unavailable):
        reranker.download()
    with pytest.raises(Unavailable, match="a request does not download it"):
        reranker.scores("question", ["passage"])
    assert asked == [OTHER_COMMIT]
