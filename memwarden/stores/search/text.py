"""The tokens and speakers in redacted text, and its plain words for a model."""

import re
from collections.abc import Callable

import Stemmer

TOKEN = re.compile(r"\{\{([A-Z][A-Z0-9_]*)\}\}")

# A token or a word, perhaps a surname, and a colon.
_SPEAKER = re.compile(r"\s*(?:(\{\{[A-Z_]+\}\})|([^\W\d_][\w-]{0,30}))(?: \{\{PERSON\}\})?:\s")
_TIME_WORDS = """
    yesterday today tonight tomorrow ago last next recently since weekend week month year
    monday tuesday wednesday thursday friday saturday sunday
"""
_TIME_STEMS = frozenset(Stemmer.Stemmer("english").stemWords(_TIME_WORDS.split()))


def has_time_word(stems: list[str]) -> bool:
    """Return whether one of the stems says when, like "yesterday" or "Monday"."""
    return not _TIME_STEMS.isdisjoint(stems)


def value_term(digest: str) -> str:
    """Return the term for a value's digest. No word has this form, so no text can pose as one."""
    return "=" + digest


def speaker(
    text: str, value_terms: tuple[str, ...], stems_of: Callable[[str], list[str]]
) -> str | None:
    """Return the term for who speaks, if the text starts like "{{PERSON}}: " or "assistant: "."""
    match = _SPEAKER.match(text)
    if match is None:
        return None
    token, word = match.groups()
    if token:
        if not value_terms:
            return None
        return value_term(value_terms[0])
    stems = stems_of(word)
    if not stems:
        return None
    return stems[0]


def embeddable(text: str) -> str:
    """Prepare redacted text for an embedding model: drop names, and spell out other tokens."""
    plain = TOKEN.sub(_embeddable_token, text)
    return " ".join(plain.split())


def _embeddable_token(token: re.Match[str]) -> str:
    if token[1] == "PERSON":
        return ""
    return type_words(token[1])


def type_words(token_type: str) -> str:
    """Return a token's type as words: "CREDIT_CARD" becomes "credit card"."""
    return token_type.lower().replace("_", " ")
