"""The Merkle tree of RFC 6962, section 2.1, with SHA-256. No I/O.

Leaves count from 0. A span is the leaves `start <= index < stop`. A proof is the hashes of a list
of spans, nearest to the leaf first. So making a proof and checking one share the arithmetic that
says which spans those are.
"""

from collections.abc import Sequence
from hashlib import sha256

from memwarden.errors import VerificationFailed

HASH_BYTES = 32
MAX_SIZE = 2**63 - 1

Span = tuple[int, int]


def leaf_hash(leaf: bytes) -> bytes:
    """Return the hash of a leaf."""
    return sha256(b"\x00" + leaf).digest()


def _parent(left: bytes, right: bytes) -> bytes:
    return sha256(b"\x01" + left + right).digest()


def root_of(peaks: Sequence[bytes]) -> bytes:
    """The hash of a span, from those of the complete subtrees that make it up, left to right."""
    if not peaks:
        return sha256().digest()
    root = peaks[-1]
    for peak in reversed(peaks[:-1]):
        root = _parent(peak, root)
    return root


class Tree:
    """The right edge of a tree, which is all that appending needs: one hash per full subtree."""

    def __init__(self, size: int = 0, peaks: Sequence[bytes] = ()) -> None:
        self.size = size
        self.peaks = list(peaks)

    def add(self, node: bytes) -> bytes:
        """Append a leaf's hash.

        Returns it, followed by the hash of each subtree that it completes, lowest first.
        """
        completed = node
        carry = self.size
        while carry & 1:
            node = _parent(self.peaks.pop(), node)
            completed += node
            carry >>= 1
        self.peaks.append(node)
        self.size += 1
        return completed

    @property
    def root(self) -> bytes:
        """The hash of the whole tree."""
        return root_of(self.peaks)


def subtrees(span: Span) -> list[tuple[int, int]]:
    """The complete subtrees that make up a span, left to right, each as (last leaf, height)."""
    start, stop = span
    found = []
    while start < stop:
        height = (stop - start).bit_length() - 1
        start += 1 << height
        found.append((start - 1, height))
    return found


def _split(start: int, stop: int) -> int:
    """Where a span divides: after the largest power of two that is less than its length."""
    return start + (1 << ((stop - start - 1).bit_length() - 1))


def inclusion_spans(index: int, size: int) -> list[Span]:
    """The spans whose hashes prove that leaf `index` is in a tree of `size` leaves."""
    start = 0
    stop = size
    spans = []
    while stop - start > 1:
        middle = _split(start, stop)
        if index < middle:
            spans.append((middle, stop))
            stop = middle
        else:
            spans.append((start, middle))
            start = middle
    return spans[::-1]


def consistency_spans(old: int, new: int) -> list[Span]:
    """The spans whose hashes prove that a tree of `old` leaves begins one of `new` leaves."""
    start = 0
    stop = new
    spans = []
    while stop != old:
        middle = _split(start, stop)
        if old <= middle:
            spans.append((middle, stop))
            stop = middle
        else:
            spans.append((start, middle))
            start = middle
    if start:  # otherwise this span is the old tree, whose root the verifier has
        spans.append((start, stop))
    return spans[::-1]


def verify_inclusion(
    leaf_hash: bytes, index: int, size: int, proof: Sequence[bytes], root: bytes
) -> None:
    """Raise unless `proof` puts the leaf at `index` in the tree with this size and root."""
    if not 0 <= index < size <= MAX_SIZE:
        raise VerificationFailed("The inclusion proof names an entry outside its tree.")
    spans = inclusion_spans(index, size)
    _check_shape([leaf_hash, *proof], len(spans) + 1)
    node = leaf_hash
    for (start, _), sibling in zip(spans, proof, strict=True):
        if start > index:
            node = _parent(node, sibling)
        else:
            node = _parent(sibling, node)
    if node != root:
        raise VerificationFailed(
            "The inclusion proof does not lead to the root: the entry is not in this log."
        )


def verify_consistency(
    old_size: int, new_size: int, proof: Sequence[bytes], old_root: bytes, new_root: bytes
) -> None:
    """Raise unless `proof` shows that the old tree is the beginning of the new one."""
    if not 0 < old_size <= new_size <= MAX_SIZE:
        raise VerificationFailed(
            "A consistency proof needs an older tree that is neither empty nor the larger one."
        )
    spans = consistency_spans(old_size, new_size)
    _check_shape(proof, len(spans))
    steps = list(zip(spans, proof, strict=True))
    old = old_root
    if spans and spans[0][1] == old_size:  # the proof begins with the old tree's last subtree
        _, old = steps.pop(0)
    new = old
    for (start, _), sibling in steps:
        if start < old_size:
            old = _parent(sibling, old)
            new = _parent(sibling, new)
        else:
            new = _parent(new, sibling)
    if old != old_root or new != new_root:
        raise VerificationFailed(
            "The consistency proof fails: the newer log does not continue the older one."
        )


def _check_shape(hashes: Sequence[bytes], count: int) -> None:
    if len(hashes) != count or any(len(node) != HASH_BYTES for node in hashes):
        raise VerificationFailed(
            "The proof has the wrong number or length of hashes for the sizes that it names."
        )
