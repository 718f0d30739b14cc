"""The first layers of the base model, with shape embeddings below and a label head on top."""

from pathlib import Path

import torch
from huggingface_hub import snapshot_download
from memwarden.inference.pieces import SHAPES
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from training.labels import LABELS

BASE = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
REVISION = "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
LAYERS, WIDTH, HEADS, POSITIONS = 6, 384, 12, 128
EPSILON = 1e-12
DROPOUT = 0.1
HAS_BFLOAT16 = torch.cpu._is_avx512_bf16_supported()  # without it, 16 bits are six times slower

# Where each part of a layer lies in a BERT checkpoint.
BERT_NAMES = {
    "query": "attention.self.query",
    "key": "attention.self.key",
    "value": "attention.self.value",
    "mix": "attention.output.dense",
    "first_norm": "attention.output.LayerNorm",
    "widen": "intermediate.dense",
    "narrow": "output.dense",
    "second_norm": "output.LayerNorm",
    "positions": "embeddings.position_embeddings",
    "shapes": "embeddings.token_type_embeddings",
    "norm": "embeddings.LayerNorm",
    "layers": "encoder.layer",
}


def base_folder() -> Path:
    """The base model at its pinned revision, downloaded if need be."""
    files = ["config.json", "tokenizer.json", "model.safetensors"]
    return Path(snapshot_download(BASE, revision=REVISION, allow_patterns=files))


def bert_name(name: str) -> str:
    """The name that one of our weights has in a BERT checkpoint."""
    return ".".join(BERT_NAMES.get(part, part) for part in name.split("."))


class Layer(nn.Module):
    """One BERT layer."""

    def __init__(self) -> None:
        super().__init__()
        self.query = nn.Linear(WIDTH, WIDTH)
        self.key = nn.Linear(WIDTH, WIDTH)
        self.value = nn.Linear(WIDTH, WIDTH)
        self.mix = nn.Linear(WIDTH, WIDTH)
        self.first_norm = nn.LayerNorm(WIDTH, EPSILON)
        self.widen = nn.Linear(WIDTH, 4 * WIDTH)
        self.narrow = nn.Linear(4 * WIDTH, WIDTH)
        self.second_norm = nn.LayerNorm(WIDTH, EPSILON)

    def forward(self, x: Tensor, padding: Tensor) -> Tensor:
        rows, length, _ = x.shape
        query, key, value = (
            projection(x).view(rows, length, HEADS, -1).transpose(1, 2).float()
            for projection in (self.query, self.key, self.value)
        )
        with torch.autocast("cpu", enabled=False):  # small products are quicker in 32 bits
            scores = query @ key.transpose(2, 3) * (WIDTH // HEADS) ** -0.5 + padding
            attended = scores.softmax(-1) @ value
        x = self.first_norm(x + self.mix(attended.transpose(1, 2).reshape(x.shape)))
        return self.second_norm(x + self.narrow(functional.gelu(self.widen(x))))


class Network(nn.Module):
    """Label scores for each piece. The word embeddings are frozen, and no part of the state."""

    def __init__(self, base: Path) -> None:
        super().__init__()
        self.positions = nn.Embedding(POSITIONS, WIDTH)
        self.shapes = nn.Embedding(SHAPES, WIDTH)
        self.norm = nn.LayerNorm(WIDTH, EPSILON)
        self.layers = nn.ModuleList(Layer() for _ in range(LAYERS))
        self.classifier = nn.Linear(WIDTH, len(LABELS))
        weights = load_file(base / "model.safetensors")
        self.words = weights["embeddings.word_embeddings.weight"]
        state = self.state_dict()
        for name in state:
            if name == "shapes.weight":
                state[name] = weights[bert_name(name)][0].expand(SHAPES, WIDTH)
            elif not name.startswith("classifier"):
                state[name] = weights[bert_name(name)][: len(state[name])]
        self.load_state_dict(state)

    def forward(self, pieces: Tensor, shapes: Tensor, present: Tensor) -> Tensor:
        x = self.words[pieces] + self.positions.weight[: pieces.shape[1]] + self.shapes(shapes)
        x = functional.dropout(self.norm(x), DROPOUT, self.training)
        padding = torch.where(present, 0.0, -1e4)[:, None, None, :]
        with torch.autocast("cpu", torch.bfloat16, enabled=HAS_BFLOAT16):
            for layer in self.layers:
                x = layer(x, padding)
        return self.classifier(x.float())
