"""Released data becomes the tenant `default`, also if the migration is killed on the way."""

import shutil
import signal
import subprocess
import sys
from contextlib import closing

import pytest

from memwarden.database import MEMORY, VAULT, Database, migrate
from memwarden.gateway.pipeline import actions
from tests.tenants.support import Tenant, texts
from tests.test_frozen import SAMPLES, check_memories, opened
from tests.test_migrations import shape

# Dies when the old table of records has been dropped, and the new one is not yet committed.
KILLED = """
import os, pathlib, signal, sys
from memwarden.database import MEMORY, Database, migrate

def run_and_die(connection, script, run=migrate._run):
    run(connection, script)
    if "DROP TABLE records_before" in script:
        os.kill(os.getpid(), signal.SIGKILL)

migrate._run = run_and_die
Database(pathlib.Path(sys.argv[1]), MEMORY).migrate()
"""


def test_a_released_folder_opens_whole_after_its_migration_was_killed(tmp_path):
    shutil.unpack_archive(SAMPLES / "installation.zip", tmp_path)
    file = tmp_path / "data" / "memory.db"
    killed = subprocess.run([sys.executable, "-c", KILLED, file], check=False)
    assert killed.returncode == -signal.SIGKILL
    with closing(Database(file, MEMORY)) as database:
        tables, _ = shape(database)
    assert "tenant" in tables["api_keys"][0]
    assert "tenant" not in tables["records"][0]

    with closing(opened(tmp_path)) as site:
        check_memories(site)
        assert texts(Tenant(site, "acme").trusted, "u1") == []
        assert site.officer.call("POST /v1/audit/verify", indexes=True)["ok"]


@pytest.mark.parametrize("schema", [MEMORY, VAULT], ids=["memory", "vault"])
def test_on_postgresql_each_attempt_goes_on_from_the_last(postgres, monkeypatch, schema):
    actions()  # their modules declare the tables
    run = migrate._run
    tables_of_attempt = []

    def stop_in_the_fourth_table(connection, script):
        run(connection, script)
        if "ADD COLUMN tenant" in script:
            tables_of_attempt[-1] += 1
            if tables_of_attempt[-1] == 4:
                raise KeyboardInterrupt

    monkeypatch.setattr(migrate, "_run", stop_in_the_fourth_table)
    with (
        closing(Database(postgres.new_database(), schema)) as migrated,
        closing(Database(postgres.new_database(), schema)) as declared,
    ):
        for _ in range(20):
            tables_of_attempt.append(0)
            try:
                migrated.migrate()
            except KeyboardInterrupt:
                continue
            break
        assert len(tables_of_attempt) > 1
        schema.create_all(declared.engine)
        assert shape(migrated) == shape(declared)
