"""Replace wrong words in one memory or identifier, and keep a list of the changes."""

import re
from collections.abc import Sequence
from functools import partial

from memwarden.gateway.actions.compliance.mentions import ranges
from memwarden.gateway.actions.compliance.wrong_words import WrongWords, is_part_of_a_word
from memwarden.gateway.actions.memories.drafts import Draft, check_fields
from memwarden.gateway.actions.memories.marking import map_free_text, mark
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.people import matcher
from memwarden.gateway.core.sealer import Opened
from memwarden.model import Json
from memwarden.redaction import KnownValues, Span, tokens
from memwarden.redaction.text import EMAIL

_CONTEXT = 40  # characters on each side of a change
_ADDRESS = re.compile(rf"{EMAIL.pattern}|\b(?:https?://|www\.)[^\s\"<>]+")
_PART_OF_AN_ADDRESS = re.compile(r"\S*[@./]\S*")


class Corrector:
    """An e-mail address or a link is rewritten only if the wrong words are written as part of one.

    A misspelt name says nothing about the address, which may well be spelt that way. The
    same goes for a double name or a compound. Those places are listed, as not applied.
    """

    def __init__(
        self, access: Access, wrong: str, right: str, known: Sequence[KnownValues]
    ) -> None:
        self._access = access
        self._right = right
        self._known = known
        self._wrong_words = WrongWords(wrong)
        self._right_words = WrongWords(right)
        is_number = sum(map(str.isdigit, wrong)) >= 7
        self._number = matcher([wrong] if is_number else [], strict=True)
        self._means_an_address = _PART_OF_AN_ADDRESS.fullmatch(wrong) is not None
        self.changes: list[Json] = []

    def draft(self, opened: Opened) -> Draft | None:
        """The next version of a memory, if it has the wrong words."""
        draft = Draft.after(opened)
        fields = draft.content.public_fields()
        corrected = map_free_text(fields, partial(self._string, opened, draft))
        if corrected == fields:
            return None
        check_fields(self._access, corrected, draft.label)
        draft.content = draft.content.with_fields(corrected)
        draft.valid_from = opened.record.valid_from
        return draft

    def corrected(self, text: str) -> str:
        """A plain text with the right words."""
        return self._replaced(text, self._find(text))

    def _replaced(self, text: str, spans: Sequence[Span]) -> str:
        for span in reversed(spans):
            text = text[: span.start] + self._right + text[span.end :]
        return text

    def _occurrences(self, text: str) -> list[Span]:
        numbers = self._number.find(text)
        if numbers:
            return numbers
        spans = self._wrong_words.find(text)
        if not spans:
            return spans
        for right in self._right_words.find(text):  # "Anna" is not wrong in "Anna Maria"
            if text[right.start : right.end] == self._right:
                spans = [span for span in spans if not _lies_in(span, right)]
        return spans

    def _find(self, text: str) -> list[Span]:
        spans = self._occurrences(text)
        if not spans or self._means_an_address:
            return spans
        spans = [span for span in spans if span.type or not is_part_of_a_word(text, span)]
        for address in _ADDRESS.finditer(text):
            spans = [
                span for span in spans if span.end <= address.start() or address.end() <= span.start
            ]
        return spans

    def _string(self, opened: Opened, draft: Draft, item: str | int) -> str | int:
        marked = str(item)
        text = opened.spelled(marked)
        self._list_changes(opened, text)
        found = []
        if self._find(text):
            found = ranges(marked, opened.spelled, self._find)
        for start, end in reversed(found):
            marked = marked[:start] + self._marked(opened, draft, marked[start:end]) + marked[end:]
        if isinstance(item, int) and marked.isascii() and marked.isdigit() and len(marked) < 19:
            return int(marked)
        return marked

    def _list_changes(self, opened: Opened, text: str) -> None:
        applied = set(self._find(text))
        for span in self._occurrences(text):
            if self._access.has("export"):
                self._access.entry.show([opened.record], values=True)
            left, right = _around(text, span)
            self.changes.append(
                {
                    "memory_id": opened.record.id,
                    "before": left + text[span.start : span.end] + right,
                    "after": left + self._right + right,
                    "applied": span in applied,
                }
            )

    def _marked(self, opened: Opened, draft: Draft, stored: str) -> str:
        """The right words for a stored range. A detected value keeps its type."""
        text = self.corrected(opened.spelled(stored))
        same_type = KnownValues(strict=True)
        whole = tokens.MARK.fullmatch(stored)
        if whole and whole[1]:
            same_type.add(text, whole[1])
        known = [same_type, *self._known]
        fields = mark(self._access, "erase", {"text": text}, draft.values, known)
        return str(fields["text"])


def _lies_in(span: Span, other: Span) -> bool:
    return other.start <= span.start and span.end <= other.end


def _around(text: str, span: Span) -> tuple[str, str]:
    """The text on each side of a span, with an ellipsis where it was shortened."""
    left = text[max(span.start - _CONTEXT, 0) : span.start]
    right = text[span.end : span.end + _CONTEXT]
    if span.start > _CONTEXT:
        left = "… " + left.split(" ", 1)[-1]
    if span.end + _CONTEXT < len(text):
        right = right.rsplit(" ", 1)[0] + " …"
    return left, right
