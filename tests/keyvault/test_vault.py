import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import select, update

from memwarden.errors import Conflict, Unavailable, VerificationFailed
from memwarden.keyvault import FileCustody, rewrap, rotation
from memwarden.keyvault.tables import (
    BLIND_INDEX,
    PROFILES,
    RECORD_SECRETS,
    SUBJECT_KEYS,
    TOKEN_MAPS,
)
from tests.keyvault.support import rotate, rotate_and_retire, spellings, store
from tests.support.gateway import files_holding

PEOPLE = st.sampled_from("abc")
STEPS = st.one_of(
    st.tuples(st.just("store"), st.frozensets(PEOPLE)),
    st.tuples(st.just("erase"), PEOPLE),
    st.tuples(st.sampled_from(["delete", "rotate partly", "retire"]), st.integers(0, 5)),
)


@settings(max_examples=25)
@given(st.lists(STEPS, min_size=4, max_size=14))
def test_a_record_opens_exactly_while_it_and_all_of_its_subjects_exist(
    opener, tmp_path_factory, steps
):
    folder = tmp_path_factory.mktemp("vault")
    writer, reader = (opener(folder / "vault.db", FileCustody(folder)) for _ in range(2))
    records, dead = [], set()
    for verb, what in steps:
        if verb == "store":
            records.append((store(writer, *what, spelling=str(len(records))), what))
        elif verb == "erase":
            for subject in reader.subjects.find([what]).values():
                reader.subjects.destroy(subject.handle)
            dead |= {number for number, (_, people) in enumerate(records) if what in people}
        elif verb == "delete" and what < len(records):
            reader.records.destroy(records[what][0])
            dead.add(what)
        elif verb == "rotate partly":
            reader.begin_rotation()
            list(zip(range(what), rewrap(reader.epochs), strict=False))
        elif verb == "retire":
            rotate_and_retire(reader)
    for number, (wanted, _) in enumerate(records):
        assert (
            spellings(writer, wanted)
            == spellings(reader, wanted)
            == ([] if number in dead else [str(number)])
        )
        assert number in dead or writer.records.holding(
            [writer.fingerprint("term", str(number))]
        ) == list(wanted)


@pytest.mark.parametrize(
    "table", [SUBJECT_KEYS, PROFILES, RECORD_SECRETS, TOKEN_MAPS], ids=lambda table: table.name
)
def test_a_swapped_row_does_not_open(opener, table):
    vault = opener()
    ann, bob = store(vault, "ann"), store(vault, "bob")
    ids = [[*wanted, *next(iter(wanted.values()))] for wanted in (ann, bob)]
    theirs = vault.database.scalar(
        select(table.c.wrapped).where((table.c.id == ids[1][0]) | (table.c.id == ids[1][1]))
    )
    swap = (
        update(table)
        .where((table.c.id == ids[0][0]) | (table.c.id == ids[0][1]))
        .values(wrapped=theirs)
    )
    assert vault.database.write(lambda tx: tx.run(swap)) == 1
    with pytest.raises(VerificationFailed):
        (spellings(vault, ann), vault.subjects.profile(vault.subjects.find(["ann"])["ann"]))


def test_one_persons_lookup_cannot_lead_to_another(opener):
    vault = opener()
    ann, bob = vault.subjects.ensure(["ann", "bob"]).values()
    lookup = vault.database.scalar(
        select(SUBJECT_KEYS.c.lookup).where(SUBJECT_KEYS.c.id == ann.handle)
    )
    vault.subjects.destroy(ann.handle)
    vault.database.write(lambda tx: tx.run(update(SUBJECT_KEYS).values(lookup=lookup)))
    assert vault.subjects.by_handle([bob.handle])
    with pytest.raises(VerificationFailed, match="relabelled"):
        vault.subjects.find(["ann"])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("root-1.key", None, "Cannot read the root key"),
        ("root-1.key", b"", "damaged"),
        ("root-1.key", b"memwarden-key-v1 " + b"A" * 43 + b"=\n", "not the one"),
        ("signing.key", None, "Cannot read the signing key"),
    ],
)
def test_a_missing_or_wrong_key_stops_the_vault_and_is_never_replaced(
    opener, tmp_path, name, content, message
):
    wanted, path = store(opener(), "ann"), tmp_path / "keys" / name
    right = path.read_bytes()
    assert path.stat().st_mode & 0o077 == 0
    path.unlink() if content is None else path.write_bytes(content)
    for create in (False, True) if name != "signing.key" else (False,):
        with pytest.raises(Unavailable, match=message):
            opener(create=create)
    assert (path.read_bytes() if path.exists() else None) == content
    path.write_bytes(right)
    assert spellings(opener(), wanted) == ["Ann Lee"]


def test_destroyed_keys_leave_the_files(opener, tmp_path):
    vault = opener()
    records = [store(vault, f"person-{number}", spelling="x" * number * 9) for number in range(40)]
    ids = [
        name
        for wanted in records[::2]
        for key_id, handles in wanted.items()
        for name in (key_id, *handles)
    ]
    tables = (SUBJECT_KEYS, PROFILES, RECORD_SECRETS, TOKEN_MAPS)
    doomed = [
        row[2][:40]
        for table in tables
        for row in vault.database.all(select(table))
        if row[0] in ids
    ]
    assert len({needle for _, needle in files_holding(tmp_path, *doomed)}) == 80
    for wanted in records[::2]:
        vault.records.destroy(wanted)
        vault.subjects.destroy(*next(iter(wanted.values())))
    assert vault.clear_files()
    assert not files_holding(tmp_path, *doomed, "person-1", "xxxxxxxxx")


def test_writes_and_deletes_go_on_during_a_rotation(opener, where, monkeypatch):
    monkeypatch.setattr(rotation, "BATCH_ROWS", 3)
    vault, replicas = opener(where), [opener(where), opener(where)]
    old = [store(vault, f"old-{number}") for number in range(20)]
    digests = set(vault.database.column(select(BLIND_INDEX.c.digest)))

    def work(number):
        replica = replicas[number % 2]
        replica.records.destroy(old[number] if number % 2 else [])
        return store(replica, f"new-{number // 2}", f"old-{number}")

    with ThreadPoolExecutor(3) as pool:
        rotating, new = pool.submit(rotate_and_retire, vault), list(pool.map(work, range(20)))
    assert rotating.result() == 2
    fresh = opener(where)
    assert [spellings(fresh, wanted) for wanted in old] == [["Ann Lee"], []] * 10
    assert all(spellings(fresh, wanted) == ["Ann Lee"] for wanted in new)
    assert len(fresh.database.all(select(SUBJECT_KEYS))) == 30
    assert len(fresh.records.holding([fresh.fingerprint("term", "Ann Lee")])) == 30
    assert digests.isdisjoint(fresh.database.column(select(BLIND_INDEX.c.digest)))


def test_retiring_waits_for_the_rotation_a_backup_and_the_new_key_file(opener, tmp_path):
    vault, keys = opener(), tmp_path / "keys"
    store(vault, "ann")
    with pytest.raises(Conflict, match="no older root key"):
        vault.epochs.retire()
    assert vault.begin_rotation()
    with pytest.raises(Conflict, match="to finish"):
        vault.epochs.retire()
    assert not vault.begin_rotation()
    rotate(vault)
    vault.epochs.note_backup(1)
    with pytest.raises(Conflict, match="No backup"):
        vault.epochs.retire()
    vault.epochs.note_backup(2)
    (keys / "root-2.key").rename(tmp_path / "aside")
    with pytest.raises(Unavailable, match="Cannot read the root key"):
        vault.epochs.retire()
    assert (keys / "root-1.key").exists()


def test_a_leftover_key_file_is_retired_and_never_reused(opener, tmp_path):
    vault, keys = opener(), tmp_path / "keys"
    shutil.copy(keys / "root-1.key", keys / "root-2.key")
    shutil.copy(keys / "root-1.key", keys / ".new-crashed")
    (tmp_path / "second name").hardlink_to(keys / "root-1.key")
    old = (keys / "root-1.key").read_bytes()
    assert rotate_and_retire(vault) == 3
    assert sorted(path.name for path in keys.iterdir()) == ["root-3.key", "signing.key"]
    assert not files_holding(tmp_path, old)


def test_the_newest_holders_of_each_term_are_found(opener, where):
    vault = opener(where)
    ann, [bob] = (
        sorted(key_id for _ in range(3) for key_id in store(vault)),
        store(vault, spelling="Bob"),
    )
    terms = [vault.fingerprint("term", word) for word in ("Ann Lee", "Bob", "Nobody")]
    assert sorted(vault.records.holding_each(terms, 2), key=len) == [[bob], [ann[2], ann[1]]]
