"""Costs at size: the pipeline's own overhead, one subject among a million memories, a large
partition, and erasure.

Large stores are filled with ready-made random vectors and without the detector. All else about them
is real: keys, sealing, token maps for one memory in three, audit entries and durable commits.
"""

import random
from collections import defaultdict
from contextlib import contextmanager
from functools import partial

import numpy as np

from benchmarks.timing import Timer
from memwarden.gateway.actions.memories.drafts import Draft
from memwarden.gateway.actions.memories.storing import store
from memwarden.gateway.core.access import as_job, perform
from memwarden.gateway.doors.embedded import EmbeddedClient
from memwarden.gateway.pipeline import Pipeline, vouched_for
from memwarden.keyvault import Value
from memwarden.model import Label
from memwarden.redaction import tokens
from memwarden.stores.kinds import new_content

PER_SUBJECT = 1000
LABEL = Label("private", "internal", "episodic", "user", "benchmark", None)


class ReadyMade:
    """An embedder that costs nothing, under the real one's name."""

    def __init__(self, name):
        self.name, self._random = name, np.random.default_rng(0)

    def documents(self, texts):
        return list(self._random.integers(-127, 128, (len(texts), 1, 384), dtype=np.int8))

    def query(self, text):
        return self.documents([text])[0][0]


@contextmanager
def ready_made(pipeline):
    models = pipeline.services.models
    real, models.embedder = models.embedder, ReadyMade(models.embedder.name)
    models.topics_by_second_model = lambda _: []  # or the real embedder would run for the topics
    yield
    models.embedder = real
    del models.topics_by_second_model


def client(pipeline, role="agent"):
    return EmbeddedClient(pipeline, vouched_for("benchmark", [role], [], None))


def fill(pipeline, texts, subjects):
    """`PER_SUBJECT` memories for each entry of `subjects`."""
    chooser = random.Random(0)

    def write(subject, access):
        drafts, digest = [], access.vault.fingerprint("term", subject)
        for number, text in enumerate(chooser.choices(texts, k=PER_SUBJECT)):
            values = [] if number % 3 else [Value("PERSON", "Speaker", digest, [digest])]
            content = {
                "text": tokens.mark("PERSON", 0) * len(values) + text,
                "subjects": [subject],
                "state": "active",
            }
            content |= {"importance": 0.5, "occurred_at": access.now, "created_at": access.now}
            drafts.append(Draft(LABEL, new_content(LABEL.kind, content), values))
        store(access, drafts)

    with ready_made(pipeline):
        for subject in subjects:
            as_job(pipeline.services, "fill", "write", partial(write, subject))
    pipeline.services.log.extend()


def overhead(folder, texts):
    """Policy, sealing and audit alone, for a write and a get.

    Then whole calls, without the embedder.
    """
    timers = defaultdict(Timer)

    def bare_write(access):
        access.require_on("write", LABEL)
        content = {"text": texts[0], "subjects": ["bare"], "state": "active", "importance": 0.5}
        content |= {"occurred_at": access.now, "created_at": access.now}
        store(access, [Draft(LABEL, new_content(LABEL.kind, content))])

    caller = vouched_for("benchmark", ["agent"], [], None)
    with (
        Pipeline(folder / "overhead", create=True, isolated=True) as pipeline,
        ready_made(pipeline),
    ):
        memory = client(pipeline)
        few = memory.remember_batch({"text": text, "subjects": ["few"]} for text in texts[:10])
        calls = {
            "write alone": lambda _: perform(
                pipeline.services, lambda: caller, "remember", bare_write
            ),
            "write with detection and indexing": lambda n: memory.remember(
                f"the parcel is late by {n % 9} days", subjects=["many"]
            ),
            "get": lambda n: memory.get(few[n % 10].id),
            "search with patterns and ranking": lambda _: memory.recall(
                "what is new", subject="few", min_relevance=-1.0, limit=3
            ),
        }
        for name, call in calls.items():
            call(0)
            for number in range(1000):
                timers[name](call, number)
                if number % 100 == 99:
                    timers[name].spread(pipeline.services.log.extend)
    return {name: timer.figures() for name, timer in timers.items()}


def large_store(folder, texts, questions, size):
    with (
        Pipeline(folder / "small", create=True, isolated=True) as small,
        Pipeline(folder / "large", create=True, isolated=True) as large,
    ):
        stores, timers = {10_000: small, size: large}, {10_000: Timer(), size: Timer()}
        for count, pipeline in stores.items():
            fill(pipeline, texts, [f"u{number}" for number in range(count // PER_SUBJECT)])
            client(pipeline).recall(questions[0], subject="u5")
        on_disk = {
            name: round((folder / "large" / name).stat().st_size / size)
            for name in ("memory.db", "vault.db")
        }
        for question in questions[:300]:
            for count, pipeline in stores.items():
                timers[count](client(pipeline).recall, question, subject="u5")
        searches = {f"search among {count}": timer.figures() for count, timer in timers.items()}
        return searches | {"bytes a memory": on_disk} | _erase(large, size)


def _erase(pipeline, size):
    officer, shredding, sweeping = client(pipeline, "compliance"), Timer(), Timer()
    receipt = shredding(officer.erase, "u5")
    if receipt["status"] != "erased" or client(pipeline).list_memories(subject="u5").memories:
        raise SystemExit("The erasure did not happen.")
    receipt = sweeping(
        officer.erase, identifiers=["Brannock Veldtmoor", "+44 7700 900456", "bv@example.com"]
    )
    while receipt["status"] == "running":
        receipt = sweeping(officer.call, "GET /v1/erasures/{id}", id=receipt["id"], wait=30)
    rates = {"cpu": round(size / sum(sweeping.cpu)), "wall": round(size / sum(sweeping.wall))}
    return {
        "erase 1000 memories, to the receipt": shredding.figures(),
        "sweep, records a second": rates,
    }


def large_partition(folder, texts, questions, size):
    with Pipeline(folder / "partition", create=True, isolated=True) as pipeline:
        fill(pipeline, texts, ["u"] * (size // PER_SUBJECT))
        memory, cold, warm, scan = client(pipeline), Timer(), Timer(), Timer()
        pipeline.warm()
        cold(memory.recall, questions[0], subject="u")
        matrix = np.random.default_rng(0).standard_normal((size, 384), dtype=np.float32)
        for question in questions[:100]:
            warm(memory.recall, question, subject="u")
            scan(lambda: np.argpartition(matrix @ matrix[0], -10)[-10:])
        figures = {
            "cold open": cold.figures(),
            "warm search": warm.figures(),
            "bare NumPy scan": scan.figures(),
        }
        return figures | {"cache bytes a memory": pipeline.services.records.cache.nbytes // size}
