"""Speed and scale for docs/figures.md, in one run: make benchmark DATA=FOLDER

FOLDER holds locomo.jsonl. The run takes about 10 minutes and 3 GB of disk at the full sizes.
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


def _log(folder):
    with closing(Database(folder / "memory.db", MEMORY)) as database:
        audit_log.run(database, folder, 100_000, 10, memory=False)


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
    parser.add_argument(
        "--chart", type=Path, default=Path(__file__).parents[1] / "docs" / "performance.svg"
    )
    arguments = parser.parse_args()
    conversations = recall.read(arguments.data / "locomo.jsonl")
    turns = [turn for conversation in conversations for turn in conversation["turns"]]
    questions = [
        question["question"]
        for conversation in conversations
        for question in conversation["questions"]
    ]
    texts = [turn["text"].partition(":")[2] for turn in turns]
    runs = {
        "peers": lambda folder: peers.measure(conversations, folder),
        "overhead": lambda folder: scale.overhead(folder, texts),
        "store": lambda folder: scale.large_store(folder, texts, questions, arguments.store),
        "partition": lambda folder: scale.large_partition(
            folder, texts, questions, arguments.partition
        ),
        "log": _log,
        "footprint": lambda folder: footprint.measure(folder, turns, questions),
    }
    for part in arguments.only:
        with tempfile.TemporaryDirectory(prefix="memwarden-benchmark-") as folder:
            figures = runs[part](Path(folder))
        if figures:
            print(json.dumps({part: figures}), flush=True)
        if part == "peers":
            chart.draw(figures, arguments.chart)


main()
