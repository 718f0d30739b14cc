"""How fast an erasure makes a subject unreadable, and how fast its sweep searches everyone else's records.

    python -m benchmarks.erasure_sweep [RECORDS]

The records are synthetic: about 200 characters, two detected values and one vector each, 20 to a subject. They are
sealed and stored as any write is, but pass no model.
"""

import random
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import orjson

from memwarden.gateway.compliance import erasure_state, erasure_worker
from memwarden.gateway.pipeline import OPERATOR, Pipeline
from memwarden.keyvault import Value
from memwarden.model import Label, new_id
from memwarden.redaction import tokens
from memwarden.stores import writing
from memwarden.stores.record import Record

SAMPLE = "order refund parcel called about the late invoice plan café upgrade asked for a new delivery date and it's"
WORDS = SAMPLE.split()
IDENTIFIERS = ["Oren Tavish", "oren.tavish@example.org", "+1 415 555 0134"]
OWN_MEMORIES = 1000
LABEL = Label("private", "internal", "episodic", "user", "bench", None)


def fill(parts, subject_ids):
    chance, vectors = random.Random(1), parts.library.embed(["A sample"])[0]
    subjects = parts.vault.subjects.ensure(set(subject_ids))
    for start in range(0, len(subject_ids), 2000):
        records = []
        for subject_id in subject_ids[start : start + 2000]:
            words = " ".join(chance.choices(WORDS, k=32))
            content = {"text": f"{tokens.mark('PERSON', 0)} {words} {tokens.mark('PHONE', 1)}", "state": "active"}
            content |= {"subjects": [subject_id], "importance": 0.5, "metadata": {"channel": "chat"}, "session": "s1"}
            content |= dict.fromkeys(("occurred_at", "created_at", "updated_at"), parts.now())
            values = [
                Value(kind, spelling, chance.randbytes(16).hex(), [chance.randbytes(16).hex()])
                for kind, spelling in (("PERSON", "Petra Lund"), ("PHONE", f"212-555-{chance.randrange(10_000):04}"))
            ]
            handles = (subjects[subject_id].handle,)
            records.append((Record(new_id(), 1, 0, handles, LABEL, None, 0, orjson.dumps(content), vectors), values))
        additions = list(map(writing.Addition, parts.library.seal(records)))
        parts.database.write(lambda tx, additions=additions: writing.add(tx, additions))


def erase(pipeline):
    """CPU and wall seconds for each step."""
    parts, spent = pipeline.parts, defaultdict(lambda: [0.0, 0.0])

    def timed(name, work):
        cpu, wall = time.process_time(), time.perf_counter()
        result = work()
        spent[name][0] += time.process_time() - cpu
        spent[name][1] += time.perf_counter() - wall
        return result

    fields = {"subject": "oren", "identifiers": IDENTIFIERS, "wait": 0}
    begun = timed("fence", lambda: pipeline.call(OPERATOR, "POST /v1/erasures", fields))

    def state():
        return erasure_state.load(parts.database, begun["id"])

    while (erasure := state()).status == "running":
        timed(erasure.step, lambda: erasure_worker.drive(parts, lambda: state().step != erasure.step))
    return spent, erasure


def main(count=20_000):
    with tempfile.TemporaryDirectory() as folder, Pipeline(Path(folder), create=True) as pipeline:
        fill(pipeline.parts, ["oren"] * OWN_MEMORIES + [f"u{number // 20}" for number in range(count)])
        spent, erasure = erase(pipeline)
    print(f"{erasure.status}: {erasure.counts}\n{'step':10}{'CPU s':>8}{'wall s':>8}")
    for name, (cpu, wall) in spent.items():
        print(f"{name:10}{cpu:8.3f}{wall:8.3f}")
    cpu, wall = spent["sweep"]
    print(f"The sweep: {erasure.swept / cpu:,.0f} records a CPU second, {erasure.swept / wall:,.0f} a wall second.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
