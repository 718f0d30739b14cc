"""Where the values stand in the strings that are meant for a model."""

import json
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from memwarden.gateway.actions.memories.marking import FreeText, detect
from memwarden.gateway.core.access import Access
from memwarden.redaction import KnownValues, Span, tokens
from memwarden.redaction.spans import uncovered

# A value shorter than this may be an ordinary word, unless a model's own text repeats it.
_DISTINCTIVE_LENGTH = 6
_JSON_PART = re.compile(
    r'"(?P<string>(?>(?:[^"\\]|\\.)*))"(?P<colon>\s*:)?|(?P<number>-?\d[\d.eE+-]*)|[\[\]{}]'
)
_JSON_ESCAPE = re.compile(r"\\(?:u[0-9a-fA-F]{4}|.)")
# Not half of a surrogate pair, which is no text by itself.
_WHOLE_ESCAPE = re.compile(r'\\(?:u(?![dD][89a-fA-F])[0-9a-fA-F]{4}|["\\/bfnrt])')
_DEEPEST_QUOTING = 3  # JSON in a string of JSON, as a tool's result often is
_WORD = re.compile(r"[A-Za-z0-9]+")
_LONG_WHOLE_NUMBER = re.compile(r"[1-9]\d{3,18}(?:\.0)?")


class Said(NamedTuple):
    """One string, or long number, on its way to a model."""

    item: str | int
    label: str | None = None  # the key that it is the value of
    is_key: bool = False
    by_model: bool = False  # an earlier reply: its tokens are not typed, and its values were filled


class Finding(NamedTuple):
    """A value in a string. A number in JSON text needs quotes around its token."""

    start: int
    end: int
    type: str
    is_json_number: bool = False


class _Piece(NamedTuple):
    start: int
    end: int
    text: FreeText
    is_json_number: bool = False
    depth: int = 0  # how many strings enclose its JSON
    positions: Sequence[int] = ()  # if any do: where each character of its text lies, and its end

    def position(self, offset: int) -> int:
        if self.depth:
            return self.positions[offset]
        return self.start + offset

    def finding(self, start: int, end: int, token_type: str) -> Finding:
        """A number is hidden whole. Quotes around its token would end an enclosing string."""
        if self.is_json_number:
            return Finding(self.start, self.end, token_type, is_json_number=not self.depth)
        return Finding(start, end, token_type)


class Spellings:
    """Reads how the values are spelled in the strings of one request."""

    def __init__(self) -> None:
        self._pieces: dict[Said, list[_Piece]] = {}

    def at(self, said: Said, start: int, end: int) -> str | int:
        """A number stays a number, and JSON within JSON loses the enclosing string's escapes."""
        spelling = str(said.item)[start:end]
        if spelling == str(said.item):
            return said.item
        if "\\" not in spelling:
            return spelling
        if said not in self._pieces:
            self._pieces[said] = _pieces(said)
        pieces = self._pieces[said]
        position = bisect_right(pieces, start, key=lambda piece: piece.start) - 1
        if position >= 0:
            for _ in range(pieces[position].depth):
                spelling = _unquoted(spelling)
        return spelling


def find_values(
    access: Access, strings: Sequence[Said], known: Sequence[KnownValues]
) -> list[list[Finding]]:
    """What the detector finds in each string. JSON text is read as JSON, so that it stays valid."""
    pieces_of = [_pieces(said) for said in strings]
    texts = []
    for pieces in pieces_of:
        texts += [piece.text for piece in pieces]
    detected = iter(detect(access, texts, known))

    found = []
    for pieces in pieces_of:
        findings = []
        for piece in pieces:
            findings += _placed(piece, next(detected))
        found.append(findings)
    return found


class Repeats:
    """Finds the exact repeats of values, and the subject's id.

    The detector may need the words around a value, which a reply that repeats it lacks.
    """

    def __init__(self, types_by_spelling: Mapping[str, str], subject_id: str | None) -> None:
        self._subject_id = subject_id
        self._by_longest_word: dict[str, dict[str, str]] = defaultdict(dict)
        for spelling, token_type in types_by_spelling.items():
            word = max(_WORD.findall(spelling), key=len, default="")
            self._by_longest_word[word][spelling] = token_type

    def add_to(self, said: Said, findings: list[Finding]) -> list[Finding]:
        """A string's findings together with its repeats."""
        text = str(said.item)
        found = {(finding.start, finding.end) for finding in findings}
        repeats = []
        for spelling, token_type in self._sought_in(said).items():
            for span in _occurrences(text, spelling, token_type):
                if (span.start, span.end) not in found:
                    repeats.append(span)
        if not repeats:
            return findings

        candidates = list(findings)
        pieces = _pieces(said)
        starts = [piece.start for piece in pieces]
        for start, end, token_type in repeats:
            position = bisect_right(starts, start) - 1
            if position < 0:
                continue
            piece = pieces[position]
            if end <= piece.end and not _is_field_name(piece, end - start):
                candidates.append(piece.finding(start, end, token_type))
        return longest_first(text, candidates)

    def _sought_in(self, said: Said) -> dict[str, str]:
        text = str(said.item)
        shortest = _DISTINCTIVE_LENGTH
        if said.by_model:
            shortest = 2
        words = {"", *_WORD.findall(text), *_WORD.findall(_JSON_ESCAPE.sub(" ", text))}
        sought = {}
        for word in sorted(words & self._by_longest_word.keys()):
            for spelling, token_type in self._by_longest_word[word].items():
                if len(spelling) >= shortest:
                    sought[spelling] = token_type
        if self._subject_id is not None and _stands_out(self._subject_id, text):
            sought.setdefault(self._subject_id, "ACCOUNT")
        return sought


def _stands_out(subject_id: str, text: str) -> bool:
    """An id such as 7 is hidden only where it is the whole string."""
    if subject_id.isdigit():
        return len(subject_id) > 3 or text == subject_id
    return len(subject_id) > 1 or text == subject_id


def _is_field_name(piece: _Piece, length: int) -> bool:
    _, _, is_key = piece.text
    return is_key and length < piece.end - piece.start


def _occurrences(text: str, spelling: str, token_type: str) -> Iterator[Span]:
    forms = [spelling]
    if "\\" in text:
        forms += [json.dumps(spelling)[1:-1], json.dumps(spelling, ensure_ascii=False)[1:-1]]
    for form in dict.fromkeys(forms):
        start = text.find(form)
        while start >= 0:
            end = start + len(form)
            if not _continues_word(text, start, end):
                yield Span(start, end, token_type)
            start = text.find(form, end)


def _continues_word(text: str, start: int, end: int) -> bool:
    before = text[max(start - 2, 0) : start]
    if before in ("\\n", "\\r", "\\t"):
        before = ""
    elif before.endswith("\\"):
        return True
    for neighbour in (before[-1:], text[end : end + 1]):
        if neighbour.isascii() and neighbour.isalnum():
            return True
    return False


def longest_first(text: str, candidates: list[Finding]) -> list[Finding]:
    """Findings that do not overlap, in order. A shorter one keeps only what sticks out.

    None lies within a token, where the digits of a number could look like a repeat.
    """
    taken = bytearray(len(text))
    for token in tokens.TOKEN.finditer(text):
        taken[token.start() : token.end()] = b"\1" * len(token[0])
    findings = []
    for finding in sorted(candidates, key=lambda one: one.start - one.end):
        for start, end in uncovered(text, finding.start, finding.end, taken):
            taken[start:end] = b"\1" * (end - start)
            findings.append(finding._replace(start=start, end=end))
    return sorted(findings)


def _placed(piece: _Piece, spans: Sequence[Span]) -> list[Finding]:
    if spans and piece.is_json_number:
        return [piece.finding(piece.start, piece.end, spans[0].type)]
    findings = []
    for start, end, token_type in spans:
        findings.append(Finding(piece.position(start), piece.position(end), token_type))
    return findings


def _pieces(said: Said) -> list[_Piece]:
    """The string as a whole, or the keys, strings and long numbers of the JSON that it holds."""
    text = str(said.item)
    if not _is_json(text):
        return [_Piece(0, len(text), (said.item, said.label, said.is_key))]
    return _json_pieces(text, None, depth=0)


def _json_pieces(text: str, label: str | None, depth: int) -> list[_Piece]:
    pieces = []
    labels: list[str | None] = [label]  # of each open bracket, the key that its values are under
    for part in _JSON_PART.finditer(text):
        if part["colon"]:
            labels[-1] = _unquoted(part["string"])
            pieces.append(_Piece(*part.span("string"), (part["string"], None, True)))
        elif part["string"] and depth < _DEEPEST_QUOTING and _holds_json(part["string"]):
            pieces += _quoted_pieces(part, labels[-1], depth + 1)
        elif part["string"]:
            pieces.append(_Piece(*part.span("string"), (part["string"], labels[-1], False)))
        elif part["number"] and _LONG_WHOLE_NUMBER.fullmatch(part["number"]):
            number = int(part["number"].removesuffix(".0"))
            pieces.append(_Piece(*part.span(), (number, labels[-1], False), is_json_number=True))
        elif part[0] in ("[", "{"):
            labels.append(labels[-1])
        elif part[0] in ("]", "}"):
            labels.pop()
    return pieces


def _quoted_pieces(part: re.Match[str], label: str | None, depth: int) -> list[_Piece]:
    """The pieces of the JSON that a string of JSON holds, placed in the text around it."""
    start, end = part.span("string")
    positions: list[int] = []  # of each character that the string stands for
    for escape in _WHOLE_ESCAPE.finditer(part.string, start, end):
        positions += range(start, escape.start() + 1)
        start = escape.end()
    positions += range(start, end + 1)

    pieces = []
    for inner in _json_pieces(_unquoted(part["string"]), label, depth):
        within = inner.positions or range(inner.start, inner.end + 1)
        placed = [positions[position] for position in within]
        pieces.append(
            inner._replace(start=placed[0], end=placed[-1], depth=inner.depth + 1, positions=placed)
        )
    return pieces


def _holds_json(string: str) -> bool:
    return "\\" in string and _is_json(_unquoted(string))


def _unquoted(string: str) -> str:
    return _WHOLE_ESCAPE.sub(lambda escape: json.loads(f'"{escape[0]}"'), string)


def _is_json(text: str) -> bool:
    if not text.lstrip().startswith(("{", "[")):
        return False
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True
