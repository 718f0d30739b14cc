"""Login names in @mentions and home folders, for the models that do not find them."""

import re
from collections.abc import Iterator

from memwarden.redaction.lexicon import (
    is_ordinary,
    is_product,
    word_set,
)
from memwarden.redaction.spans import Claim, Rank
from memwarden.redaction.text import fold

_HANDLE = re.compile(
    r"(?<![\w.@])@ ?([A-Za-z]\w{2,29}+)(?![(/@=-]|\.\w|\s*\n\s*(?:def|class|async|"
    r"public|private|@))"
)
_HOME = re.compile(
    r"(?:(?<![\w/])/(?:home|Users)/|\b[A-Za-z]:[\\/][Uu]sers[\\/])([^\W\d_][\w.-]{1,30}\w)"
)
_NOBODYS_HOME = word_set("jovyan linuxbrew runneradmin appuser")


def mentions(text: str) -> Iterator[Claim]:
    """@mentions, but not decorators, package scopes, or those made of plain words, like @everyone
    and @NewsDesk.
    """
    for match in _HANDLE.finditer(text):
        parts = [fold(part) for part in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", match[1])]
        if (
            not is_product(fold(match[1]))
            and not any(map(_is_plain, parts))
            and not _has_plain_edge(fold(match[1]))
        ):
            yield Claim(*match.span(1), "PERSON", Rank.MODEL)


def home_owners(text: str) -> Iterator[Claim]:
    """The owners of home folders, as in a traceback, but not /home/runner or /home/ec2-user."""
    for match in _HOME.finditer(text):
        parts = re.findall(r"[^\W\d_]{3,}", fold(match[1]))
        if any(not _is_plain(part) and part not in _NOBODYS_HOME for part in parts):
            yield Claim(*match.span(1), "PERSON", Rank.MODEL)


def _is_plain(word: str) -> bool:
    return len(word) > 2 and (is_ordinary(word) or is_product(word))


def _has_plain_edge(handle: str) -> bool:
    return any(
        is_ordinary(handle[:size]) or is_ordinary(handle[-size:]) for size in range(5, len(handle))
    )
