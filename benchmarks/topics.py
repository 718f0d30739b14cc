"""How well sensitive topics are found, and what that costs: python -m benchmarks.topics FOLDER

FOLDER holds topics.jsonl. Its statements are redacted first, as a write would redact them.
"""

import json
import sys
import time
from collections import Counter
from pathlib import Path

from memwarden.model import BUILT_IN_PII
from memwarden.redaction import DEFAULT_NAME_MODEL, Detector
from memwarden.stores.search import LocalEmbedder, embeddable
from memwarden.stores.search.topics import classifier_for
from training.topics.build import MODELS

NOT_HEALTH = ("finance", "housing", "education", "employment")


def statements(path):
    """The domain and the redacted text of each statement that is measured."""
    detector = Detector(DEFAULT_NAME_MODEL)
    for line in path.read_text(encoding="utf-8").splitlines():
        row = json.loads(line)
        if row["domain"] not in ("health", *NOT_HEALTH):
            continue
        text = row["text"]
        (spans,) = detector.find([text], BUILT_IN_PII)
        for span in sorted(spans, reverse=True):
            text = text[: span.start] + "{{" + span.type + "}}" + text[span.end :]
        yield row["domain"], embeddable(text)


def health(embedder, rows):
    """The shares of health statements found and of false alarms, and the classifier's time."""
    classifier = classifier_for(embedder)
    vectors = embedder.documents([text for _, text in rows])
    started = time.process_time()
    found = [classifier.topics(chunks) for chunks in vectors]
    milliseconds = 1000 * (time.process_time() - started) / len(rows)
    counts = Counter()
    for (domain, _), topics in zip(rows, found, strict=True):
        group = "found" if domain == "health" else "false alarms"
        counts[group, "of"] += 1
        counts[group] += "health" in topics
    for group in ("found", "false alarms"):
        print(f"  health, {group}: {counts[group]} of {counts[group, 'of']}")
    print(f"  {milliseconds:.3f} ms of CPU a text")


def labelled(embedder):
    """Right answers on the model-labelled sentences: by topic in English, and by language."""
    classifier = classifier_for(embedder)
    right = Counter()
    total = Counter()
    for line in Path(__file__).with_suffix(".txt").read_text(encoding="utf-8").splitlines()[1:]:
        language, topic, text = line.split(" ", 2)
        found = classifier.topics(embedder.documents([text])[0])
        if topic == "none":
            group = f"{language}, no topic"
            right[group] += not found
        else:
            group = f"en, {topic}" if language == "en" else f"{language}, any topic"
            right[group] += topic in found
        total[group] += 1
    for group, count in total.items():
        print(f"  {group}: {right[group]} of {count} right")


if __name__ == "__main__":
    measured = list(statements(Path(sys.argv[1]) / "topics.jsonl"))
    for model in MODELS:
        print(model)
        health(LocalEmbedder(model), measured)
        labelled(LocalEmbedder(model))
