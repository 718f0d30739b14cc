"""The leaves of old bundles, outside the database, in the layout of C2SP tlog-tiles.

The specification gives a leaf 65,535 bytes, and an entry that names some 1,800 memories has more.
A bundle with such a leaf lies under `large/` as lines, and its hash tile is as any other's.
So another tiles client finds such a bundle's hashes, but not its leaves. The rest lies in a folder
named after the log: `checkpoint`, `tile/LEVEL/N` and `tile/entries/N`, uncompressed and unsealed.
"""

from collections.abc import Sequence

from memwarden.audit import bundles
from memwarden.audit.destinations import Destination
from memwarden.audit.entries import MAX_LEAF_BYTES
from memwarden.audit.merkle import leaf_hash
from memwarden.errors import Unavailable, VerificationFailed

_LENGTH_BYTES = 2
_MAX_TILED_LEAF = 2 ** (8 * _LENGTH_BYTES) - 1
_MAX_FILE_BYTES = bundles.SIZE * (MAX_LEAF_BYTES + _LENGTH_BYTES)


class Archive:
    """One installation's archive, in a folder of its own at the destination."""

    def __init__(self, destination: Destination, log_name: str) -> None:
        self._destination = destination
        self._folder = destination.folder_for(log_name)

    @property
    def place(self) -> str:
        """The prefix of the tiles."""
        return self._destination.place_of(self._folder)

    def leaves(self, number: int) -> list[bytes]:
        """A bundle's leaves as the archive holds them. The caller checks them."""
        tile = self._read(f"tile/entries/{_path_of(number)}")
        if tile is not None:
            return _split_entries(tile)
        lines = self._read(f"large/{_path_of(number)}")
        if lines is not None:
            return lines.splitlines()
        first = number * bundles.SIZE
        raise Unavailable(
            f"The audit archive lacks entries {first} to {first + bundles.SIZE - 1}. "
            "Check that `audit_archive` names the place that they were moved to."
        )

    def add_bundle(self, number: int, leaves: Sequence[bytes], retain_days: int) -> None:
        """Store a bundle's leaves, and the tile of their hashes."""
        if max(map(len, leaves)) <= _MAX_TILED_LEAF:
            name = f"tile/entries/{_path_of(number)}"
            content = b"".join(len(leaf).to_bytes(_LENGTH_BYTES) + leaf for leaf in leaves)
        else:
            name = f"large/{_path_of(number)}"
            content = b"".join(leaf + b"\n" for leaf in leaves)
        self._add(name, content, retain_days)
        self.add_tile(0, number, [leaf_hash(leaf) for leaf in leaves], retain_days)

    def add_tile(self, level: int, number: int, hashes: Sequence[bytes], retain_days: int) -> None:
        """Store a tile of hashes, which may be partial."""
        name = f"tile/{level}/{_path_of(number)}"
        if len(hashes) < bundles.SIZE:
            name += f".p/{len(hashes)}"
        self._add(name, b"".join(hashes), retain_days)

    def set_checkpoint(self, note: str, retain_days: int) -> None:
        """Replace the checkpoint, which is the one file that changes."""
        self._destination.replace(f"{self._folder}/checkpoint", note.encode(), retain_days)

    def _read(self, name: str) -> bytes | None:
        return self._destination.read(f"{self._folder}/{name}", _MAX_FILE_BYTES)

    def _add(self, name: str, content: bytes, retain_days: int) -> None:
        if not self._destination.add(f"{self._folder}/{name}", content, retain_days):
            raise VerificationFailed(
                f"The archive holds another {name}: it was edited, or the log was restored to a "
                "time before it. Keep that archive as evidence, and begin a new one with a copy "
                "of its earlier files (docs/operating.md)."
            )


def _path_of(number: int) -> str:
    """A tile's number as a path: 1234067 is x001/x234/067."""
    number, last = divmod(number, 1000)
    path = f"{last:03}"
    while number:
        number, part = divmod(number, 1000)
        path = f"x{part:03}/{path}"
    return path


def _split_entries(tile: bytes) -> list[bytes]:
    leaves = []
    offset = 0
    while offset < len(tile):
        start = offset + _LENGTH_BYTES
        offset = start + int.from_bytes(tile[offset:start])
        leaves.append(tile[start:offset])
    return leaves
