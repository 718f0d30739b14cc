import itertools
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

from memwarden.audit import AuditLog, open_checkpoint, verify_export
from tests.audit.support import SIGNER, entry, fill, open_database
from tests.support.servers import ROOT

# Appends until it is killed. After each entry it prints the id, and now and then a checkpoint too.
REPLICA = """
import itertools, sys
from memwarden.audit import AuditLog
from memwarden.database import MEMORY, Database
from tests.audit.support import SIGNER, entry, record

database = Database(sys.argv[1], MEMORY)
log = AuditLog(database, SIGNER)
print("ready", flush=True)
sys.stdin.readline()
for number in itertools.count(int(sys.argv[2])):
    record(database, [entry(number, memory_ids=["shared"])])
    print(entry(number).id, log.checkpoint().encode().hex() if number % 3 == 0 else "", flush=True)
"""


def test_processes_that_race_and_are_killed_leave_no_gap_and_no_fork(database, log, url):
    address = url if database.path is None else f"sqlite:///{url}"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "cwd": ROOT}
    replicas = [
        subprocess.Popen([sys.executable, "-c", REPLICA, address, str(n * 10**6)], **pipes)
        for n in range(3)
    ]

    def follow(replica):
        lines = [line.split() for line in itertools.islice(replica.stdout, 90)]
        replica.kill()
        return lines

    try:
        assert [replica.stdout.readline() for replica in replicas] == ["ready\n"] * 3
        for replica in replicas:
            replica.stdin.close()
        with ThreadPoolExecutor() as pool:
            results = pool.map(follow, replicas)
            log.verify(indexes=True)
            lines = [line for result in results for line in result]
    finally:
        for replica in replicas:
            replica.kill()
            replica.wait()
            replica.stdout.close()
    entries, export = list(log.scan()), list(log.export())
    places = {found["id"]: found["index"] for found in entries}
    assert len(lines) == 270
    assert list(places.values()) == list(range(len(entries)))
    assert {line[0] for line in lines} <= places.keys()
    origin = log.verify(indexes=True).origin
    for entry_id, note in (line for line in lines if len(line) == 2):
        report = verify_export(export, bytes.fromhex(note), SIGNER.verifier_key)
        assert report.origin == origin
        assert report.signed > places[entry_id]


def test_a_slow_transaction_holds_up_nobody_and_is_not_skipped(postgres):
    database = open_database(postgres.new_database())
    log, appended, finish = AuditLog(database, SIGNER), threading.Event(), threading.Event()

    def slow(tx):
        log.append(tx, entry(0))
        appended.set()
        assert finish.wait(30)

    with ThreadPoolExecutor() as pool:
        pending = pool.submit(database.write, slow)
        assert appended.wait(30)
        fill(database, 3, 1)
        assert open_checkpoint(log.checkpoint(), SIGNER.verifier).size == 2
        finish.set()
        pending.result()
    assert [int(found["id"], 16) for found in log.scan()] == [1, 2, 0]
    database.close()
