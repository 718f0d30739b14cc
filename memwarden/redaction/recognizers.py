"""Everything that is found without a model, as recognisers in a Presidio analyzer.

Presidio's own recognisers are used where a checksum or a strict form decides. Each recogniser has a
cheap test in front of it, so that an ordinary sentence reaches none of them.
"""

import re
import string
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from presidio_analyzer import AnalyzerEngine, EntityRecognizer, RecognizerRegistry, RecognizerResult
from presidio_analyzer import predefined_recognizers as stock
from presidio_analyzer.context_aware_enhancers import ContextAwareEnhancer
from presidio_analyzer.nlp_engine import NoOpNlpEngine

from memwarden.redaction import addresses, answers, credentials, fields, numbers
from memwarden.redaction.spans import Claim, Rank
from memwarden.redaction.terms import ip_address
from memwarden.redaction.text import EMAIL, windows

_WINDOW, _MARGIN = (
    4000,
    300,
)  # characters: no step holds the GIL for long, and a value may cross a window's edge
_ASCII_UPPER = str.maketrans(string.ascii_lowercase, string.ascii_uppercase)  # keeps positions
_Finder = Callable[[str], Iterable[Claim]]
_IP = re.compile(
    r"(?<![\w.])\d{1,3}(?:\.\d{1,3}){3}(?!\w|\.\d)"
    r"|(?<![\w.])(?<![\da-f:]:)(?:[\da-f]{0,4}:){2,7}(?:\d{1,3}"
    r"(?:\.\d{1,3}){3}|[\da-f]{1,4}|(?<=::))(?![\w(]|:[\w:])",
    re.IGNORECASE,
)
_VERSION = re.compile(
    r"(?:\b(?:version|ver|v|release|build|firmware|section|(?:up|down)graded? to)[\"':= .]{0,4}|=="
    r"|[a-z][/@-]"
    r"(?<!\.com/))$",
    re.IGNORECASE,
)
_BEFORE_PASSWORD = re.compile(
    r"://[\w.%+-]*:[^\s/?=@\"',;|<>{}()\[\]]*$"
)  # as in user:password@host
_NO_MAILBOX = re.compile(r"git@.*|.*@\dx\..*|.*\.(?:js|css|service)", re.IGNORECASE)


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
        if "\n" in text or "}" in text:
            yield from self.answered(text, answers.statements(text))
        yield from self._recognized(text)

    def answered(self, text: str, statements: Iterable[answers.Statement]) -> Iterator[Claim]:
        """The values that open answers, read as if each came right after the name of what was asked
        for.
        """
        for lead, start, end in statements:
            for claim in self._recognized(lead + text[start:end]):
                first, last = claim.start - len(lead) + start, claim.end - len(lead) + start
                opens = start <= first <= start + 1  # it may be in quotes
                if opens and not (
                    claim.type == "SECRET" and answers.is_remark(text[first:last], text[start:end])
                ):
                    yield claim._replace(start=first, end=last)

    def _recognized(self, text: str) -> Iterator[Claim]:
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
    national = [
        *(
            stock.UkNinoRecognizer(),
            stock.EsNifRecognizer(),
            stock.EsNieRecognizer(),
            stock.ItFiscalCodeRecognizer(),
        ),
        *(
            stock.FiPersonalIdentityCodeRecognizer(),
            stock.SgFinRecognizer(),
            stock.InPanRecognizer(),
        ),
    ]
    return [
        _Recognizer("email", "@", _find_emails),
        _Recognizer("ip", r"\.\d+\.\d+\.\d|::|:\w+:\w+:\w+:", _find_ips),
        _Recognizer(
            "iban",
            r"\d(?<=[a-z]{2}\d)\d[ -]?\w{4}[ -]?\w{4}",
            partial(_find_stock, [stock.IbanRecognizer()], "IBAN"),
        ),
        _Recognizer(
            "national id",
            r"\d(?:\d{3}-?[a-z]\b|\d ?\d\d ?\d\d ?[a-d]\b|\d[a-z]\d{3}[a-z]\b|\d{5}[-+a]\d{3}\w\b)",
            partial(_find_stock, national, "GOV_ID"),
        ),
        _Recognizer(
            "digit run", r"\d(?:\D{0,3}\d){5}", partial(numbers.find_digit_runs, luhn=luhn)
        ),
        _Recognizer("named number", r"\d(?:\D{0,4}\d){3}", numbers.find_named_numbers),
        _Recognizer(
            "birth date",
            r"b(?:orn|irth|-?day|oren|urts)|d\.?o\.?b|naci|naiss|née? le",
            numbers.find_birth_dates,
        ),
        _Recognizer("address", r"\d", addresses.find_addresses),
        _Recognizer("postcode", r"zip|post(?:al)? ?code|plz", addresses.find_postcodes),
        _Recognizer("field", r"[:=<]", fields.find_fields),
        _Recognizer("vendor key", r"(?<![^ ])[^ ]{16}", credentials.find_vendor_keys),
        _Recognizer(
            "password",
            r"p(?:ass|w|in\b)|secret|token|key|c(?:red|v[vcn]|sc|ode|ontrase)|otp|senha|wachtw"
            r"|bearer|authoriz"
            r"|log(?:ged)? ?[io]n|sign ?in|identified|://| -|sig=|cookie|phrase|mnemonic",
            credentials.find_passwords,
        ),
    ]


def _find_stock(recognizers: Sequence[EntityRecognizer], type: str, text: str) -> Iterator[Claim]:
    """Run Presidio's own recognisers. Without a checksum, a value must be in capitals."""
    upper = text.translate(_ASCII_UPPER)
    for recognizer in recognizers:
        entities = recognizer.supported_entities
        for found in recognizer.analyze(upper, entities, None):  # type: ignore[arg-type]
            if text[found.start - 1 : found.start] in ("-", "_"):
                continue
            value = text[found.start : found.end]
            start = found.end - len(value.lstrip())
            if found.score == 1:
                yield Claim(start, found.end, type, Rank.CERTAIN)
            elif found.score >= 0.5 and value.isupper():
                yield Claim(start, found.end, type, Rank.SHAPE)


def _find_emails(text: str) -> Iterator[Claim]:
    """Not Presidio's, which would fetch a list of suffixes and miss internal domains."""
    for match in EMAIL.finditer(text):
        in_url = _BEFORE_PASSWORD.search(text, max(match.start() - 80, 0), match.start())
        if not in_url and not _NO_MAILBOX.fullmatch(match[0]):
            yield Claim(*match.span(), "EMAIL", Rank.CERTAIN)


def _find_ips(text: str) -> Iterator[Claim]:
    for match in _IP.finditer(text):
        value = match[0]
        if ":" in value:
            real = ip_address(value) and len(value) > 6 and any(map(str.isdigit, value))
        else:
            real = max(map(int, value.split("."))) < 256 and value != "0.0.0.0"  # noqa: S104
            real = real and not _VERSION.search(text[max(match.start() - 20, 0) : match.start()])
        if real:
            yield Claim(*match.span(), "IP", Rank.CERTAIN)
