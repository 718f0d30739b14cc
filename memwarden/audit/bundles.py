"""A bundle is 256 entries in a row, packed (format 1). No I/O.

It is one complete subtree of the log, so one hash vouches for all of its leaves, wherever they lie.

`audit_bundle_leaves` has the leaves, joined by newlines, in zlib. `audit_bundles` has the format,
the hashes that end with the last leaf, and each entry's `Summary`. The format covers the bundle's
rows in `audit_postings` too.
"""

import zlib
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import orjson

from memwarden.audit.merkle import HASH_BYTES, Tree, leaf_hash
from memwarden.errors import VerificationFailed

FORMAT = 1
HEIGHT = 8
SIZE = 1 << HEIGHT


class Summary(NamedTuple):
    """What the database keeps of a packed entry, even once its leaf is in the archive."""

    at: int
    agent_id: str
    operation: str
    action: str
    allowed: int
    tenant: str


def pack_leaves(leaves: Iterable[bytes]) -> bytes:
    """Compress leaves. None holds a line break."""
    return zlib.compress(b"\n".join(leaves))


def unpack_leaves(number: int, packed: bytes) -> list[bytes]:
    """The leaves that `pack_leaves` was given."""
    try:
        return zlib.decompress(packed).split(b"\n")
    except (zlib.error, TypeError):
        raise damaged(number, "their leaves do not decompress") from None


def pack_summaries(summaries: Iterable[Summary]) -> bytes:
    """Compress summaries, as one JSON array for each field."""
    return zlib.compress(orjson.dumps(list(zip(*summaries, strict=True))))


def unpack_summaries(number: int, packed: bytes) -> list[Summary]:
    """The summaries that `pack_summaries` was given."""
    try:
        fields = orjson.loads(zlib.decompress(packed))
        summaries = list(map(Summary._make, zip(*fields, strict=True)))
    except (zlib.error, TypeError, ValueError):
        summaries = []
    if len(summaries) != SIZE:
        raise damaged(number, "their summaries cannot be read")
    return summaries


def hashes_of(leaves: Sequence[bytes]) -> list[bytes]:
    """For each leaf: its hash, then that of each subtree within the bundle that ends with it."""
    tree = Tree()
    return [tree.add(leaf_hash(leaf)) for leaf in leaves]


def root_in(last_hashes: bytes) -> bytes:
    """A bundle's own hash, among those that are stored with its last entry."""
    return last_hashes[HEIGHT * HASH_BYTES : (HEIGHT + 1) * HASH_BYTES]


def damaged(number: int, finding: str) -> VerificationFailed:
    """The error for a bundle that is not as it was written."""
    first = number * SIZE
    return VerificationFailed(
        f"Entries {first} to {first + SIZE - 1} were edited or removed: {finding}. "
        "Keep a copy as evidence, then restore them from a backup."
    )
