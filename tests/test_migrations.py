import pytest
from sqlalchemy import inspect, text

from memwarden.database import LEDGER, MEMORY, VAULT, Database, migrate
from memwarden.errors import Unavailable
from memwarden.gateway.pipeline import actions

_TRIGGERS = {
    "sqlite": "SELECT sql FROM sqlite_master WHERE type = 'trigger' ORDER BY 1",
    "postgresql": "SELECT pg_get_triggerdef(oid) FROM pg_trigger WHERE NOT tgisinternal ORDER BY 1",
}


@pytest.fixture(params=["sqlite", "postgresql"])
def new(request, tmp_path):
    actions()  # their modules declare the tables
    made = []

    def make(schema):
        on_disk = request.param == "sqlite"
        url = (
            tmp_path / f"{len(made)}.db"
            if on_disk
            else request.getfixturevalue("postgres").new_database()
        )
        made.append(Database(url, schema))
        return made[-1]

    yield make
    for database in made:
        database.close()


def shape(database):
    found = inspect(database.engine)
    tables = {
        name: (
            {one["name"]: (str(one["type"]), one["nullable"]) for one in found.get_columns(name)},
            found.get_pk_constraint(name)["constrained_columns"],
            sorted(
                (one["name"], one["column_names"], one["unique"]) for one in found.get_indexes(name)
            ),
        )
        for name in set(found.get_table_names()) - {f"{database.name}_version"}
    }
    return tables, database.all(text(_TRIGGERS[database.engine.name]))


@pytest.mark.parametrize("schema", [MEMORY, VAULT, LEDGER], ids=lambda schema: schema.info["name"])
def test_the_revisions_make_the_tables_that_the_code_declares(new, schema):
    migrated, declared = new(schema), new(schema)
    migrated.migrate()
    migrated.migrate()
    schema.create_all(declared.engine)
    assert shape(migrated) == shape(declared)


def test_a_migration_that_fails_leaves_nothing(new, monkeypatch):
    database, real = new(VAULT), migrate.run_script

    def then_fail(*arguments):
        real(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(migrate, "run_script", then_fail)
        database.migrate()
    assert inspect(database.engine).get_table_names() == []


def test_tables_from_a_later_release_are_refused(new):
    database = new(LEDGER)
    database.migrate()
    database.write(lambda tx: tx.command("UPDATE ledger_version SET version_num = '9999'"))
    with pytest.raises(Unavailable, match="later release"):
        database.migrate()
