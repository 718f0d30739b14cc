import json
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memwarden import Client
from memwarden.errors import Denied, Invalid
from memwarden.gateway.actions.upkeep import tidying
from memwarden.gateway.actions.upkeep.jobs import keep_house
from tests.support.gateway import Site
from tests.upkeep.helpers import NOTHING, listed, snapshot, texts, upkeep, write

ALL = {"procedures": 0, "consolidate": 1, "duplicates": 1, "decay": 1, "compress": 2}


def fill(site, **fields):
    for text, days in (
        ("I prefer tea", 9),
        ("likes trains", 9),
        ("likes trains", 10),
        ("owns a kayak", 50),
    ):
        write(site, text, days, **fields)


def test_a_dry_run_changes_nothing_and_neither_does_a_second_run(site, url):
    fill(site)
    before = snapshot(site)
    with Client(url, site.key("admin")) as admin:
        assert upkeep(admin, dry_run=True)["counts"] == ALL and snapshot(site) == before
        done, after = upkeep(admin), snapshot(site)
        assert done["counts"] == ALL and after != before
        assert upkeep(admin)["counts"] == NOTHING and snapshot(site) == after
    assert not [
        word for word in ("tea", "trains", "kayak", "u1", "trusted") if word in json.dumps(done)
    ]
    steps = site.entries(agent_id="upkeep-job")
    assert sorted(entry["facts"]["job"] for entry in steps) == [
        "compress",
        "consolidate",
        "decay",
        "duplicates",
    ]


SAID = [
    "I prefer tea",
    "I live in Lyon",
    "I moved to Porto",
    "likes trains",
    "Likes trains!",
    "Order 7 is packed",
]
WRITES = st.fixed_dictionaries(
    {"text": st.sampled_from(SAID), "days": st.sampled_from([0, 8, 9, 29, 31])},
    optional={
        "importance": st.sampled_from([0, 0.02, 1]),
        "pinned": st.just(True),
        "scope": st.just("team"),
    },
)


@settings(max_examples=15)
@given(writes=st.lists(WRITES, min_size=5, max_size=10))
def test_any_run_settles_at_once_spares_pins_and_loses_nothing(site, writes):
    subject = uuid.uuid4().hex
    written = [write(site, subjects=[subject], **fields) for fields in writes]
    upkeep(site.admin, subject=subject)
    after = snapshot(site)
    assert upkeep(site.admin, subject=subject)["changes"] == [] and snapshot(site) == after
    for memory, fields in zip(written, writes, strict=True):
        now = site.trusted.get(memory.id, reveal=True)
        assert now.text == fields["text"] and (now.version == 1 or "pinned" not in fields)


def test_without_manage_a_run_stays_within_the_caller_s_rights(site):
    mine = write(site, "mine", 50, site.agent)
    write(site, "another subject", 50, site.agent, subjects=["u2"])
    write(site, "private to another", 50)
    write(site, "read only", 50, scope="organization")
    write(site, "too secret", 50, scope="team", classification="restricted")
    write(site, "not its source", 50, scope="team", source="verified_tool")
    done = upkeep(site.agent)
    assert [change["from"] for change in done["changes"]] == [[mine.id]] and done["skipped"] == 0
    for client, fields in ((site.agent, {"all_subjects": True}), (site.officer, {})):
        with pytest.raises(Denied):
            upkeep(client, **fields)
    assert upkeep(site.agent, subject="never seen")["counts"] == NOTHING


@pytest.mark.parametrize("roles", [("agent",), ("agent", "admin")])
def test_a_bound_credential_keeps_only_its_subject_s_own_memories(site, roles):
    own, *_ = [
        write(site, "old", 50, site.agent, subjects=about)
        for about in (["u1"], ["u1", "u2"], [], ["u2"])
    ]
    bound = site.client(*roles, subject="u1")
    assert [change["from"] for change in upkeep(bound)["changes"]] == [[own.id]]
    for fields in ({"subject": "u2"}, {"subject": None}, {"all_subjects": True}):
        with pytest.raises(Denied):
            upkeep(bound, **fields)


@pytest.mark.parametrize(
    "fields",
    [{}, {"subject": "u1", "all_subjects": True}, {"subject": "u1", "jobs": ["generalize"]}],
)
def test_an_unclear_request_is_refused(site, fields):
    with pytest.raises(Invalid, match="all_subjects"):
        site.admin.call("POST /v1/upkeep", **fields)


def test_a_memory_that_is_pinned_after_the_plan_is_not_touched(site, monkeypatch):
    memory, count_uses = write(site, "old", 50), tidying._uses

    def pin_meanwhile(run, shelf):
        site.trusted.update(memory.id, pinned=True)
        return count_uses(run, shelf)

    monkeypatch.setattr(tidying, "_uses", pin_meanwhile)
    assert upkeep(site.admin, "decay")["skipped"] == 1 and texts(site.trusted) == ["old"]


def test_housekeeping_is_off_until_an_admin_turns_it_on_and_runs_once_a_period(site):
    write(site, "old", 50)
    keep_house(site.services)
    with pytest.raises(Denied):
        site.trusted.call("POST /v1/housekeeping", enabled=True)
    assert site.admin.call("GET /v1/housekeeping") == {
        "enabled": False,
        "every_hours": 24,
        "last_run_at": None,
        "language_advice": None,
    }
    assert texts(site.trusted) == ["old"]
    site.admin.call("POST /v1/housekeeping", enabled=True)
    with site.services.database.exclusive("housekeeping"):  # another replica is at it
        keep_house(site.services)
    assert texts(site.trusted) == ["old"]
    keep_house(site.services)
    write(site, "older", 60)
    keep_house(site.services)
    assert texts(site.trusted) == ["older"]
    site.clock.advance(hours=24)
    site.admin.call("POST /v1/housekeeping", enabled=False)
    keep_house(site.services)
    assert texts(site.trusted) == ["older"]
    site.admin.call("POST /v1/housekeeping", enabled=True)
    keep_house(site.services)
    assert texts(site.trusted) == []


def test_two_replicas_on_postgresql_do_the_work_once(postgres, tmp_path):
    urls = {name: postgres.new_database() for name in ("database_url", "vault_url", "ledger_url")}
    one = Site(tmp_path, **urls)
    two = Site(tmp_path, one.clock, **urls)
    try:
        fill(one)
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(lambda site: upkeep(site.admin), (one, two)))
        fact, summary = listed(two.trusted)
        assert (fact.version, len(summary.derived_from)) == (1, 2)
        fill(one, subjects=["u2"])
        one.admin.call("POST /v1/housekeeping", enabled=True)
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(keep_house, (one.services, two.services)))
        assert (
            len(one.entries(agent_id="housekeeping-job")) == 1
            and len(listed(one.trusted, "u2")) == 2
        )
        two.trusted.forget(summary.id)
        assert texts(one.trusted, kinds=["episodic"]) == ["I prefer tea", "likes trains"]
    finally:
        one.close()
        two.close()


def test_the_commands(site, cli):
    def command(*arguments, **options):
        return cli("upkeep", *arguments, "--data", site.folder, **options)

    old = write(site, "old", 5000)
    sources = [write(site, "Late", subjects=[f"p{at}"], pinned=True).id for at in range(3)]
    yes, no = (
        write(site, text, subjects=[], derived_from=sources)
        for text in ("Parcels are late", "Post is slow")
    )
    code, _, asked = command("run", "--subject", "u1", stdin="n\n")
    assert (
        code == 1 and "WOULD CHANGE" in asked and texts(site.trusted, kinds=["episodic"]) == ["old"]
    )
    assert json.loads(command("run", "--nobody", "--dry-run", "--json")[1])["counts"] == NOTHING
    assert json.loads(command("run", "--job", "decay", "--yes", "--json")[1])["counts"] == {
        "decay": 1
    }
    assert command("restore", old.id)[:2] == (0, f"{old.id} active\n")
    assert (
        "is off" in command("housekeeping")[1]
        and "every 24 hours" in command("housekeeping", "on")[1]
    )
    assert "Re-embedded 0" in command("reembed")[1] and "Post is slow" in command("reviews")[1]
    assert [
        command("approve", yes.id)[0],
        command("reject", no.id)[0],
        command("reject", no.id, "-y")[0],
    ] == [0, 1, 0]
    assert texts(site.trusted, None) == ["Parcels are late"]
