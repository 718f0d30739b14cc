"""A question that asks for a value and the turn that answers it, restated as one sentence."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from memwarden.redaction.fields import kind_of

MESSAGE_KEYS = ("content", "text", "message")
_ASKING = (
    r"what(?:'?s| is| was| are)"
    r"|(?:confirm|provide|enter|type|give|tell|share|send|verify|need|have|get|read|state|repeat"
    r"|for)(?: me| us)?(?= your)"
    r"|(?:confirm|provide|enter|give me|tell me)(?= the)"
)
_BARE_QUESTION = (
    r"(?:^|(?<=[:.*\"] )|(?<=\"))(?:and )?(?:your |the )?(?=[a-z' ]{3,30}(?:, please)?\?)"
)
_REQUEST = re.compile(
    rf"(?:\b(?:{_ASKING}) (?:your|the|his|her|their) |{_BARE_QUESTION})"
    r"(?=(?P<asked>[a-z][a-z0-9', -]{1,79}))",
    re.IGNORECASE | re.MULTILINE,
)
_NEXT_MESSAGE = (
    r"[\"'][^{}\"']{0,20}(?:[^{}]{0,80}?)\}[\s,]{0,40}\{[^{}]{0,120}?"
    rf"[\"'](?:{'|'.join(MESSAGE_KEYS)})[\"']: ?"
    r"(?:\"(?P<double>[^\"\n]{1,200})|'(?P<single>[^'\n]{1,200}))"
)
_TIME_AND_SPEAKER = (
    r"(?:\[[^\]\n]{1,30}\]:? )?(?:[*>< -]{0,4}[^\W\d][\w .()-]{0,30}(?::\*{0,2}|\*\*:|>) +)?"
)
_NEXT_LINE = rf"\n\s{{0,8}}{_TIME_AND_SPEAKER}(?P<line>[^\r\n]{{1,200}})"
_NEXT_TURN = re.compile(rf"[^\n{{}}]{{0,200}}?(?:{_NEXT_MESSAGE}|{_NEXT_LINE})")
_FILLER = re.compile(
    r"(?:(?:sure|yes|yeah|yep|no|nope|nah|ok|okay|oh|u+[hm]+|hm+|sorry|thanks|dunno"
    r"|idk|of course|certainly|i think|it'?s|it is|that'?s|that is|(?:it|that) (?:would|should) be"
    r"|mine is|here you go|here it is)(?:[,.!:]* +|[.!]*$))*",
    re.IGNORECASE,
)
_NO_REQUEST = re.compile(
    r"(?:\bnever|\bnot|n't|\bthanks|\bthank you) (?:\w+ ){0,3}$", re.IGNORECASE
)
_NEXT_VALUE = re.compile(r",? and |[,;] ")
_NOT_RESTATED = (None, "PERSON", "FULL_NAME", "NAME", "LOCATION")  # the model needs no question
_MOST_VALUES = 3


class Statement(NamedTuple):
    """An answer, and the words that say what it is."""

    lead: str  # such as "my date of birth is "
    start: int  # of the answer
    end: int


def statements(text: str) -> Iterator[Statement]:
    """For a conversation in one text: as lines, or as messages in JSON."""
    for request in _REQUEST.finditer(text):
        asked = _asked(request)
        if not asked:
            continue
        turn = _NEXT_TURN.match(text, request.end())
        if turn:
            yield from _restated(asked, text, *turn.span(turn.lastgroup or 0))


def replies(question: str, answer: str) -> Iterator[Statement]:
    """For two messages that are texts of their own."""
    for request in _REQUEST.finditer(question[-300:]):
        yield from _restated(_asked(request), answer, 0, min(len(answer), 200))


def is_remark(secret: str, answer: str) -> bool:
    """A secret is dropped for good, so plain words are one only if they are the whole answer."""
    plain = re.fullmatch(r"[A-Za-z' ]+[!?]*", secret)
    return bool(plain) and (secret[-1] in "!?" or answer.strip(" .\"'`") != secret)


def _asked(request: re.Match[str]) -> list[str]:
    """The names of the fields in "account number and your date of birth, please"."""
    names: list[str] = []
    if _NO_REQUEST.search(request.string, max(request.start() - 30, 0), request.start()):
        return names
    for part in _NEXT_VALUE.split(request["asked"])[:_MOST_VALUES]:
        words = re.split(r" (?:for|on|to|so|you|that|please|again)\b", part)[0].split()
        name = " ".join(words)
        if len(words) < 6 and kind_of(name) not in _NOT_RESTATED:
            names.append(name)
    return names


def _restated(asked: list[str], text: str, start: int, end: int) -> Iterator[Statement]:
    """The first value asked for is taken to be the first one given, and so on."""
    for name in asked:
        filler = _FILLER.match(text, start, end)
        if filler:
            start = filler.end()
        yield Statement(f"my {name} is ", start, end)
        gap = _NEXT_VALUE.search(text, start, end)
        if gap is None:
            continue
        year_follows = re.match(r"\d{4}\b", text[gap.end() : end])
        if year_follows and kind_of(name) == "BIRTH_DATE":  # as in "May 12, 1984"
            gap = _NEXT_VALUE.search(text, gap.end(), end) or gap
        start = gap.end()
