"""Rebuilds the tree from leaves, and says where they depart from what was signed. No I/O.

Each leaf must open with its own index and the hash of the one before. That chain finds the place
of a change. It proves nothing, since anyone can recompute it. The proof is the root, compared with
each signed checkpoint.
"""

import re
from binascii import hexlify
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

from memwarden.audit.checkpoints import Checkpoint
from memwarden.audit.entries import NO_LEAF, OPENING, OPENING_PATTERN
from memwarden.audit.merkle import Tree, leaf_hash
from memwarden.errors import VerificationFailed


@dataclass(frozen=True, slots=True)
class Report:
    """What a verification that passed has covered. `notes` says in words what it has not."""

    entries: int
    signed: int
    checkpoints: int
    root: str
    origin: str | None
    notes: tuple[str, ...]


class Replay:
    """The tree of the leaves seen so far, in constant memory."""

    def __init__(self) -> None:
        self.tree = Tree()
        self.signed = 0
        self.checkpoints = 0
        self.last = NO_LEAF

    def add(self, leaf: bytes, rest: Iterator[bytes]) -> bytes:
        """Take the next leaf, and return the hashes that it completes.

        `rest` holds the leaves after it, and is read only to explain a failure.
        """
        if not leaf.startswith(OPENING % (self.tree.size, hexlify(self.last))):
            raise VerificationFailed(_explain(self.tree.size, leaf, rest))
        if not leaf.endswith(b"}"):
            raise VerificationFailed(
                f"Entry {self.tree.size} was cut short or edited: it does not end like an entry."
            )
        self.last = leaf_hash(leaf)
        return self.tree.add(self.last)

    def check_against(self, checkpoint: Checkpoint) -> None:
        """Raise unless the tree is the checkpoint's. Call at its size, or when leaves run out."""
        size = self.tree.size
        if size < checkpoint.size:
            raise VerificationFailed(
                "The log was cut short or rolled back: "
                f"it has {size} entries, and a checkpoint was signed for "
                f"{checkpoint.size}. Entries {size} to {checkpoint.size - 1} are missing."
            )
        if self.tree.root != checkpoint.root:
            raise VerificationFailed(
                f"The first {size} entries are not those that a checkpoint signed. "
                f"Entry {size - 1} was edited, or the "
                "log was rolled back or rewritten from an entry between "
                f"{min(self.signed, size - 1)} and {size - 1}."
            )
        self.signed = size
        self.checkpoints += 1

    def report(self, origin: str | None, notes: list[str]) -> Report:
        """Say what has been verified."""
        return Report(
            self.tree.size,
            self.signed,
            self.checkpoints,
            self.tree.root.hex(),
            origin,
            tuple(notes),
        )


def _opening(leaf: bytes) -> tuple[int | None, bytes | None]:
    """The index and the previous leaf's hash that a leaf states, if it opens like a leaf."""
    match = OPENING_PATTERN.match(leaf)
    if not match:
        return None, None
    return int(match[1]), match[2]


def _explain(expected: int, leaf: bytes, rest: Iterator[bytes]) -> str:
    """Say why `leaf` is not the one that belongs at index `expected`."""
    index, _ = _opening(leaf)
    if index is None and re.match(rb'\{"v":(?!1,)[1-9][0-9]*,', leaf):
        return (
            f"Entry {expected} is in the format of a later release, or was edited. "
            "Upgrade, and verify again."
        )
    if index is None:
        return (
            f"Entry {expected} was edited, or is not a line as `memwarden audit export` writes it."
        )
    following = next(rest, b"")
    if index == expected:
        return _explain_broken_link(index, leaf, following)
    if index < expected:
        return f"Entry {index} is repeated or reordered: it stands where entry {expected} belongs."
    for later in chain([following], rest):
        later_index, _ = _opening(later)
        if later_index == expected:
            return f"The log was reordered: entry {index} stands where entry {expected} belongs."
    next_index, _ = _opening(following)
    if next_index == expected + 1:
        return f"Entry {expected} was edited or replaced: it gives its index as {index}."
    return _explain_gap(expected, index - 1)


def _explain_broken_link(index: int, leaf: bytes, following: bytes) -> str:
    """The leaf does not record the hash of the one before. The next leaf shows which changed."""
    if index == 0:
        return "Entry 0 was edited."
    next_index, recorded_hash = _opening(following)
    if recorded_hash == hexlify(leaf_hash(leaf)):
        return f"Entry {index - 1} was edited: it is not what entry {index} recorded."
    if next_index is not None:
        return f"Entry {index} was edited, and perhaps entry {index - 1} too."
    return (
        f"Entry {index - 1} or {index} was edited: "
        "the second does not record the hash of the first."
    )


def _explain_gap(first: int, last: int) -> str:
    missing = f"Entries {first} to {last} are missing"
    if first == last:
        missing = f"Entry {first} is missing"
    if first == 0:
        return f"{missing}: the log was cut at its start, or exported in part."
    return f"{missing}: the log was cut there."
