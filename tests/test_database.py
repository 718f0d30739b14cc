from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import BigInteger, Column, MetaData, Table, Text, insert, select, text

from memwarden.database import Database, Stale, among, insert_new, upsert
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
