"""What failures and restarts leave behind: sent text, digests, secrets and failing jobs."""

from contextlib import closing

import pytest
from prometheus_client import generate_latest
from sqlalchemy import select

from memwarden.errors import Conflict, Unavailable
from memwarden.gateway.actions.compliance import strays
from memwarden.gateway.actions.memories import idempotency
from memwarden.gateway.core import job_failures, registry
from memwarden.gateway.doors.cli._checks import examine
from memwarden.gateway.doors.http.observing import Metrics
from memwarden.keyvault import spares
from memwarden.keyvault.tables import RECORD_SECRETS
from memwarden.model import system_clock
from memwarden.stores.tables import NOTES, RECORDS, REPEATS
from tests.compliance.helpers import hold, write
from tests.support.gateway import Site
from tests.support.servers import wait_until
from tests.upkeep.helpers import recording_endpoint

LOGIN = "The portal's password is {}"


def test_text_that_left_for_an_embedder_that_failed_is_logged_and_leaves_no_key(site):
    memory = write(site, "Owns a canoe", "u1")
    with recording_endpoint() as endpoint:
        endpoint.reply = lambda _: (500, {})
        site.settings |= {"embedding_url": endpoint.url, "embedding_model": "tiny"}
        site.restart()
        for call in (
            lambda: write(site, "Has asthma", "newcomer"),
            lambda: site.trusted.update(memory, text="Owns a kayak"),
            lambda: site.admin.call("POST /v1/upkeep/reembed"),
        ):
            with pytest.raises(Unavailable, match="answered 500"):
                call()
        assert site.services.vault.subjects.find(["newcomer"]) == {}
        endpoint.reply = lambda _: (200, {"data": [{"index": 0, "embedding": [1, 0]}]})
        second = write(site, "Owns a raft", "u1")
        endpoint.reply = lambda _: (500, {})
        with pytest.raises(Unavailable):
            site.trusted.recall("boats", subject="u1")
    sent = [one for one in site.entries()[::-1] if one["facts"].get("sent_to_embedder") == "tiny"]
    assert len(sent) == len(endpoint.requests)
    assert [
        (one["action"], one["policy_evaluation"]["allowed"], one["memory_ids"]) for one in sent
    ] == [
        ("remember", False, []),
        ("update", False, [memory]),
        ("reembed", False, [memory]),
        ("remember", True, [second]),
        ("recall", False, []),
    ]


@pytest.mark.parametrize("stored_by", ["this release", "the first release"])
def test_a_repeat_does_not_tell_whether_a_dropped_value_was_guessed(site, monkeypatch, stored_by):
    def send(password, text=LOGIN, **fields):
        fields |= {"metadata": {"password": password}, "idempotency_key": "k1"}
        return write(site, text.format(password), "u1", **fields)

    with monkeypatch.context() as patch:
        if stored_by == "the first release":
            patch.setattr(idempotency, "has_dropped", lambda _: False)
        first = send("Tr0ub4dor&3")
    assert "Tr0ub4dor" not in site.trusted.get(first, reveal=True).text
    assert send("Tr0ub4dor&3") == send("Wr0ng&guess7") == first
    for password in ("Tr0ub4dor&3", "Wr0ng&guess7"):
        with pytest.raises(Conflict, match="different write"):
            send(password, "The shop's password is {}")


def test_the_stored_digest_is_the_same_whatever_value_was_dropped(site):
    summaries = set()
    for password in ("Tr0ub4dor&3", "An0ther&one77"):
        memory = write(site, LOGIN.format(password), "u1", idempotency_key="k1")
        summaries.update(site.services.database.column(select(REPEATS.c.summary)))
        site.trusted.forget(memory)
    assert len(summaries) == 1


def unused_secrets(site):
    used = [site.services.database.column(select(table.c.key_id)) for table in (RECORDS, NOTES)]
    return set(site.services.vault.database.column(select(RECORD_SECRETS.c.id))).difference(*used)


def reclaim(site):
    """Two rounds: the first fences, and the second destroys."""
    strays.reclaim_unused_secrets(site.services)
    site.clock.advance(hours=1)
    strays.reclaim_unused_secrets(site.services)


def test_a_gateway_that_closes_leaves_no_unused_secret(site):
    for _ in range(3):
        for _ in range(3):
            write(site, "Likes tea", "u1")
        assert unused_secrets(site)
        site.restart()
        assert unused_secrets(site) == set()


def test_old_unused_secrets_are_reclaimed_and_no_replica_loses_anything(site, monkeypatch):
    with closing(Site(site.folder)) as other:
        ids = [write(other, "Likes tea", "u1") for _ in range(15)]
        hold(other, "u1")
        waiting = unused_secrets(site)
        reclaim(site)
        assert unused_secrets(site) == waiting != set()  # they are young
        monkeypatch.setattr(strays, "UNUSED_AFTER", 0)  # as if this replica's clock ran ahead
        reclaim(site)
        assert unused_secrets(site) == set()
        hold(other, "u1")
        ids.append(write(other, "Likes coffee", "u1"))
    assert [site.trusted.get(memory_id).id for memory_id in ids] == ids
    holds = site.officer.call("GET /v1/holds")["holds"]
    assert [one["reason"] for one in holds] == ["Litigation"] * 2


def test_a_spare_secret_is_not_used_once_it_is_old(site, monkeypatch):
    while not unused_secrets(site):
        write(site, "Likes tea", "u1")
    old = unused_secrets(site)
    monkeypatch.setattr(spares, "SPARE_SECONDS", -1)
    write(site, "Likes coffee", "u1")
    assert old.isdisjoint(site.services.vault.database.column(select(RECORD_SECRETS.c.id)))


def test_a_job_that_keeps_failing_shows_in_a_metric_and_in_doctor(tmp_path, monkeypatch):
    broken = [True]

    def sweep_the_yard(_):
        if broken:
            raise KeyError("Oren Tavish")

    def findings():
        return [one for one in examine(tmp_path) if one["check"] == "background jobs"]

    def metric():
        lines = generate_latest(Metrics(site.pipeline).registry).decode().splitlines()
        name = 'memwarden_job_failures{job_name="sweep_the_yard"}'
        return next(float(line.split()[1]) for line in lines if line.startswith(name))

    registry.actions()
    monkeypatch.setattr(registry, "_jobs", [registry.Job(sweep_the_yard, 0.02)])
    with closing(Site(tmp_path, system_clock)) as site:
        site.pipeline.start_jobs()
        wait_until(lambda: metric() > job_failures.KEEPS_FAILING)
        [finding] = findings()
        assert finding["result"] == "failed"
        assert "sweep_the_yard" in finding["advice"] and finding["advice"].endswith("KeyError")
        broken.clear()
        wait_until(lambda: not list(job_failures.current(site.services)))
        assert metric() == 0 and [one["result"] for one in findings()] == ["ok"]
