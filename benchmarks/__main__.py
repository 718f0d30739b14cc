"""Speed and scale for docs/figures.md, in one run: make benchmark DATA=FOLDER

FOLDER holds locomo.jsonl. The run takes about 10 minutes and 3 GB of disk at the full sizes.
For one part at a smaller size, add such as ARGS="--only peers --turns 200".
"""

import argparse
import json
import os
import tempfile
from contextlib import closing
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # idle threads spin, which would count as CPU time

from benchmarks import audit_log, chart, footprint, peers, recall, scale
from memwarden.database import MEMORY, Database

PARTS = ("peers", "overhead", "store", "partition", "log", "footprint")


def _log(folder, entries):
    with closing(Database(folder / "memory.db", MEMORY)) as database:
        audit_log.run(database, folder, entries, 10, memory=False)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, metavar="FOLDER")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--store", type=int, default=1_000_000, help="memories in the large store")
    parser.add_argument(
        "--partition", type=int, default=100_000, help="memories in the large partition"
    )
    parser.add_argument("--turns", type=int, default=1000, help="writes and searches of `peers`")
    parser.add_argument(
        "--languages", default="en", help="for `peers`: en,de takes the multilingual embedder"
    )
    parser.add_argument("--entries", type=int, default=100_000, help="entries in the log")
    parser.add_argument("--chart", type=Path, help="where to draw `peers`: docs/performance.svg")
    arguments = parser.parse_args()
    if not (arguments.data / "locomo.jsonl").exists():
        parser.error(f"{arguments.data} holds no locomo.jsonl.")
    languages = arguments.languages.split(",")
    conversations = recall.read(arguments.data / "locomo.jsonl")
    turns = [turn for conversation in conversations for turn in conversation["turns"]]
    questions = [
        question["question"]
        for conversation in conversations
        for question in conversation["questions"]
    ]
    texts = [turn["text"].partition(":")[2] for turn in turns]
    runs = {
        "peers": lambda folder: peers.measure(conversations, folder, arguments.turns, languages),
        "overhead": lambda folder: scale.overhead(folder, texts),
        "store": lambda folder: scale.large_store(folder, texts, questions, arguments.store),
        "partition": lambda folder: scale.large_partition(
            folder, texts, questions, arguments.partition
        ),
        "log": lambda folder: _log(folder, arguments.entries),
        "footprint": lambda folder: footprint.measure(folder, turns, questions),
    }
    for part in arguments.only:
        with tempfile.TemporaryDirectory(prefix="memwarden-benchmark-") as folder:
            figures = runs[part](Path(folder))
        if figures:
            print(json.dumps({part: figures}), flush=True)
        if part == "peers" and arguments.chart:
            chart.draw(figures, arguments.turns, arguments.chart)


if __name__ == "__main__":
    main()
