"""A text as the patterns read it, so that none of them has to know how a value was dressed up."""

import re
from collections.abc import Callable, Iterator

from memwarden.redaction import spoken
from memwarden.redaction.text import UNSPACED, Edit, Rewritten

_BLOB_EDGE = 48  # characters that are kept at each end, so that a key is still seen as one
_BLOB = re.compile(r"(?<![\w+/-])(?:[\w+/-]{256,}+|(?>(?:[A-Za-z0-9+/]{60,}+\r?\n){4,}))", re.ASCII)
_MOST_SIGNS_IN_A_BLOB = 0.08  # Base64 has 3%. A path, or words joined by plus signs, has more

_EMPHASIS = re.compile(
    r"(?<![A-Za-z0-9*_\\])(\*{1,3}|_{1,2}|~~)(?![\s*_])[^\n]{1,200}?(?<![\s*_\\])(\1)(?![*_])"
    r"(?:(?<=[:*]\*)|(?![A-Za-z0-9]))"
)
_ESCAPE = re.compile(r"\\(?=[_.*#+()\[\]!@|-])")
_FENCE = re.compile(r"^```[a-z]{0,12}\r?\n", re.MULTILINE)
_ROW_OF_TWO = re.compile(
    r"^ *\|[^|\n]{1,60}?( *\| *)[^|\n]{1,200}\| *\r?$(?!\n[ |:]*--)", re.MULTILINE
)
# A tag with any other attribute stays, because that may hold a value.
_STYLING = r"(?:\s+(?:class|style|align|width|colspan|scope|for|lang|dir)=\"[^\"<>@]{0,200}\")*"
_TAG = re.compile(
    rf"(?P<cell>:?(?:</(?:b|strong)>)?</(?:t[dh]|dt)>\s{{0,40}}<(?:td|dd){_STYLING}>)"
    rf"|(?P<line></?(?:br|p|div|li|tr|t[dh]|d[dt]|h[1-6]){_STYLING} ?/?>)"
    rf"|</?(?:a|b|i|u|em|strong|span|code|kbd|tt|mark|small|label|font|wbr){_STYLING} ?/?>",
    re.IGNORECASE,
)
_TAG_STANDS_FOR = {"cell": ": ", "line": "\n", None: ""}
_SCRIPT_CHANGE = re.compile(
    rf"(?<=[{UNSPACED}。、])(?=[A-Za-z0-9+(#])|(?<=[!-~])(?=[{UNSPACED}。、])|[「」『』]"
)


class Reading:
    """A text without markup and the bulk of its Base64, and with spoken numbers in digits."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._steps: list[Rewritten] = []
        for find_edits in _STEPS:
            edits = sorted(find_edits(self.text))
            if edits:
                self._steps.append(Rewritten(self.text, edits))
                self.text = self._steps[-1].text

    def original(self, start: int, end: int) -> tuple[int, int]:
        """Return where a non-empty range lies in the text that was given."""
        for step in reversed(self._steps):
            start, end = step.original(start, end)
        return start, end


def _blobs(text: str) -> Iterator[Edit]:
    for match in _BLOB.finditer(text):
        signs = sum(map(match[0].count, "+/_-"))
        if signs < _MOST_SIGNS_IN_A_BLOB * len(match[0]):
            yield Edit(match.start() + _BLOB_EDGE, match.end() - _BLOB_EDGE, "")


def _html(text: str) -> Iterator[Edit]:
    if "<" in text:
        for match in _TAG.finditer(text):
            yield Edit(*match.span(), _TAG_STANDS_FOR[match.lastgroup])


def _markdown(text: str) -> Iterator[Edit]:
    if "*" in text or "_" in text or "~~" in text:
        for match in _EMPHASIS.finditer(text):
            yield Edit(*match.span(1), "")
            yield Edit(*match.span(2), "")
    if "\\" in text:
        for match in _ESCAPE.finditer(text):
            yield Edit(*match.span(), "")
    if "```" in text:
        for match in _FENCE.finditer(text):
            yield Edit(*match.span(), "")
    if "|" in text:
        for match in _ROW_OF_TWO.finditer(text):
            yield Edit(*match.span(1), ": ")


def _script_changes(text: str) -> Iterator[Edit]:
    """Put a space where a script without spaces meets Latin letters or digits."""
    if not text.isascii():
        for match in _SCRIPT_CHANGE.finditer(text):
            yield Edit(*match.span(), " ")


_STEPS: tuple[Callable[[str], Iterator[Edit]], ...] = (
    _blobs,
    _html,
    _markdown,
    spoken.number_words,
    _script_changes,
    spoken.pauses,
)
