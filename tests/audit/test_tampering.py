"""The database refuses changes; where its owner lifts the refusal, `verify` says what changed."""

import shutil
import uuid

import pytest
from sqlalchemy import exc, make_url, select, update

from memwarden.audit import AuditLog, Filter, Signer, open_checkpoint
from memwarden.audit.tables import ENTRIES, HEAD
from memwarden.database import MEMORY, Database
from memwarden.errors import Unavailable, VerificationFailed
from tests.audit.support import SIGNER, drop_guards, entry, fill, open_database, record, sql

TABLES = [table for name, table in MEMORY.tables.items() if name.startswith("audit_")]


def replace_in_leaf(database, index, old, new):
    here = ENTRIES.c.position == index
    leaf = database.scalar(select(ENTRIES.c.leaf).where(here))
    assert old in leaf
    database.write(
        lambda tx: tx.run(update(ENTRIES).where(here).values(leaf=leaf.replace(old, new)))
    )


def set_head(database, row):
    database.write(
        lambda tx: tx.run(update(HEAD).values(dict(zip(HEAD.c.keys(), row, strict=True))))
    )


def test_the_database_refuses_to_change_or_remove_anything(database, log):
    fill(database, 259)
    note = log.checkpoint()
    record(database, [entry(259)])
    sql(database, "INSERT INTO audit_archived VALUES (0)")
    statements = [f"DELETE FROM {table.name}" for table in TABLES]
    statements += [
        f"UPDATE {t.name} SET {t.c[0].name} = {t.c[0].name}" for t in TABLES if t is not HEAD
    ]
    if database.path is None:
        statements += [f"TRUNCATE {table.name}" for table in TABLES]
        statements += [
            "SET LOCAL session_replication_role = replica; DELETE FROM audit_entries",
            "CREATE TEMP TABLE audit_entries AS SELECT id FROM audit_waiting; "
            "DELETE FROM audit_waiting",
        ]
    else:
        statements += [
            f"REPLACE INTO {name} SELECT * FROM {name}"
            for name in ("audit_entries", "audit_waiting", "audit_bundles", "audit_bundle_leaves")
        ]
    for statement in statements:
        with pytest.raises(exc.DBAPIError, match="append-only"):
            sql(database, statement)
    assert log.verify(note, indexes=True).entries == 260


def test_a_role_that_may_only_add_can_run_the_log(postgres):
    url, role = postgres.new_database(), f"gateway_{uuid.uuid4().hex}"
    owner = open_database(url)
    sql(
        owner,
        f"CREATE ROLE {role} LOGIN",
        f"GRANT SELECT, INSERT ON {', '.join(table.name for table in TABLES)} TO {role}",
        f"GRANT DELETE ON audit_waiting TO {role}",
        f"GRANT UPDATE ON audit_head TO {role}",
        f"GRANT USAGE ON SEQUENCE audit_waiting_arrival_seq TO {role}",
    )
    gateway = Database(str(make_url(url).set(username=role)), MEMORY)
    fill(gateway, 259)
    log = AuditLog(gateway, SIGNER)
    assert log.verify(log.checkpoint(), indexes=True).entries == 259
    assert len(owner.all(select(ENTRIES))) == 3
    for statement in (
        "DELETE FROM audit_entries",
        "ALTER TABLE audit_entries DISABLE TRIGGER guard",
    ):
        with pytest.raises(exc.DBAPIError, match=r"permission denied|must be owner"):
            sql(gateway, statement)
    gateway.close()
    owner.close()


@pytest.mark.parametrize(
    ("statements", "finding"),
    [
        (["DELETE FROM audit_entries WHERE position = 3"], "Entry 3 is missing"),
        (["DELETE FROM audit_entries WHERE position > 4"], "cut short"),
        (
            [
                f"UPDATE audit_entries SET position = {new} WHERE position = {old}"
                for old, new in [(2, -1), (5, 2), (-1, 5)]
            ],
            "reordered: entry 5 stands where entry 2",
        ),
        (["UPDATE audit_entries SET position = -1 WHERE position = 0"], "Entry 0 was edited"),
        (["UPDATE audit_entries SET position = 99 WHERE position = 7"], "from 8 on are not signed"),
        (["UPDATE audit_entries SET agent_id = 'other' WHERE position = 4"], "Entry 4 was edited"),
        (["UPDATE audit_entries SET allowed = 0 WHERE position = 4"], "Entry 4 was edited"),
        (["UPDATE audit_entries SET at = at + 1 WHERE position = 4"], "Entry 4 was edited"),
        (["UPDATE audit_entries SET at = at + 1000000 WHERE position = 4"], "Entry 4 was edited"),
        (
            ["UPDATE audit_entries SET at = 9000000000000000000 WHERE position = 4"],
            "Entry 4 was edited",
        ),
        (["UPDATE audit_entries SET allowed = 2 WHERE position = 4"], "Entry 4 was edited"),
        (
            ["UPDATE audit_entries SET id = 'f' || substr(id, 2) WHERE position = 4"],
            "Entry 4 was edited",
        ),
        (
            ["UPDATE audit_entries SET action = action || 's' WHERE position = 4"],
            "Entry 4 was edited",
        ),
        (["UPDATE audit_entries SET leaf = 'text' WHERE position = 4"], "Entry 4 was edited"),
        (["UPDATE audit_entries SET hashes = 'text' WHERE position = 4"], "Entry 4 was edited"),
        (["DELETE FROM audit_by_memory WHERE position = 2"], "audit_by_memory was edited"),
        (["UPDATE audit_by_memory SET used = 0 WHERE position = 2"], "audit_by_memory was edited"),
        (
            ["UPDATE audit_by_subject SET term = 's2' WHERE position = 2"],
            "audit_by_subject was edited",
        ),
        (["UPDATE audit_checkpoints SET size = 7"], "audit_checkpoints was edited"),
        (["UPDATE audit_checkpoints SET note = 'x'"], "audit_checkpoints was edited"),
        (["UPDATE audit_head SET note = 'x' || note"], "head was edited"),
        (["UPDATE audit_head SET peaks = last"], "head was edited"),
        (["UPDATE audit_head SET last = peaks"], "head was edited"),
        (["DELETE FROM audit_head", "DELETE FROM audit_entries"], "head was removed"),
    ],
)
def test_verify_says_what_the_owner_changed(database, log, statements, finding):
    fill(database, 8)
    log.checkpoint()
    drop_guards(database)
    sql(database, *statements)
    with pytest.raises(VerificationFailed, match=finding):
        log.verify(indexes="audit_by" in finding)


@pytest.mark.parametrize("index", [0, 3, 7])
def test_an_edit_is_found_and_later_entries_do_not_bless_it(database, log, index):
    fill(database, 8)
    drop_guards(database)
    replace_in_leaf(database, index, b"agents-read", b"another-rule")
    fill(database, 12, 8)
    with pytest.raises(VerificationFailed, match=f"Entry {index} was edited"):
        log.verify(log.checkpoint())
    with pytest.raises(VerificationFailed):
        log.inclusion(index)
    replace_in_leaf(database, index, b"another-rule", b"agents-read")
    assert log.verify().entries == 12


def test_a_rewrite_with_all_hashes_recomputed_fails_at_the_signature(tmp_path):
    ours, theirs = open_database(tmp_path / "ours.db"), open_database(tmp_path / "theirs.db")
    log = AuditLog(ours, SIGNER)
    for database, later_agent in ((ours, "support-bot"), (theirs, "someone-else")):
        fill(database, 3)
        AuditLog(database, SIGNER).checkpoint()
        fill(database, 8, 3, agent_id=later_agent)
    drop_guards(ours)
    attach = f"ATTACH '{theirs.path}' AS theirs"
    sql(
        ours,
        attach,
        "REPLACE INTO audit_entries SELECT * FROM theirs.audit_entries",
        "DETACH theirs",
    )
    fill(ours, 8, 8)
    with pytest.raises(VerificationFailed, match="rewritten from an entry between 3 and 7"):
        log.verify()
    with pytest.raises(VerificationFailed):
        log.consistency(5)
    with pytest.raises(VerificationFailed, match="origin that this log never had"):
        AuditLog(theirs, SIGNER).verify(log.checkpoint())


def test_a_rollback_shows_against_a_checkpoint(database, log):
    fill(database, 4)
    old_head = database.first(select(HEAD))
    fill(database, 8, 4)
    note = log.checkpoint()
    drop_guards(database)
    set_head(database, old_head)
    sql(
        database,
        *(
            f"DELETE FROM {table.name} WHERE position >= 4"
            for table in TABLES
            if "position" in table.c
        ),
    )
    with pytest.raises(VerificationFailed, match="rolled back to 4"):
        log.verify()
    sql(database, "DELETE FROM audit_checkpoints")
    assert "rollback of the whole database would not show" in log.verify().notes[0]
    with pytest.raises(VerificationFailed, match="rolled back: it has 4 entries"):
        log.verify(note)
    fill(database, 30, 20)
    with pytest.raises(VerificationFailed, match="rolled back or rewritten"):
        log.verify(note)


def test_a_restore_never_signs_two_trees_under_one_origin(tmp_path):
    live = open_database(tmp_path / "live.db")
    fill(live, 3)
    record(live, [entry(3)])
    live.close()
    shutil.copy(live.path, tmp_path / "backup.db")
    fill(live, 8, 4)
    lost = AuditLog(live, SIGNER).checkpoint()
    restored = open_database(tmp_path / "backup.db")
    log = AuditLog(restored, SIGNER)
    origin = log.new_origin()
    assert open_checkpoint(log.checkpoint(), SIGNER.verifier)[:2] == (origin, 4)
    for _ in range(2):
        with pytest.raises(
            VerificationFailed, match="before a restore, which rolled the log back to 3 entries"
        ):
            log.verify(lost)
        fill(restored, 30, 20)


def test_only_the_signing_key_gets_an_entry_in(database, log):
    fill(database, 2)
    stranger = AuditLog(database, Signer(SIGNER.name, bytes(32)))
    with pytest.raises(VerificationFailed, match="not the signing key"):
        stranger.checkpoint()
    database.write(lambda tx: stranger.append(tx, entry(2)))
    record(database, [entry(3)])
    with pytest.raises(VerificationFailed, match="written without the signing key"):
        log.extend()
    drop_guards(database)
    sql(database, f"DELETE FROM audit_waiting WHERE id = '{entry(2).id}'")
    assert [int(found["id"], 16) for found in log.scan()] == [0, 1, 3]


def test_a_batch_that_fails_half_way_leaves_nothing_and_is_repeated(database, log):
    record(database, [entry(0), entry(1)])
    sql(database, "ALTER TABLE audit_by_subject RENAME TO elsewhere")
    with pytest.raises(Unavailable):
        log.extend()
    assert database.all(select(ENTRIES)) == []
    sql(database, "ALTER TABLE elsewhere RENAME TO audit_by_subject")
    assert len(log.find(Filter(subject="s1"))[0]) == log.verify(indexes=True).entries == 2
