"""Examples as tensors, grouped by length so that little is padding."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch
from memwarden.inference.pieces import END, START, Reader
from torch import Tensor

from training.labels import ALLOWED, LABELS, Example, text_of
from training.network import POSITIONS

BATCH_PIECES = 1024
_KEYS = {key: index for index, key in enumerate(ALLOWED)}
_ALLOWED = torch.tensor([[label in allowed for label in LABELS] for allowed in ALLOWED.values()])

Row = list[tuple[int, int, int]]  # for each piece: its id, its shape and the key of its labels


class Batch(NamedTuple):
    """Padded rows. `allowed` says for each piece which labels count as right."""

    pieces: Tensor
    shapes: Tensor
    present: Tensor
    allowed: Tensor


def row_of(example: Example, reader: Reader) -> Row:
    """The pieces of an example, cut off at the longest row that the model reads."""
    labels: list[str] = []
    for part in example:
        labels += [part.label] * len(part.text)
    row = [(START, 0, _KEYS["ANY"])]
    for word in reader.words(text_of(example)):
        if len(row) + len(word.pieces) >= POSITIONS:
            break
        label = labels[word.start]
        if label == "O":
            label = labels[word.end - 1]
        for piece, shape in zip(word.pieces, word.shapes, strict=True):
            row.append((piece, shape, _KEYS[label]))
    return [*row, (END, 0, _KEYS["ANY"])]


def batches(rows: Iterable[Row]) -> list[Batch]:
    """Batches of about `BATCH_PIECES` pieces, the longest rows first."""
    waiting = sorted(rows, key=len, reverse=True)
    made = []
    while waiting:
        length = len(waiting[0])
        length += -length % 4  # few distinct sizes, so that compiled kernels are used again
        count = BATCH_PIECES // length
        made.append(_batch(waiting[:count], length))
        del waiting[:count]
    return made


def _batch(rows: list[Row], length: int) -> Batch:
    table = np.full((len(rows), length, 3), (-1, 0, _KEYS["ANY"]))
    for index, row in enumerate(rows):
        table[index, : len(row)] = row
    pieces, shapes, keys = torch.from_numpy(table).unbind(-1)
    return Batch(pieces.clamp(min=0), shapes, pieces >= 0, _ALLOWED[keys])
