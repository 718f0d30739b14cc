"""Hide what concerns other people in an export (GDPR article 15(4)).

Nothing says whose a phone number is, so a value is shown only if it is known to be the person's. A
place name is shown too, because it singles out nobody.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from memwarden.gateway.core.access import Access
from memwarden.gateway.core.people import matcher
from memwarden.gateway.core.sealer import Opened
from memwarden.model import BUILT_IN_PII
from memwarden.redaction import KnownValues, Span, apply_actions, tokens

TYPE_WORDS = {
    "PERSON": "name",
    "EMAIL": "e-mail address",
    "PHONE": "phone number",
    "ADDRESS": "address",
    "LOCATION": "place",
    "BIRTH_DATE": "date of birth",
    "ACCOUNT": "account or customer number",
    "IP": "IP address",
    "CARD": "card number",
    "IBAN": "bank account",
    "GOV_ID": "identity number",
    "SECRET": "password or key",
}
_PLACE = "LOCATION"
_TOKEN = re.compile(r"\{\{([A-Z][A-Z0-9_]*?)(_[0-9]+)?\}\}")


def hidden(token_type: str) -> str:
    """What stands in the place of a value that is not shown."""
    return f"[{TYPE_WORDS.get(token_type, 'detail')} hidden]"


def tokens_in_words(text: str) -> str:
    """The text with words in place of the gateway's tokens."""

    def in_words(match: re.Match[str]) -> str:
        if match[1] == tokens.ERASED:
            return "[erased]"
        if match[1] in TYPE_WORDS or match[2]:
            return hidden(match[1])
        return match[0]

    return _TOKEN.sub(in_words, text)


def is_covered(spelling: str, theirs: KnownValues) -> bool:
    """Whether a value is the person's own.

    Their first name inside someone else's full name is not enough.
    """
    spans = theirs.find(spelling)
    for at, letter in enumerate(spelling):
        if letter.isalnum() and not any(span.start <= at < span.end for span in spans):
            return False
    return True


class Mask:
    """Spells out stored strings, with every value hidden that may be someone else's."""

    def __init__(
        self,
        access: Access,
        subject_id: str | None,
        theirs: KnownValues,
        person: KnownValues,
        versions: Sequence[Opened],
    ) -> None:
        """What any of the `versions` shows of other people is hidden in all of them."""
        self.count = 0  # of the values hidden so far
        self._detector = access.models.detector
        self._theirs = theirs
        self._person = person  # finds their name with an ending, which takes the words around it
        self._known = _known_of_others(access, subject_id, theirs, versions)
        # What the policy keeps in the clear, or an earlier detector missed, has no marks.
        rules = {**BUILT_IN_PII, **access.policy.pii}
        self._rules = {name: replace(rule, action="tokenize") for name, rule in rules.items()}

    def stored(self, opened: Opened, marked: str, *, every_value: bool = False) -> str:
        """One of a memory's strings. `every_value` is for someone else's memory.

        It is searched with its values spelled out, since a mark may cover only a part of an
        identifier.
        """
        text = ""
        done = 0
        to_hide = []
        gaps = []  # where a value was dropped or erased
        for match in tokens.MARK.finditer(marked):
            text += marked[done : match.start()]
            done = match.end()
            start = len(text)
            if match[1] in (None, tokens.ERASED):
                text += opened.spelled(match[0])
                gaps.append(range(start, len(text)))
                continue
            spelling = opened.values[int(match[2])].spelling
            if spelling is None:
                text += f"[{TYPE_WORDS.get(match[1], 'detail')} not kept]"
                gaps.append(range(start, len(text)))
                continue
            text += str(spelling)
            if every_value or not self._may_show(match[1], str(spelling)):
                to_hide.append(Span(start, len(text), match[1]))
        text += marked[done:]
        for span in self._others_in(text):
            if not any(span.start in gap for gap in gaps):
                to_hide.append(span)
        return self._hide(text, to_hide)

    def plain(self, text: str) -> str:
        """A string without marks."""
        return self._hide(text, self._others_in(text))

    def _others_in(self, text: str) -> list[Span]:
        [found] = self._detector.find([text], self._rules, known=self._known)
        return [
            span for span in found if not self._may_show(span.type, text[span.start : span.end])
        ]

    def _hide(self, text: str, to_hide: Sequence[Span]) -> str:
        if not to_hide:
            return text
        own = self._person.find(text)
        spans = []
        for span in _merged(to_hide):
            if not any(name.start <= span.start and span.end <= name.end for name in own):
                spans.append(span)
        self.count += len(spans)
        return apply_actions(text, spans, lambda span: hidden(span.type))

    def _may_show(self, token_type: str, spelling: str) -> bool:
        return token_type == _PLACE or is_covered(spelling, self._theirs)


def _merged(spans: Iterable[Span]) -> list[Span]:
    """Spans that overlap become one, with the type of the first and longest."""
    merged: list[Span] = []
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        if merged and span.start < merged[-1].end:
            merged[-1] = merged[-1]._replace(end=max(span.end, merged[-1].end))
        else:
            merged.append(span)
    return merged


def _known_of_others(
    access: Access, subject_id: str | None, theirs: KnownValues, versions: Sequence[Opened]
) -> list[KnownValues]:
    """The values that are not the person's, and the ids and identifiers of the other subjects."""
    values = KnownValues()
    handles: set[str] = set()
    ids: set[str] = set()
    for opened in versions:
        handles.update(opened.record.subjects)
        ids.update(opened.record.content.subjects)
        for value in opened.values:
            if value.spelling is None or value.type == _PLACE:  # a place is judged anew
                continue
            if not is_covered(str(value.spelling), theirs):
                values.add(str(value.spelling), value.type)
    if access.caller.subject is not None:
        # What gets hidden would tell a bound credential what others have registered.
        handles.clear()
    for subject in access.people.with_handles(handles):
        profile = access.vault.subjects.profile(subject)
        if profile is not None and profile.id != subject_id:
            for identifier in profile.identifiers:
                values.add(identifier)
    return [values, matcher(_telling(ids, subject_id), strict=True)]


def _telling(ids: Iterable[str], subject_id: str | None) -> list[str]:
    """The other subjects' ids, but for short numbers: subject 7 is not meant by "7 days"."""
    return [one for one in ids if one != subject_id and not (one.isdigit() and len(one) < 4)]
