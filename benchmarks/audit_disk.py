"""Bytes on disk for one search: its audit entry, every index, its sealed detail and that one's key.

    python -m benchmarks.audit_disk [--searches 2048] [--postgresql]

Real searches through the gateway, each with its own query and 10 results, over 20 people with 30
memories each. The
figure is the growth of the memory and vault databases between two moments at which the same
number of entries is not yet packed. No file is rebuilt. PostgreSQL, which it starts itself, gets a
plain VACUUM every 256 searches in place of autovacuum. Write-ahead logs are not counted.
"""

import argparse
import random
import shutil
import tempfile
from collections import Counter
from contextlib import ExitStack, closing
from pathlib import Path

from benchmarks.replicas import STATES, THINGS
from tests.support.gateway import Site
from tests.support.servers import Postgres

PEOPLE = [f"customer-{number}" for number in range(20)]
ROUND = 256
WARM_UP = 2 * ROUND
SIZES = {
    "sqlite": "SELECT tbl_name, sum(pgsize) FROM dbstat JOIN sqlite_master USING (name) GROUP BY 1 "
    "UNION ALL SELECT 'free pages', freelist_count * page_size "
    "FROM pragma_freelist_count, pragma_page_size",
    "postgresql": "SELECT relname, pg_total_relation_size(relid) FROM pg_stat_user_tables",
}


def run_sql(site, statements):
    """Run each database's statement, if it has one, and return all rows."""
    rows = []
    for database in (site.services.database, site.services.vault.database):
        statement = statements.get(database.engine.name)
        if statement:
            with database.engine.connect() as connection:
                result = connection.exec_driver_sql(statement)
                rows += result.all() if result.returns_rows else []
    return rows


def search(site, count, chance):
    for number in range(1, count + 1):
        query = (
            f"which {chance.choice(THINGS)} {chance.choice(STATES)}, case {chance.random():.6f}?"
        )
        subject = chance.choice(PEOPLE)
        found = site.agent.call(
            "POST /v1/search", query=query, subject=subject, limit=10, min_relevance=0
        )
        assert len(found["results"]) == 10
        if number % 32 == 0:
            site.services.log.extend()  # as a server's job does
        if number % ROUND == 0:
            run_sql(site, {"postgresql": "VACUUM"})


def measure(site, searches):
    chance = random.Random(1)
    texts = [f"The {thing} {state}." for thing in THINGS for state in STATES]
    for person in PEOPLE:
        memories = [{"text": text, "subjects": [person]} for text in chance.sample(texts, 30)]
        site.agent.call("POST /v1/memories/batch", memories=memories)
    search(site, WARM_UP, chance)
    before = dict(run_sql(site, SIZES))
    search(site, searches, chance)
    growth = Counter(dict(run_sql(site, SIZES)))
    growth.subtract(before)
    for table, size in growth.most_common():
        if size:
            print(f"{table:24}{size / searches:8.0f}")
    print(f"{'bytes a search':24}{growth.total() / searches:8.0f}")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--searches", type=int, default=8 * ROUND)
    parser.add_argument("--postgresql", action="store_true")
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        settings = {}
        if options.postgresql:
            server = Postgres()
            stack.callback(shutil.rmtree, server.folder)
            server.start()
            stack.callback(server.stop)
            settings = {"database_url": server.new_database(), "vault_url": server.new_database()}
        measure(stack.enter_context(closing(Site(folder, **settings))), options.searches)


if __name__ == "__main__":
    main()
