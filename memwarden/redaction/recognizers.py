"""Everything that is found without a model, as recognisers in a Presidio analyzer.

Presidio's own recognisers are used where a checksum or a strict form decides. Each recogniser has a
cheap test in front of it, so that an ordinary sentence reaches none of them.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from presidio_analyzer import AnalyzerEngine, EntityRecognizer, RecognizerRegistry, RecognizerResult
from presidio_analyzer import predefined_recognizers as stock
from presidio_analyzer.context_aware_enhancers import ContextAwareEnhancer
from presidio_analyzer.nlp_engine import NoOpNlpEngine

from memwarden.redaction import (
    addresses,
    answers,
    credentials,
    fields,
    labelled,
    labels,
    numbers,
    spoken,
)
from memwarden.redaction.checked import CheckedValues
from memwarden.redaction.coordinates import find_coordinates
from memwarden.redaction.dates import find_birth_dates
from memwarden.redaction.profiles import find_profiles
from memwarden.redaction.reading import Reading
from memwarden.redaction.spans import Claim, Rank
from memwarden.redaction.terms import ip_address
from memwarden.redaction.text import EMAIL, windows

_WINDOW = 4000  # characters, so that no step holds the GIL for long
_MARGIN = 300  # a value may cross a window's edge
_Finder = Callable[[str], Iterable[Claim]]
_IP = re.compile(
    r"(?<![\w.])\d{1,3}(?:\.\d{1,3}){3}(?!\w|\.\d)"
    r"|(?<![\w.])(?<![\da-f:]:)(?:[\da-f]{0,4}:){2,7}(?:\d{1,3}"
    r"(?:\.\d{1,3}){3}|[\da-f]{1,4}|(?<=::))(?![\w(]|:[\w:])",
    re.IGNORECASE,
)
_VERSION = re.compile(
    r"(?:\b(?:version|ver|v|release|build|firmware|section|(?:up|down)graded? to)[\"':= .]{0,4}"
    r"|==|[a-z][/@-](?<!\.com/))$",
    re.IGNORECASE,
)
# As in user:password@host.
_BEFORE_PASSWORD = re.compile(r"://[\w.%+-]*:[^\s/?=@\"',;|<>{}()\[\]]*$")
_NO_MAILBOX = re.compile(r"git@.*|.*@\dx\..*|.*\.(?:js|css|service)", re.IGNORECASE)
_SPOKEN_EMAIL_GATE = r"\.[a-z]{2}|dot| (?:punkt|punto?|point|ponto|точка) "
_PASSWORD_GATE = (
    r"p(?:ass|w)|secret|token|key|cred|bearer|authoriz|log(?:ged)? ?[io]n|sign ?in"  # noqa: S105
    r"|identified|://| -|sig=|cookie|phrase|mnemonic"
)


class _Recognizer(EntityRecognizer):
    """Wraps a finder for Presidio. Its entity is its name, and a score encodes a rank."""

    def __init__(self, name: str, gate: str, finder: _Finder) -> None:
        super().__init__(supported_entities=[name], name=name)
        self.entity = name
        self.gate = re.compile(gate).search  # on lower-case text
        self._finder = finder

    def load(self) -> None:
        """There is nothing to load."""

    def analyze(
        self, text: str, entities: list[str], nlp_artifacts: Any = None
    ) -> list[RecognizerResult]:
        """Return the finder's claims as Presidio's results."""
        return [
            RecognizerResult(type, start, end, rank / 10)
            for start, end, type, rank in self._finder(text)
        ]


class _NoEnhancer(ContextAwareEnhancer):
    """The finders weigh context themselves.

    Presidio's enhancer needs lemmas, and copies every result.
    """

    def enhance_using_context(
        self, text: str, raw_results: list[RecognizerResult], *_: Any, **__: Any
    ) -> list[RecognizerResult]:
        """Return the results as they are."""
        return raw_results


class Patterns:
    """Runs every recogniser that needs no model."""

    def __init__(self) -> None:
        self._recognizers = _recognizers()
        self._engine = AnalyzerEngine(
            registry=RecognizerRegistry(list(self._recognizers)),
            nlp_engine=NoOpNlpEngine([{"lang_code": "en", "model_name": "no_op"}]),
            context_aware_enhancer=_NoEnhancer(0, 0, 0, 0),
        )

    def claims(self, text: str, label: str | None) -> Iterator[Claim]:
        """Yield the claims in a text. `label` is the key that the text is the value of."""
        if label:
            yield from fields.field_claims(fields.kind_of(label), text, 0, len(text))
        if "\n" in text or "\r" in text:
            yield from fields.find_columns(text)
        if "-----BEGIN" in text:
            yield from credentials.find_private_keys(text)
        if "</" in text or "value=" in text:
            yield from fields.find_in_markup(text)
        if "\n" in text or "}" in text:
            yield from self.answered(text, answers.statements(text))
        yield from self._recognized(text)

    def answered(self, text: str, statements: Iterable[answers.Statement]) -> Iterator[Claim]:
        """Yield the values that open answers, read as if each came right after its label."""
        for lead, start, end in statements:
            answer = text[start:end]
            shift = start - len(lead)
            for claim in self._recognized(lead + answer):
                first = claim.start + shift
                last = claim.end + shift
                if not start <= first <= start + 2:  # it may be in quotes, or bold
                    continue
                if claim.type == "SECRET" and answers.is_remark(text[first:last], answer):
                    continue
                yield claim._replace(start=first, end=last)

    def _recognized(self, text: str) -> Iterator[Claim]:
        reading = Reading(text)
        for claim in self._analyzed(reading.text):
            start, end = reading.original(claim.start, claim.end)
            if start < end:
                yield claim._replace(start=start, end=end)

    def _analyzed(self, text: str) -> Iterator[Claim]:
        for offset, start, end, context_end in windows(text, _WINDOW, _MARGIN):
            part = text[offset:context_end]
            lower = part.lower()
            wanted = [each.entity for each in self._recognizers if each.gate(lower)]
            if not wanted:
                continue
            for found in self._engine.analyze(part, "en", wanted, score_threshold=0):
                if start <= offset + found.start < end:
                    rank = Rank(round(found.score * 10))
                    yield Claim(offset + found.start, offset + found.end, found.entity_type, rank)


def _recognizers() -> list[_Recognizer]:
    luhn = stock.CreditCardRecognizer().validate_result
    find_digit_runs = partial(numbers.find_digit_runs, luhn=luhn)
    checked = CheckedValues()
    return [
        _Recognizer("email", "@", _find_emails),
        _Recognizer("spoken email", _SPOKEN_EMAIL_GATE, spoken.find_emails),
        _Recognizer("ip", r"\.\d+\.\d+\.\d|::|:\w+:\w+:\w+:", _find_ips),
        _Recognizer("mac", r"[:-]\w\w[:-]\w\w[:-]\w\w[:-]|\.\w{4}\.", checked.mac_addresses),
        _Recognizer("wallet", r"[013][a-z0-9]{25}", checked.wallets),
        _Recognizer("iban", r"\d(?<=[a-z]{2}\d)\d[ -]?\w{4}[ -]?\w{4}", checked.ibans),
        _Recognizer("national id", r"\d(?:[a-z -]{0,3}\d){4}|\d{4}[a-z]", checked.national_ids),
        _Recognizer("digit run", r"\d(?:\D{0,3}\d){5}", find_digit_runs),
        _Recognizer("labelled number", r"\d(?:\D{0,4}\d){3}", labelled.find_labelled_numbers),
        _Recognizer("plate", r"\d", labelled.find_plates),
        _Recognizer("birth date", r"\d|born|birth|b-?day|dob", find_birth_dates),
        _Recognizer("address", r"\d", addresses.find_addresses),
        _Recognizer("postcode", r"zip|post(?:al)? ?code|plz", addresses.find_postcodes),
        _Recognizer("coordinates", r"\.\d{3}|°", find_coordinates),
        _Recognizer("profile", "/", find_profiles),
        _Recognizer("field", r"[:=]", fields.find_fields),
        _Recognizer("vendor key", r"(?<![^ ])[^ ]{16}", credentials.find_vendor_keys),
        _Recognizer("password", _PASSWORD_GATE, credentials.find_passwords),
        _Recognizer("short code", r"\d{3}", credentials.find_short_codes),
        _Recognizer("translated password", labels.PASSWORD, credentials.find_translated),
    ]


def _find_emails(text: str) -> Iterator[Claim]:
    """Not Presidio's, which would fetch a list of suffixes and miss internal domains."""
    for match in EMAIL.finditer(text):
        in_url = _BEFORE_PASSWORD.search(text, max(match.start() - 80, 0), match.start())
        if not in_url and not _NO_MAILBOX.fullmatch(match[0]):
            yield Claim(*match.span(), "EMAIL", Rank.CERTAIN)


def _find_ips(text: str) -> Iterator[Claim]:
    for match in _IP.finditer(text):
        before = text[max(match.start() - 20, 0) : match.start()]
        if _is_ip(match[0], before):
            yield Claim(*match.span(), "IP", Rank.CERTAIN)


def _is_ip(value: str, before: str) -> bool:
    if ":" in value:
        return ip_address(value) is not None and len(value) > 6 and any(map(str.isdigit, value))
    numbers = [int(part) for part in value.split(".")]
    return 0 < max(numbers) < 256 and not _VERSION.search(before)
