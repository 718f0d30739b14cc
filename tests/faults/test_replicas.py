"""Short runs on two replicas, PostgreSQL and Valkey, and proof that each check can fail."""

import random
import sys

import pytest

from benchmarks.faults import replica_nth
from benchmarks.faults.replica_kills import Run
from tests.backends.stack import sql

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="forks its replicas")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    with Run(tmp_path_factory.mktemp("replicas"), seed=1) as run:
        for user in run.users:  # so that even a short run has some of everything
            user.take("write", "chat", "erase", "choose", "turn", "keep", "write")
        for _ in range(3):
            run.landlord.step()
        while run.counts["kills"] < 4:
            run.one_round()
        run.figures = run.check_all()
        yield run


def test_killed_replicas_lose_nothing_and_the_other_one_answers(run):
    assert run.figures["calls cut"] > 0
    assert run.figures["webhook attempts"] > run.figures["webhooks"] >= 8
    assert run.figures["refusals by a living replica"] == {}


@pytest.mark.parametrize("name", ["turn", "chat", "erase", "choose"])
def test_a_call_that_fails_on_one_replica_is_whole_or_absent_on_both(run, tmp_path, name):
    """A seeded sample of the long run."""
    chance = random.Random(1)
    with replica_nth.Trials(run.stack, tmp_path, name) as trials:
        plan = trials.plan()
        late = [trial for trial in plan if trial[1] == "late"]
        sample = [chance.choice(late), chance.choice(plan), (0, "lasting")]
        outcomes = {trials.trial(*trial) for trial in sample}
        trials.check_the_end()
    assert "refused" in outcomes


def test_a_body_that_valkey_lost_is_noticed(run):
    run.stack.valkey.client.flushall()
    for replica in list(run.replicas):  # their caches still have the bodies
        run.restart(replica)
    with pytest.raises(AssertionError, match="is now"):
        run.check_nothing_is_lost()


def test_an_erased_person_with_a_memory_is_noticed(run):
    user = run.users[-1]
    user.client.call("POST /v1/memories", text="the parcel", subjects=[user.erased[0].id])
    with pytest.raises(AssertionError, match="is back"):
        run.check_nobody_is_back()


def test_a_webhook_that_never_came_is_noticed(run):
    confirmed = run.stack.receiver.confirmed
    confirmed[:] = [event for event in confirmed if event != confirmed[0]]
    with pytest.raises(AssertionError, match="never came"):
        run.check_webhooks()


def test_a_value_that_reaches_the_model_is_noticed(run):
    policy = run.admin.call("GET /v1/policy")
    run.admin.call("POST /v1/policy", text=policy["text"] + "\npii: {EMAIL: {action: keep}}\n")
    run.users[0].client.chat("someone", "write to ann@example.com")
    with pytest.raises(AssertionError, match="sent a value"):
        run.check_the_model_saw_no_value()


def test_a_changed_audit_entry_is_noticed(run):
    url = run.stack.postgres.url(run.settings["database_url"].rpartition("/")[2])
    change = "UPDATE audit_entries SET leaf = leaf || ' '::bytea"
    while not sql(url, "SELECT 1 FROM audit_entries"):  # all may just have been packed
        run.admin.call("GET /v1/audit/checkpoint")
    sql(url, f"ALTER TABLE audit_entries DISABLE TRIGGER USER; {change}")
    with pytest.raises(AssertionError, match="'ok': False"):
        run.check_the_log()
