"""What finding a person costs among few and among many, and what indexing older profiles costs.

    python -m benchmarks.finding [PEOPLE ...]

Everyone has a registered name, e-mail address and phone number, and the same values in the blind
index of memories. There are 200 first names and 5,000 surnames. Only the 20 people who are looked
up have real memories, five each, so that the name model need not run for the rest.
"""

import random
import sys
import tempfile
import time
from functools import partial
from itertools import product
from pathlib import Path

from sqlalchemy import update

from benchmarks.timing import Timer
from memwarden.gateway.actions.compliance.finding import index_profiles
from memwarden.gateway.pipeline import OPERATOR, Pipeline, vouched_for
from memwarden.keyvault import Key, Profile, Value
from memwarden.keyvault.tables import PROFILES
from memwarden.redaction import lookup_terms

SYLLABLES = [consonant + vowel for consonant, vowel in product("bdklmnrstv", "aeiou")]
WORDS = ["".join(three).title() for three in product(SYLLABLES, repeat=3)]
LOOKED_UP = 20
BATCH = 1000


def make_people(count):
    chance = random.Random(0)
    words = chance.sample(WORDS, 5200)
    people = {}
    for number in range(count):
        name = f"{chance.choice(words[:200])} {chance.choice(words[200:])}"
        people[f"u{number}"] = (name, f"p{number}@example.org", f"+49 30 {55_000_000 + number}")
    return people


def store(vault, people):
    """Many people in one transaction, which no route offers."""
    subjects = vault.subjects.ensure(people)

    def put_profiles(tx, epoch):
        for subject_id, subject in subjects.items():
            vault.subjects._put_profile(tx, epoch, subject, Profile(subject_id, people[subject_id]))

    vault.epochs.write(put_profiles)
    maps = []
    for subject_id, subject in subjects.items():
        values = []
        for kind, spelling in zip(("PERSON", "EMAIL", "PHONE"), people[subject_id], strict=True):
            terms = [vault.fingerprint("term", term) for term in lookup_terms(kind, spelling)]
            values.append(Value(kind, spelling, "", terms))
        maps.append((Key(subject.handle, subject.secret), values))
    vault.records.store_values(maps)


def measure(pipeline, count):
    people = make_people(count)
    ids = list(people)
    vault = pipeline.services.vault
    for start in range(0, count, BATCH):
        store(vault, {key: people[key] for key in ids[start : start + BATCH]})
    agent = vouched_for("agent", ["agent"], [], None)
    for subject in ids[:LOOKED_UP] * 5:
        text = "{} wrote from {} and can be called on {}".format(*people[subject])
        pipeline.call(agent, "POST /v1/memories", {"text": text, "subjects": [subject]})

    timer = Timer()
    find = partial(pipeline.call, OPERATOR, "POST /v1/subjects/find")
    for subject in ids[:LOOKED_UP] * 5:
        found = timer(find, {"identifiers": list(people[subject][:2])})
        if found["subjects"][0]["subject"] != subject:
            raise SystemExit("The wrong person came first.")

    vault.database.write(
        lambda tx: tx.run(update(PROFILES).where(PROFILES.c.id < "1").values(indexed=0))
    )
    behind = len(vault.database.all(PROFILES.select().where(PROFILES.c.indexed == 0)))
    began = time.process_time()
    index_profiles(pipeline.services)
    indexing = 1000 * (time.process_time() - began) / behind
    return {
        "people": count,
        "find": timer.figures(),
        "index_one_profile_cpu_ms": round(indexing, 2),
    }


if __name__ == "__main__":
    for size in map(int, sys.argv[1:] or (1000, 100_000)):
        with (
            tempfile.TemporaryDirectory() as folder,
            Pipeline(Path(folder) / "data", create=True) as gateway,
        ):
            print(measure(gateway, size), flush=True)
