"""What a caller may not do outright, they cannot do by another route."""

from datetime import timedelta

import pytest

from memwarden import Gateway
from memwarden.errors import Conflict, Denied, Invalid, NotFound
from tests.support.gateway import CALL

FACT = {"subjects": ["u1"], "kind": "semantic", "scope": "team", "entity": "user"}


def allow(site, *rules):
    lines = [f"- {{id: r{at}, roles: [agent], {rule}}}" for at, rule in enumerate(rules)]
    site.apply_policy("\n".join(["version: 1", "roles: {agent: {}}", "rules:", *lines]))


def test_a_composed_text_holds_no_value_that_its_fields_hide(site):
    fact = site.agent.remember(
        None, relation="password", value="correct horse battery staple", **FACT
    )
    assert fact.text == "user password {{SECRET_1}}"


def test_a_value_is_found_in_the_text_once_metadata_has_shown_it(site):
    metadata = {"account_number": 48213977, "card": 4111111111111111.0, "total": 1200.0}
    memory = site.agent.remember("She gave 48213977 today", subjects=["u1"], metadata=metadata)
    assert memory.text == "She gave {{ACCOUNT_1}} today"
    assert memory.metadata == {
        "account_number": "{{ACCOUNT_1}}",
        "card": "{{CARD_1}}",
        "total": 1200.0,
    }


def test_neither_a_write_back_nor_a_new_label_opens_values_to_a_reveal(site):
    theirs = site.agent.remember(CALL, subjects=["u1"], scope="team", session="s")
    allow(
        site, "operations: [read, search, write, update]", "operations: [reveal], scopes: [private]"
    )
    with pytest.raises(Denied, match="reveal"):
        site.agent.remember("{{PERSON_1}}", subjects=["u1"], session="s", resolve_tokens=True)
    with pytest.raises(Denied, match="reveal"):
        site.agent.update(theirs.id, scope="private")


def test_an_earlier_expiry_needs_the_right_to_delete(site):
    memory = site.agent.remember("A note", subjects=["u1"], key="k")
    allow(site, "operations: [read, search, write, update]")
    with pytest.raises(Denied, match="delete"):
        site.agent.update(memory.id, expires_at=site.clock.now)
    with pytest.raises(Denied, match="delete"):
        site.agent.remember("A note", subjects=["u1"], key="k", expires_at=site.clock.now)
    brief = site.agent.remember(
        "Brief", subjects=["u1"], expires_at=site.clock.now + timedelta(seconds=1)
    )
    with pytest.raises(Denied, match="delete"):
        site.agent.remember("A note", subjects=["u1"], key="k", derived_from=[brief.id])


def test_a_new_version_does_not_keep_an_expired_one_readable(site):
    old = site.agent.remember(
        None, relation="door", value="red", expires_at=site.clock.now + timedelta(hours=1), **FACT
    )
    site.clock.advance(minutes=1)
    site.agent.remember(None, relation="door", value="blue", **FACT)
    site.clock.advance(days=1)
    assert [
        one["value"]
        for one in site.agent.call("GET /v1/memories/{id}/versions", id=old.id)["memories"]
    ] == ["blue"]
    with pytest.raises(NotFound):
        site.agent.get(old.id, as_of=old.created_at)


def test_a_repeat_of_a_write_that_changed_nothing_is_still_checked(site):
    fact = FACT | {"relation": "plan", "value": "pro"}
    site.trusted.remember(
        None, source="verified_tool", expires_at=site.clock.now + timedelta(hours=1), **fact
    )
    site.agent.remember(None, idempotency_key="k", **fact)
    with pytest.raises(Conflict, match="different write"):
        site.agent.remember("Something else", subjects=["u2"], idempotency_key="k")
    site.clock.advance(days=1)
    with pytest.raises(Conflict, match="expired"):
        site.agent.remember(None, idempotency_key="k", **fact)


def test_what_was_derived_follows_its_source_when_that_tightens(site):
    source = site.trusted.remember("Allergic to penicillin", subjects=["u1"], scope="team")
    derived = site.agent.remember(
        "Has an allergy", subjects=["u1"], scope="team", derived_from=[source.id]
    )
    site.trusted.update(source.id, classification="restricted")
    assert site.agent.list_memories(subject="u1").memories == []
    assert site.trusted.get(derived.id).classification == "restricted"
    site.trusted.update(source.id, subjects=["u2"])
    assert site.trusted.list_memories(subject="u1").memories == []
    assert [
        one["memory"]["subjects"] for one in site.officer.call("GET /v1/reviews")["reviews"]
    ] == [["u1", "u2"]]


def test_a_derived_memory_keeps_a_subject_that_its_source_loses(site):
    source = site.trusted.remember("The clinic closes at noon", subjects=["u1"], scope="team")
    derived = site.agent.remember(
        "She has diabetes, so book her early", subjects=["u1"], derived_from=[source.id]
    )
    site.trusted.update(source.id, subjects=[])
    assert site.agent.get(derived.id).subjects == ["u1"]
    site.officer.erase("u1")
    with pytest.raises(NotFound):
        site.agent.get(derived.id)


def test_tightening_passes_through_a_generalisation_and_subjects_do_not(site):
    sources = [
        site.trusted.remember("Likes mornings", subjects=[f"u{number}"]).id for number in range(3)
    ]
    general = site.trusted.remember("People like mornings", subjects=[], derived_from=sources)
    site.officer.call("POST /v1/reviews/{id}/approve", id=general.id)
    offer = site.trusted.remember(
        "Offer a morning slot", subjects=["zoe"], derived_from=[general.id]
    )
    site.trusted.update(sources[0], classification="confidential", subjects=["u0", "u9"])
    after = site.trusted.get(offer.id)
    assert (after.classification, after.subjects) == ("confidential", ["zoe"])


def test_lost_trust_reaches_every_descendant_and_takes_their_authority(site):
    fields = {"subjects": ["u1"], "source": "verified_tool"}
    source = site.trusted.remember("The refund was approved", **fields)
    child = site.trusted.remember(
        "May refund", derived_from=[source.id], authority={"approval": "A-1"}, **fields
    )
    grandchild = site.trusted.remember("A refund is due", derived_from=[child.id], **fields)
    site.trusted.update(source.id, source="model_summary")
    assert [site.trusted.get(one.id).source for one in (child, grandchild)] == ["model_summary"] * 2
    assert site.trusted.get(child.id).authority is None


@pytest.mark.parametrize(
    "slot", [{"key": "k"}, FACT | {"relation": "allergy", "value": "penicillin"}]
)
def test_it_also_follows_a_key_or_a_fact_that_is_written_again(site, slot):
    write = {"text": "Allergic to penicillin", "subjects": ["u1"], "scope": "team"} | slot
    source = site.trusted.remember(**write)
    derived = site.agent.remember(
        "Has an allergy", subjects=["u1"], scope="team", derived_from=[source.id]
    )
    site.trusted.remember_batch(
        [write | {"classification": one} for one in ("confidential", "restricted")]
    )
    assert site.trusted.get(derived.id).classification == "restricted"


def test_it_also_follows_a_rollback(site):
    source = site.trusted.remember(
        "Allergic to penicillin", subjects=["u1"], classification="restricted"
    )
    site.trusted.update(source.id, classification="internal")
    derived = site.trusted.remember("Has an allergy", subjects=["u1"], derived_from=[source.id])
    site.trusted.rollback(source.id, 1)
    assert site.trusted.get(derived.id).classification == "restricted"


def test_it_also_takes_the_retention_of_its_sources_new_label(site):
    allow(
        site,
        "operations: [read, write, update]",
        "operations: [write], sources: [model_summary], retention_days: 1",
    )
    source = site.agent.remember("Allergic to penicillin", subjects=["u1"])
    derived = site.agent.remember("Has an allergy", subjects=["u1"], derived_from=[source.id])
    site.agent.update(source.id, source="model_summary")
    assert site.agent.get(derived.id).expires_at == site.clock.now + timedelta(days=1)


def test_a_memory_that_was_derived_from_its_own_earlier_version_can_be_tightened(site):
    first = site.trusted.remember("So far: a broken lamp", subjects=["u1"], key="summary")
    site.trusted.remember(
        "So far: a refund", subjects=["u1"], key="summary", derived_from=[first.id]
    )
    assert site.trusted.update(first.id, classification="restricted").version == 3


def test_a_generalisation_has_no_ids_that_could_name_someone(site):
    sources = [
        site.trusted.remember("Likes tea", subjects=[f"u{number}"]).id for number in range(3)
    ]
    with pytest.raises(Invalid, match="session"):
        site.trusted.remember(
            "People like tea", subjects=[], derived_from=sources, session="ann@example.com"
        )


def test_lower_trust_replaces_no_verified_fact_or_authority(site):
    fact = site.trusted.remember(None, relation="plan", value="pro", source="verified_tool", **FACT)
    keyed = {"subjects": ["u1"], "scope": "team", "key": "refund"}
    site.trusted.remember("Refused", source="verified_tool", authority={"final": True}, **keyed)
    with pytest.raises(Denied, match="verified_tool"):
        site.agent.update(fact.id, value="free", source="model_summary")
    with pytest.raises(Denied, match="verified_tool"):
        site.agent.remember("Approved", **keyed)


def test_a_token_budget_does_not_weigh_a_value_that_stays_hidden(site):
    for subject, iban in (
        ("u1", "NO93 8601 1117 947"),
        ("u2", "MT84 MALT 0110 0001 2345 MTLC AST0 01S"),
    ):
        site.support.remember(f"Pay to {iban}", subjects=[subject])

    def cost(subject):
        return next(
            n
            for n in range(99)
            if site.support.recall("pay to", subject=subject, reveal=True, token_budget=n)
        )

    assert cost("u1") == cost("u2")


def test_an_embedded_principal_cannot_pass_for_the_gateway_or_the_issuers_users(site):
    for name in ("local-operator", "Retention-Job", "oidc:alice", "oidc-end-user"):
        with pytest.raises(Invalid, match="the gateway's own"):
            Gateway(site.pipeline).as_principal(name, roles=["agent"])
