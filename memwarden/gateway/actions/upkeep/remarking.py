"""Decide where a stored string's marks go, given what the detector finds in it today. No I/O.

Invariants:
- A character that was hidden stays hidden, unless its type is one that may be freed.
- A value never gets a milder type, unless that type may be freed.
- The mark of a dropped or erased value stays as it is.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from memwarden.keyvault import Value
from memwarden.model import PiiRules
from memwarden.redaction import Span, tokens
from memwarden.redaction.spans import strictness, uncovered


class Mark(NamedTuple):
    """A mark's place in the spelled-out string. `stored` is empty if the mark is yet to be made."""

    start: int
    end: int
    type: str
    stored: str = ""
    has_value: bool = True


class Spelled(NamedTuple):
    """A stored string with its values, and where its marks stood."""

    text: str
    marks: list[Mark]


def spell(marked: str, values: Sequence[Value]) -> Spelled:
    """Spell a string out. A value that is gone becomes a token, which the detector passes over."""
    text = ""
    marks = []
    done = 0
    for match in tokens.MARK.finditer(marked):
        text += marked[done : match.start()]
        done = match.end()
        start = len(text)
        spelling = None
        if match[1] not in (None, tokens.ERASED):
            spelling = values[int(match[2])].spelling
        if spelling is None:
            text += tokens.ERASED_TOKEN
        else:
            text += str(spelling)
        marks.append(Mark(start, len(text), match[1] or "", match[0], spelling is not None))
    return Spelled(text + marked[done:], marks)


def new_marks(
    spelled: Spelled, found: Sequence[Span], rules: PiiRules, may_free: Callable[[str], bool]
) -> list[Mark]:
    """Return the marks that the string should have, in order."""
    kept = [old for old in spelled.marks if _stays(old, found, rules, may_free)]
    taken = coverage(len(spelled.text), kept)
    added = []
    for span in found:
        for start, end in uncovered(spelled.text, span.start, span.end, taken):
            added.append(Mark(start, end, span.type))
    return sorted(kept + added)


def _stays(
    old: Mark, found: Sequence[Span], rules: PiiRules, may_free: Callable[[str], bool]
) -> bool:
    if not old.has_value:
        return True
    for span in found:
        if span.start <= old.start and old.end <= span.end:
            old_strictness = strictness(old.type, rules)
            new_strictness = strictness(span.type, rules)
            is_person_after_all = (old.type, span.type) == ("LOCATION", "PERSON")
            if (span.start, span.end) == (old.start, old.end) and not is_person_after_all:
                return old_strictness >= new_strictness
            return old_strictness > new_strictness
    return not may_free(old.type)


def coverage(length: int, ranges: Sequence[Mark] | Sequence[Span]) -> bytearray:
    """Return a 1 for each character that lies in one of the ranges."""
    covered = bytearray(length)
    for each in ranges:
        covered[each.start : each.end] = b"\1" * (each.end - each.start)
    return covered


def is_covered(each: Mark | Span, covered: bytearray) -> bool:
    """Return whether the whole of a range is covered."""
    return covered.find(0, each.start, each.end) < 0
