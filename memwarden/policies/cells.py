"""Sets of cells as integers, one bit a cell, so that whole policies compare exactly and fast.

A cell is one combination of scope, classification, kind and source. A mask is a set of cells.
"""

from collections.abc import Collection, Iterable, Mapping
from functools import cache
from itertools import product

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

_Box = tuple[tuple[str, ...], ...]  # the values of each field


@cache
def _cells_with(field: int, value: str) -> int:
    mask = 0
    for cell, bit in BIT.items():
        if cell[field] == value:
            mask |= bit
    return mask


def mask_of(filters: Iterable[Collection[str]]) -> int:
    """The cells that pass four lists of values, given in the order of FILTERS."""
    mask = EVERY_CELL
    for field, values in enumerate(filters):
        passing = 0
        for value in values:
            passing |= _cells_with(field, value)
        mask &= passing
    return mask


def cells_in(mask: int) -> list[Cell]:
    """The cells of a mask, in the order of CELLS."""
    return [cell for cell, bit in BIT.items() if mask & bit]


def lowest_bit(mask: int) -> int:
    """The position of the lowest bit that is set."""
    return (mask & -mask).bit_length() - 1


def split(whole: int, masks: Iterable[int]) -> list[int]:
    """Cut a set into the largest parts that lie wholly inside or outside each of the masks."""
    parts = [whole]
    for mask in set(masks):
        pieces = []
        for part in parts:
            if part & mask:
                pieces.append(part & mask)
            if part & ~mask:
                pieces.append(part & ~mask)
        parts = pieces
    return sorted(parts, key=lowest_bit)


def boxes(mask: int) -> list[dict[str, list[str]]]:
    """Describe a mask for people: a few disjoint groups, each written like a rule's filters."""
    groups: list[_Box] = []
    for cell in cells_in(mask):
        groups.append(tuple((value,) for value in cell))
    for field in reversed(range(len(FILTERS))):
        groups = _merge_along(field, groups)
    described = []
    for group in groups:
        described.append(dict(zip(FILTERS, map(list, group), strict=True)))
    return described


def _merge_along(field: int, groups: list[_Box]) -> list[_Box]:
    """Join the groups that differ only in one field."""
    merged: dict[tuple[_Box, _Box], tuple[str, ...]] = {}
    for group in groups:
        other_fields = (group[:field], group[field + 1 :])
        merged[other_fields] = merged.get(other_fields, ()) + group[field]
    joined = []
    for (before, after), values in merged.items():
        joined.append((*before, values, *after))
    return joined
