"""Sets of cells as integers, one bit a cell, so that whole policies compare exactly and fast."""

from collections.abc import Collection, Iterable, Mapping
from functools import cache
from itertools import product
from typing import Any

from memwarden.model import (
    CLASSIFICATIONS,
    KINDS,
    MEMORY_OPERATIONS,
    OTHER_OPERATIONS,
    SCOPES,
    SOURCES,
    Cell,
    Operation,
)

OPERATIONS: tuple[Operation, ...] = (*MEMORY_OPERATIONS, *OTHER_OPERATIONS)
FILTERS: Mapping[str, tuple[str, ...]] = {  # in the order of Cell's fields
    "scopes": SCOPES,
    "classifications": CLASSIFICATIONS,
    "kinds": KINDS,
    "sources": SOURCES,
}
CELLS = tuple(Cell(*values) for values in product(SCOPES, CLASSIFICATIONS, KINDS, SOURCES))
BIT = {cell: 1 << position for position, cell in enumerate(CELLS)}
EVERY_CELL = (1 << len(CELLS)) - 1


@cache
def _having(field: int, value: str) -> int:
    return sum(bit for cell, bit in BIT.items() if cell[field] == value)


def mask_of(filters: Iterable[Collection[str]]) -> int:
    """The cells that pass four lists of values, given in the order of FILTERS."""
    mask = EVERY_CELL
    for field, values in enumerate(filters):
        mask &= sum(_having(field, value) for value in set(values))
    return mask


def cells_in(mask: int) -> list[Cell]:
    return [cell for cell, bit in BIT.items() if mask & bit]


def lowest_bit(mask: int) -> int:
    return (mask & -mask).bit_length() - 1


def split(whole: int, masks: Iterable[int]) -> list[int]:
    """Cut a set into the largest parts that lie wholly inside or wholly outside each of the masks."""
    parts = [whole]
    for mask in set(masks):
        parts = [piece for part in parts for piece in (part & mask, part & ~mask) if piece]
    return sorted(parts, key=lowest_bit)


def boxes(mask: int) -> list[dict[str, list[str]]]:
    """The same set for reading: a few disjoint groups, each written like the filters of a rule."""
    groups: list[tuple[tuple[str, ...], ...]] = [tuple((value,) for value in cell) for cell in cells_in(mask)]
    for field in reversed(range(len(FILTERS))):
        merged: dict[tuple[Any, Any], tuple[str, ...]] = {}
        for group in groups:
            rest = (group[:field], group[field + 1 :])
            merged[rest] = merged.get(rest, ()) + group[field]
        groups = [(*before, values, *after) for (before, after), values in merged.items()]
    return [dict(zip(FILTERS, map(list, group), strict=True)) for group in groups]
