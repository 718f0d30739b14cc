"""Packed and archived entries answer as their rows did."""

import random
import shutil
import zlib
from dataclasses import replace
from pathlib import Path

import pytest
from sqlalchemy import select, update

from memwarden.audit import AuditLog, Filter, open_checkpoint, packing, postings, verify_entry
from memwarden.audit.archive import Archive, _path_of
from memwarden.audit.destinations import open_destination
from memwarden.audit.tables import BUNDLE_LEAVES, ENTRIES, POSTINGS
from memwarden.errors import Invalid, NotFound, Unavailable, VerificationFailed
from memwarden.gateway.core.tables import audit_callers
from memwarden.model import SECOND
from tests.audit.support import (
    SIGNER,
    START,
    drop_guards,
    entry,
    fill,
    open_database,
    plain_root,
    record,
    sql,
)
from tests.audit.test_shipping import minio, new_bucket, s3  # noqa: F401

COUNT = 800
ODD = 'o"dd\\ n\u00e4me\n'
FILTERS = [
    Filter(),
    Filter(id=f"{300:032x}"),
    Filter(index=256),
    Filter(index=-1),
    Filter(agent_id="early"),
    Filter(agent_id=ODD, allowed=False),
    Filter(memory_id="m7"),
    Filter(memory_id=ODD),
    Filter(memory_id="s1"),
    Filter(subject="s1", operation="search", action="recall"),
    Filter(subject="s2", memory_id="m3"),
    Filter(since=START + 250 * SECOND, until=START + 515 * SECOND),
    Filter(since=START + 700 * SECOND, subject="s0"),
]


def fill_two_tenants(database):
    chance = random.Random(1)
    for start in range(0, COUNT, 50):
        entries = [
            entry(
                number,
                at=START + (number + chance.randrange(-9, 9)) * SECOND,
                agent_id="early" if number < 120 else chance.choice(["a", "b", ODD]),
                operation=chance.choice(["search", "write"]),
                allowed=chance.random() < 0.8,
                memory_ids=chance.sample([ODD, *(f"m{one}" for one in range(40))], 3),
                subjects=[f"s{chance.randrange(3)}"],
            )
            for number in range(start, start + 50)
        ]
        record(database.for_tenant("acme" if start % 200 == 100 else "default"), entries)


def pages(log, chosen):
    found, cursor = log.find(chosen, 300)
    while cursor:
        more, cursor = log.find(chosen, 300, cursor)
        found += more
    return found


def answers(log, database):
    acme = database.for_tenant("acme")
    found = [list(log.export()), log.uses(["m1", ODD, "none"])]
    for view, filters in ((log, FILTERS), (log.on(acme), FILTERS[:2]), (log.whole(), FILTERS[4:5])):
        found.append(view.use_since(START + 90 * SECOND))
        for chosen in filters:
            found += [pages(view, chosen), list(view.scan(chosen))]
            found.append(view.activity(chosen, 100 * SECOND))
    found += [log.inclusion(index) for index in (0, 255, 256, 511, 600, 767, 768)]
    found += [log.inclusion(3, 300), log.consistency(1), log.consistency(257, 700)]
    found += [audit_callers.names(database), audit_callers.names(acme)]
    return [*found, log.verify(indexes=True)]


def with_archive(database, place):
    return AuditLog(database, SIGNER, archive=Archive(open_destination(str(place)), SIGNER.name))


def archive(log, database, before=START + 10**6 * SECOND):
    return log.move_to_archive(log.archivable(before), database, 1)


def test_packing_and_archiving_change_no_answer(database, tmp_path, monkeypatch):
    monkeypatch.setattr(postings, "GROUP", 2)  # so that one bundle lies outside a group
    log = with_archive(database, tmp_path / "archive")
    fill_two_tenants(database)
    with monkeypatch.context() as unpacked:
        unpacked.setattr(packing, "is_due", lambda _: False)
        as_rows = answers(log, database)
    assert len(database.all(select(ENTRIES))) == COUNT

    log.pack(10)
    assert len(database.all(select(ENTRIES))) == COUNT % 256
    assert set(database.column(select(POSTINGS.c.span))) == {1, 2}
    archive(log, database, START + 600 * SECOND)
    assert database.column(select(BUNDLE_LEAVES.c.number)) == [2]
    assert answers(log, database) == as_rows
    with pytest.raises(NotFound):
        log.on(database.for_tenant("acme")).inclusion(0)


@pytest.mark.parametrize("statement", range(2, 6))
def test_a_reader_that_packing_overtakes_misses_nothing(tmp_path, monkeypatch, statement):
    with monkeypatch.context() as unpacked:
        unpacked.setattr(packing, "is_due", lambda _: False)
        fill(open_database(tmp_path / "rows.db"), 260, memory_ids=["m"])
    monkeypatch.setattr(AuditLog, "extend", lambda _: 0)
    readers = [
        lambda log: len(log.find(Filter(subject="s1"), 1000)[0]),
        lambda log: len(list(log.scan())),
        lambda log: log.uses(["m"])["m"],
        lambda log: log.use_since(0)[0],
        lambda log: log.verify(indexes=True).entries,
        lambda log: log.inclusion(5)["size"],
    ]
    for number, read in enumerate(readers):
        sql(open_database(tmp_path / "rows.db"), f"VACUUM INTO '{tmp_path}/{number}.db'")
        database = open_database(tmp_path / f"{number}.db")
        packer = AuditLog(open_database(database.path), SIGNER)
        calls = iter(range(1, 10**6))

        def overtaken(work, real=database.read, calls=calls, packer=packer):
            if next(calls) == statement:
                packer.pack(1)
            return real(work)

        monkeypatch.setattr(database, "read", overtaken)
        assert read(AuditLog(database, SIGNER)) == 260
        assert next(calls) > 2


@pytest.fixture(scope="module")
def packed_file(tmp_path_factory):
    database = open_database(tmp_path_factory.mktemp("packed") / "memory.db")
    fill(database, 520)
    database.close()
    return database.path


@pytest.fixture
def packed(packed_file, tmp_path):
    database = open_database(Path(shutil.copy(packed_file, tmp_path)))
    yield database
    database.close()


@pytest.mark.parametrize(
    ("statement", "finding"),
    [
        ("DELETE FROM audit_bundles WHERE number = 0", "Entries 0 to 255"),
        ("DELETE FROM audit_bundles WHERE number = 1", "Entries 256 to 511 are missing"),
        ("DELETE FROM audit_bundle_leaves WHERE number = 1", "Entries 256 to 511"),
        ("UPDATE audit_bundle_leaves SET packed = x'00'", "do not decompress"),
        ("UPDATE audit_bundles SET last_at = 0", "disagrees"),
        ("UPDATE audit_bundles SET hashes = x'00'", "Entry 255 was edited"),
        ("UPDATE audit_bundles SET summaries = x'00'", "summaries"),
        ("DELETE FROM audit_postings WHERE bucket = 3", "audit_postings was edited"),
        ("DELETE FROM audit_callers", "audit_callers was edited"),
        ("INSERT INTO audit_by_memory VALUES ('m', 515, 1)", "audit_by_memory was edited"),
    ],
)
def test_verify_says_what_the_owner_changed(packed, statement, finding):
    drop_guards(packed)
    sql(packed, statement)
    with pytest.raises(VerificationFailed, match=finding):
        AuditLog(packed, SIGNER).verify(indexes=True)


def test_an_edited_leaf_is_neither_shown_nor_archived(packed, tmp_path):
    drop_guards(packed)
    first = BUNDLE_LEAVES.c.number == 0
    leaves = zlib.decompress(packed.scalar(select(BUNDLE_LEAVES.c.packed).where(first)))
    edited = zlib.compress(leaves.replace(b'"m9"', b'"m0"'))
    packed.write(lambda tx: tx.run(update(BUNDLE_LEAVES).where(first).values(packed=edited)))
    log = with_archive(packed, tmp_path / "archive")
    with pytest.raises(VerificationFailed, match="Entry 9 was edited"):
        log.verify()
    for use in (lambda: list(log.scan()), lambda: archive(log, packed)):
        with pytest.raises(VerificationFailed, match="Entries 0 to 255"):
            use()
    assert not (tmp_path / "archive").exists()


def test_an_edited_row_stays_as_evidence_and_the_log_goes_on(packed):
    drop_guards(packed)
    sql(packed, "UPDATE audit_entries SET allowed = 0 WHERE position = 515")
    fill(packed, 770, 520)
    log = AuditLog(packed, SIGNER)
    assert log.find(limit=1)[0][0]["index"] == 769
    with pytest.raises(VerificationFailed, match="Entries 512 to 767"):
        log.pack(1)
    with pytest.raises(VerificationFailed, match="Entry 515 was edited"):
        log.verify()


def test_the_archive_is_a_tiled_log_that_verifies_by_itself(packed, tmp_path):
    log = with_archive(packed, tmp_path / "archive")
    archive(log, packed, START + 300 * SECOND)
    prefix = Path(archive(log, packed))
    names = {str(path.relative_to(prefix)) for path in prefix.rglob("*") if path.is_file()}
    tiles = {"entries/000", "entries/001", "0/000", "0/001", "1/000.p/1", "1/000.p/2"}
    assert names == {"checkpoint", *(f"tile/{name}" for name in tiles)}
    data = (prefix / "tile/entries/000").read_bytes() + (prefix / "tile/entries/001").read_bytes()
    leaves = []
    while data:
        end = 2 + data[0] * 256 + data[1]
        leaves.append(data[2:end])
        data = data[end:]
    signed = open_checkpoint((prefix / "checkpoint").read_bytes(), SIGNER.verifier)
    assert (signed.size, signed.root) == (512, plain_root(leaves))
    assert (prefix / "tile/0/001").read_bytes() == b"".join(plain_root([x]) for x in leaves[256:])
    upper = plain_root(leaves[:256]) + plain_root(leaves[256:])
    assert (prefix / "tile/1/000.p/2").read_bytes() == upper
    assert [_path_of(number) for number in (1000, 1234067)] == ["x001/000", "x001/x234/067"]


def test_a_leaf_too_long_for_a_tile_is_archived_too(packed, tmp_path):
    large = entry(520, memory_ids=[f"{number:032x}" for number in range(2000)])
    record(packed, [large, *(replace(entry(0), id=f"{n:032x}") for n in range(521, 768))])
    log = with_archive(packed, tmp_path / "archive")
    prefix = Path(archive(log, packed))
    assert (prefix / "large/002").exists()
    assert verify_entry(log.inclusion(520), SIGNER.verifier)["memory_ids"] == large.memory_ids
    assert log.verify(indexes=True).entries == 768


def test_an_archive_that_is_absent_or_edited_is_an_error_and_never_a_gap(packed, tmp_path):
    with pytest.raises(Invalid, match="audit_archive"):
        archive(AuditLog(packed, SIGNER), packed)
    log = with_archive(packed, tmp_path / "archive")
    prefix = Path(archive(log, packed, START + 300 * SECOND))
    elsewhere = with_archive(packed, tmp_path / "elsewhere")
    for without in (AuditLog(packed, SIGNER), elsewhere):
        assert len(without.find()[0]) == 100
        with pytest.raises(Unavailable, match="audit_archive"):
            list(without.scan(Filter(subject="s1")))
    with pytest.raises(Unavailable, match="lacks entries 0 to 255"):
        archive(elsewhere, packed)
    tile = prefix / "tile/entries/000"
    tile.chmod(0o600)
    tile.write_bytes(tile.read_bytes().replace(b'"m9"', b'"m0"'))
    with pytest.raises(VerificationFailed, match="Entries 0 to 255"):
        log.find(Filter(memory_id="m9"))


def test_a_run_that_fails_deletes_nothing_and_can_be_repeated(packed, tmp_path):
    log = with_archive(packed, tmp_path / "archive")
    obstacle = tmp_path / "archive/memwarden_test_log/tile/entries/001"
    obstacle.parent.mkdir(parents=True)
    obstacle.write_bytes(b"another log's")
    with pytest.raises(VerificationFailed, match="holds another tile/entries/001"):
        archive(log, packed)
    assert len(packed.all(select(BUNDLE_LEAVES))) == 2
    obstacle.unlink()
    archive(log, packed)
    assert (packed.all(select(BUNDLE_LEAVES)), log.verify().entries) == ([], 520)


def test_a_locked_bucket_holds_the_archive(packed, s3):  # noqa: F811
    bucket = new_bucket(s3)
    log = with_archive(packed, f"s3://{bucket}/old")
    archive(log, packed, START + 300 * SECOND)
    assert archive(log, packed) == f"s3://{bucket}/old/memwarden_test_log"
    assert (packed.all(select(BUNDLE_LEAVES)), log.verify().entries) == ([], 520)
    for stored in s3.list_objects_v2(Bucket=bucket)["Contents"]:
        assert s3.head_object(Bucket=bucket, Key=stored["Key"])["ObjectLockMode"] == "COMPLIANCE"
    with pytest.raises(Unavailable, match="lacks entries"):
        with_archive(packed, f"s3://{bucket}/other").verify()
