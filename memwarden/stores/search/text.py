"""How redacted text becomes terms for the index and plain words for a model."""

import re
import threading

import Stemmer

TOKEN = re.compile(r"\{\{([A-Z][A-Z0-9_]*)\}\}")

# Chinese and Japanese have no spaces, so each character is a term.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
_ASCII_BREAKS = {code: " " for code in range(128) if not chr(code).isalnum()}
# A token or a word, perhaps a surname, and a colon.
_SPEAKER = re.compile(r"\s*(?:(\{\{[A-Z_]+\}\})|([^\W\d_][\w-]{0,30}))(?: \{\{PERSON\}\})?:\s")
_STOP_WORDS = """
    a about above after again all also am an and any are aren as at be because been before being
    below between both but by can could couldn d did didn do does doesn doing don down during each
    few for from further had hadn has hasn have haven having he her here hers herself him himself
    his how i if in into is isn it its itself just ll m me might more most must my myself no nor not
    of off on once only or other our ours ourselves out over own re s same shall she should shouldn
    so some such t than that the their theirs them themselves then there these they this those
    through to too under until up us ve very was wasn we were weren what when where which while who
    whom whose why will with would wouldn you your yours yourself yourselves
"""
_TIME_WORDS = """
    yesterday today tonight tomorrow ago last next recently since weekend week month year
    monday tuesday wednesday thursday friday saturday sunday
"""
_STOPS = frozenset(_STOP_WORDS.split())
_TIME_STEMS = frozenset(Stemmer.Stemmer("english").stemWords(_TIME_WORDS.split()))


class _Stemmers(threading.local):
    """One stemmer for each thread, since a stemmer is not thread-safe.

    Its cache is off, because it would keep the words of erased memories.
    """

    def __init__(self) -> None:
        self.english = Stemmer.Stemmer("english", 0)


_stemmers = _Stemmers()


def terms(text: str) -> list[str]:
    """Return the stems of the words, in order, without tokens and stop words."""
    plain = TOKEN.sub(" ", text).casefold()
    if plain.isascii():
        words = plain.translate(_ASCII_BREAKS).split()  # the same result, but faster
    else:
        words = _WORD.findall(plain)
    content_words = [word for word in words if word not in _STOPS]
    stems: list[str] = _stemmers.english.stemWords(content_words)
    return stems


def has_time_word(stems: list[str]) -> bool:
    """Return whether one of the stems says when, like "yesterday" or "Monday"."""
    return not _TIME_STEMS.isdisjoint(stems)


def value_term(digest: str) -> str:
    """Return the term for a value's digest. No word has this form, so no text can pose as one."""
    return "=" + digest


def speaker(text: str, value_terms: tuple[str, ...]) -> str | None:
    """Return the term for who speaks, if the text starts like "{{PERSON}}: " or "assistant: "."""
    match = _SPEAKER.match(text)
    if match is None:
        return None
    token, word = match.groups()
    if token:
        if not value_terms:
            return None
        return value_term(value_terms[0])
    stems = terms(word)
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
