from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from sqlalchemy import update

from memwarden.database import LEDGER, Database
from memwarden.errors import Unavailable
from memwarden.keyvault import Ledger
from memwarden.keyvault.ledger import EVENTS


@pytest.fixture
def ledger(where):
    with closing(Database(where, LEDGER)) as database:
        database.migrate()
        yield Ledger(database)


def test_events_arrive_once_and_in_order_however_many_append_them(ledger):
    events = {f"id-{number}": {"type": "lift", "id": number} for number in range(1200)}
    with ThreadPoolExecutor(3) as pool:
        list(
            pool.map(ledger.append, [dict(list(events.items())[:stop]) for stop in (700, 1200, 5)])
        )
    assert list(ledger.since(0)) == list(events.values())
    assert list(ledger.since(ledger.position_of("id-1198"))) == [{"type": "lift", "id": 1199}]


def test_an_unreadable_event_is_never_passed_over(ledger):
    ledger.append({"one": {"type": "lift"}})
    for line, message in (
        ('{"format":2,"type":"lift"}', "later release"),
        ('{"form', "damaged"),
        ("[]", "damaged"),
    ):
        ledger.database.write(lambda tx, line=line: tx.run(update(EVENTS).values(event=line)))
        with pytest.raises(Unavailable, match=message):
            list(ledger.since(0))


def test_a_ledger_serves_one_installation(ledger):
    ledger.claim("first")
    ledger.claim("first")
    with pytest.raises(Unavailable, match="different installations"):
        ledger.claim("second")
