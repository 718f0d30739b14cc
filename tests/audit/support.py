from hashlib import sha256

from memwarden.audit import AuditLog, Entry, Signer
from memwarden.database import MEMORY, Database
from memwarden.model import SECOND

SIGNER = Signer("memwarden.test/log", bytes(range(32)))
START = 1_800_000_000 * SECOND


def open_database(url):
    database = Database(url, MEMORY)
    MEMORY.create_all(
        database.engine,
        [table for name, table in MEMORY.tables.items() if name.startswith("audit_")],
    )
    return database


def entry(number, **fields):
    usual = {
        "id": f"{number:032x}",
        "at": START + number * SECOND,
        "agent_id": "support-bot",
        "operation": "search",
        "action": "recall",
        "memory_ids": [f"m{number}"],
        "subjects": ["s1"],
        "allowed": True,
        "policy_id": "agents-read",
        "policy_version": 1,
    }
    return Entry(**{**usual, **fields})


def record(database, entries):
    log = AuditLog(database, SIGNER)
    database.write(lambda tx: [log.append(tx, each) for each in entries])


def fill(database, stop, start=0, **fields):
    record(database, [entry(number, **fields) for number in range(start, stop)])
    AuditLog(database, SIGNER).extend()


def sql(database, *statements):
    with database.engine.connect() as connection:
        for statement in statements:
            connection.exec_driver_sql(statement)


def drop_guards(database):
    """What the database's owner can always do."""
    if database.path is None:
        sql(
            database,
            "DROP FUNCTION audit_refuse, audit_refuse_unlogged, audit_refuse_unpacked, "
            "audit_refuse_unarchived CASCADE",
        )
        return
    with database.engine.connect() as connection:
        names = (
            connection.exec_driver_sql(
                "SELECT name FROM sqlite_master WHERE type = 'trigger' AND name LIKE '%guard%'"
            )
            .scalars()
            .all()
        )
    sql(database, *(f"DROP TRIGGER {name}" for name in names))


def plain_root(leaves):
    """The tree hash straight from its recursive definition, sharing no code with the product."""
    if len(leaves) < 2:
        return sha256(b"".join(b"\x00" + leaf for leaf in leaves)).digest()
    half = 1
    while half * 2 < len(leaves):
        half *= 2
    return sha256(b"\x01" + plain_root(leaves[:half]) + plain_root(leaves[half:])).digest()
