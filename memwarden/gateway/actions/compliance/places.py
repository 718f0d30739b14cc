"""Tell a town or a postcode, which many people share, from a name or a whole address."""

import re
from collections.abc import Iterable, Iterator, Sequence

from memwarden.gateway.core.access import Access
from memwarden.gateway.core.people import matcher
from memwarden.keyvault import Value
from memwarden.redaction import Span
from memwarden.redaction.addresses import find_addresses

_MAY_BE_A_PLACE = ("PERSON", "ADDRESS", "ACCOUNT")  # as guessed from an identifier's shape
_STREET_AND_NUMBER = re.compile(r"\D{3,} \d{1,4} ?[a-zA-Z]?\b|\d{1,4}[a-zA-Z]?,? \w+ \w+")


def is_a_place(access: Access, text: str, span: Span, values: Sequence[Value] = ()) -> bool:
    """Whether a match is only a place there. `values` are those detected in the text's memory."""
    words = text[span.start : span.end]
    if span.type not in _MAY_BE_A_PLACE or _has_a_street(words):
        return False
    addresses = [(claim.start, claim.end) for claim in find_addresses(text)]
    addresses += _positions(text, values, "ADDRESS")
    is_a_full_name = span.type == "PERSON" and " " in words
    if _lies_in(span, addresses):
        return not is_a_full_name or _reads_as_a_place(access, words)
    if _lies_in(span, _positions(text, values, "LOCATION")) and words[0].isupper():
        return not is_a_full_name or _reads_as_a_place(access, words)
    return False


def is_town_of(identifier: str, addresses: Iterable[str]) -> bool:
    """Whether an identifier is only what follows the street in one of these addresses."""
    if _has_a_street(identifier):
        return False
    known = matcher([identifier], strict=True)
    for address in addresses:
        street = _STREET_AND_NUMBER.search(address)
        if street and known.find(address[street.end() :].partition(",")[2]):
            return True
    return False


def _has_a_street(words: str) -> bool:
    return any(find_addresses(words)) or _STREET_AND_NUMBER.match(words) is not None


def _reads_as_a_place(access: Access, words: str) -> bool:
    """A second opinion, so that one slip of the detector does not leave a name in place."""
    types = {span.type for span in access.models.detector.find([words])[0]}
    return "LOCATION" in types and "PERSON" not in types


def _positions(text: str, values: Sequence[Value], type: str) -> Iterator[tuple[int, int]]:
    for value in values:
        if value.type == type and value.spelling:
            for match in re.finditer(re.escape(str(value.spelling)), text):
                yield match.span()


def _lies_in(span: Span, ranges: Iterable[tuple[int, int]]) -> bool:
    return any(start <= span.start and span.end <= end for start, end in ranges)
