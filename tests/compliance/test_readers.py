"""Whoever was shown content is a reader, on every route."""

from contextlib import suppress

import orjson
import pytest

from memwarden.errors import Conflict, Denied, Invalid, NotFound
from memwarden.gateway.actions.compliance import mentions
from memwarden.gateway.actions.compliance.readers import gave_data
from memwarden.gateway.core.audit_entry import AuditEntryBuilder
from memwarden.gateway.pipeline import Document, actions, vouched_for
from tests.compliance.helpers import EMAIL, erase, update, write
from tests.support.requests import smallest_request

WORD = "tarantula"
POLICY = """
version: 1
roles: {all: {}, blind: {}, trusted: {}, compliance: {}}
rules:
  - id: all
    roles: [all, trusted, compliance]
    operations: [read, search, search_all, write, update, delete, reveal, erase, export, hold,
                 review, audit, audit_detail, manage]
    audit_level: content
  - {id: blind, roles: [blind], operations: [write, update]}
"""
# What makes a route's smallest request reach the person's memories, where the route has the field.
REACHING = {
    "subject": "u1",
    "query": "Keeps which pet?",
    "token_budget": 2000,
    "task": "t1",
    "min_relevance": 0,
    "dry_run": True,
    "wrong": "Keeps",
    "right": "Has",
    "add_tags": ["pet"],
    "identifiers": ["u1", "Keeps a"],
}
SHOWING = {"get", "recall", "list_memories", "update", "edit", "roll_back", "versions", "context"}
SHOWING |= {"graph", "map_memories", "record_run", "match_skills", "blackboard", "read_audit"}
SHOWING |= {"erase", "export", "rectify", "find_subjects"}


def names(readers):
    return [reader["principal"] for reader in readers]


def answer_of(site, route, fields):
    """What a principal who is named after the route gets from it."""
    caller = vouched_for(actions()[route].name, ["all"], ["desk"], None)
    with suppress(Conflict, Denied, Invalid, NotFound):
        answer = site.pipeline.call(caller, route, fields)
        if isinstance(answer, Document):
            return b"".join(answer.chunks).decode()
        return orjson.dumps(answer).decode()
    return ""


def test_every_route_that_answers_with_content_makes_a_reader(site):
    site.apply_policy(POLICY)
    shared = {"scope": "organization"}
    text = f"Keeps a {WORD}, says {EMAIL}"
    skill = write(site, text, "u1", kind="procedural", name="pet", steps=["feed"], **shared)
    write(site, text, "u1", kind="semantic", entity="user", relation="keeps", value=WORD, **shared)
    write(site, text, "u1", kind="working", task="t1", layer="goal", **shared)
    shown_to = set()
    last = ("DELETE", "/archive", "/tasks/end", "/restrictions", "/holds")  # they hide memories
    for route in sorted(actions(), key=lambda route: any(part in route for part in last)):
        action = actions()[route]
        fields = smallest_request(route, skill)
        fields |= {name: REACHING[name] for name in REACHING.keys() & action.request.model_fields}
        if action.name == "update":
            fields = {"id": skill, "importance": 0.9}
        if action.name in ("apply_policy", "roll_back_policy"):
            continue
        answer = answer_of(site, route, fields)
        if WORD in answer or EMAIL in answer:
            shown_to.add(action.name)
            readers = site.officer.call("GET /v1/audit/readers", subject="u1")["readers"]
            assert action.name in names(readers), route
    assert shown_to >= SHOWING


def test_the_receipt_names_who_got_text_back_from_a_change_and_no_mere_writer(site):
    site.apply_policy(POLICY)
    memory = write(site, f"Keeps a {WORD}", "u1", scope="organization")
    site.client("all", name="patcher").call("PATCH /v1/memories/{id}", id=memory, importance=0.9)
    site.client("all", name="editor").call(
        "POST /v1/memories/{id}/edits", id=memory, edit_id="e", add_tags=["pet"]
    )
    blind = site.client("blind").call("PATCH /v1/memories/{id}", id=memory, importance=0.1)
    assert "text" not in blind
    assert names(erase(site, "u1")["readers"]) == ["editor", "patcher"]


def test_a_change_to_a_memory_that_only_mentions_the_person_counts(site):
    update(site, write(site, f"Write to {EMAIL}", "u2"), importance=0.9)
    assert names(erase(site, None, EMAIL)["readers"]) == ["trusted-1"]


def test_a_read_while_a_mention_is_being_cleared_counts(site, monkeypatch):
    memory = write(site, f"Write to {EMAIL}", "u2", scope="organization")
    scrub = mentions.scrub

    def read_then_scrub(access, plans):
        if plans:
            assert EMAIL in site.client("trusted", name="late").get(memory, reveal=True).text
        scrub(access, plans)

    monkeypatch.setattr(mentions, "scrub", read_then_scrub)
    assert names(erase(site, None, EMAIL)["readers"]) == ["late"]


def test_entries_from_before_the_fact_shown_still_count(site, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(AuditEntryBuilder, "_facts", lambda trail, _: trail.facts)
        memory = write(site, f"Keeps a {WORD}", "u1", scope="organization")
        site.client("trusted", name="reader").recall(WORD, subject="u1")
        site.client("trusted", name="patcher").update(memory, importance=0.9)
    assert not any("shown" in entry["facts"] for entry in site.entries())
    assert names(erase(site, "u1")["readers"]) == ["patcher", "reader"]


def test_a_refused_change_shows_nothing(site):
    memory = write(site, f"Keeps a {WORD}", "u1")
    with pytest.raises(Conflict):
        update(site, memory, importance=0.9, if_version=7)
    assert not any(map(gave_data, site.entries()))
