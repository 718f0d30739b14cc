import threading
import time

import pytest

from memwarden.client.http import Client
from memwarden.errors import Conflict, Denied, NotFound, Unauthenticated
from memwarden.gateway.actions.compliance import erasure_steps
from memwarden.gateway.doors.embedded import EmbeddedClient
from memwarden.keyvault.tables import RECORD_SECRETS
from memwarden.stores import notes, reading
from memwarden.stores.tables import LINEAGE, MEMBERS, MEMORIES, RECORDS
from tests.compliance.helpers import (
    EMAIL,
    HANDLE,
    NAME,
    PHONE,
    all_that_opens,
    assert_hidden,
    counts,
    erase,
    read,
    receipt,
    run_until,
    sealed_rows,
    stored_versions,
    update,
    vault_rows,
    write,
    write_undetected,
)
from tests.support.gateway import files_holding, server_process

WORDS = ("tavish", "epilepsy", "lamotrigine", "555 0134", HANDLE)


def a_life(site, monkeypatch):
    """Memories of every kind about one person, and two about another that mention them."""
    own = [
        write(
            site,
            f"{NAME} has epilepsy, call {PHONE}",
            EMAIL,
            pinned=True,
            session="s",
            metadata={"to": EMAIL},
        )
    ]
    own += [
        write(site, "Takes lamotrigine", EMAIL, kind=kind)
        for kind in ("semantic", "procedural", "working")
    ]
    update(site, own[0], text=f"{NAME} had epilepsy")
    update(site, own[0], text=f"{NAME} no longer has epilepsy")
    site.trusted.call(
        "POST /v1/search", query="epilepsy", subject=EMAIL, justification="lamotrigine refill"
    )
    caught = write(site, f"Petra Lund is married to {NAME}, on {PHONE}", "petra")
    missed = write_undetected(
        site, monkeypatch, f"Plays chess with {HANDLE.upper()}", "petra", tags=[HANDLE, "chess"]
    )
    site.trusted.call("POST /v1/search", query=f"is {HANDLE} a friend", subject="petra")
    return own, caught, missed


def test_no_file_holds_their_text_vectors_identifiers_or_keys(site, monkeypatch):
    own, caught, missed = a_life(site, monkeypatch)
    vault, subject = site.services.vault, site.services.vault.subjects.find([EMAIL])[EMAIL]
    rows = reading.versions(site.services.database, [*own, caught, missed])
    key_ids = [row.key_id for row in rows]
    secrets = vault_rows(site, "record_secrets", key_ids)
    [key_row] = vault_rows(site, "subject_keys", [subject.handle])
    others = [
        *vault_rows(site, "token_maps", key_ids),
        *vault_rows(site, "profiles", [subject.handle]),
    ]
    wrapped = [row[2][:48] for row in (*secrets, key_row, *others)] + [
        row.sealed[:48] for row in rows
    ]
    raw = [
        vault.epochs.get(epoch).unwrap(RECORD_SECRETS, key_id, blob)
        for key_id, epoch, blob in secrets
    ]
    raw += [
        subject.secret,
        subject.fingerprint,
        *(one.record.vectors[-64:] for one in site.services.records.open(rows)),
    ]
    assert {needle for _, needle in files_holding(site.folder, *wrapped)} == set(wrapped)

    done = erase(site, EMAIL, NAME, PHONE, HANDLE, EMAIL)

    assert done["status"] == "erased"
    kinds = {"episodic": 1, "semantic": 1, "procedural": 1, "working": 1}
    assert counts(done).items() >= (kinds | {"mentions": 1, "missed_mentions": 1}).items()
    assert files_holding(site.folder, *wrapped, *raw, key_row[3], *WORDS) == []
    assert not [word for word in WORDS if word in all_that_opens(site)]
    for table in (RECORDS, MEMORIES, MEMBERS, LINEAGE):
        assert not set(own) & {
            cell for row in site.services.database.all(table.select()) for cell in row
        }
    assert read(site, caught)["text"] == "Petra Lund is married to {{ERASED}}, on {{ERASED}}"
    assert read(site, missed)["text"] == "Plays chess with {{ERASED}}"
    assert read(site, missed)["tags"] == ["{{ERASED}}", "chess"]
    assert site.officer.call("POST /v1/audit/verify")["ok"]


def test_an_older_memory_database_opens_nothing_of_theirs(site, monkeypatch):
    a_life(site, monkeypatch)
    write(site, "Prefers the window seat", "petra")
    copy = sealed_rows(site)
    assert all(word in all_that_opens(site, copy) for word in WORDS)
    erase(site, EMAIL, NAME, PHONE, HANDLE)
    opened = all_that_opens(site, copy)
    assert "window seat" in opened
    assert not [word for word in WORDS if word in opened]


def test_a_cleared_mention_gets_new_vectors_and_leaves_the_blind_index(site, monkeypatch):
    _, caught, missed = a_life(site, monkeypatch)
    library = site.services.records
    before = library.current([missed])[missed].record.vectors
    erase(site, None, NAME, HANDLE)
    after = library.current([missed])[missed].record
    assert before != after.vectors == library.embed([after.content.text])[0]
    assert erase(site, None, NAME, HANDLE)["status"] == "not_found"
    assert "{{ERASED}}" in read(site, caught)["text"]


def test_nothing_is_found_at_once_from_another_process_or_after_a_restart(site):
    note = write(site, "Wants a refund for the kettle", "cust-1")
    neighbour = write(site, "Wants a refund for the toaster", "cust-10")
    before = site.clock.now.isoformat()
    site.clock.advance(hours=1)
    update(site, note, text="Got a refund for the kettle")

    def found(client, subject="cust-1"):
        answers = [
            client.call("POST /v1/search", query="refund", subject=subject, as_of=at)
            for at in (None, before)
        ]
        listed = client.call("POST /v1/memories/list", subject=subject)["memories"]
        return {one["id"] for one in (*listed, *answers[0]["results"], *answers[1]["results"])}

    key = site.key("trusted")
    with server_process(site.folder) as (_, url), Client(url, key) as other:
        assert found(other) == found(site.trusted) == {note}
        assert erase(site, "cust-1")["status"] == "erased"
        assert found(other) == found(site.trusted) == set()
        with pytest.raises(NotFound):
            other.get(note)
    site.restart()
    assert found(site.trusted) == set()
    assert found(site.trusted, "cust-10") == {neighbour}
    with pytest.raises(NotFound):
        read(site, note, as_of=before)
    again = write(site, "A refund, as a new customer", "cust-1")
    assert found(site.trusted) == {again}


def test_a_typo_is_not_found_and_no_identifiers_means_no_search(site):
    mention = write(site, f"Met {NAME}", "petra")
    write(site, "Likes tea", "oren")
    assert (
        erase(site, "oran")["status"] == erase(site, "oran", "Nobody Here")["status"] == "not_found"
    )
    assert erase(site, "oren")["mentions"] == "mentions not searched"
    assert read(site, mention)["text"] == f"Met {NAME}"


def test_registered_identifiers_reach_every_version_and_field_but_no_namesake(site, monkeypatch):
    site.officer.call("POST /v1/subjects", subject="oren", identifiers=[NAME, EMAIL, "4155550134"])
    fields = {"metadata": {EMAIL: {"phone": 4155550134}}, "session": EMAIL, "key": EMAIL}
    old = write_undetected(site, monkeypatch, "Wrote to TAVISH, Oren and Oren%20Tavish", **fields)
    update(site, old, text="Nothing here", metadata={})
    namesake = write(site, "Oren Berg and Petra Tavish came", "petra")
    erase(site, "oren")
    assert read(site, namesake)["text"] == "Oren Berg and Petra Tavish came"
    site.trusted.forget(namesake)
    assert stored_versions(site, old) == [1, 2]
    assert not [word for word in ("oren", "tavish", "4155550134") if word in all_that_opens(site)]


def test_a_shared_memory_goes_and_a_moved_one_loses_only_their_versions(site):
    shared = write(site, "Share a flat", "oren", "petra")
    moved = write(site, "Has epilepsy", "oren")
    update(site, moved, text="Has a cat", subjects=["petra"])
    preview = erase(site, "oren", dry_run=True)
    assert (preview["shared_with_others"], read(site, shared)["version"]) == (1, 1)
    assert counts(erase(site, "oren")).items() >= {"episodic": 1, "earlier_versions": 1}.items()
    assert_hidden(site, shared)
    assert (stored_versions(site, moved), read(site, moved)["text"]) == ([2], "Has a cat")


def test_the_preview_counts_what_the_erasure_then_does_and_suggests_identifiers(site, monkeypatch):
    _, caught, missed = a_life(site, monkeypatch)
    assert {NAME, EMAIL} <= {
        one["value"] for one in erase(site, EMAIL, dry_run=True)["suggested_identifiers"]
    }
    preview = erase(site, EMAIL, NAME, HANDLE, dry_run=True)
    assert preview["mentioned_in"] == sorted([caught, missed])
    assert NAME not in {one["value"] for one in preview["suggested_identifiers"]}
    done = counts(erase(site, EMAIL, NAME, HANDLE))
    done["mentions"] += done.pop("missed_mentions")
    assert counts(preview).items() <= done.items()


def test_lineage_is_followed_even_where_the_subject_was_edited_away(site):
    source = write(site, "Has epilepsy", "oren")
    summary = write(site, "Has a condition", derived_from=[source])
    update(site, summary, subjects=[])
    further = write(site, "Someone is ill", derived_from=[summary])
    assert counts(erase(site, "oren"))["episodic"] == 3
    assert stored_versions(site, summary) == stored_versions(site, further) == []


def test_a_generalisation_returns_to_review_and_goes_below_three_people(site):
    sources = [write(site, "Asked for a refund", f"u{n}") for n in range(4)]
    lesson = write(site, "Customers ask for refunds", derived_from=sources)
    assert counts(erase(site, "u0"))["generalisations"] == 1
    content = site.services.records.current([lesson])[lesson].record.content
    assert (content.state, content.derived_from) == ("review", sources[1:])
    erase(site, "u1")
    assert stored_versions(site, lesson) == []
    assert read(site, sources[2])


def test_sessions_and_bound_keys_end_and_the_receipt_names_only_real_readers(site):
    write(site, "The office is closed on Fridays", scope="organization")
    write(site, f"{NAME} called", "oren", scope="team")
    write(site, f"Petra knows {NAME}", "petra", scope="organization")
    bound = EmbeddedClient(site.pipeline, site.key("agent", name="portal", subject="oren"))
    site.support.recall("who called", subject="oren", session="s", reveal=True)
    site.agent.recall("called", subject="oren")
    site.client("agent", name="outsider", teams=()).recall("office", subject="oren")
    site.client("agent", name="gossip", teams=()).recall("knows", subject="petra")
    readers = site.officer.call("GET /v1/audit/readers", subject="oren")["readers"]
    assert [reader["principal"] for reader in readers] == ["agent-1", "support-1"]
    done = erase(site, "oren", NAME)
    told = {reader["principal"]: reader["saw_values"] for reader in done["readers"]}
    assert told == {"support-1": True, "agent-1": False, "gossip": False}
    assert counts(done).items() >= {"sessions": 1, "credentials": 1}.items()
    answer = site.support.call("POST /v1/reveal", text="{{PERSON_1}}", session="s", subject="oren")
    assert answer["text"] == "{{PERSON_1}}"
    with pytest.raises(Unauthenticated):
        bound.recall("called", subject="oren")


def test_only_the_impersonal_words_of_the_justification_stay(site):
    write(site, "Likes tea", "cust-1")
    why = (
        f"Art. 17(1)(b) request by {NAME} (cust-1), born 1985, who has epilepsy, ticket DSR-2026-17"
    )
    erase(site, "cust-1", justification=why)
    [entry] = site.entries(agent_id="compliance-1", operation="erase")
    assert entry["access_justification"] == "Art. 17(1)(b) request by … ticket DSR-2026-17"
    assert not [
        word for word in ("tavish", "cust-1", "1985", "epilepsy") if word in all_that_opens(site)
    ]


@pytest.mark.parametrize("step", ["keep", "rows", "sweep", "finish"])
def test_a_write_during_an_erasure_is_refused(site, step):
    memory = write(site, "Likes tea", "oren")
    begun = erase(site, "oren", NAME, wait=0)
    assert (begun["status"], begun["progress"]["step"]) == ("running", "keep")
    run_until(site, begun, step)
    assert_hidden(site, memory)
    with pytest.raises(Conflict):
        write(site, "Has epilepsy", "oren")
    with pytest.raises(Conflict):
        site.trusted.call("POST /v1/subjects", subject="oren", identifiers=[EMAIL])
    assert receipt(site, begun, wait=30)["status"] == "erased"
    assert site.services.vault.subjects.find(["oren"]) == {}


def test_a_write_that_is_sealed_before_the_erasure_and_commits_after_it_is_refused(
    site, monkeypatch
):
    write(site, "Likes tea", "oren")
    library, real = site.services.records, site.services.records.seal

    def seal_then_erase(*arguments):
        monkeypatch.setattr(library, "seal", real)
        sealed = real(*arguments)
        assert erase(site, "oren")["status"] == "erased"
        return sealed

    monkeypatch.setattr(library, "seal", seal_then_erase)
    with pytest.raises(Conflict):
        write(site, f"{NAME} has epilepsy", "oren")
    assert reading.count(site.services.database) == 0
    assert site.services.vault.records.with_values("", 10) == []


def test_racing_writes_are_refused_or_erased(site):
    stored, stop = [write(site, "Likes tea", "oren")], threading.Event()

    def writer():
        while not stop.is_set():
            try:
                stored.append(write(site, "Has epilepsy", "oren"))
            except Conflict:
                stop.wait(0.005)

    threads = [threading.Thread(target=writer) for _ in range(3)]
    for thread in threads:
        thread.start()
    try:
        while len(stored) < 4 and all(thread.is_alive() for thread in threads):
            time.sleep(0.01)
        begun = erase(site, "oren", NAME, wait=0)
        run_until(site, begun, "finish")
    finally:
        stop.set()
        for thread in threads:
            thread.join()
    assert counts(receipt(site, begun, wait=30))["episodic"] == len(stored)
    assert reading.count(site.services.database) == 0


def test_a_mention_written_behind_the_sweep_is_cleared(site, monkeypatch):
    old = write(site, "Plays chess", "petra")
    begun = erase(site, None, HANDLE, wait=0)
    run_until(site, begun, "notes")
    with monkeypatch.context() as patch:
        patch.setattr(
            site.services.models.detector, "find", lambda texts, *_, **__: [[] for _ in texts]
        )
        update(site, old, text=f"Plays chess with {HANDLE}")
    assert receipt(site, begun, wait=30)["status"] == "erased"
    assert read(site, old)["text"] == "Plays chess with {{ERASED}}"


def test_small_pages_miss_nothing(site, monkeypatch):
    for paged in (erasure_steps, reading, notes):
        monkeypatch.setattr(paged, "PAGE", 2)
    monkeypatch.setattr(erasure_steps, "SCRUBS_AT_ONCE", 2)
    for number in range(5):
        write(site, "Likes tea", "oren")
        write(site, f"Wrote to {EMAIL}", f"u{number}")
        write_undetected(site, monkeypatch, f"Met {HANDLE}")
    done = erase(site, "oren", EMAIL, HANDLE)
    assert counts(done) == {"episodic": 5, "mentions": 5, "missed_mentions": 5}
    assert done["mentions"] == "searched 10 records for 2 identifiers"


def test_a_damaged_version_is_reported_and_does_not_stall_the_erasure(site):
    memory = write(site, f"Met {NAME}", "petra")
    update(site, memory, text=f"Saw {NAME}")
    site.services.database.write(
        lambda tx: tx.run(RECORDS.update().where(RECORDS.c.version == 1).values(owner="x"))
    )
    done = erase(site, None, NAME)
    assert done["status"] == "erased"
    assert any("1 damaged" in statement for statement in done["not_done"])
    assert read(site, memory)["text"] == "Saw {{ERASED}}"


def test_a_key_that_survives_gives_no_receipt_and_holds_up_no_other_erasure(site, monkeypatch):
    for subject in ("oren", "petra"):
        write(site, "Likes tea", subject)
    with monkeypatch.context() as patch:
        patch.setattr(site.services.vault.subjects, "destroy", lambda *_, **__: None)
        stuck = erase(site, "oren")
    assert stuck["status"] == "running"
    assert erase(site, "petra")["status"] == "erased"
    assert receipt(site, stuck, wait=30)["status"] == "erased"  # it destroys the key again


def test_only_an_officer_erases_and_a_bound_one_only_their_subject(site):
    write(site, "Likes tea", "oren")
    bound = site.client("compliance", subject="petra")
    for client, fields in [
        (site.trusted, {"subject": "oren"}),
        (site.admin, {"subject": "oren"}),
        (bound, {"subject": "oren"}),
        (bound, {"subject": "petra", "identifiers": [NAME]}),
    ]:
        for route in ("POST /v1/erasures", "POST /v1/exports"):
            with pytest.raises(Denied):
                client.call(route, **fields)
    for client in (site.trusted, bound):
        for name in ("erasures", "requests", "holds", "restrictions"):
            with pytest.raises(Denied):
                client.call(f"GET /v1/{name}")
