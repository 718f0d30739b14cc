"""What a vector index is given, what it is trusted with, and that its deletes are never lost."""

import json
import select
import socket
from contextlib import closing

import pytest

from memwarden.errors import Invalid, Unavailable
from memwarden.gateway.actions.compliance.erasure_worker import finish_erasures
from memwarden.gateway.actions.memories import candidates
from memwarden.gateway.core import external_index as large_module
from memwarden.stores import external_copies
from memwarden.stores.indexes import Where
from tests.backends.stack import ids, run_jobs, sql
from tests.support.gateway import CALL, Site

TOPICS = [
    "tea",
    "bicycles",
    "invoices",
    "gardening",
    "jazz",
    "sailing",
    "chess",
    "baking",
    "taxes",
    "hiking",
]


@pytest.fixture(params=["pgvector", "qdrant"])
def site(request, tmp_path):
    if request.param == "pgvector":
        url = request.getfixturevalue("postgres").new_vector_database()
        settings = {"vector_index": "pgvector", "pgvector_url": url}
    else:
        settings = {"qdrant_url": (tmp_path / "qdrant").as_uri()}
    with closing(Site(tmp_path / "data", vector_index_threshold=10, **settings)) as site:
        rows = [
            {"text": f"Enjoys {topic}", "subjects": ["u1"], "metadata": {"n": n}}
            for n, topic in enumerate(TOPICS)
        ]
        site.written = dict(zip(TOPICS, site.support.remember_batch(rows), strict=True))
        site.support.recall("tea", subject="u1")
        run_jobs(site)
        yield site


def points(site):
    """All that the index holds, read past the gateway."""
    if url := site.settings.get("pgvector_url"):
        tables = sql(url, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
        return [
            row[0] for (table,) in tables for row in sql(url, f"SELECT to_jsonb(t) FROM {table} t")
        ]
    client = site.services.records.external_index.index._client
    found = [
        client.scroll(one.name, limit=1000, with_vectors=True)[0]
        for one in client.get_collections().collections
    ]
    return [point.payload | {"vector": point.vector} for page in found for point in page]


def indexed(site):
    return sorted(point["memory_id"] for point in points(site))


def best(site, query, **fields):
    return site.support.recall(query, subject="u1", **{"limit": 1, **fields})[0].id


def test_only_large_partitions_are_indexed_and_nothing_readable(site):
    site.support.remember(CALL, subjects=["small"])
    site.support.recall("called", subject="small")
    fields = {"kind": "working", "session": "chat-77", "task": "refund-9", "scope": "team"}
    memory = site.support.remember(CALL, subjects=["u1"], **fields)
    run_jobs(site)
    assert indexed(site) == sorted({memory.id, *ids(site.written.values())})
    held = json.dumps(points(site))
    assert not [
        word
        for word in ("John", "called", "u1", "chat-77", "refund-9", "desk", "support-1")
        if word in held
    ]


def test_neither_a_search_nor_a_write_opens_the_partition(site, monkeypatch):
    call = site.support.remember(CALL, subjects=["u1"])
    run_jobs(site)
    library, opened = site.services.records, []
    real = library.open
    monkeypatch.setattr(
        library,
        "open",
        lambda rows, *more: opened.extend(row.id for row in rows) or real(rows, *more),
    )
    monkeypatch.setattr(candidates, "NEAREST", (2,))
    assert best(site, "music") == site.written["jazz"].id
    assert best(site, "555-123-4567") == call.id
    site.support.remember("Plays the oboe", subjects=["u1"], key="instrument")
    site.support.remember("Hello", subjects=["u1"], kind="working", session="s")
    assert len(set(opened) & ids(site.written.values())) <= 4
    assert library.cache.nbytes == 0


def test_filters_are_pushed_down_and_a_narrow_one_misses_nothing(site, monkeypatch):
    monkeypatch.setattr(candidates, "NEAREST", (2,))
    task = site.support.remember("Owns a teapot", subjects=["u1"], task="t1")
    site.agent.remember_batch([{"text": "Enjoys tea", "subjects": ["u1"], "task": "t1"}] * 3)
    run_jobs(site)
    assert best(site, "Enjoys tea", metadata={"n": 8}, min_relevance=0) == site.written["taxes"].id
    monkeypatch.delattr(large_module.LargePartition, "pages")
    assert best(site, "Enjoys tea", task="t1") == task.id


def test_a_hit_from_the_index_is_not_trusted(site, monkeypatch):
    private = site.agent.remember("Enjoys tea", subjects=["u1"])
    elsewhere = site.support.remember("Enjoys tea", subjects=["u2"])
    run_jobs(site)
    tea = site.written["tea"].id
    monkeypatch.setattr(
        site.services.records.external_index.index,
        "nearest",
        lambda *_: [private.id, elsewhere.id, "junk", tea],
    )
    assert ids(site.support.recall("Enjoys tea", subject="u1")) == {tea}


def test_an_update_a_move_and_a_delete_leave_no_old_vector(site):
    tea, jazz, chess = (site.written[topic].id for topic in ("tea", "jazz", "chess"))
    [before] = [point["vector"] for point in points(site) if point["memory_id"] == tea]
    site.support.update(tea, text="Repairs clocks")
    site.support.update(jazz, subjects=["u2"])
    site.support.forget(chess)
    run_jobs(site)
    assert indexed(site) == sorted(ids(site.written.values()) - {jazz, chess})
    assert before not in [point["vector"] for point in points(site)]


def test_a_receipt_waits_until_the_deletes_are_confirmed(site, monkeypatch):
    def down(*_):
        raise Unavailable("down")

    with monkeypatch.context() as patch:
        patch.setattr(type(site.services.records.external_index.index), "delete", down)
        receipt = site.officer.erase("u1")
        assert (receipt["status"], len(points(site))) == ("running", 10)
        assert site.support.recall("tea", subject="u1") == []
    site.restart()
    finish_erasures(site.services)
    receipt = site.officer.call("GET /v1/erasures/{id}", id=receipt["id"])
    assert (receipt["status"], receipt["stores"]["vector_index"]) == (
        "erased",
        {"count": 10, "method": "deleted"},
    )
    assert points(site) == []


def test_a_process_without_the_index_cannot_end_an_erasure(site):
    with closing(Site(site.folder)) as other:
        assert other.officer.erase("u1")["status"] == "running"


def test_a_scrubbed_mention_loses_its_old_vector(site):
    memory = site.support.remember("Lent the ladder to zorblatt", subjects=["u1"])
    run_jobs(site)
    [before] = [point["vector"] for point in points(site) if point["memory_id"] == memory.id]
    receipt = site.officer.erase(identifiers=["zorblatt"])
    assert (receipt["status"], receipt["stores"]["vector_index"]["count"]) == ("erased", 1)
    assert memory.id not in indexed(site)
    run_jobs(site)
    [after] = [point["vector"] for point in points(site) if point["memory_id"] == memory.id]
    assert after != before


def test_vectors_of_two_models_never_meet(site, monkeypatch):
    first = site.services.records.external_index.space
    site.restart()
    monkeypatch.setitem(vars(site.services.models.embedder), "name", "another model")
    fresh = site.support.remember("Enjoys coffee", subjects=["u1"])
    run_jobs(site)
    large, vector = site.services.records.external_index, site.services.models.embedder.query("tea")
    assert large.index.nearest(large.space, vector, Where({}, 0), 50) == [fresh.id]
    assert fresh.id not in large.index.nearest(first, vector, Where({}, 0), 50)
    site.officer.erase("u1")
    assert points(site) == []


def test_an_index_that_lost_its_data_or_outlived_a_restore_starts_again(site):
    site.services.records.external_index.index.clear()
    with pytest.raises(Unavailable):
        best(site, "tea")
    run_jobs(site)
    assert indexed(site) == sorted(ids(site.written.values()))
    site.services.database.write(external_copies.withdraw)  # as a restore leaves these tables
    run_jobs(site)
    assert points(site) == []
    assert best(site, "tea") == site.written["tea"].id


def test_the_commands_rebuild_and_drop(site, cli, monkeypatch):
    site.services.records.external_index.index.delete(
        points(site)[0]["partition"], [points(site)[0]["key_id"]]
    )
    for name, value in site.settings.items():
        monkeypatch.setenv(f"MEMWARDEN_{name.upper()}", str(value))
    for command, answer, left in (("rebuild", "n", 9), ("rebuild", "y", 10), ("drop", "y", 0)):
        site.close()
        code, _, _ = cli("index", command, "--data", site.folder, stdin=answer)
        site.open()
        assert (code, len(points(site))) == (int(answer == "n"), left)
    assert {"rebuild_index", "drop_index"} <= {
        entry["action"] for entry in site.entries(operation="manage")
    }


def test_a_qdrant_server_is_not_called_unasked_and_a_hang_is_waited_for_once(tmp_path, monkeypatch):
    monkeypatch.setattr("memwarden.stores.indexes.qdrant.TIMEOUT_SECONDS", 1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        with closing(Site(tmp_path, qdrant_url=url)) as site:
            assert select.select([silent], [], [], 0.3)[0] == []
            for cause in ("ResponseHandlingException", "no answer"):
                with pytest.raises(Unavailable, match=f"Qdrant failed .{cause}"):
                    site.operator.call("POST /v1/index/rebuild")


@pytest.mark.parametrize(
    "settings", [{"vector_index": "qdrant"}, {"vector_index": "pgvector"}, {"qdrant_url": "host"}]
)
def test_half_a_setting_is_refused(tmp_path, settings):
    with pytest.raises(Invalid, match="_url"):
        Site(tmp_path, **settings)
