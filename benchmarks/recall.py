"""Recall on LoCoMo, through the gateway, with redaction on and default settings: one memory a turn.

    python -m benchmarks.recall FOLDER [--rerank-every N]

FOLDER holds locomo.jsonl: one conversation a line, with `turns` and `questions`, and each question's `evidence` turns.
"""

import argparse
import json
import math
import tempfile
from pathlib import Path
from statistics import fmean

from memwarden import Gateway


def figures(ranked, evidence):
    hits = [rank for rank, turn in enumerate(ranked[:10], 1) if turn in evidence]
    ideal = sum(1 / math.log2(rank + 1) for rank in range(1, min(len(evidence), 10) + 1))
    return {
        "Recall@5": sum(rank <= 5 for rank in hits) / len(evidence),
        "Recall@10": len(hits) / len(evidence),
        "MRR@10": 1 / hits[0] if hits else 0,
        "nDCG@10": sum(1 / math.log2(rank + 1) for rank in hits) / ideal,
    }


def measure(conversations, rerank_every=0):
    """Mean figures by mode. `rerank_every` is 1 to rerank every question, N for every Nth, and 0 for none."""
    scored = {"default": [], "rerank": []}
    with tempfile.TemporaryDirectory() as folder, Gateway.open(folder) as gateway:
        memory = gateway.as_principal("benchmark", roles=["agent"])
        for conversation in conversations:
            subject, turn_of = conversation["id"], {}
            for turn in conversation["turns"]:
                fields = {
                    "subjects": [subject],
                    "session": turn["session"],
                    "occurred_at": turn["occurred_at"],
                }
                turn_of[memory.remember(turn["text"], **fields).id] = turn["id"]
            for number, question in enumerate(conversation["questions"]):
                for mode in (
                    ("default", "rerank")
                    if rerank_every and number % rerank_every == 0
                    else ("default",)
                ):
                    found = memory.recall(
                        question["question"], subject=subject, rerank=mode == "rerank"
                    )
                    scored[mode].append(
                        figures([turn_of[one.id] for one in found], set(question["evidence"]))
                    )
    return {
        mode: {"questions": len(rows)}
        | {name: round(fmean(row[name] for row in rows), 3) for name in rows[0]}
        for mode, rows in scored.items()
        if rows
    }


def read(path):
    with Path(path).open(encoding="utf-8") as file:
        return [json.loads(line) for line in file]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rerank-every", type=int, default=1, metavar="N")
    arguments = parser.parse_args()
    print(
        json.dumps(
            measure(read(arguments.folder / "locomo.jsonl"), arguments.rerank_every), indent=2
        )
    )
