import itertools
import json
import random
import subprocess
import sys
from collections import Counter

import pytest

from memwarden.audit import (
    AuditLog,
    Filter,
    commit_to,
    leaf_hash,
    open_checkpoint,
    verify_consistency,
    verify_entry,
    verify_export,
    verify_inclusion,
    writer,
)
from memwarden.errors import Invalid, NotFound, TooLarge, VerificationFailed
from memwarden.model import SECOND, rfc3339
from tests.audit.support import SIGNER, START, entry, fill, plain_root, record


def leaves_of(log):
    return [line.removesuffix(b"\n") for line in log.export()]


def test_the_leaf_of_format_1_is_frozen(database, log):
    full = {
        "roles": ["agent"],
        "credential": "k1",
        "memory_type": "episodic",
        "result_count": 1,
        "checks": ["c"],
    }
    record(database, [entry(0, **full, commitment="ab", facts={"n": 1}), entry(1)])
    first, second = leaves_of(log)
    assert first == (
        b'{"v":1,"index":0,"previous":"' + b"0" * 64 + b'","id":"' + b"0" * 32 + b'",'
        b'"timestamp":"2027-01-15T08:00:00Z","agent_id":"support-bot","operation":"search","action":"recall",'
        b'"policy_evaluation":{"allowed":true,"policy_id":"agents-read","policy_version":1,"denied_reason":null},'
        b'"roles":["agent"],"credential":"k1","memory_type":"episodic","memory_ids":["m0"],"subjects":["s1"],'
        b'"result_count":1,"checks":["c"],"commitment":"ab","facts":{"n":1}}'
    )
    assert json.loads(second)["previous"] == leaf_hash(first).hex()


def test_a_new_log_is_empty_signed_and_keeps_its_origin(database, log):
    assert (log.extend(), log.find(), list(log.export()), log.verify().entries) == (
        0,
        ([], None),
        [],
        0,
    )
    empty = open_checkpoint(log.checkpoint(), SIGNER.verifier)
    assert (empty.size, empty.root) == (0, plain_root([]))
    note = log.checkpoint()
    fill(database, 3)
    assert log.verify(note).origin == empty.origin


def test_an_entry_commits_with_its_transaction_or_not_at_all(database, log):
    def fail(tx):
        log.append(tx, entry(0))
        raise Invalid("no")

    with pytest.raises(Invalid):
        database.write(fail)
    record(database, [entry(1)])
    assert [(found["index"], found["id"]) for found in log.scan()] == [(0, entry(1).id)]


@pytest.mark.parametrize("limit", [("BATCH_ENTRIES", 7), ("BATCH_BYTES", 2000)])
def test_batches_keep_the_order_of_arrival(database, log, monkeypatch, limit):
    monkeypatch.setattr(writer, *limit)
    monkeypatch.setattr(writer, "KEEP_EVERY", 16)
    record(database, [entry(number) for number in range(49, 0, -1)])
    assert (log.extend(), log.extend()) == (49, 0)
    assert [int(found["id"], 16) for found in log.scan()] == list(range(49, 0, -1))
    report = log.verify()
    assert (report.root, report.checkpoints) == (plain_root(leaves_of(log)).hex(), 4)


def test_awkward_names_stay_one_ascii_line_and_can_be_found(database, log):
    long = random.Random(1).randbytes(5000).hex()
    names = [
        "a\nb\r",
        "\u2028\u2029\x85",
        "nul\0",
        "Zoë 🙂",
        "'; --%s :x",
        '"\\',
        ',"policy_id":',
        "",
        long,
        long + "x",
    ]
    record(
        database,
        [entry(0, agent_id=name, memory_ids=[name, name], subjects=[name]) for name in names],
    )
    assert all(len(leaf.decode("ascii").splitlines()) == 1 for leaf in leaves_of(log))
    for name, field in itertools.product(names, ["agent_id", "memory_id", "subject"]):
        assert [found["agent_id"] for found in log.scan(Filter(**{field: name}))] == [name]
    assert log.uses(names) == dict.fromkeys(names, 1)
    assert log.find(Filter(agent_id="\ud800", index=10**30, since=-(10**30)))[0] == []
    assert log.verify().entries == log.verify(indexes=True).entries == len(names)


def test_an_entry_that_could_not_be_indexed_is_refused_at_once(database, log):
    for fields in [
        {"id": "x"},
        {"agent_id": None},
        {"memory_ids": [1]},
        {"action": "\ud800"},
        {"at": 10**30},
    ]:
        with pytest.raises(Invalid):
            record(database, [entry(0, **fields)])
    with pytest.raises(TooLarge):
        record(database, [entry(0, denied_reason="x" * 2**24)])
    assert log.verify().entries == 0


def varied(count):
    chance = random.Random(7)
    return [
        entry(
            number,
            at=START + (number + chance.randint(-20, 20)) * SECOND,
            agent_id=chance.choice("ab"),
            operation=chance.choice(["read", "search", "search_all", "write"]),
            action=chance.choice(["one", "many"]),
            memory_ids=chance.choices(["m1", "m2", "m3"], k=chance.randint(0, 3)),
            subjects=chance.sample(["s1", "s2"], chance.randint(0, 2)),
            allowed=chance.random() < 0.6,
        )
        for number in range(count)
    ]


def test_every_pair_of_filters_agrees_with_a_plain_search(database, log):
    entries = varied(300)
    record(database, entries)
    since, until = entries[40].at, entries[200].at
    choices = {
        "id": (entries[70].id, lambda each: each is entries[70]),
        "index": (70, lambda each: each is entries[70]),
        "agent_id": ("a", lambda each: each.agent_id == "a"),
        "subject": ("s2", lambda each: "s2" in each.subjects),
        "memory_id": ("m1", lambda each: "m1" in each.memory_ids),
        "operation": ("read", lambda each: each.operation == "read"),
        "action": ("one", lambda each: each.action == "one"),
        "allowed": (False, lambda each: not each.allowed),
        "since": (since, lambda each: each.at >= since),
        "until": (until, lambda each: each.at < until),
    }
    for names in [(), tuple(choices)[2:], *itertools.combinations_with_replacement(choices, 2)]:
        wanted = Filter(**{name: choices[name][0] for name in names})
        expected = [each for each in entries if all(choices[name][1](each) for name in names)]
        paged, cursor = log.find(wanted, 25)
        while cursor:
            page, cursor = log.find(wanted, 25, cursor)
            assert page
            paged += page
        assert [found["id"] for found in paged] == [each.id for each in reversed(expected)], names
        assert list(log.scan(wanted)) == paged[::-1]
        counts = Counter(
            (each.at // (60 * SECOND) * 60 * SECOND, each.allowed) for each in expected
        )
        assert log.activity(wanted, 60 * SECOND) == [
            {
                "start": rfc3339(start),
                "allowed": counts[start, True],
                "denied": counts[start, False],
            }
            for start in sorted({start for start, _ in counts})
        ]
    assert log.find(Filter(until=0)) == ([], None)


def test_uses_count_allowed_reads_once_an_entry(database, log):
    entries = varied(60)
    record(database, entries[:30])
    log.extend()
    record(database, entries[30:])
    reads = [each for each in entries if each.allowed and each.operation != "write"]
    names = ["m1", "m2", "never"]
    assert log.uses(names) == {
        name: sum(name in each.memory_ids for each in reads) for name in names
    }


def test_new_entries_disturb_neither_paging_nor_a_scan(database, log):
    fill(database, 4)
    (_, cursor), scan, export = log.find(limit=2), log.scan(), log.export(1)
    fill(database, 8, 4)
    assert [found["index"] for found in log.find(limit=2, cursor=cursor)[0]] == [1, 0]
    assert (len(list(scan)), len(list(export))) == (4, 3)
    assert [json.loads(line)["index"] for line in log.export(2, 5)] == [2, 3, 4]


def test_bad_arguments_are_named(database, log):
    fill(database, 3)
    for call in [
        lambda: log.find(cursor="1; DROP"),
        lambda: log.find(limit=0),
        lambda: log.activity(Filter(), 0),
        lambda: log.consistency(0),
        lambda: log.consistency(3, 2),
        lambda: log.consistency(1, 4),
    ]:
        with pytest.raises(Invalid):
            call()
    for index, size in [(3, None), (-1, None), (2, 2), (0, 4), (10**30, None)]:
        with pytest.raises(NotFound, match="has 3 entries"):
            log.inclusion(index, size)


def test_every_proof_of_a_small_log_verifies_against_independent_roots(database, log):
    fill(database, 13)
    leaves = leaves_of(log)
    for small, size in itertools.combinations(range(14), 2):
        root = plain_root(leaves[:size])
        path = [bytes.fromhex(node) for node in log.inclusion(small, size)["proof"]]
        verify_inclusion(leaf_hash(leaves[small]), small, size, path, root)
        proof, old_root = log.consistency(small + 1, size), plain_root(leaves[: small + 1])
        assert (proof["old_root"], proof["new_root"]) == (old_root.hex(), root.hex())
        verify_consistency(
            small + 1, size, [bytes.fromhex(node) for node in proof["proof"]], old_root, root
        )


def test_a_proof_verifies_offline_and_no_field_can_be_changed(database, log):
    fill(database, 6)
    proof, other = json.loads(json.dumps(log.inclusion(2))), log.inclusion(3, 5)
    assert verify_entry(proof, SIGNER.verifier)["id"] == entry(2).id
    for name in proof:
        for value in (other[name], None, [1], "\ud800", 10**30):
            with pytest.raises(VerificationFailed):
                verify_entry({**proof, name: value}, SIGNER.verifier)
    assert verify_export(log.export(), proof["checkpoint"], SIGNER.verifier_key).signed == 6


def test_a_new_origin_keeps_the_entries(database, log):
    fill(database, 3)
    before = log.checkpoint()
    origin = log.new_origin()
    fill(database, 5, 3)
    assert open_checkpoint(before, SIGNER.verifier).origin != origin
    report = AuditLog(database, SIGNER).verify(before)
    assert (report.entries, report.origin) == (5, origin)
    assert "before a restore" in report.notes[0]


def test_a_commitment_is_hmac_sha_256_under_a_real_salt():
    # RFC 4231, test case 1
    assert (
        commit_to(b"\x0b" * 20, b"Hi There")
        == "b0344c61d8db38535ca8afceaf0bf12b881dc200c9833da726e9376c2e32cff7"
    )
    with pytest.raises(Invalid):
        commit_to(b"", b"detail")


def test_the_offline_checks_load_no_database_library():
    code = "import sys, memwarden.audit; print({'sqlalchemy', 'boto3'} & set(sys.modules))"
    assert (
        subprocess.run(
            [sys.executable, "-c", code], capture_output=True, text=True, check=True
        ).stdout
        == "set()\n"
    )
