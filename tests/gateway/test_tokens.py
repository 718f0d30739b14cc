import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from memwarden.errors import Denied, Invalid
from memwarden.gateway.actions.memories.sessions import drop_idle_sessions
from tests.support.gateway import CALL, STORED, Site

CARD = "4111 1111 1111 1111"
PIECES = [
    "John Smith",
    "JOHN  SMITH",
    "ana@example.com",
    "555-123-4567",
    CARD,
    "{{PERSON_1}}",
    "{{ERASED}}",
    "{{",
    " ",
]
PIECES += [
    "\ufdd0",
    "\ufdd1",
    "\ufdd0PERSON:0\ufdd1",
    "\r\n",
    "\0",
    "😀",
    "\u00a0",
    '"',
    "Zoë d'Arcy",
]
TEXT = st.lists(
    st.sampled_from(PIECES) | st.text(st.characters(codec="utf-8"), max_size=8), min_size=1
).map("".join)
JSON = st.recursive(
    TEXT | st.sampled_from([None, True, 5551234567, 4111111111111111, 0.5, -(2**63)]),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(TEXT | st.just("phone"), inner, max_size=3)
    ),
    max_leaves=4,
)


@pytest.fixture(scope="module")
def shared_site(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("tokens"))
    yield site
    site.close()


@given(TEXT.filter(bool), st.dictionaries(TEXT, JSON, max_size=2), st.sampled_from([None, "s"]))
@example("John Smith", {"John Smith": 1, "JOHN SMITH": 2}, None)
def test_a_full_reveal_returns_any_input_exactly(shared_site, text, metadata, session):
    memory = shared_site.trusted.remember(text, subjects=["u1"], metadata=metadata, session=session)
    revealed = shared_site.trusted.get(memory.id, reveal=True, session=session)
    assert (revealed.text, revealed.metadata) == (text, metadata)


def test_reveal_is_decided_for_each_type(site):
    memory = site.agent.remember(
        f"John Smith paid with {CARD}, password: hunter2!x", subjects=["u1"], scope="team"
    )
    with pytest.raises(Denied, match="reveal"):
        site.agent.get(memory.id, reveal=True)
    assert (
        site.support.get(memory.id, reveal=True).text
        == "John Smith paid with {{CARD_1}}, password: {{SECRET_1}}"
    )
    assert site.trusted.recall("paid", subject="u1", reveal=True)[0].text == (
        f"John Smith paid with {CARD}, password: {{{{SECRET_1}}}}"
    )


def test_one_value_has_one_token_in_a_response(site):
    site.agent.remember("Omar Haddad ordered a lamp", subjects=["u1"])
    site.agent.remember(
        "Nadia Ferris told OMAR HADDAD about the lamp, via {{PERSON_1}}", subjects=["u1"]
    )
    assert [memory.text for memory in site.agent.list_memories(subject="u1").memories] == [
        "{{PERSON_2}} ordered a lamp",
        "{{PERSON_3}} told {{PERSON_2}} about the lamp, via {{PERSON_1}}",
    ]


def test_metadata_and_nested_values_are_redacted_like_text(site):
    metadata = {
        "contact": {"name": "John Smith", "phone": 5551234567},
        "ana@example.com": ["mail ana@example.com"],
    }
    memory = site.agent.remember(CALL, subjects=["u1"], metadata=metadata)
    assert memory.metadata == {
        "contact": {"name": "{{PERSON_1}}", "phone": "{{PHONE_1}}"},
        "{{EMAIL_1}}": ["mail {{EMAIL_1}}"],
    }


def test_a_session_keeps_its_numbers_and_reveals_the_final_answer(site):
    first = site.support.remember("Omar Haddad ordered a lamp", subjects=["u1"])
    second = site.support.remember("Nadia Ferris returned a chair", subjects=["u1"])
    assert (
        site.support.recall("chair", subject="u1", session="s", limit=1)[0].text
        == "{{PERSON_1}} returned a chair"
    )
    site.restart()
    assert site.support.get(first.id, session="s").text == "{{PERSON_2}} ordered a lamp"
    assert (
        site.support.recall("what did {{PERSON_2}} do?", subject="u1", session="s")[0].id
        == first.id
    )
    answer = "Dear {{PERSON_2}}, {{PERSON_1}} and {{PERSON_9}}"
    assert (
        site.support.reveal(answer, session="s", subject="u1")
        == "Dear Omar Haddad, Nadia Ferris and {{PERSON_9}}"
    )
    for client, session, subject in (
        (site.trusted, "s", "u1"),
        (site.support, "t", "u1"),
        (site.support, "s", None),
    ):
        assert client.reveal(answer, session=session, subject=subject) == answer
    site.support.forget(second.id)
    assert "Nadia" not in site.support.reveal(answer, session="s", subject="u1")
    assert (
        site.support.remember("Priya Raman rang", subjects=["u1"], session="s").text
        == "{{PERSON_3}} rang"
    )
    site.officer.erase("u1")
    assert site.support.reveal(answer, session="s", subject="u1") == answer


def test_only_an_idle_session_is_dropped_and_the_log_shows_it(site):
    memory = site.support.remember("Omar Haddad ordered a lamp", subjects=["u1"], session="idle")
    for _ in range(2):
        site.support.get(memory.id, session="used")
        drop_idle_sessions(site.services)
        site.clock.advance(days=50)
    drop_idle_sessions(site.services)
    revealed = [
        site.support.reveal("{{PERSON_1}}", session=session, subject="u1")
        for session in ("idle", "used")
    ]
    assert revealed == ["{{PERSON_1}}", "Omar Haddad"]
    assert [
        (one["operation"], one["result_count"]) for one in site.entries(agent_id="sessions-job")
    ] == [("delete", 1)]


def test_a_typed_token_never_resolves(site):
    site.support.remember("Omar Haddad ordered a lamp", subjects=["u1"], session="s")
    typed = site.support.remember("Please greet {{PERSON_1}}", subjects=["u1"], session="s")
    assert typed.text == site.support.get(typed.id, reveal=True).text == "Please greet {{PERSON_1}}"
    shown = site.support.get(typed.id, session="s").text
    assert "Omar" not in site.support.reveal(shown, session="s", subject="u1")


def test_a_written_back_token_brings_its_value_classification_and_scope(site):
    site.trusted.remember(
        "Omar Haddad is in hospital", subjects=["u1"], classification="restricted", session="s"
    )
    fields = {
        "session": "s",
        "resolve_tokens": True,
        "scope": "organization",
        "classification": "public",
    }
    note = site.trusted.remember(
        "Send {{PERSON_1}} flowers, not {{PERSON_7}}", subjects=["u1"], **fields
    )
    assert (note.classification, note.scope) == ("restricted", "private")
    assert (
        site.trusted.get(note.id, reveal=True).text == "Send Omar Haddad flowers, not {{PERSON_7}}"
    )
    elsewhere = site.trusted.remember("Send {{PERSON_1}} flowers", subjects=["u2"], **fields)
    assert site.trusted.get(elsewhere.id, reveal=True).text == "Send {{PERSON_1}} flowers"
    with pytest.raises(Invalid, match="session"):
        site.trusted.remember("{{PERSON_1}}", subjects=["u1"], resolve_tokens=True)


def test_get_edit_update_keeps_the_values(site):
    memory = site.agent.remember(
        CALL, subjects=["u1"], scope="team", metadata={"agent": "Nadia Ferris"}
    )
    assert site.agent.get(memory.id).text == STORED
    edited = site.agent.update(
        memory.id, text="{{PERSON_2}} rang {{PHONE_1}} for {{PERSON_1}} and Omar Haddad"
    )
    assert edited.text == "{{PERSON_1}} rang {{PHONE_1}} for {{PERSON_2}} and {{PERSON_3}}"
    revealed = site.support.get(memory.id, reveal=True)
    assert revealed.text == "Nadia Ferris rang 555-123-4567 for John Smith and Omar Haddad"
    assert revealed.metadata == {"agent": "Nadia Ferris"}


def test_registered_and_known_values_are_always_redacted(site):
    site.agent.call("POST /v1/subjects", subject="u1", identifiers=["Will", "blue otter 77"])
    memory = site.agent.remember("Will will log in as BLUE OTTER 77", subjects=["u1"])
    assert "will log in" in memory.text
    assert not any(word in memory.text for word in ("Will", "OTTER"))
    site.agent.remember("Her account number is 48213977", subjects=["u1"])
    assert (
        site.agent.remember("Checked 48213977 again", subjects=["u1"]).text
        == "Checked {{ACCOUNT_1}} again"
    )
    assert (
        site.agent.remember("Checked 48213977 again", subjects=["u2"]).text
        == "Checked 48213977 again"
    )


def test_a_memory_that_gains_a_subject_loses_their_identifiers(site):
    site.agent.call("POST /v1/subjects", subject="u2", identifiers=["blue otter 77", "48213977"])
    text = "John Smith logs in as blue otter 77"
    memory = site.support.remember(text, subjects=["u1"], metadata={"n": 48213977})
    derived = site.support.remember("Seen as blue otter 77", subjects=[], derived_from=[memory.id])
    assert "otter" in memory.text
    moved = site.support.update(memory.id, subjects=["u2"])
    [waiting] = site.officer.call("GET /v1/reviews")["reviews"]
    assert waiting["id"] == derived.id
    for shown in (moved.raw, waiting["memory"], site.support.rollback(memory.id, 1).raw):
        assert "otter" not in shown["text"] and 48213977 not in shown["metadata"].values()
    revealed = site.support.get(memory.id, reveal=True)
    assert (revealed.text, revealed.metadata) == (text, {"n": 48213977})


@pytest.mark.parametrize(
    "query",
    ["marisol", "OKONKWO", "Marisol Okonkwo", "+1 (206) 555-0147", "2065550147", "MO@Example.com"],
)
def test_a_value_is_found_in_any_spelling(site, query):
    site.agent.remember("Omar Haddad rang from 555-123-4567, mail oh@example.com", subjects=["u1"])
    wanted = site.agent.remember(
        "Marisol Okonkwo rang from 206-555-0147, mail mo@example.com", subjects=["u1"]
    )
    assert site.agent.recall(query, subject="u1")[0].id == wanted.id


def test_the_policy_sets_each_types_action(site):
    pii = "pii:\n  CARD: {action: reject}\n  EMAIL: {action: keep}\n  PHONE: {action: drop}\n"
    pii += "  BADGE: {pattern: 'EMP-\\d{6}'}\n"
    site.apply_policy(site.pipeline.starter_policy.partition("\npii:")[0] + "\n" + pii)
    with pytest.raises(Invalid, match="CARD") as refusal:
        site.trusted.remember("fine", subjects=["u1"], metadata={"pay": CARD})
    assert "4111" not in str(refusal.value)
    assert site.entries(allowed=False)[0]["policy_evaluation"]["policy_id"] == "pii.CARD"
    memory = site.trusted.remember(
        "EMP-123456, ana@example.com, call 555-123-4567", subjects=["u1"]
    )
    assert memory.text == "{{BADGE_1}}, ana@example.com, call {{PHONE_1}}"
    assert (
        site.trusted.get(memory.id, reveal=True).text
        == "EMP-123456, ana@example.com, call {{PHONE_1}}"
    )
