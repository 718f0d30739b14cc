"""Which of 200 model-written pairs upkeep merges, through the gateway.

python -m benchmarks.duplicates [LANGUAGES]
"""

import json
import sys
import tempfile
from collections import Counter
from pathlib import Path

from memwarden import Gateway


def pairs():
    """The kind of each pair, and its two texts."""
    lines = Path(__file__).with_name("duplicate_pairs.txt").read_text(encoding="utf-8").splitlines()
    return [line.split("|") for line in lines if not line.startswith("#")]


def measure(languages):
    """For each kind of pair, how many were merged, and how many there are."""
    merged = Counter()
    total = Counter()
    with (
        tempfile.TemporaryDirectory() as folder,
        Gateway.open(folder, languages=languages) as gateway,
    ):
        memory = gateway.as_principal("benchmark", roles=["trusted"])
        for number, (kind, *texts) in enumerate(pairs()):
            subject = f"u{number}"
            memory.remember_batch({"text": text, "subjects": [subject]} for text in texts)
            done = memory.call("POST /v1/upkeep", subject=subject, jobs=["duplicates"])
            merged[kind] += done["counts"]["duplicates"]
            total[kind] += 1
    return {kind: {"merged": merged[kind], "of": total[kind]} for kind in total}


if __name__ == "__main__":
    print(json.dumps(measure(",".join(sys.argv[1:]) or "en"), indent=2))
