"""What of a person is sought in other people's text, and what is left to those people."""

import re
from collections.abc import Callable, Collection, Iterable
from functools import cache, partial

from memwarden.gateway.actions.compliance.finding import find_people
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.sealer import Opened
from memwarden.identifiers import is_placeholder
from memwarden.keyvault import Subject
from memwarden.redaction import InflectedValues, Span
from memwarden.redaction.known import is_word
from memwarden.redaction.lexicon import PARTICLES, TITLES, is_ambiguous
from memwarden.redaction.text import fold

_WORDS_ONLY = re.compile(r"([a-z]+(?:[ '-]+[a-z]+)*)(?: \d\d?)?")  # "gold plan", "tier 2"


class Person(InflectedValues):
    """A person's identifiers. A namesake's own memories keep the name."""

    def __init__(
        self, access: Access, identifiers: Iterable[str], subject_id: str | None = None
    ) -> None:
        super().__init__(identifiers, cache(partial(_is_registered, access)))
        self._access = access
        self.subject_id = subject_id
        self.left_to_namesakes: set[str] = set()  # memory ids

    def finder_in(self, opened: Opened) -> Callable[[str], list[Span]]:
        """`find`, for the strings of one memory."""
        if self.subject_id in opened.record.content.subjects:
            return self.find
        return partial(self._find_unless_theirs, opened)

    def _find_unless_theirs(self, opened: Opened, text: str) -> list[Span]:
        spans = self.find(text)
        if not any(span.type == "PERSON" for span in spans):
            return spans
        registered: list[str] = []
        for subject in self._access.people.with_handles(opened.record.subjects):
            registered += _registered(self._access, subject)
        theirs = InflectedValues(registered, lambda _: False).find(text)
        found = []
        for span in spans:
            covered = any(own.start <= span.start and span.end <= own.end for own in theirs)
            if covered and span.type == "PERSON":
                self.left_to_namesakes.add(opened.record.id)
            else:
                found.append(span)
        return found


def ordinary_of(access: Access, subject: Subject | None, given: Collection[str]) -> list[str]:
    """The registered identifiers that name nobody in particular, less those that were given.

    An agent can register anything, so these are cut from other memories only if the officer
    says so.
    """
    if subject is None:
        return []
    chosen = set(map(fold, given))
    ordinary = []
    for identifier in _registered(access, subject):
        if fold(identifier) not in chosen and _is_ordinary(access, identifier):
            ordinary.append(identifier)
    return ordinary


def _is_ordinary(access: Access, identifier: str) -> bool:
    """Whether it is a placeholder, or words that nothing marks as a name."""
    if is_placeholder(identifier):
        return True
    if _is_cased_like_a_phrase(identifier):
        return not _is_detected_name(access, identifier)
    match = _WORDS_ONLY.fullmatch(" ".join(identifier.lower().split()))
    if match is None:
        return False
    words = re.findall("[a-z]+", match[1])
    if not all(map(is_word, words)):
        return False
    if all(map(is_ambiguous, words)):  # "Mark Brown" and "Will" are names, and "gold" is not
        return len(words) == 1 and identifier.islower()
    if identifier.islower():
        return True
    return not _is_detected_name(access, identifier)


def _is_cased_like_a_phrase(identifier: str) -> bool:
    """In any language, a name that has capitals begins with one, or with a particle or title."""
    words = identifier.split()
    if len(words) < 2 or not all(map(str.isalpha, words)):
        return False
    if not words[0].islower() or words[0] in PARTICLES or words[0] in TITLES:
        return False
    return any(map(str.istitle, words))


def _is_detected_name(access: Access, identifier: str) -> bool:
    for span in access.models.detector.find([identifier])[0]:
        if span.type == "PERSON" and span.end - span.start == len(identifier):
            return True
    return False


def _registered(access: Access, subject: Subject) -> tuple[str, ...]:
    profile = access.vault.subjects.profile(subject)
    if profile is None:
        return ()
    return profile.identifiers


def _is_registered(access: Access, spelling: str) -> bool:
    return any(person["registered"] for person in find_people(access, [spelling])["subjects"])
