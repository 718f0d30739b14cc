"""What of a person is sought in other people's text, and what is left to those people."""

import re
from collections.abc import Callable, Collection, Sequence
from functools import cache, partial

from memwarden.gateway.actions.compliance.finding import find_people, holders_of
from memwarden.gateway.actions.compliance.places import is_a_place, is_town_of
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.sealer import Opened
from memwarden.identifiers import is_placeholder
from memwarden.keyvault import Subject
from memwarden.redaction import InflectedValues, Span
from memwarden.redaction.known import guess_type, is_word
from memwarden.redaction.lexicon import PARTICLES, TITLES, is_ambiguous
from memwarden.redaction.text import fold, squash

_WORDS_ONLY = re.compile(r"([a-z]+(?:[ '-]+[a-z]+)*)(?: \d\d?)?")  # "gold plan", "tier 2"
_SHORTEST_TELLING_WORD = 4


class Person(InflectedValues):
    """A person's identifiers. A namesake's own memories keep the name, and a place stays.

    One identifier without a subject is sought even as a place: the officer can mean nothing else.
    """

    def __init__(
        self, access: Access, identifiers: Sequence[str], subject_id: str | None = None
    ) -> None:
        super().__init__(identifiers, cache(partial(_is_registered, access)))
        self._access = access
        self.subject_id = subject_id
        self.left_to_namesakes: set[str] = set()  # memory ids
        self.left_as_places: set[str] = set()
        self._spares_places = subject_id is not None or len(identifiers) > 1

    def finder_in(self, opened: Opened) -> Callable[[str], list[Span]]:
        """`find`, for the strings of one memory."""
        if self.subject_id in opened.record.content.subjects:
            return self.find
        return partial(self._find_unless_theirs, opened)

    def find_outside_places(self, text: str, opened: Opened | None = None) -> list[Span]:
        """`find`, less what is only the town or the postcode of somebody's address."""
        spans = self.find(text)
        if not spans or not self._spares_places:
            return spans
        values = opened.values if opened else ()
        found = [span for span in spans if not is_a_place(self._access, text, span, values)]
        if opened is not None and len(found) < len(spans):
            self.left_as_places.add(opened.record.id)
        return found

    def _find_unless_theirs(self, opened: Opened, text: str) -> list[Span]:
        spans = self.find_outside_places(text, opened)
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
    registered = _registered(access, subject)
    ordinary = []
    for identifier in registered:
        if fold(identifier) in chosen:
            continue
        others = [one for one in (*registered, *given) if one != identifier]
        if _is_ordinary(access, identifier, others) or _is_town(access, identifier, others):
            ordinary.append(identifier)
    return ordinary


def _is_town(access: Access, identifier: str, others: Sequence[str]) -> bool:
    """Whether a word ends an address, theirs or in a memory, and is in no name of theirs."""
    if not identifier.isalpha():
        return False
    names = [one for one in others if guess_type(one) == "PERSON"]
    if any(fold(identifier) in fold(name).split() for name in names):
        return False
    addresses = list(others)
    if any(" " in name for name in names):  # or else this word may be their only name
        for _, value in holders_of(access, identifier):
            if value.type == "ADDRESS":
                addresses.append(str(value.spelling))
    return is_town_of(identifier, addresses)


def _is_ordinary(access: Access, identifier: str, others: Sequence[str]) -> bool:
    """Whether it is a placeholder, or words that nothing marks as a name."""
    if is_placeholder(identifier):
        return True
    match = _WORDS_ONLY.fullmatch(" ".join(identifier.lower().split()))
    words = re.findall("[a-z]+", match[1]) if match else []
    if not words or not all(map(is_word, words)):
        return _is_cased_like_a_phrase(identifier) and not _is_a_name(access, identifier, others)
    if all(map(is_ambiguous, words)):  # "Mark Brown" and "Will" are names, and "gold" is not
        return len(words) == 1 and identifier.islower()
    if identifier.islower():
        return True
    return not _is_detected_name(access, identifier)


def _is_cased_like_a_phrase(identifier: str) -> bool:
    """In any language with capitals, a name begins and ends with a word that has one."""
    if len(identifier.split()) < 2 or guess_type(identifier) != "PERSON":
        return False
    words = [word for word in identifier.split() if squash(word) not in PARTICLES | TITLES]
    return bool(words) and (words[0].islower() or words[-1].islower())


def _is_a_name(access: Access, phrase: str, others: Sequence[str]) -> bool:
    """The detector takes many foreign phrases for names, so its word alone is not enough.

    The person's e-mail address must have one of the words, or a memory must write them as a name,
    or the person must have no other full name.
    """
    words = [word for word in map(squash, phrase.split()) if len(word) >= _SHORTEST_TELLING_WORD]
    for other in others:
        mailbox, at, _ = other.partition("@")
        if at and any(word in squash(mailbox) for word in words):
            return True
    for _, value in holders_of(access, phrase):
        spelling = str(value.spelling)
        if not spelling.isupper() and not _is_cased_like_a_phrase(spelling):
            return _is_detected_name(access, spelling)
    if not phrase.islower() or any(map(_is_written_as_a_full_name, others)):
        return False
    return _is_detected_name(access, phrase)


def _is_written_as_a_full_name(identifier: str) -> bool:
    capitals = sum(word[0].isupper() for word in identifier.split())
    return capitals > 1 and guess_type(identifier) == "PERSON"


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
