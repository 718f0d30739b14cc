"""Read what `split_identifiers` cannot, since it takes knowing who is there.

A name is parted from the postal address after it. The people whom a pasted sentence names are
looked up, but never become identifiers: the sentence may name a sister too.
"""

import re
from collections.abc import Iterator, Sequence

from memwarden.gateway.core.access import Access
from memwarden.gateway.core.identifier_terms import id_term, is_theirs, whole_terms
from memwarden.redaction.addresses import find_addresses
from memwarden.redaction.known import guess_type
from memwarden.redaction.lexicon import PARTICLES, is_ordinary
from memwarden.redaction.text import UNSPACED

_MOST_NAME_WORDS = 5
_MOST_PROFILES = 200
_MOST_NAMED = 20
_WORD = re.compile(r"\+?\w+(?:[.'’|-](?!s\b)\w+)*")
_UNSPACED_SENTENCE = re.compile(rf"[{UNSPACED}]{{10}}")


def parted(access: Access, identifiers: Sequence[str]) -> list[str]:
    """The identifiers, with each "name, postal address" as two."""
    pieces = []
    for identifier in identifiers:
        pieces += _name_and_address(access, identifier)
    return list(dict.fromkeys(pieces))


def with_named(access: Access, identifiers: Sequence[str]) -> list[str]:
    """`parted`, and the names, numbers and ids in any sentence among them."""
    pieces = parted(access, identifiers)
    for piece in list(pieces):
        pieces += named_in(access, piece)
    return list(dict.fromkeys(pieces))


def named_in(access: Access, text: str) -> list[str]:
    """The registered or detected identifiers in a sentence. Any other text has none."""
    if not _is_a_sentence(text):
        return []
    named = _registered_among(access, list(_runs_of_words(text)))
    for span in access.models.detector.find([text])[0]:
        words = text[span.start : span.end]
        is_a_full_name = span.type == "PERSON" and (" " in words or not words.isascii())
        if is_a_full_name or span.type == "PHONE":
            named.append(words)
    return [one for one in dict.fromkeys(named) if one != text][:_MOST_NAMED]


def _name_and_address(access: Access, text: str) -> list[str]:
    """ "Rose Cottage, 12 Mill Road" has the same shape, so the first part must be a known name."""
    if guess_type(text) != "ADDRESS":
        return [text]
    starts = [claim.start for claim in find_addresses(text)][:1]
    starts += [comma.end() for comma in re.finditer(",", text)][:2]
    for start in sorted(starts):
        name = text[:start].strip(" ,/–—-")
        address = text[start:].strip()
        is_a_full_name = 1 < len(name.split()) <= _MOST_NAME_WORDS and guess_type(name) == "PERSON"
        if not is_a_full_name or guess_type(address) != "ADDRESS":
            continue
        if _registered_among(access, [text]):
            break
        if _registered_among(access, [name]) or _is_detected_name(access, text, len(name)):
            return [name, address]
    return [text]


def _is_detected_name(access: Access, text: str, end: int) -> bool:
    spans = access.models.detector.find([text])[0]
    return any((span.start, span.end, span.type) == (0, end, "PERSON") for span in spans)


def _is_a_sentence(text: str) -> bool:
    words = _WORD.findall(text)
    if len(words) > _MOST_NAME_WORDS or _UNSPACED_SENTENCE.search(text):
        return True
    if len(text.split()) < 3:
        return False
    if guess_type(text) == "ADDRESS" and not any(map(str.islower, words)):
        return False
    telling = [word for word in words if word.lower() not in PARTICLES]
    return any(word.islower() or is_ordinary(word.lower()) for word in telling)


def _runs_of_words(text: str) -> Iterator[str]:
    """Each few neighbouring words, and each single one that has the look of an id."""
    words = list(_WORD.finditer(text))
    for position, first in enumerate(words):
        if any(map(str.isdigit, first[0])) and (len(first[0]) > 5 or not first[0].isdigit()):
            yield first[0]
        for last in words[position + 1 : position + _MOST_NAME_WORDS]:
            yield text[first.start() : last.end()]


def _registered_among(access: Access, texts: Sequence[str]) -> list[str]:
    """Those of the texts that are a subject's id, or registered for one."""
    terms = set(map(id_term, texts))
    for text in texts:
        terms |= whole_terms(text)
    handles = access.vault.subjects.with_any_term(terms, _MOST_PROFILES)
    registered = []
    for subject in access.people.with_handles(handles):
        profile = access.vault.subjects.profile(subject)
        if profile is not None:
            registered += [text for text in texts if is_theirs(profile, text)]
    return registered
