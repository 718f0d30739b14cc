"""Writes and searches beside mem0, LangGraph's SqliteStore and stock Presidio, on 1,000 LoCoMo
turns of one user.

All use the very same embedder, and commit each write to SQLite files with SQLite's default
durability or better. They take turns in rounds, in one process. mem0 runs with `infer=False` on its
default local Qdrant, and without its optional spaCy and BM25 parts, which make it slower.
"""

import os
import sqlite3
from collections import defaultdict
from pathlib import Path

from benchmarks.detection import stock_presidio
from benchmarks.timing import Timer
from memwarden.gateway.doors.embedded import EmbeddedClient
from memwarden.gateway.pipeline import Pipeline, vouched_for

ROUND = 50
PRESIDIO_MEM0 = "Presidio, then mem0"


def contenders(folder, languages):
    """By name: (write a turn, search, finish what was put off)."""
    pipeline = Pipeline(folder / "memwarden", create=True, isolated=True, languages=languages)
    embedder = pipeline.services.models.embedder

    def embed(text):
        vector = embedder.query(text).astype(float)
        return (vector / (vector @ vector) ** 0.5).tolist()

    ours = EmbeddedClient(pipeline, vouched_for("benchmark", ["agent"], [], None))
    plain, redacted, store = (
        _mem0(folder / "plain", embed),
        _mem0(folder / "redacted", embed),
        _store(folder, embed),
    )
    redact = _presidio()
    return pipeline, {
        "memwarden": (
            lambda t: ours.remember(
                t["text"], subjects=["u"], session=t["session"], occurred_at=t["occurred_at"]
            ),
            lambda question: ours.recall(question, subject="u"),
            pipeline.services.log.extend,
        ),
        "mem0": (
            lambda turn: plain.add(turn["text"], user_id="u", infer=False),
            lambda question: plain.search(question, filters={"user_id": "u"}, top_k=10)["results"],
            None,
        ),
        PRESIDIO_MEM0: (
            lambda turn: redacted.add(redact(turn["text"]), user_id="u", infer=False),
            None,
            None,
        ),
        "SqliteStore": (
            lambda turn: store.put(("u",), os.urandom(8).hex(), {"text": turn["text"]}),
            lambda question: store.search(("u",), query=question, limit=10),
            None,
        ),
    }


def measure(conversations, folder, count, languages):
    """`count` writes, and then as many searches. The first round of each is not timed."""
    if count <= ROUND:
        raise SystemExit(f"--turns must be more than {ROUND}.")
    turns = [
        turn | {"session": one["id"] + turn["session"]}
        for one in conversations
        for turn in one["turns"]
    ]
    questions = [question["question"] for one in conversations for question in one["questions"]]
    pipeline, racing = contenders(Path(folder), languages)
    timers = {"write": defaultdict(Timer), "search": defaultdict(Timer)}
    with pipeline:
        for slot, (job, inputs) in enumerate(
            (("write", turns[:count]), ("search", questions[:count]))
        ):
            for start in range(0, len(inputs), ROUND):
                for name, calls in racing.items():
                    if calls[slot] is None:
                        continue
                    timer = (
                        timers[job][name] if start else Timer()
                    )  # the first round loads models and caches
                    results = [timer(calls[slot], item) for item in inputs[start : start + ROUND]]
                    if job == "search" and not any(results):
                        raise SystemExit(f"{name} found nothing, so its time would mean nothing.")
                    if calls[2]:
                        timer.spread(calls[2])
    return {
        job: {name: timer.figures() for name, timer in by_name.items()}
        for job, by_name in timers.items()
    }


def _mem0(folder, embed):
    os.environ |= {"MEM0_TELEMETRY": "False", "MEM0_DIR": str(folder)}
    folder.mkdir()
    from mem0 import Memory
    from mem0.utils import spacy_models

    spacy_models.get_nlp_full = spacy_models.get_nlp_lemma = lambda: (
        None
    )  # else it would download a spaCy model
    unused = {
        "provider": "openai",
        "config": {"api_key": "unused", "openai_base_url": "http://127.0.0.1:9"},
    }
    vectors = {"path": str(folder / "qdrant"), "embedding_model_dims": 384, "on_disk": True}
    configuration = {
        "vector_store": {"provider": "qdrant", "config": vectors},
        "llm": unused,
        "embedder": unused,
    }
    memory = Memory.from_config(configuration | {"history_db_path": str(folder / "history.db")})
    memory.embedding_model.embed = lambda text, memory_action=None: embed(text)
    return memory


def _store(folder, embed):
    from langgraph.store.sqlite import SqliteStore

    if not hasattr(sqlite3.Connection, "enable_load_extension"):
        raise SystemExit(
            "SqliteStore needs a Python that loads SQLite extensions, such as Debian's. Remove "
            ".tools/peers, and run make benchmark with PYTHON=/usr/bin/python3."
        )
    connection = sqlite3.connect(folder / "store.db", isolation_level=None, check_same_thread=False)
    store = SqliteStore(
        connection,
        index={"dims": 384, "embed": lambda texts: [*map(embed, texts)], "fields": ["text"]},
    )
    store.setup()
    return store


def _presidio():
    from presidio_analyzer import RecognizerResult
    from presidio_anonymizer import AnonymizerEngine

    find, anonymizer = stock_presidio(), AnonymizerEngine()
    return lambda text: (
        anonymizer.anonymize(
            text, [RecognizerResult(s.type, s.start, s.end, 1) for s in find(text)]
        ).text
    )
