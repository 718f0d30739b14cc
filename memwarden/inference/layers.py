"""Layers that were trained on the word embeddings of a public model, which is downloaded."""

import hashlib
import json
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from memwarden.errors import Unavailable
from memwarden.inference.encoder import built_graph, open_session
from memwarden.inference.files import model_folder
from memwarden.pacing import checkpoint

FORMAT = "1"


class TrainedLayers:
    """Gives each piece of a text the odds of each label. Thread-safe; a run releases the GIL.

    The file names its base model, and holds digests of itself and of that model's tokenizer and
    word embeddings. If one does not fit, nothing loads. `base` is a folder with a copy of that
    model.
    """

    def __init__(self, path: Path, base: str | None = None) -> None:
        metadata = _read_metadata(path)
        labels = json.loads(metadata["config"])["id2label"]
        self.labels: list[str] = [labels[str(index)] for index in range(len(labels))]

        base = base or f"{metadata['base']}@{metadata['revision']}"
        folder = model_folder(base, "tokenizer.json", "model.safetensors")
        self.tokenizer_file = folder / "tokenizer.json"
        if _digest(self.tokenizer_file) != metadata["tokenizer_sha256"]:
            raise Unavailable(
                f"{self.tokenizer_file} is not the tokenizer that the detection model was trained "
                f"with. Delete it, and fetch {metadata['base']} at {metadata['revision']} again."
            )
        graph = built_graph(folder, {"layers": _digest(path)}, "tokens", path)
        self._session = open_session(graph)

    def run(self, pieces: list[int], shapes: list[int]) -> NDArray[np.float32]:
        """Return the odds [pieces, labels] for one row."""
        checkpoint()
        inputs = {
            "input_ids": np.array([pieces], np.int64),
            "attention_mask": np.ones((1, len(pieces)), np.int64),
            "token_type_ids": np.array([shapes], np.int64),
        }
        logits = self._session.run(None, inputs)[0][0]
        weights = np.exp(logits - logits.max(axis=-1, keepdims=True))
        odds: NDArray[np.float32] = weights / weights.sum(axis=-1, keepdims=True)
        return odds


def _read_metadata(path: Path) -> dict[str, str]:
    try:
        with safe_open(path, "numpy") as file:
            metadata: dict[str, str] = file.metadata() or {}
    except (OSError, SafetensorError) as error:
        raise Unavailable(f"{path} is missing or damaged. Install memwarden again.") from error
    if metadata.get("format") != FORMAT:
        raise Unavailable(f"{path} is not in format {FORMAT}. Install memwarden again.")
    return metadata


def _digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise Unavailable(f"Cannot read {path}. Check its permissions.") from error
