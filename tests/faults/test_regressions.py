"""Faults that the runs in benchmarks/faults have found."""

import re

import pytest

from memwarden.errors import TooLarge
from memwarden.gateway.actions.compliance.erasure_state import Erasure
from memwarden.gateway.actions.compliance.erasure_worker import finish_erasures
from memwarden.gateway.doors.http.openapi import describe
from memwarden.gateway.pipeline import actions


def test_a_token_shown_before_the_subjects_first_write_keeps_its_meaning(site):
    site.trusted.remember("Complaints go to boss@example.com", subjects=[], scope="organization")
    chat = {"session": "chat"}
    assert (
        site.trusted.recall("complaints", subject="new", **chat)[0].text
        == "Complaints go to {{EMAIL_1}}"
    )
    assert site.trusted.reveal("{{EMAIL_1}}", subject="new", **chat) == "boss@example.com"
    first = site.trusted.remember(
        "me@example.com wrote to {{EMAIL_1}}", subjects=["new"], resolve_tokens=True, **chat
    )
    assert first.text == "{{EMAIL_2}} wrote to {{EMAIL_1}}"
    assert (
        site.trusted.reveal("{{EMAIL_1}} {{EMAIL_2}}", subject="new", **chat)
        == "boss@example.com me@example.com"
    )
    for other in ("another newcomer", None):
        assert site.trusted.reveal("{{EMAIL_2}}", subject=other, **chat) == "{{EMAIL_2}}"


def test_a_batch_is_refused_before_any_of_it_is_redacted(site, monkeypatch):
    monkeypatch.setattr(
        site.services.models.detector, "find", lambda *_, **__: pytest.fail("the detector ran")
    )
    with pytest.raises(TooLarge, match=r"memories\[1\]"):
        site.agent.remember_batch(
            [{"text": text, "subjects": []} for text in ("fine", "a" * 300_000)]
        )


def _nodes(value):
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _nodes(inner)


def test_no_list_in_a_request_can_cost_an_error_for_each_of_a_million_items():
    lists = []
    for model in {action.request for action in actions().values()}:
        model.model_rebuild()
        lists += [
            (model, node)
            for node in _nodes(model.__pydantic_core_schema__)
            if node.get("type") == "list"
        ]
    assert len(lists) > 20
    assert [
        model
        for model, node in lists
        if not node.get("fail_fast") and node.get("max_length", 1e9) > 1000
    ] == []


def test_the_patterns_in_the_description_need_no_special_dialect():
    description = describe(list(actions().values()))
    patterns = {
        node["pattern"] for node in _nodes(description) if isinstance(node.get("pattern"), str)
    }
    assert [re.compile(pattern) for pattern in patterns]


def test_a_backlog_of_erasures_is_not_read_whole_for_every_step(site, monkeypatch):
    subjects = [f"u{at}" for at in range(20)]
    site.agent.remember_batch([{"text": "a note", "subjects": [subject]} for subject in subjects])
    for subject in subjects:
        site.officer.call("POST /v1/erasures", subject=subject, wait=0)
    read, parse = [], Erasure.from_json
    monkeypatch.setattr(
        Erasure, "from_json", lambda state: read.append(state["id"]) or parse(state)
    )
    finish_erasures(site.services)
    assert len(read) < 60 * len(subjects)  # about ten steps each, and a few reads a step
    assert [one["status"] for one in site.officer.call("GET /v1/erasures")["erasures"]] == [
        "erased"
    ] * 20
