import sqlite3
from contextlib import closing

import pytest
from sqlalchemy import select

from memwarden.errors import NotFound
from memwarden.gateway.actions.compliance import erasure_state, erasure_worker
from memwarden.stores import reading
from memwarden.stores.notes import SealedNote
from memwarden.stores.record import SealedRecord
from memwarden.stores.tables import NOTES, RECORDS

NAME, EMAIL, PHONE = "Oren Tavish", "oren.tavish@example.org", "+1 415 555 0134"
HANDLE = "grumblewick"  # an identifier that the tests hide from the detector
POLICY = """
version: 1
roles: {agent: {}, trusted: {}, compliance: {}}
rules:
  - {id: memories, roles: [agent, trusted],
     operations: [read, search, write, update, delete, reveal]%s}
  - {id: officer, roles: [compliance],
     operations: [erase, export, hold, review, audit, audit_detail]}
"""


def write(site, text, *subjects, **fields):
    return site.trusted.call("POST /v1/memories", text=text, subjects=list(subjects), **fields)[
        "id"
    ]


def write_undetected(site, monkeypatch, text, *subjects, **fields):
    """A memory in which the detector misses everything."""
    with monkeypatch.context() as patch:
        patch.setattr(
            site.services.models.detector, "find", lambda texts, *_, **__: [[] for _ in texts]
        )
        return write(site, text, *subjects, **fields)


def update(site, memory_id, **fields):
    return site.trusted.call("PATCH /v1/memories/{id}", id=memory_id, **fields)


def read(site, memory_id, **fields):
    return site.trusted.call("GET /v1/memories/{id}", id=memory_id, reveal=True, **fields)


def assert_hidden(site, *ids):
    for memory_id in ids:
        with pytest.raises(NotFound):
            read(site, memory_id)


def erase(site, subject=None, *identifiers, **fields):
    return site.officer.call(
        "POST /v1/erasures", subject=subject, identifiers=list(identifiers), **fields
    )


def receipt(site, earlier, **fields):
    return site.officer.call("GET /v1/erasures/{id}", id=earlier["id"], **fields)


def counts(receipt):
    return {name: store["count"] for name, store in receipt["stores"].items() if store["count"]}


def hold(site, subject):
    return site.officer.call("POST /v1/holds", subject=subject, reason="Litigation")["id"]


def lift(site, hold_id):
    site.officer.call("DELETE /v1/holds/{id}", id=hold_id)


def run_until(site, begun, step):
    erasure_worker.drive(
        site.services, lambda: erasure_state.load(site.services.database, begun["id"]).step == step
    )
    assert erasure_state.load(site.services.database, begun["id"]).step == step


def stored_versions(site, memory_id):
    return [row.version for row in reading.versions(site.services.database, [memory_id])]


def sealed_rows(site):
    """What a copy of the memory database would hold now."""
    database = site.services.database
    records = list(map(SealedRecord._make, database.all(select(RECORDS))))
    return records, list(map(SealedNote._make, database.all(select(NOTES))))


def all_that_opens(site, rows=None):
    """Every word that today's vault gets out of these rows, in lower case."""
    records, notes = rows or sealed_rows(site)
    keys = site.services.vault.records.open({row.key_id: row.handles for row in (*records, *notes)})
    texts = [repr(row.open(keys[row.key_id][0])) for row in notes if row.key_id in keys]
    for row in (row for row in records if row.key_id in keys):
        key, values = keys[row.key_id]
        texts += [row.open(key).body.decode(), *(str(value.spelling) for value in values())]
    return "\n".join(texts).lower()


def vault_rows(site, table, ids):
    with closing(sqlite3.connect(site.folder / "vault.db")) as vault:
        return [
            row
            for key in ids
            for *row, _tenant in vault.execute(f"SELECT * FROM {table} WHERE id = ?", [key])
        ]
