"""The Merkle tree of RFC 6962, section 2.1, with SHA-256. No I/O.

Leaves count from 0. A span is the leaves `start <= index < stop`. A proof is the hashes of a list of spans, nearest to
the leaf first, so making a proof and checking one share the arithmetic that says which spans those are.
"""

from collections.abc import Sequence
from hashlib import sha256

from memwarden.errors import VerificationFailed

HASH_BYTES = 32
MAX_SIZE = 2**63 - 1

Span = tuple[int, int]


def leaf_hash(leaf: bytes) -> bytes:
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
    """The right edge of a tree, which is all that appending needs: one hash for each set bit of the size."""

    def __init__(self, size: int = 0, peaks: Sequence[bytes] = ()) -> None:
        self.size = size
        self.peaks = list(peaks)

    def add(self, node: bytes) -> bytes:
        """Append a leaf's hash. Return it, followed by the hash of each subtree that it completes, lowest first."""
        completed, carry = node, self.size
        while carry & 1:
            node = _parent(self.peaks.pop(), node)
            completed += node
            carry >>= 1
        self.peaks.append(node)
        self.size += 1
        return completed

    @property
    def root(self) -> bytes:
        return root_of(self.peaks)


def subtrees(span: Span) -> list[tuple[int, int]]:
    """The complete subtrees that make up a span of a proof, left to right, each as (last leaf, height)."""
    start, stop = span
    found = []
    while start < stop:
        height = (stop - start).bit_length() - 1
        start += 1 << height
        found.append((start - 1, height))
    return found


def _split(start: int, stop: int) -> int:
    return start + (1 << ((stop - start - 1).bit_length() - 1))


def inclusion_spans(index: int, size: int) -> list[Span]:
    start, stop = 0, size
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
    start, stop = 0, new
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


def verify_inclusion(leaf_hash: bytes, index: int, size: int, proof: Sequence[bytes], root: bytes) -> None:
    """Raise unless `proof` puts the leaf at `index` in the tree with this size and root."""
    if not 0 <= index < size <= MAX_SIZE:
        raise VerificationFailed("The inclusion proof names an entry outside its tree.")
    spans = inclusion_spans(index, size)
    _check_shape([leaf_hash, *proof], len(spans) + 1)
    node = leaf_hash
    for (start, _), sibling in zip(spans, proof, strict=True):
        node = _parent(node, sibling) if start > index else _parent(sibling, node)
    if node != root:
        raise VerificationFailed("The inclusion proof does not lead to the root: the entry is not in this log.")


def verify_consistency(old_size: int, new_size: int, proof: Sequence[bytes], old_root: bytes, new_root: bytes) -> None:
    """Raise unless `proof` shows that the old tree is the beginning of the new one."""
    if not 0 < old_size <= new_size <= MAX_SIZE:
        raise VerificationFailed("A consistency proof needs an older tree that is neither empty nor the larger one.")
    spans = consistency_spans(old_size, new_size)
    _check_shape(proof, len(spans))
    steps = list(zip(spans, proof, strict=True))
    old = new = steps.pop(0)[1] if spans and spans[0][1] == old_size else old_root
    for (start, _), sibling in steps:
        if start < old_size:
            old, new = _parent(sibling, old), _parent(sibling, new)
        else:
            new = _parent(new, sibling)
    if (old, new) != (old_root, new_root):
        raise VerificationFailed("The consistency proof fails: the newer log does not continue the older one.")


def _check_shape(hashes: Sequence[bytes], count: int) -> None:
    if len(hashes) != count or any(len(node) != HASH_BYTES for node in hashes):
        raise VerificationFailed("The proof has the wrong number or length of hashes for the sizes that it names.")
