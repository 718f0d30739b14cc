"""Edits that end in the same state whatever their order, and however often each is repeated.

Counters grow only: each writer has its own total, and the highest that it ever gave counts. Tags are an
observed-remove set: every adding has its own mark, a dot, and a removal takes only the dots that its writer saw.
Plain fields take the last writer, by the time that the edit names.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

Stamp = tuple[int, str, str]  # the time, then the writer and the edit's id to break ties


class TagSet(NamedTuple):
    dots: Mapping[str, frozenset[str]]  # by tag
    removed: frozenset[str] = frozenset()  # so that repeating an old adding brings nothing back

    def edited(
        self, added: Iterable[tuple[str, str]], seen: Iterable[tuple[str, Collection[str]]]
    ) -> "TagSet":
        """`added` holds tags with their new dots, `seen` the tags to remove with the dots that the writer saw."""
        dots, removed = dict(self.dots), self.removed
        for tag, dot in added:
            if dot not in removed:
                dots[tag] = dots.get(tag, frozenset()) | {dot}
        for tag, observed in seen:
            dots[tag] = dots.get(tag, frozenset()).difference(observed)
            removed = removed.union(observed)
        return TagSet({tag: dots[tag] for tag in sorted(dots) if dots[tag]}, removed)


def counted(totals: Mapping[str, int], writer: str, total: int) -> dict[str, int]:
    return {**totals, writer: max(total, totals.get(writer, 0))}


def is_later(stamp: Stamp, than: Sequence[int | str] | None) -> bool:
    return than is None or stamp > tuple(than)
