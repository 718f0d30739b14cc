"""Fit the topic classifiers to `sentences.txt`, and write them into the package.

Run `python -m training.topics.build`. Each topic is a logistic regression on a sentence's vector.
Its threshold comes from cross-validation on the same sentences, and from no other data.
"""

import json
from pathlib import Path

import numpy as np
from memwarden.model import CATEGORIES
from memwarden.stores.search import LocalEmbedder, topics

MODELS = (
    "sentence-transformers/all-MiniLM-L6-v2",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
)
FOLDS = 10
PENALTY = 0.0005
# The share of the sentences on no topic that may pass. Health is by far the most common topic.
FALSE_ALARMS = {"health": 0.02}
OTHER_FALSE_ALARMS = 0.01


def read_sentences(path: Path) -> tuple[list[str], list[str]]:
    """The sentences of a file, and the topic of each."""
    sentences = []
    labels = []
    topic = ""
    for line in path.read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            topic = line.strip("[]")
        elif line and not line.startswith("#"):
            sentences.append(line)
            labels.append(topic)
    return sentences, labels


def fit(vectors: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, float]:
    """Weights and bias, by gradient descent. Both classes weigh the same."""
    shares = np.where(wanted, 0.5 / wanted.sum(), 0.5 / (~wanted).sum())
    weights = np.zeros(vectors.shape[1])
    bias = 0.0
    for _ in range(600):
        errors = shares * (1 / (1 + np.exp(-(vectors @ weights + bias))) - wanted)
        weights -= 4 * (vectors.T @ errors + PENALTY * weights)
        bias -= 4 * errors.sum()
    return weights, bias


def classifier(vectors: np.ndarray, labels: np.ndarray, topic: str) -> dict[str, object]:
    """One topic's weights, and the product with them above which a text is on the topic."""
    wanted = labels == topic
    folds = np.arange(len(labels)) % FOLDS
    scores = np.zeros(len(labels))
    for fold in range(FOLDS):
        weights, bias = fit(vectors[folds != fold], wanted[folds != fold])
        scores[folds == fold] = vectors[folds == fold] @ weights + bias
    passing = FALSE_ALARMS.get(topic, OTHER_FALSE_ALARMS)
    cut = max(0.0, float(np.quantile(scores[labels == "none"], 1 - passing)))
    print(f"{topic}: {np.mean(scores[wanted] > cut):.0%} found in cross-validation")
    weights, bias = fit(vectors, wanted)
    return {"threshold": round(cut - bias, 3), "weights": np.round(weights, 3).tolist()}


def main() -> None:
    """Write the classifiers of every model."""
    sentences, labels = read_sentences(Path(__file__).with_name("sentences.txt"))
    models = {}
    for model in MODELS:
        embedder = LocalEmbedder(model)
        vectors = topics.unit_length(np.concatenate(embedder.documents(sentences)))
        by_topic = {topic: classifier(vectors, np.array(labels), topic) for topic in CATEGORIES}
        probe = embedder.documents([topics.PROBE])[0][0]
        models[model] = {"probe": probe.tolist(), "topics": by_topic}
    text = json.dumps({"format": 1, "models": models}, separators=(",", ":"))
    Path(topics.__file__).with_suffix(".json").write_text(text + "\n")


if __name__ == "__main__":
    main()
