"""The chat endpoint, and a change of embedder."""

import json
import time

import pytest

from memwarden.errors import Denied, Invalid, Unavailable
from memwarden.stores import reading
from tests.support.gateway import Site, files_holding
from tests.upkeep.helpers import (
    completion,
    facts,
    listed,
    recording_endpoint,
    snapshot,
    upkeep,
    write,
)

CALLS = [
    "Oren Tavish asked about the invoice",
    "Oren Tavish wants the invoice sent to oren@example.com",
]


@pytest.fixture
def endpoint():
    with recording_endpoint() as server:
        yield server


@pytest.fixture
def chatty(tmp_path, endpoint):
    site = Site(
        tmp_path / "data",
        chat_url=endpoint.url,
        chat_model="small",
        chat_api_key="k",
        chat_timeout_seconds=2,
    )
    yield site
    site.close()


def sent(endpoint):
    return " ".join(body for _, _, body in endpoint.requests).lower()


def test_the_model_sees_tokens_and_its_reply_is_a_redacted_model_summary(chatty, endpoint):
    sources = [
        write(chatty, text, source="verified_tool", classification="confidential").id
        for text in CALLS
    ]
    summary = "{{PERSON_1}} gets invoices by mail, says clerk@example.org"
    given = [
        ("{{PERSON_1}}", "invoice_address", "{{EMAIL_1}}"),
        ("{{PERSON_1}}", "owns", "a yacht"),
    ]
    endpoint.reply = lambda _: completion(summary, *given)
    assert upkeep(chatty.admin, dry_run=True)["model"]["waiting"] == 2 and endpoint.requests == []
    assert upkeep(chatty.admin)["model"] == {
        "sent": 2,
        "waiting": 0,
        "bad_replies": 0,
        "error": None,
    }
    ((path, key, body),) = endpoint.requests
    assert (path, key) == ("/v1/chat/completions", "Bearer k")
    assert json.loads(body)["messages"][1]["content"] == (
        "- {{PERSON_1}} asked about the invoice\n- {{PERSON_1}} wants the invoice sent "
        "to {{EMAIL_1}}"
    )
    made = listed(chatty.trusted, kinds=["semantic"])
    assert "{{PERSON_1}} gets invoices by mail, says {{EMAIL_2}}" in [one.text for one in made]
    assert [(m.source, m.classification, m.derived_from) for m in made] == [
        ("model_summary", "confidential", sources)
    ] * 2
    assert facts(chatty.trusted) == [("Oren Tavish", "invoice_address", "oren@example.com")]
    assert files_holding(chatty.folder, "clerk@example.org", "Tavish") == []
    assert [
        entry["memory_ids"] for entry in chatty.entries() if "sent_to_model" in entry["facts"]
    ] == [sources]
    assert upkeep(chatty.admin)["changes"] == [] and len(endpoint.requests) == 1
    chatty.trusted.forget(sources[0])
    assert listed(chatty.trusted, kinds=["semantic"]) == []


def test_no_erased_word_reaches_the_model(chatty, endpoint):
    write(chatty, "Keeps a tarantula and has epilepsy", subjects=["cust-1"])
    chatty.trusted.recall("tarantula", subject="cust-1")
    chatty.officer.erase("cust-1")
    write(chatty, "Asked about the invoice", subjects=["cust-1"])
    upkeep(chatty.admin, all_subjects=True)
    assert "invoice" in sent(endpoint) and not [
        w for w in ("tarantula", "epilepsy", "cust-1") if w in sent(endpoint)
    ]


def test_what_is_restricted_or_was_registered_later_is_not_sent_and_subjects_do_not_mix(
    chatty, endpoint
):
    assert "blue-otter-77" in write(chatty, "The invoice is filed under blue-otter-77").text
    write(chatty, "The invoice is about a lawsuit", classification="restricted")
    write(chatty, "The invoice is filed under overdue", subjects=["u2"])
    chatty.trusted.call("POST /v1/subjects", subject="u1", identifiers=["blue-otter-77"])
    upkeep(chatty.admin, all_subjects=True)
    assert [body.count("filed under") for _, _, body in endpoint.requests] == [1, 1]
    assert "otter" not in sent(endpoint) and "lawsuit" not in sent(endpoint)


def test_an_erasure_while_the_model_thinks_leaves_nothing(chatty, endpoint):
    for text in CALLS:
        write(chatty, text)
    endpoint.reply = lambda _: (
        chatty.officer.erase("u1") and completion("{{PERSON_1}} wants invoices")
    )
    assert upkeep(chatty.admin)["changes"] == [] and len(endpoint.requests) == 1
    assert snapshot(chatty) == [] and chatty.services.vault.subjects.find(["u1"]) == {}


def test_a_bad_reply_loses_nothing_and_is_asked_for_again(chatty, endpoint):
    write(chatty, CALLS[0])
    write(chatty, CALLS[1] + " {{PERSON_7}}")
    before = snapshot(chatty)
    replies = [
        (200, b"<html>"),
        (200, []),
        (200, {"choices": []}),
        (200, b" " * 300_000),
        completion(""),
    ]
    replies += [
        (200, {"choices": [{"message": {"content": content}}]})
        for content in (None, "Sure!", '{"summary": "')
    ]
    replies += [
        completion(text)
        for text in ("{{PERSON_2}}", "{{PERSON_7}}", "PERSON_1", "\ufdd0PERSON:0\ufdd1")
    ]
    replies += [completion("Fine", ("{{PERSON_1}}", "has", "{{CARD_1}}"))]
    for reply in replies:
        endpoint.reply = lambda _, reply=reply: reply
        assert upkeep(chatty.admin)["model"] == {
            "sent": 2,
            "waiting": 2,
            "bad_replies": 1,
            "error": None,
        }, reply
    assert snapshot(chatty) == before
    endpoint.reply = lambda _: completion()
    assert upkeep(chatty.admin)["counts"]["consolidate"] == 1


@pytest.mark.parametrize("fault", ["slow", "failing", "hangs up"])
def test_without_an_answer_the_rules_still_run_and_the_model_is_asked_once(chatty, endpoint, fault):
    chatty.settings["chat_timeout_seconds"] = 0.2
    chatty.restart()
    endpoint.reply = lambda _: (
        time.sleep(0.5) or completion() if fault == "slow" else (500, {"error": "secret"})
    )
    if fault == "hangs up":
        endpoint.reply = lambda _: (None, None)
    for subject in ("u1", "u2"):
        write(chatty, "I prefer tea", subjects=[subject])
    done = upkeep(chatty.admin, all_subjects=True)
    assert (done["counts"]["consolidate"], done["model"]["sent"], done["model"]["waiting"]) == (
        2,
        1,
        2,
    )
    assert "chat endpoint" in done["model"]["error"] and "secret" not in done["model"]["error"]


def test_a_wrong_chat_setting_is_named(chatty):
    for wrong in ({"chat_api_key": "a\nb"}, {"chat_model": None}, {"chat_url": "localhost"}):
        chatty.settings |= wrong
        chatty.restart()
        with pytest.raises(Invalid, match=next(iter(wrong))):
            upkeep(chatty.admin)


def test_reembedding_resumes_and_makes_no_new_version(site, endpoint):
    def embed(body):
        vectors = [
            [1, 0] if "kayak" in text or "boat" in text else [0, 1] for text in body["input"]
        ]
        return 200, {
            "data": [{"index": at, "embedding": vector} for at, vector in enumerate(vectors)]
        }

    def boats():
        return [one.id for one in site.trusted.recall("boat", subject="u1")]

    def reembed(**fields):
        return site.admin.call("POST /v1/upkeep/reembed", **fields)

    first, kayak = write(site, "Write to ann@example.com"), write(site, "owns a canoe")
    site.trusted.update(kayak.id, text="owns a kayak")
    site.officer.call("POST /v1/holds", subject="u1", reason="a claim")
    before, endpoint.reply = snapshot(site), embed
    site.settings |= {"embedding_url": endpoint.url, "embedding_model": "tiny"}
    site.restart()
    assert boats() == [] and site.trusted.recall("kayak", subject="u1")[0].id == kayak.id
    with pytest.raises(Denied):
        site.trusted.call("POST /v1/upkeep/reembed")
    assert reembed(dry_run=True)["reembedded"] == 2 and snapshot(site) == before
    assert reembed(limit=1) == {
        "dry_run": False,
        "model": "remote:tiny",
        "reembedded": 1,
        "left": 0,
        "next_cursor": first.id,
    }
    endpoint.reply = lambda _: (500, {})
    with pytest.raises(Unavailable):
        reembed()
    endpoint.reply = embed
    site.restart()
    assert [
        reembed()["reembedded"],
        reembed()["reembedded"],
        reembed(cursor=kayak.id)["next_cursor"],
    ] == [1, 0, None]
    assert boats() == [kayak.id] and "ann@" not in sent(endpoint)
    assert site.trusted.get(first.id, reveal=True).text == "Write to ann@example.com"
    assert [row[:3] for row in snapshot(site)] == [row[:3] for row in before]
    opened = site.services.records.open(
        reading.versions(site.services.database, [first.id, kayak.id])
    )
    assert [site.services.records.vectors_of(one.record).shape for one in opened] == [(1, 2)] * 3
    assert site.services.vault.records.open({row.key_id: row.handles for row in before}) == {}


def test_a_name_is_found_in_its_other_spelling_with_a_remote_embedder(site, endpoint):
    def embed(body):
        vectors = [[0, 1] if "?" in text else [1, 0] for text in body["input"]]
        return 200, {
            "data": [{"index": at, "embedding": vector} for at, vector in enumerate(vectors)]
        }

    endpoint.reply = embed
    site.settings |= {"embedding_url": endpoint.url, "embedding_model": "tiny"}
    site.restart()
    stored = write(site, "I met Jürgen Müller yesterday")
    assert [one.id for one in site.trusted.recall("Who is Juergen Mueller?", subject="u1")] == [
        stored.id
    ]
    assert "juergen" not in sent(endpoint)
