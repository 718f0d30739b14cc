"""Recall through the gateway, with redaction on and default settings: one memory a turn.

    python -m benchmarks.recall FOLDER [--rerank-every N] [--xquad]

FOLDER holds locomo.jsonl: one conversation a line, with `turns` and `questions`, and each
question's `evidence` turns. xquad.jsonl has the same form, with one language a line.
"""

import argparse
import json
import math
import tempfile
from pathlib import Path
from statistics import fmean

import numpy as np

from benchmarks import folds
from memwarden import Gateway
from memwarden.stores.search import MULTILINGUAL_EMBEDDER, LocalEmbedder
from memwarden.stores.search.topics import unit_length


def figures(ranked, evidence):
    hits = [rank for rank, turn in enumerate(ranked[:10], 1) if turn in evidence]
    ideal = sum(1 / math.log2(rank + 1) for rank in range(1, min(len(evidence), 10) + 1))
    return {
        "Recall@5": sum(rank <= 5 for rank in hits) / len(evidence),
        "Recall@10": len(hits) / len(evidence),
        "MRR@10": 1 / hits[0] if hits else 0,
        "nDCG@10": sum(1 / math.log2(rank + 1) for rank in hits) / ideal,
    }


def means(rankings):
    """The mean figures of (ranked turns, evidence) questions_in."""
    rows = [figures(ranked, set(evidence)) for ranked, evidence in rankings]
    result = {"questions": len(rows)}
    for name in rows[0]:
        result[name] = round(fmean(row[name] for row in rows), 3)
    return result


def store(memory, conversation):
    """Remember each turn. Returns the turns' ids by those of their memories."""
    turn_of = {}
    for turn in conversation["turns"]:
        fields = {name: turn[name] for name in ("session", "occurred_at") if name in turn}
        stored = memory.remember(turn["text"], subjects=[conversation["id"]], **fields)
        turn_of[stored.id] = turn["id"]
    return turn_of


def by_vectors_alone(conversation, embedder):
    """Rank as mem0 does with `infer=False`: by the cosine of the texts as they were written."""
    turns = conversation["turns"]
    vectors = unit_length(np.array([embedder.query(turn["text"]) for turn in turns]))
    for question in conversation["questions"]:
        best = np.argsort(-(vectors @ embedder.query(question["question"])))[:10]
        yield [turns[index]["id"] for index in best], question["evidence"]


def measure(conversations, rerank_every=0):
    """Mean figures by mode. Every Nth question is also reranked, or none for 0."""
    ranked = {"default": [], "rerank": []}
    traced = []
    with tempfile.TemporaryDirectory() as folder, Gateway.open(folder) as gateway:
        memory = gateway.as_principal("benchmark", roles=["agent"])
        for conversation in conversations:
            subject = conversation["id"]
            turn_of = store(memory, conversation)
            traced.append([])
            for number, question in enumerate(conversation["questions"]):
                text = question["question"]
                evidence = set(question["evidence"])
                found = memory.recall(text, subject=subject, limit=folds.CANDIDATES, trace=True)
                traces = {turn_of[one.id]: one.raw["trace"] for one in found}
                traced[-1].append((evidence, traces))
                ranked["default"].append((list(traces), evidence))
                if rerank_every and number % rerank_every == 0:
                    found = memory.recall(text, subject=subject, rerank=True)
                    ranked["rerank"].append(([turn_of[one.id] for one in found], evidence))
    if len(traced) > 1:
        ranked["held out"] = list(folds.held_out(traced))
    return {mode: means(rankings) for mode, rankings in ranked.items() if rankings}


def measure_languages(sets):
    """Mean figures for each language, and for the English questions on the German memories."""
    by_code = {one["id"]: one for one in sets}
    questions_in = {code: one["questions"] for code, one in by_code.items()}
    embedder = LocalEmbedder(MULTILINGUAL_EMBEDDER)
    results = {}
    for code, questions in questions_in.items():
        asked = {code: questions}
        if code == "de":
            asked["en on de"] = list(_with_evidence_of(questions_in["en"], questions))
        with (
            tempfile.TemporaryDirectory() as folder,
            Gateway.open(folder, languages=list(by_code)) as gateway,
        ):
            memory = gateway.as_principal("benchmark", roles=["agent"])
            turn_of = store(memory, by_code[code])
            for name, some in asked.items():
                rankings = []
                for question in some:
                    found = memory.recall(question["question"], subject=code)
                    rankings.append(([turn_of[one.id] for one in found], question["evidence"]))
                results[name] = means(rankings)
                plain = by_vectors_alone(by_code[code] | {"questions": some}, embedder)
                results[f"{name}, vectors alone"] = means(plain)
    return results


def _with_evidence_of(questions, translations):
    for question, translation in zip(questions, translations, strict=True):
        yield question | {"evidence": translation["evidence"]}


def read(path):
    with Path(path).open(encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rerank-every", type=int, default=1, metavar="N")
    parser.add_argument("--xquad", action="store_true")
    arguments = parser.parse_args()
    if arguments.xquad:
        results = measure_languages(read(arguments.folder / "xquad.jsonl"))
    else:
        conversations = read(arguments.folder / "locomo.jsonl")
        results = measure(conversations, arguments.rerank_every)
        embedder = LocalEmbedder()
        plain = []
        for conversation in conversations:
            plain.extend(by_vectors_alone(conversation, embedder))
        results["vectors alone"] = means(plain)
    print(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
