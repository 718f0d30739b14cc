"""Writes the trained layers of a checkpoint in 16 bits, under the names that BERT gives them."""

import argparse
import hashlib
import json
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file

from training import network
from training.labels import LABELS

FORMAT = "1"


def export(checkpoint: Path, target: Path) -> None:
    """Write the layers, with what is needed to tell whether they fit a set of word embeddings."""
    state = torch.load(checkpoint)
    weights = {network.bert_name(name): weight.half() for name, weight in state["network"].items()}
    base = network.base_folder()
    words = load_file(base / "model.safetensors")["embeddings.word_embeddings.weight"]
    config = {
        "model_type": "bert",
        "num_hidden_layers": network.LAYERS,
        "num_attention_heads": network.HEADS,
        "max_position_embeddings": network.POSITIONS,
        "layer_norm_eps": network.EPSILON,
        "id2label": dict(enumerate(LABELS)),
    }
    digest = hashlib.sha256()
    for name in sorted(weights):
        digest.update(weights[name].numpy().tobytes())
    metadata = {
        "format": FORMAT,
        "base": network.BASE,
        "revision": network.REVISION,
        "layers_sha256": digest.hexdigest(),
        "embeddings_sha256": hashlib.sha256(words.numpy()).hexdigest(),
        "tokenizer_sha256": hashlib.sha256((base / "tokenizer.json").read_bytes()).hexdigest(),
        "config": json.dumps(config),
        "trained": json.dumps(state["done"]),
    }
    save_file(weights, target, metadata)
    target.chmod(0o644)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("target", type=Path, help="the .safetensors file to write")
    arguments = parser.parse_args()
    export(arguments.checkpoint, arguments.target)
