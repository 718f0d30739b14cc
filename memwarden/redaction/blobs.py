"""Base64, hex and the like: long runs of characters in which there is nothing to read."""

import re

_RUN = re.compile(r"(?<![\w+/=-])(?>(?:[\w+/=-]{60,}+(?>(?:\r?\n)?))+)", re.ASCII)
_PART = re.compile(r"[A-Za-z0-9]+")
_HEX = re.compile(r"[0-9A-Fa-f]+")
_WORDLIKE = re.compile(r"(?:(?:[A-Z]?[a-z]{2,20}){1,3}|[A-Z]{2,20})\d{0,4}")
_LONGEST_WORD = 24
_MOST_WORDS = 0.1  # of a blob's characters; chance alone spells fewer


def without_blobs(text: str) -> str:
    """Return the text with spaces in place of its blobs. The words of a long path stay."""
    return _RUN.sub(_blanked, text)


def _blanked(match: re.Match[str]) -> str:
    run = match[0]
    noise = [part.span() for part in _PART.finditer(run) if not _is_wordlike(part[0])]
    if not any(end - start > _LONGEST_WORD for start, end in noise):
        return run
    if all(_HEX.fullmatch(run, start, end) for start, end in noise):
        return _PART.sub(_blanked_unless_word, run)  # hashes, in a path or a file's name
    start, end = noise[0][0], noise[-1][1]
    in_words = sum(len(part) for part in _PART.findall(run, start, end) if _is_wordlike(part))
    if in_words > _MOST_WORDS * (end - start):
        return run
    return run[:start] + " " * (end - start) + run[end:]


def _blanked_unless_word(part: re.Match[str]) -> str:
    if _is_wordlike(part[0]):
        return part[0]
    return " " * len(part[0])


def _is_wordlike(part: str) -> bool:
    return len(part) <= _LONGEST_WORD and _WORDLIKE.fullmatch(part) is not None
