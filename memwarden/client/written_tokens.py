"""Tokens as a model writes them, and how values take their place in a text that arrives in pieces.

A model may escape a token for Markdown or a URL, change its case, or lose a pair of braces.
However a text is cut into chunks, `Filler` gives the same result.
"""

import json
import re
from collections.abc import Container, Mapping
from urllib.parse import quote

_UNDERSCORE = r"(?:\\{0,2}_|%5F)"
_NAME = rf"[A-Z](?:[A-Z0-9]|{_UNDERSCORE}){{0,63}}{_UNDERSCORE}[1-9][0-9]{{0,8}}"
_START_OF_NAME = r"[A-Z][A-Z0-9_\\%]{0,210}"
_BRACES = (
    ("{{", "}}"),
    ("{{ ", " }}"),
    (r"\{\{", r"\}\}"),
    (r"\\{\\{", r"\\}\\}"),
    ("%7B%7B", "%7D%7D"),
    ("{", "}"),
    ("%7B", "%7D"),
)


def _starts_of(text: str) -> str:
    """A pattern for the text cut short anywhere."""
    return "|".join(re.escape(text[:length]) for length in range(1, len(text)))


def _patterns() -> tuple[re.Pattern[str], re.Pattern[str]]:
    whole = []
    unfinished = []
    for opening, closing in _BRACES:
        whole.append(re.escape(opening) + _NAME + re.escape(closing))
        rest = f"(?:{_START_OF_NAME}(?:{_starts_of(closing)})?)?"
        unfinished.append(re.escape(opening) + rest)
        if len(opening) > 1:
            unfinished.append(_starts_of(opening))
    flags = re.IGNORECASE | re.ASCII
    return re.compile("|".join(whole), flags), re.compile(rf"(?:{'|'.join(unfinished)})\Z", flags)


WRITTEN_TOKEN, _UNFINISHED = _patterns()
_LONGEST_UNFINISHED = 230
_NOT_IN_NAME = re.compile(r"[{}\\ ]|%7[BD]")


def name_of(written: str) -> str:
    """A written token's name, such as PERSON_1."""
    return _NOT_IN_NAME.sub("", written.upper()).replace("%5F", "_")


def exact(name: str) -> str:
    """A token as the gateway writes it."""
    return "{{" + name + "}}"


def space_out(text: str, names: Container[str]) -> str:
    """Show the tokens with these names as {{ PERSON_1 }}, which marks them as typed by a user."""

    def spaced(match: re.Match[str]) -> str:
        name = name_of(match[0])
        if name in names:
            return "{{ " + name + " }}"
        return match[0]

    return WRITTEN_TOKEN.sub(spaced, text)


def meant_name(written: str, types: Container[str], typed_late: Container[str]) -> str | None:
    """The name of the token that is meant, or None if this is ordinary text.

    A loose spelling counts only for one of the `types`, so a formula's {x_1} stays. The spaced
    spelling of a name in `typed_late` is what a user typed.
    """
    name = name_of(written)
    if written == exact(name):
        return name
    if name.rpartition("_")[0] not in types:
        return None
    if " " in written and name in typed_late:
        return None
    return name


def fitted(written: str, value: str) -> str:
    """The value, percent-encoded if its token was."""
    if written.startswith("%"):
        return quote(value, safe="@")
    return value


def tokens_in(text: str) -> list[str]:
    """Each written token of a text, once."""
    if "{" not in text and "%" not in text:  # far quicker than the pattern
        return []
    return list(dict.fromkeys(WRITTEN_TOKEN.findall(text)))


class Filler:
    """Puts values into one text. Inside JSON they are escaped, so that it stays valid."""

    def __init__(self) -> None:
        self._held = ""
        self._json = _JsonPosition()

    def release(self, chunk: str, *, last: bool = False) -> str:
        """What has arrived and not been released yet, less an unfinished token at its end."""
        text = self._held + chunk
        end = len(text)
        if not last:
            end = _start_of_unfinished(text)
        self._held = text[end:]
        return text[:end]

    def fill(self, released: str, values: Mapping[str, str]) -> str:
        """The next released text, with each written token that is in `values` replaced."""
        parts = []
        done = 0
        for match in WRITTEN_TOKEN.finditer(released):
            before = released[done : match.start()]
            self._json.read(before)
            parts.append(before)
            value = values.get(match[0], match[0])
            if value != match[0]:
                value = self._json.escaped(value)
            parts.append(value)
            done = match.end()
        self._json.read(released[done:])
        parts.append(released[done:])
        return "".join(parts)


def _start_of_unfinished(text: str) -> int:
    position = max(len(text) - _LONGEST_UNFINISHED, 0)
    unfinished = _UNFINISHED.search(text, position)
    for whole in WRITTEN_TOKEN.finditer(text):
        if unfinished is None or unfinished.start() < whole.start():
            break
        if unfinished.start() < whole.end():
            unfinished = _UNFINISHED.search(text, whole.end())
    if unfinished is None:
        return len(text)
    return unfinished.start()


class _JsonPosition:
    """Whether a text has reached a place inside JSON, which may also stand amid prose.

    JSON begins with brackets and a quote. It ends where they close, or at what JSON cannot hold.
    """

    _BETWEEN_STRINGS = frozenset(" \t\r\n,:0123456789+-.Eetruefalsn")

    def __init__(self) -> None:
        self._depth = 0
        self._has_begun = False
        self._in_string = False
        self._after_backslash = False

    def read(self, text: str) -> None:
        for character in text:
            if self._in_string:
                self._read_in_string(character)
            elif character in "{[":
                self._depth += 1
            elif self._depth:
                self._read_in_brackets(character)

    def escaped(self, value: str) -> str:
        """The value as it must be written here."""
        if self._in_string:
            return json.dumps(value, ensure_ascii=False)[1:-1]
        is_number = value.isascii() and value.isdigit() and not value.startswith("0")
        if self._has_begun and not is_number:
            return json.dumps(value, ensure_ascii=False)
        return value

    def _read_in_string(self, character: str) -> None:
        if self._after_backslash:
            self._after_backslash = False
        elif character == "\\":
            self._after_backslash = True
        elif character == '"':
            self._in_string = False
        elif character == "\n":
            self._in_string = False
            self._end()

    def _read_in_brackets(self, character: str) -> None:
        if character == '"':
            self._has_begun = True
            self._in_string = True
        elif character in "}]" and self._depth > 1:
            self._depth -= 1
        elif character not in self._BETWEEN_STRINGS:
            self._end()

    def _end(self) -> None:
        self._depth = 0
        self._has_begun = False
