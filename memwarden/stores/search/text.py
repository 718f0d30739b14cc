"""How redacted text becomes terms for the index and plain words for a model."""

import re
import threading

import Stemmer

TOKEN = re.compile(r"\{\{([A-Z][A-Z0-9_]*)\}\}")

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"  # Chinese and Japanese have no spaces, so each character is a term
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
_ASCII_BREAKS = {code: " " for code in range(128) if not chr(code).isalnum()}
_SPEAKER = re.compile(r"\s*(?:(\{\{[A-Z_]+\}\})|([^\W\d_][\w-]{0,30}))(?: \{\{PERSON\}\})?:\s")
_STOP_WORDS = """
    a about above after again all also am an and any are aren as at be because been before being below between both but
    by can could couldn d did didn do does doesn doing don down during each few for from further had hadn has hasn have
    haven having he her here hers herself him himself his how i if in into is isn it its itself just ll m me might more
    most must my myself no nor not of off on once only or other our ours ourselves out over own re s same shall she
    should shouldn so some such t than that the their theirs them themselves then there these they this those through to
    too under until up us ve very was wasn we were weren what when where which while who whom whose why will with would
    wouldn you your yours yourself yourselves
"""
_TIME_WORDS = """
    yesterday today tonight tomorrow ago last next recently since weekend week month year
    monday tuesday wednesday thursday friday saturday sunday
"""
_STOPS = frozenset(_STOP_WORDS.split())
_TIMES = frozenset(Stemmer.Stemmer("english").stemWords(_TIME_WORDS.split()))


class _Stemmers(threading.local):
    """A stemmer is not thread-safe. Its cache is off, since it would keep the words of erased memories."""

    def __init__(self) -> None:
        self.english = Stemmer.Stemmer("english", 0)


_stemmers = _Stemmers()


def terms(text: str) -> list[str]:
    """The stems of the words, in order, without tokens and stop words."""
    plain = TOKEN.sub(" ", text).casefold()
    words = plain.translate(_ASCII_BREAKS).split() if plain.isascii() else _WORD.findall(plain)
    stems: list[str] = _stemmers.english.stemWords([word for word in words if word not in _STOPS])
    return stems


def tells_time(stems: list[str]) -> bool:
    return not _TIMES.isdisjoint(stems)


def value_term(digest: str) -> str:
    """A digest as a term. No word has this form, so no text can pose as a value."""
    return "=" + digest


def speaker(text: str, value_terms: tuple[str, ...]) -> str | None:
    """The term for who speaks, in a text that starts like "{{PERSON}}: " or "assistant: "."""
    match = _SPEAKER.match(text)
    if match is None:
        return None
    if match[1]:
        return value_term(value_terms[0]) if value_terms else None
    return next(iter(terms(match[2])), None)


def embeddable(text: str) -> str:
    """Redacted text as an embedding model should read it: without names, and with other tokens as their type."""
    return " ".join(TOKEN.sub(lambda token: "" if token[1] == "PERSON" else type_words(token[1]), text).split())


def type_words(token_type: str) -> str:
    return token_type.lower().replace("_", " ")
