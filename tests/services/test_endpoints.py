"""Model endpoints, OPA, Vault and Qdrant, as their documentation describes them."""

from contextlib import closing, suppress

import pytest

from memwarden.errors import Unavailable
from memwarden.policies import Veto
from memwarden.stores.indexes.qdrant import Qdrant
from memwarden.stores.search import RemoteEmbedder
from tests.support.endpoint import answering
from tests.support.gateway import Site
from tests.support.servers import free_port
from tests.upkeep.helpers import completion, upkeep, write

CALLS = ["Oren Tavish asked about the invoice", "Oren Tavish wants the invoice sent again"]


def site_with_episodes(folder, url):
    site = Site(folder, chat_url=url, chat_model="thinker")
    for text in CALLS:
        write(site, text)
    return closing(site)


def test_a_reasoning_model_is_asked_without_the_parameters_that_it_refuses(tmp_path):
    def reply(method, path, body):
        if "max_tokens" in body or "temperature" in body:
            return 400, {"error": {"code": "unsupported_parameter", "param": "max_tokens"}}
        return completion("{{PERSON_1}} cares about invoices")

    with answering(reply) as url, site_with_episodes(tmp_path, url) as site:
        model = upkeep(site.admin)["model"]
    assert model == {"sent": 2, "waiting": 0, "bad_replies": 0, "error": None}


def test_a_request_that_the_endpoint_always_refuses_is_an_error(tmp_path):
    with answering(lambda *_: (400, {})) as url, site_with_episodes(tmp_path, url) as site:
        assert "refused a request (400)" in upkeep(site.admin)["model"]["error"]


def test_an_embedder_may_omit_index_zero_take_32_texts_and_ask_for_a_pause():
    statuses = [429, 429]

    def reply(method, path, body):
        if statuses:
            return statuses.pop(), {}
        if len(body["input"]) > 32:
            return 413, {}
        data = [{"index": n, "embedding": [1.0, n]} for n in range(len(body["input"]))]
        del data[0]["index"]
        return 200, {"data": data}

    with answering(reply) as url, closing(RemoteEmbedder(url, "model")) as embedder:
        vectors = embedder.documents(["text"] * 70)
    assert len(vectors) == 70
    assert [vectors[n][0][1] == 0 for n in (0, 1, 32, 33)] == [True, False, True, False]


def ask_embedder(url, folder):
    RemoteEmbedder(url, "model").query("text")


def ask_opa(url, folder):
    Veto(url).ping()


def ask_vault(url, folder):
    Site(folder, transit_url=url, transit_token="token", transit_key="key")


def ask_qdrant(url, folder):
    Qdrant(url, None, "test").ping()


def ask_chat(url, folder):
    with site_with_episodes(folder, url) as site:
        upkeep(site.admin)


@pytest.mark.parametrize("ask", [ask_embedder, ask_opa, ask_vault, ask_qdrant, ask_chat])
def test_a_proxy_carries_https_and_never_plain_http(ask, tmp_path, monkeypatch, site):
    site.pipeline.warm()  # so that no model is fetched through the proxy
    seen = []

    def proxy(method, path, body):
        seen.append(method)
        return 502, {}

    nowhere = f"127.0.0.1:{free_port()}"
    with answering(proxy) as url:
        for name in ("http_proxy", "https_proxy", "all_proxy"):
            monkeypatch.setenv(name, url)
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        with suppress(Unavailable):
            ask(f"http://{nowhere}", tmp_path / "plain")
        assert seen == []
        with suppress(Unavailable):
            ask(f"https://{nowhere}", tmp_path / "secure")
        assert set(seen) == {"CONNECT"}


def test_qdrant_gets_the_indexes_that_a_failed_creation_left_out():
    collections = {}

    def reply(method, path, body):
        parts = path.partition("?")[0].strip("/").split("/")
        result = {"collections": [{"name": name} for name in collections]}
        if method == "PUT" and len(parts) == 2:
            collections[parts[1]] = {}
            return 500, {}  # it was made, and the answer was lost
        if method == "PUT":
            collections[parts[1]][body["field_name"]] = {"data_type": "keyword", "points": 0}
            result = {"operation_id": 1, "status": "completed"}
        elif len(parts) == 2:
            result = collection_info(collections[parts[1]])
        return 200, {"result": result, "status": "ok", "time": 0}

    with answering(reply) as url, closing(Qdrant(url, None, "test")) as index:
        with pytest.raises(Unavailable):
            index.create("space", 4)
        assert not index.has("space")
        index.create("space", 4)
        assert index.has("space")
    assert "partition" in collections["memwarden_test_space"]


def collection_info(payload_schema):
    optimizer = {"default_segment_number": 0, "flush_interval_sec": 5}
    hnsw = {"m": 16, "ef_construct": 100, "full_scan_threshold": 10000}
    return {
        "status": "green",
        "optimizer_status": "ok",
        "segments_count": 1,
        "config": {"params": {}, "hnsw_config": hnsw, "optimizer_config": optimizer},
        "payload_schema": payload_schema,
    }


def test_an_https_url_without_a_port_means_443():
    with closing(Qdrant("https://qdrant.invalid", None, "test")) as index:
        assert index._client._client.rest_uri == "https://qdrant.invalid:443"
