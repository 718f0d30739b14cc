import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from memwarden.errors import Invalid, Unavailable
from memwarden.stores.search import LocalEmbedder, RemoteEmbedder, cosine, embeddable
from memwarden.stores.search.embedders import windows
from tests.stores.search.helpers import EMBEDDER


def test_importing_and_constructing_loads_no_model_library():
    code = (
        "import sys; from memwarden.stores.search import *; LocalEmbedder().name; Reranker();"
        "print(*{'onnxruntime', 'tokenizers', 'huggingface_hub', 'httpx'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


def test_shapes_and_meaning():
    empty, cat, long = EMBEDDER.documents(["", "A cat sleeps on the sofa.", "word " * 600])
    assert [(v.dtype, v.shape) for v in (empty, cat, long)] == [
        (np.int8, (chunks, 384)) for chunks in (1, 1, 3)
    ]
    assert (
        cosine(cat, EMBEDDER.query("kitten napping"))
        > 0.4
        > 0.15
        > cosine(cat, EMBEDDER.query("interest rates"))
    )


def test_a_vector_depends_neither_on_its_batch_nor_on_other_threads():
    texts = ["tea", "A much longer sentence about a kettle. " * 5, "日本語 [SEP] \x00"] * 2
    with ThreadPoolExecutor(3) as threads:
        alone = list(threads.map(lambda text: EMBEDDER.documents([text])[0], texts))
    assert all(map(np.array_equal, alone, EMBEDDER.documents(texts)))


@given(st.integers(0, 2000))
def test_chunks_cover_the_text_and_overlap_by_10_to_20_percent(length):
    chunks = [set(range(length)[window]) for window in windows(length, 254)]
    assert set().union(*chunks) == set(range(length))
    for number in range(1, len(chunks)):
        assert 0.1 <= len(chunks[number] & chunks[number - 1]) / 254 <= 0.2
        assert chunks[number] - chunks[number - 1]


def test_embeddable_drops_names_and_spells_out_other_types():
    assert embeddable("{{PERSON}} was born {{BIRTH_DATE}}") == "was born birth date"


def test_a_folder_is_named_by_its_weights(tmp_path):
    for name, weights in [("a", b"1"), ("b", b"1"), ("c", b"2")]:
        (tmp_path / name).mkdir()
        (tmp_path / name / "model.safetensors").write_bytes(weights)
    a, b, c = (LocalEmbedder(str(tmp_path / name)).name for name in "abc")
    assert a == b != c


@pytest.fixture
def endpoint():
    """A recording endpoint on loopback.

    It answers in reverse order, unless the test sets `reply`.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.requests.append((self.path, self.headers["Authorization"], body))
            data = [
                {"index": n, "embedding": [1.0, len(text) / 1024]}
                for n, text in enumerate(body["input"])
            ]
            status, reply = server.reply or (200, json.dumps({"data": data[::-1]}))
            self.send_response(status)
            self.end_headers()
            self.wfile.write(reply.encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.reply = [], None
        server.embedder = RemoteEmbedder(
            f"http://127.0.0.1:{server.server_port}/v1/", "small", "key"
        )
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.embedder.close()
        server.shutdown()


def test_remote_vectors_keep_their_order_across_chunks_and_batches(endpoint):
    empty, long, *rest = endpoint.embedder.documents(["", "x" * 1382, *["y" * 256] * 70])
    assert (empty.tolist(), long.tolist()) == ([[127, 0]], [[127, 127], [127, 64]])
    assert [vector.tolist() for vector in rest] == [[[127, 32]]] * 70
    seen = [(path, key, body["model"], len(body["input"])) for path, key, body in endpoint.requests]
    assert seen == [("/v1/embeddings", "Bearer key", "small", size) for size in (32, 32, 9)]
    assert endpoint.embedder.query("y" * 256).tolist() == [127, 32]


BAD_VECTORS = ["[]", '"secret"', "[NaN]", "[[1]]", "[null]", '["secret"]']


@pytest.mark.parametrize(
    "reply",
    [(500, "secret"), (302, ""), (200, "secret"), (200, "[]"), (200, '{"data": []}')]
    + [(200, f'{{"data": [{{"index": 0, "embedding": {vector}}}]}}') for vector in BAD_VECTORS],
)
def test_a_bad_reply_is_unavailable_and_not_echoed(endpoint, reply):
    endpoint.reply = reply
    with pytest.raises(Unavailable) as caught:
        endpoint.embedder.query("secret")
    assert "secret" not in str(caught.value)


def test_an_endpoint_that_has_stopped_is_unavailable(endpoint):
    endpoint.shutdown()
    endpoint.server_close()
    with pytest.raises(Unavailable, match="did not answer"):
        endpoint.embedder.query("tea")


def test_a_url_without_a_scheme_is_refused():
    with pytest.raises(Invalid, match="http"):
        RemoteEmbedder("/v1", "small")
