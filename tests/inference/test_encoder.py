import json
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from memwarden.errors import Unavailable
from memwarden.inference import Encoder, model_folder

REFERENCE = json.loads(Path(__file__).with_name("reference.json").read_text(encoding="utf-8"))
SMALL = "cross-encoder/ms-marco-MiniLM-L6-v2"


@pytest.mark.parametrize("reference", REFERENCE, ids=lambda reference: reference["model"])
def test_the_built_graph_agrees_with_transformers(reference):
    encoder = Encoder(reference["model"], reference["head"])
    for row in reference["rows"]:
        encoded = encoder.tokenizer.encode(row["input"])
        assert encoded.ids == row["ids"]
        ours, theirs = encoder.run([encoded.ids], [encoded.type_ids])[0], np.array(row["output"])
        if reference["head"] == "hidden":
            ours = ours.mean(axis=0)
        assert np.linalg.norm(ours - theirs) < (
            0.12 if reference["head"] == "hidden" else 0.05
        ) * np.linalg.norm(theirs)
        if reference["head"] == "tokens":
            assert (ours.argmax(axis=1) == theirs.argmax(axis=1))[1:-1].all()


def test_a_result_depends_on_neither_the_batch_nor_the_thread():
    encoder = Encoder(SMALL, "sequence")
    rows = [
        encoder.tokenizer.encode(text).ids
        for text in ("short", "a much longer text than the first one is")
    ]
    with ThreadPoolExecutor(4) as pool:
        alone = list(pool.map(lambda row: encoder.run([row])[0], rows * 4))
    assert np.allclose(np.tile(encoder.run(rows), (4, 1)), alone, atol=0.05)


def test_no_connection_is_opened_once_the_model_is_there(monkeypatch):
    folder = Encoder(SMALL, "sequence").folder
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: pytest.fail("looked up a host"))
    monkeypatch.setattr(socket.socket, "send", lambda *_: pytest.fail("used a connection"))
    monkeypatch.setattr("huggingface_hub.list_repo_files", lambda *_: pytest.fail("asked the hub"))
    assert Encoder(SMALL, "sequence").folder == Encoder(str(folder), "sequence").folder == folder


def test_racing_builders_leave_one_whole_graph(tmp_path, monkeypatch):
    monkeypatch.setenv("MEMWARDEN_CACHE", str(tmp_path))
    with ThreadPoolExecutor(3) as pool:
        outputs = list(
            pool.map(lambda _: Encoder(SMALL, "sequence").run([[101, 102]]).item(), range(3))
        )
    assert len(set(outputs)) == 1
    assert len([path for path in tmp_path.iterdir() if path.is_dir()]) == 1


def test_a_failed_build_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("MEMWARDEN_CACHE", str(tmp_path))
    with pytest.raises(Unavailable, match="suits the job"):
        Encoder("sentence-transformers/all-MiniLM-L6-v2", "tokens")
    assert not [path for path in tmp_path.iterdir() if path.is_dir()]


def test_a_wrong_folder_is_explained(tmp_path):
    with pytest.raises(Unavailable, match=r"has no config\.json"):
        model_folder(str(tmp_path), "config.json")
    with pytest.raises(Unavailable, match="neither a folder nor"):
        model_folder(str(tmp_path / "absent"), "config.json")
