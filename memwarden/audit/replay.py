"""Rebuilds the tree from leaves, in constant memory, and says where they depart from what was signed. No I/O.

Each leaf must open with its own index and the hash of the one before. That chain finds the place of a change; it
proves nothing, since anyone can recompute it. The proof is the root, held against each signed checkpoint.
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
    def __init__(self) -> None:
        self.tree = Tree()
        self.signed = 0
        self.checkpoints = 0
        self.last = NO_LEAF

    def add(self, leaf: bytes, rest: Iterator[bytes]) -> bytes:
        """Take the next leaf, and return the hashes that it completes. `rest` is read only to explain a failure."""
        if not leaf.startswith(OPENING % (self.tree.size, hexlify(self.last))):
            raise VerificationFailed(_explain(self.tree.size, leaf, rest))
        if not leaf.endswith(b"}"):
            raise VerificationFailed(f"Entry {self.tree.size} was cut short or edited: it does not end like an entry.")
        self.last = leaf_hash(leaf)
        return self.tree.add(self.last)

    def hold_to(self, checkpoint: Checkpoint) -> None:
        """Call when the checkpoint's size is reached, or when the leaves have run out before it."""
        size = self.tree.size
        if size < checkpoint.size:
            raise VerificationFailed(
                f"The log was cut short or rolled back: it has {size} entries, and a checkpoint was signed for "
                f"{checkpoint.size}. Entries {size} to {checkpoint.size - 1} are missing."
            )
        if self.tree.root != checkpoint.root:
            raise VerificationFailed(
                f"The first {size} entries are not those that a checkpoint signed. Entry {size - 1} was edited, or the "
                f"log was rolled back or rewritten from an entry between {min(self.signed, size - 1)} and {size - 1}."
            )
        self.signed = size
        self.checkpoints += 1

    def report(self, origin: str | None, notes: list[str]) -> Report:
        return Report(self.tree.size, self.signed, self.checkpoints, self.tree.root.hex(), origin, tuple(notes))


def _opening(leaf: bytes) -> tuple[int | None, bytes | None]:
    match = OPENING_PATTERN.match(leaf)
    return (int(match[1]), match[2]) if match else (None, None)


def _explain(expected: int, leaf: bytes, rest: Iterator[bytes]) -> str:
    index, _ = _opening(leaf)
    if index is None and re.match(rb'\{"v":(?!1,)[1-9][0-9]*,', leaf):
        return f"Entry {expected} is in the format of a later release, or was edited. Upgrade, and verify again."
    if index is None:
        return f"Entry {expected} was edited, or is not a line as `memwarden audit export` writes it."
    following = next(rest, b"")
    next_index, next_previous = _opening(following)
    if index == expected:  # the link is broken: the next leaf says which side of it changed
        if next_previous == hexlify(leaf_hash(leaf)) and expected:
            return f"Entry {expected - 1} was edited: it is not what entry {expected} recorded."
        if expected == 0 or next_index is not None:
            return f"Entry {expected} was edited" + (f", and perhaps entry {expected - 1} too." if expected else ".")
        return f"Entry {expected - 1} or {expected} was edited: the second does not record the hash of the first."
    if index < expected:
        return f"Entry {index} is repeated or reordered: it stands where entry {expected} belongs."
    if any(_opening(later)[0] == expected for later in chain([following], rest)):
        return f"The log was reordered: entry {index} stands where entry {expected} belongs."
    if next_index == expected + 1:
        return f"Entry {expected} was edited or replaced: it gives its index as {index}."
    missing = f"Entry {expected} is" if index == expected + 1 else f"Entries {expected} to {index - 1} are"
    return f"{missing} missing: the log was cut {'there' if expected else 'at its start, or exported in part'}."
