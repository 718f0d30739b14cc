import contextlib
import json

import pytest

from memwarden.errors import Conflict, MemwardenError, NotFound
from memwarden.gateway.pipeline import actions
from tests.compliance.helpers import (
    EMAIL,
    NAME,
    POLICY,
    assert_hidden,
    erase,
    hold,
    read,
    stored_versions,
    update,
    write,
)


def restrict(site, subject):
    return site.officer.call("POST /v1/restrictions", subject=subject)


def rectify(site, wrong, right, **fields):
    return site.officer.call(
        "POST /v1/rectifications", subject="oren", wrong=wrong, right=right, **fields
    )


def what_agents_get(site, memory_id, at):
    """Call every route, found from the registry, with the fields that could lead to a memory."""
    answers = []
    for action in sorted(
        actions().values(), key=lambda one: one.route.startswith(("PATCH", "DELETE"))
    ):
        for subject in ("oren", "petra"):
            fields = {
                "id": memory_id,
                "subject": subject,
                "subjects": [subject],
                "session": "s",
                "reveal": True,
            }
            fields |= {
                "query": "has",
                "text": "Wrote to {{EMAIL_1}}",
                "resolve_tokens": True,
                "entity": "patient",
            }
            for more in (
                {},
                {"as_of": at},
                {"all_subjects": True, "subject": None},
                {"derived_from": [memory_id]},
            ):
                taken = {
                    name: value
                    for name, value in (fields | more).items()
                    if name in action.request.model_fields
                }
                if more.keys() <= taken.keys():
                    with contextlib.suppress(MemwardenError):
                        answers.append(site.trusted.call(action.route, **taken))
    return json.dumps(answers)


@pytest.mark.parametrize("how", ["visible", "restricted", "earlier version", "withheld", "held"])
def test_no_agent_route_reaches_what_is_kept(site, how):
    site.apply_policy((POLICY % "").replace("reveal]", "reveal, search_all]"))
    fact = {"kind": "semantic", "entity": "patient", "relation": "has", "value": "epilepsy"}
    memory = write(site, f"{EMAIL} has epilepsy", "oren", "petra", session="s", **fact)
    for subject in ("oren", "petra"):
        read(site, memory, session="s", subject=subject)
    at = site.clock.now.isoformat()
    site.clock.advance(hours=1)
    if how == "earlier version":
        update(site, memory, text="Has a cat", value="a cat", subjects=["petra"])
    if how in ("restricted", "earlier version"):
        restrict(site, "oren")
    elif how != "visible":
        hold(site, "petra" if how == "withheld" else "oren")
        assert erase(site, "oren")["status"] == "held"
    got = what_agents_get(site, memory, at)
    assert (EMAIL in got, "epilepsy" in got) == (how == "visible",) * 2


def test_a_restriction_keeps_refuses_writes_and_is_reversible(site):
    memory = write(site, "Has epilepsy", "oren")
    expiring = write(site, "Disputes the bill", "oren", expires_at="2026-07-02T00:00:00Z")
    placed = restrict(site, "oren")
    assert (placed["memories"], restrict(site, "oren")["id"]) == (2, placed["id"])
    with pytest.raises(NotFound):
        restrict(site, "oran")
    site.restart()
    assert [
        one["subject"] for one in site.officer.call("GET /v1/restrictions")["restrictions"]
    ] == ["oren"]
    assert_hidden(site, memory)
    with pytest.raises(Conflict):
        write(site, "More", "oren")
    site.clock.advance(days=2)
    assert site.officer.call("POST /v1/retention/sweep")["held"] == 1
    assert stored_versions(site, expiring) == [1]
    site.officer.call("DELETE /v1/restrictions/{id}", id=placed["id"])
    assert site.trusted.recall("epilepsy", subject="oren")[0].id == memory
    assert site.officer.call("GET /v1/restrictions")["restrictions"] == []


def test_lifting_a_restriction_never_reopens_an_erasure(site):
    memory = write(site, "Has epilepsy", "oren")
    placed = restrict(site, "oren")
    hold(site, "oren")
    erase(site, "oren")
    with pytest.raises(NotFound):
        site.officer.call("DELETE /v1/restrictions/{id}", id=placed["id"])
    with pytest.raises(Conflict):
        restrict(site, "oren")
    assert_hidden(site, memory)


def test_rectification_reaches_every_field_and_what_was_derived(site):
    source = write(
        site,
        f"{NAME} has the BASIC plan, basically",
        "oren",
        metadata={"plan": "basic"},
        scope="team",
    )
    quoting = write(site, "Is on the basic plan", derived_from=[source])
    rewording = write(site, "Pays the least", derived_from=[quoting])
    other = write(site, "Has the basic plan", "petra")
    site.agent.get(source)
    at = site.clock.now.isoformat()
    site.clock.advance(hours=1)
    preview = rectify(site, "basic", "Pro", dry_run=True)
    assert read(site, source)["version"] == 1
    done = rectify(site, "basic", "Pro")
    for result in (preview, done):
        assert (result["corrected"], result["in_review"]) == ([source, quoting], [rewording])
    assert "agent-1" in [reader["principal"] for reader in done["readers"]]
    for memory in (read(site, source), read(site, source, as_of=at)):
        assert (memory["text"], memory["metadata"]) == (
            f"{NAME} has the Pro plan, basically",
            {"plan": "Pro"},
        )
    assert read(site, quoting)["text"] == "Is on the Pro plan"
    assert read(site, other)["version"] == 1
    assert_hidden(site, rewording)
    assert [one["id"] for one in site.officer.call("GET /v1/reviews")["reviews"]] == [rewording]
    site.officer.call("POST /v1/reviews/{id}/approve", id=rewording)
    assert read(site, rewording)["subjects"] == ["oren"]
    assert rectify(site, "basic", "Pro")["status"] == "not_found"


def test_a_corrected_value_is_still_a_token_and_a_restriction_stays(site):
    memory = write(site, f"{NAME} called from 415-555-0134 about 12 boxes at 12.50", "oren")
    untouched = write(site, "Has 12 cats", "oren")
    placed = restrict(site, "oren")
    rectify(site, "(415) 555 0134", "415-555-0199")
    rectify(site, "Tavish", "Table")
    rectify(site, "12", r"\g<0>", memory_ids=[memory])
    assert_hidden(site, memory)
    site.officer.call("DELETE /v1/restrictions/{id}", id=placed["id"])
    assert (
        site.trusted.get(memory).text
        == r"{{PERSON_1}} called from {{PHONE_1}} about \g<0> boxes at 12.50"
    )
    assert read(site, memory)["text"].startswith("Oren Table called from 415-555-0199")
    assert read(site, untouched)["version"] == 1
