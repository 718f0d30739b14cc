import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from sqlalchemy import BigInteger, Column, MetaData, Table, Text, insert, select, text

from memwarden.database import Database, Stale, among, insert_new, upsert
from memwarden.database.engine import Pool
from memwarden.errors import Unavailable

SCHEMA = MetaData(info={"name": "sample"})
THINGS = Table("things", SCHEMA, Column("id", Text, primary_key=True), Column("size", BigInteger))
EVERYTHING = select(THINGS).order_by(THINGS.c.id)


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, tmp_path):
    url = (
        tmp_path / "a.db"
        if request.param == "sqlite"
        else request.getfixturevalue("postgres").new_database()
    )
    database = Database(url, SCHEMA)
    SCHEMA.create_all(database.engine)
    yield database
    database.close()


def test_conflict_clauses_and_lists(database):
    database.write(
        lambda tx: tx.run_many(insert(THINGS), [{"id": "a%", "size": 1}, {"id": "ab", "size": 2}])
    )
    assert database.write(lambda tx: tx.run(insert_new(THINGS), id="ab", size=9)) == 0
    database.write(lambda tx: tx.run(upsert(THINGS), id="a%", size=3))
    chosen = select(THINGS).where(among(THINGS.c.id, "ids"), THINGS.c.size > 0).limit(5)
    assert database.all(chosen, ids=["a%", "c"]) == [("a%", 3)]
    assert database.all(chosen, ids=[]) == []
    assert database.all(EVERYTHING) == [("a%", 3), ("ab", 2)]


def test_a_failed_write_undoes_itself_and_nobody_else(database):
    def write(number):
        def work(tx):
            tx.run(insert(THINGS), id=f"own{number:02}", size=number)
            if number % 2:
                tx.run(insert(THINGS), id=f"own{number:02}", size=number)

        try:
            database.write(work)
        except Stale:
            return False
        return True

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(write, range(40))) == [True, False] * 20
    assert [size for _, size in database.all(EVERYTHING)] == list(range(0, 40, 2))


def test_a_driver_error_carries_no_statement(database):
    with pytest.raises(Unavailable) as failure:
        database.all(text("SELECT private_word FROM nowhere"))
    assert "private_word" not in str(failure.value)
    assert database.all(EVERYTHING) == []


def test_a_queued_statement_that_fails_commits_nothing(database):
    def work(tx):
        tx.queue(insert(THINGS), id="a", size=1)
        tx.queue(insert(THINGS), id="a", size=2)
        tx.queue(upsert(THINGS), id="b", size=3)

    with pytest.raises(Stale):
        database.write(work)
    assert database.all(EVERYTHING) == []
    database.write(lambda tx: tx.queue(upsert(THINGS), id="b", size=3))
    assert database.all(EVERYTHING) == [("b", 3)]


def test_a_check_sees_what_was_queued_and_can_stop_the_commit(database):
    def refuse(rows):
        raise LookupError(rows)

    def work(tx):
        tx.queue(insert(THINGS), id="a", size=1)
        tx.ask(EVERYTHING, refuse)

    with pytest.raises(LookupError, match="'a', 1"):
        database.write(work)
    assert database.all(EVERYTHING) == []


def test_many_rows_and_many_different_statements(database):
    rows = [{"id": f"{number:04}" * 100, "size": number} for number in range(2500)]
    database.write(lambda tx: tx.run_many(insert(THINGS), rows))
    for number in range(450):
        assert database.scalar(text(f"SELECT count(*) + {number} FROM things")) == 2500 + number
    chosen = select(THINGS.c.id).where(among(THINGS.c.size, "sizes"))
    assert database.column(chosen, sizes=[7]) == [rows[7]["id"]]


def test_more_threads_than_connections_all_get_a_turn(postgres):
    with closing(Database(postgres.new_database(), SCHEMA, Pool(kept=2, most=2))) as database:
        backend = text("SELECT pg_backend_pid()")
        with ThreadPoolExecutor(8) as pool:
            answers = list(pool.map(lambda _: database.scalar(backend), range(200)))
    assert len(answers) == 200
    assert all(answers)


def test_a_busy_thread_does_not_keep_the_only_connection(postgres):
    with closing(Database(postgres.new_database(), SCHEMA, Pool(kept=1, most=1))) as database:
        done = threading.Event()

        def keep_busy():
            while not done.is_set():
                database.all(text("SELECT pg_sleep(0.05)::text"))

        with ThreadPoolExecutor(1) as pool:
            busy = pool.submit(keep_busy)
            try:
                for _ in range(10):
                    time.sleep(0.01)
                    database.ping()
            finally:
                done.set()
            busy.result()


def test_a_full_pool_names_its_setting(postgres, monkeypatch):
    monkeypatch.setattr("memwarden.database.engine._PLACE_SECONDS", 0.05)
    with closing(Database(postgres.new_database(), SCHEMA, Pool(kept=1, most=1))) as database:
        with database.exclusive("job"), pytest.raises(Unavailable, match="max_connections"):
            database.ping()
        database.ping()
