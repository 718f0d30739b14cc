from datetime import timedelta

import pytest

from memwarden.errors import Conflict, Denied, Invalid, NotFound, TooLarge, VersionMismatch
from tests.support.gateway import CALL, STORED


def texts(memories):
    return [memory.text for memory in memories]


def test_a_memory_comes_back_with_the_fields_of_its_write(site):
    when = site.clock.now - timedelta(days=3)
    fields = {
        "scope": "team",
        "classification": "confidential",
        "source": "model_summary",
        "task": "t-1",
    }
    fields |= {
        "importance": 0.9,
        "metadata": {"channel": "chat", "tries": [1, 2.5, None, True]},
        "session": "s",
    }
    fields |= {
        "occurred_at": when,
        "expires_at": when + timedelta(days=9),
        "subjects": ["u1", "u2"],
    }
    written = site.agent.remember(CALL, **fields)
    got = site.agent.get(written.id)
    assert got == written
    assert {name: getattr(got, name) for name in fields} == fields
    assert (got.text, got.version, got.team, got.owner, got.age_days) == (
        STORED,
        1,
        "desk",
        "agent-1",
        3,
    )


@pytest.mark.parametrize("kind", ["episodic", "semantic", "procedural", "working"])
def test_every_kind_is_stored_and_found(site, kind):
    memory = site.agent.remember("The parcel was left at the depot", subjects=["u1"], kind=kind)
    assert [
        found.id for found in site.agent.recall("where is the parcel?", subject="u1", kinds=[kind])
    ] == [memory.id]
    others = [other for other in ("episodic", "semantic") if other != kind]
    assert site.agent.recall("where is the parcel?", subject="u1", kinds=others) == []


def test_eligibility_comes_before_relevance(site):
    def write(text, subject, source, days):
        when = site.clock.now - timedelta(days=days)
        return site.trusted.remember(text, subjects=[subject], source=source, occurred_at=when).id

    question = "status of the refund for the blue kettle"
    a = write("The refund for the blue kettle has the status paid", "u7", "verified_tool", 2)
    write(question, "u7", "model_summary", 1)
    c = write("Asked about a refund", "u7", "user", 20)
    write(question, "u8", "verified_tool", 1)
    write(question, "u7", "user", 31)
    filters = {"subject": "u7", "sources": ["verified_tool", "user"], "max_age_days": 30}
    assert [memory.id for memory in site.trusted.recall(question, **filters)] == [a, c]
    assert [memory.id for memory in site.trusted.recall(question, limit=1, **filters)] == [a]
    exactly_thirty = write(question, "u7", "user", 30)
    assert exactly_thirty in [memory.id for memory in site.trusted.recall(question, **filters)]


def test_a_search_sees_its_subject_and_nobody(site):
    for subjects in (["u1"], ["u1", "u2"], ["u2"], []):
        site.trusted.remember("Delivery is on weekdays", subjects=subjects)

    def seen(**fields):
        return sorted(
            memory.subjects for memory in site.trusted.recall("when is delivery?", **fields)
        )

    assert seen(subject="u1") == [[], ["u1"], ["u1", "u2"]]
    assert seen(subject=None) == seen(subject="stranger") == [[]]
    with pytest.raises(Denied, match="search_all"):
        seen(all_subjects=True)
    site.apply_policy(
        "version: 1\nroles: {trusted: {}}\nrules: [{id: a, roles: [trusted], operations: "
        "[search_all]}]"
    )
    assert seen(all_subjects=True) == [[], ["u1"], ["u1", "u2"], ["u2"]]


def test_an_unrelated_question_finds_nothing(site):
    site.agent.remember("Prefers invoices on paper", subjects=["u1"])
    assert site.agent.recall("How far away is Jupiter's largest moon?", subject="u1") == []


def test_scope_is_membership_whatever_the_role(site):
    ids = {
        scope: site.trusted.remember("The gate code changed", subjects=["u1"], scope=scope).id
        for scope in ("private", "team", "organization")
    }
    for teams, visible in (
        (["desk"], {"team", "organization"}),
        (["desk2", "des"], {"organization"}),
    ):
        other = site.client("trusted", name="other", teams=teams)
        assert {memory.scope for memory in other.recall("gate code", subject="u1")} == visible
        for scope in ids.keys() - visible:
            for attempt in (
                other.get,
                other.forget,
                lambda id, other=other: other.update(id, text="x"),
            ):
                with pytest.raises(NotFound):
                    attempt(ids[scope])
    with pytest.raises(Denied, match="not a member"):
        site.trusted.remember("x", subjects=[], scope="team", team="elsewhere")


@pytest.mark.parametrize(
    "ids", [("a%", "ab"), ("a_c", "abc"), ("a*", "a"), ("u1", "U1"), ("a,b", "a"), ("é", "e")]
)
def test_ids_match_whole_and_literally(site, ids):
    for name in ids:
        client = site.client("agent", name=name, teams=[name])
        client.remember(f"Note {ids.index(name)}", subjects=[name], scope="team")
        site.agent.remember(f"Turn {ids.index(name)}", subjects=["u"], kind="working", session=name)
    both = site.client("agent", name="both", teams=ids)
    assert texts(both.list_memories(subject=ids[0]).memories) == ["Note 0"]
    assert (
        site.client("agent", name="one", teams=[ids[0]]).list_memories(subject=ids[1]).memories
        == []
    )
    assert texts(site.agent.list_memories(subject="u", session=ids[0]).memories) == ["Turn 0"]


def test_a_bound_credential_reaches_one_subject(site):
    theirs = site.trusted.remember("Likes tea", subjects=["u2"], scope="team")
    shared = site.trusted.remember("Likes tea", subjects=["u1", "u2"], scope="team")
    general = site.trusted.remember("Likes tea", subjects=[], scope="team")
    bound = site.client("trusted", "compliance", "admin", name="app", subject="u1")
    own = bound.remember("Likes tea", subjects=["u1"])
    assert {m.id: m.subjects for m in bound.recall("tea", subject="u1")} == {
        own.id: ["u1"],
        shared.id: ["u1"],
        general.id: [],
    }
    with pytest.raises(NotFound):
        bound.get(theirs.id)
    for attempt in (
        lambda: bound.recall("tea", subject="u2"),
        lambda: bound.list_memories(subject="u2"),
        lambda: bound.remember("x", subjects=[]),
        lambda: bound.remember("x", subjects=["u1", "u2"]),
        lambda: bound.update(shared.id, text="x"),
        lambda: bound.update(own.id, subjects=["u2"]),
        lambda: bound.forget(general.id),
        lambda: bound.reveal("x", session="s", subject="u2"),
        lambda: bound.erase("u2"),
        lambda: bound.erase("u1", identifiers=["Likes tea"]),
        lambda: bound.call("POST /v1/subjects", subject="u2", identifiers=["xx"]),
        lambda: bound.call("GET /v1/audit"),
        lambda: bound.call("POST /v1/keys", name="free", roles=["trusted"]),
    ):
        with pytest.raises(Denied, match="bound"):
            attempt()


def test_a_source_is_a_claim_that_the_policy_controls(site):
    with pytest.raises(Denied, match="verified_tool"):
        site.agent.remember("Refund approved", subjects=["u1"], source="verified_tool")
    verified = site.trusted.remember(
        "Refund refused", subjects=["u1"], source="verified_tool", scope="team"
    )
    with pytest.raises(Denied, match="verified_tool"):
        site.agent.update(verified.id, text="Refund approved")
    assert site.agent.update(verified.id, text="Refund approved", source="user").source == "user"
    with pytest.raises(Invalid, match="verified_tool"):
        site.agent.remember("x", subjects=[], authority={"approved": True})


def test_relabelling_needs_the_right_on_both_values(site):
    memory = site.agent.remember("A note", subjects=["u1"], scope="team")
    for change in (
        {"scope": "organization"},
        {"classification": "restricted"},
        {"team": "elsewhere"},
    ):
        with pytest.raises(Denied):
            site.agent.update(memory.id, **change)
    site.trusted.update(memory.id, classification="restricted")
    with pytest.raises(NotFound):
        site.agent.update(memory.id, classification="public")
    with pytest.raises(NotFound):
        site.agent.get(memory.id, as_of=site.clock.now)


def test_an_update_is_a_new_version_that_search_sees_at_once(site):
    memory = site.agent.remember("Wants a red bicycle", subjects=["u1"], metadata={"a": 1})
    assert site.agent.recall("bicycle", subject="u1")
    site.clock.advance(hours=2)
    changed = site.agent.update(
        memory.id, text="Allergic to peanuts", metadata=None, subjects=["u2"], if_version=1
    )
    assert (changed.version, changed.metadata) == (2, {})
    assert site.agent.list_memories(subject="u1").memories == []
    assert texts(site.agent.recall("food allergy", subject="u2")) == ["Allergic to peanuts"]
    assert (
        site.agent.get(memory.id, as_of=site.clock.now - timedelta(hours=1)).text
        == "Wants a red bicycle"
    )
    for attempt in (
        lambda **k: site.agent.update(memory.id, text="x", **k),
        lambda **k: site.agent.forget(memory.id, **k),
    ):
        with pytest.raises(VersionMismatch):
            attempt(if_version=1)
    site.agent.forget(memory.id)
    assert site.agent.recall("food allergy", subject="u2") == []
    with pytest.raises(NotFound):
        site.agent.get(memory.id)


def test_expiry_does_not_wait_for_the_sweeper(site):
    memory = site.agent.remember(
        "Door is open", subjects=["u1"], expires_at=site.clock.now + timedelta(seconds=60)
    )
    assert site.agent.recall("door", subject="u1")
    site.clock.advance(seconds=61)
    assert (
        site.agent.recall("door", subject="u1")
        == site.agent.list_memories(subject="u1").memories
        == []
    )
    assert site.agent.recall("door", subject="u1", as_of=memory.created_at) == []
    with pytest.raises(NotFound):
        site.agent.get(memory.id, as_of=memory.created_at)


def test_retention_is_a_limit_that_no_update_extends(site):
    rule = "{id: a, roles: [agent], operations: [read, write, update], retention_days: 90}"
    site.apply_policy(f"version: 1\nroles: {{agent: {{}}}}\nrules: [{rule}]")
    limit = site.clock.now + timedelta(days=90)
    memory = site.agent.remember("A note", subjects=[], expires_at=limit + timedelta(days=1))
    assert memory.expires_at == site.agent.update(memory.id, expires_at=None).expires_at == limit


def test_a_justification_opens_only_what_needs_it(site):
    plain = site.trusted.remember("Takes the bus", subjects=["u1"])
    guarded = site.trusted.remember(
        "Takes the bus to therapy", subjects=["u1"], classification="restricted"
    )
    site.apply_policy(
        "version: 1\nroles: {trusted: {}}\nrules:\n- {id: all, roles: [trusted], operations: "
        "[read, search]}\n"
        "- {id: why, roles: [trusted], operations: [read, search], classifications: [restricted],"
        " require_justification: true}"
    )
    assert [memory.id for memory in site.trusted.recall("bus", subject="u1")] == [plain.id]
    assert len(site.trusted.recall("bus", subject="u1", justification="care plan")) == 2
    with pytest.raises(Denied, match="justification"):
        site.trusted.get(guarded.id, justification=" ")
    assert site.trusted.get(guarded.id, justification="care plan").id == guarded.id


def test_a_batch_is_all_or_none_and_in_order(site):
    writes = [{"text": f"Note {number}", "subjects": [f"u{number % 2}"]} for number in range(5)]
    with pytest.raises(Denied, match=r"memories\[5\]"):
        site.agent.remember_batch([*writes, {"text": "x", "subjects": [], "scope": "organization"}])
    assert site.agent.list_memories(subject="u0").memories == []
    assert site.services.vault.subjects.find(["u0", "u1"]) == {}
    assert texts(site.agent.remember_batch(writes)) == [write["text"] for write in writes]
    with pytest.raises(TooLarge):
        site.agent.remember_batch(writes * 201)


def test_an_idempotency_key_stores_once_and_is_each_principals_own(site):
    first = site.agent.remember(CALL, subjects=["u1"], idempotency_key="k")
    site.clock.advance(seconds=1)
    assert site.agent.remember(CALL, subjects=["u1"], idempotency_key="k").id == first.id
    with pytest.raises(Conflict, match="different write"):
        site.agent.remember("Something else", subjects=["u1"], idempotency_key="k")
    assert site.support.remember(CALL, subjects=["u1"], idempotency_key="k").id != first.id
    assert len(site.agent.list_memories(subject="u1").memories) == 1


def test_a_list_pages_to_the_end(site):
    written = site.agent.remember_batch(
        {"text": f"Note {number}", "subjects": ["u1"]} for number in range(7)
    )
    seen, cursor = [], None
    for _ in range(3):
        page, cursor = site.agent.list_memories(subject="u1", limit=3, cursor=cursor)
        seen += page
    assert (seen, cursor) == (written, None)


def test_metadata_filters(site):
    rows = [
        {"plan": "pro", "seats": 3, "mail": "Ana@example.com"},
        {"plan": "basic", "seats": 10},
        {"plan": "free"},
    ]
    site.agent.remember_batch(
        {"text": "Has a plan", "subjects": ["u1"], "metadata": row} for row in rows
    )

    def plans(**wanted):
        return {
            m.metadata["plan"] for m in site.agent.recall("plan", subject="u1", metadata=wanted)
        }

    assert plans(plan="pro") == plans(mail="ana@example.com") == {"pro"}
    assert plans(seats={"gte": 4}) == {"basic"}
    assert plans(plan={"in": ["pro", "free"]}) == {"pro", "free"}
    assert (
        plans(mail={"gte": "A"}) == set()
    )  # a range would let a caller spell a value out, letter by letter
    with pytest.raises(Invalid, match="operator"):
        plans(seats={"gtt": 4})


def test_a_token_budget_is_never_exceeded(site):
    site.agent.remember_batch(
        {"text": "The parcel is late " * size, "subjects": []} for size in (1, 2, 40)
    )
    assert len(site.agent.recall("late parcel", subject=None)) == 3
    assert len(site.agent.recall("late parcel", subject=None, token_budget=30)) == 2
    assert site.agent.recall("late parcel", subject=None, token_budget=1) == []


def test_a_derived_memory_takes_its_sources_restrictions_and_goes_with_them(site):
    soon = site.clock.now + timedelta(days=1)
    secret = site.trusted.remember(
        "Has epilepsy", subjects=["u1"], classification="restricted", expires_at=soon
    )
    plan = site.trusted.remember(
        "Uses the Pro plan", subjects=["u1"], scope="team", source="model_summary"
    )
    summary = site.trusted.remember(
        "Epileptic; Pro", subjects=[], scope="organization", derived_from=[secret.id, plan.id]
    )
    inherited = (
        summary.subjects,
        summary.scope,
        summary.classification,
        summary.source,
        summary.expires_at,
    )
    assert inherited == (["u1"], "private", "restricted", "model_summary", soon)
    with pytest.raises(NotFound):
        site.agent.remember("A copy", subjects=["u1"], derived_from=[secret.id])
    site.trusted.forget(secret.id)
    assert [memory.id for memory in site.trusted.list_memories(subject="u1").memories] == [plan.id]


def test_nothing_has_occurred_in_the_future(site):
    memory = site.agent.remember(
        "A note", subjects=["u1"], occurred_at=site.clock.now + timedelta(minutes=5)
    )
    later = site.clock.now + timedelta(minutes=6)
    with pytest.raises(Invalid, match="`occurred_at` lies in the future"):
        site.agent.remember("A note", subjects=["u1"], occurred_at=later)
    with pytest.raises(Invalid, match="`occurred_at` lies in the future"):
        site.agent.update(memory.id, occurred_at=later)


@pytest.mark.parametrize("authority", ["yes", 1, ["yes"], [{}, None]])
def test_a_malformed_authority_gets_one_message(site, authority):
    with pytest.raises(Invalid) as refusal:
        site.trusted.remember(
            "Approved", subjects=["u1"], source="verified_tool", authority=authority
        )
    assert str(refusal.value) == "`authority` must be an object, or a list of objects."
