"""Edits that end in the same state whatever their order, and however often each is repeated.

- Counters only grow. Each writer has its own total, and the highest that it ever gave counts.
- Tags are an observed-remove set. Each time a tag is added it gets a new version, and a removal
  takes only the versions that its writer saw.
- Other fields take the last writer, by the time that the edit names.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

Stamp = tuple[int, str, str]  # the time, then the writer and the edit's id to break ties


class TagSet(NamedTuple):
    """A memory's tags, each with its versions."""

    versions: Mapping[str, frozenset[str]]
    removed: frozenset[str] = frozenset()  # so that a repeated old edit brings no tag back

    def edited(
        self, added: Iterable[tuple[str, str]], seen: Iterable[tuple[str, Collection[str]]]
    ) -> "TagSet":
        """Add tags with their new versions, and remove the versions that the writer has `seen`."""
        versions = dict(self.versions)
        removed = self.removed
        for tag, version in added:
            if version not in removed:
                versions[tag] = versions.get(tag, frozenset()) | {version}
        for tag, observed in seen:
            versions[tag] = versions.get(tag, frozenset()).difference(observed)
            removed = removed.union(observed)
        left = {tag: versions[tag] for tag in sorted(versions) if versions[tag]}
        return TagSet(left, removed)


def with_total(totals: Mapping[str, int], writer: str, total: int) -> dict[str, int]:
    """A counter's totals, by writer, after one writer has given its own."""
    return {**totals, writer: max(total, totals.get(writer, 0))}


def is_later(stamp: Stamp, than: Sequence[int | str] | None) -> bool:
    """Whether an edit comes after the one that last set a field."""
    return than is None or stamp > tuple(than)
