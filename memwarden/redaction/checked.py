"""Values that a checksum or a strict form decides, by Presidio's own recognisers.

One number in ten passes a check digit by chance. So a plain run of digits counts by itself only
where the check is stronger than that, and otherwise needs one of the recogniser's context words.
"""

import re
import string
from collections.abc import Callable, Iterator

from presidio_analyzer import PatternRecognizer
from presidio_analyzer import predefined_recognizers as stock

from memwarden.redaction import labels
from memwarden.redaction.cues import cue_before, unit_follows
from memwarden.redaction.spans import Claim, Rank

_ASCII_UPPER = str.maketrans(string.ascii_lowercase, string.ascii_uppercase)  # keeps positions
_CONTEXT_REACH = 40
_TELLING_SCORE = 0.5  # of a pattern that Presidio trusts without a checksum
_ALWAYS = re.compile(r".").search
_NEVER = re.compile(r"(?!)").search
_GROUPED = re.compile(r"\d[ +-]\d").search
_HYPHENATED = re.compile(r"-").search


def _has_few_repeats(value: str) -> bool:
    """In the first ten digits of a German tax id, only one digit repeats, at most three times."""
    return len(set(value[:10])) in (8, 9)


# Each recogniser, with the test that a value must pass to count without a context word.
_NATIONAL_IDS = (
    (stock.UkNinoRecognizer, _ALWAYS),
    (stock.UkDrivingLicenceRecognizer, _ALWAYS),
    (stock.EsNifRecognizer, _ALWAYS),
    (stock.EsNieRecognizer, _ALWAYS),
    (stock.ItFiscalCodeRecognizer, _ALWAYS),
    (stock.FiPersonalIdentityCodeRecognizer, _ALWAYS),
    (stock.SgFinRecognizer, _ALWAYS),
    (stock.InPanRecognizer, _ALWAYS),
    (stock.UsMbiRecognizer, _ALWAYS),
    (stock.DeSocialSecurityRecognizer, _ALWAYS),
    (stock.DeHealthInsuranceRecognizer, _ALWAYS),
    (stock.DeIdCardRecognizer, _ALWAYS),
    (stock.DePassportRecognizer, _ALWAYS),
    (stock.MedicalLicenseRecognizer, _ALWAYS),
    (stock.DeTaxIdRecognizer, _has_few_repeats),
    (stock.PlPeselRecognizer, _ALWAYS),
    (stock.TrNationalIdRecognizer, _ALWAYS),
    (stock.ZaIdNumberRecognizer, _ALWAYS),
    (stock.KrRrnRecognizer, _GROUPED),
    (stock.KrFrnRecognizer, _GROUPED),
    (stock.SePersonnummerRecognizer, _GROUPED),
    (stock.InAadhaarRecognizer, _GROUPED),
    (stock.AuMedicareRecognizer, _GROUPED),
    (stock.UsItinRecognizer, _GROUPED),
    (stock.CaSinRecognizer, _HYPHENATED),
    (stock.AuTfnRecognizer, _NEVER),
    (stock.NhsRecognizer, _NEVER),
    (stock.UsNpiRecognizer, _NEVER),
    (stock.ThTninRecognizer, _NEVER),
    (stock.NgNinRecognizer, _NEVER),
)
_FORMS_THAT_PRESIDIO_LACKS = re.compile(
    r"[1-8]\d{5}(?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d{4}[\dX]"  # China's resident id
    r"|\d{3}\.\d{3}\.\d{3}-\d\d"  # Brazil's CPF
    r"|\d{3}-\d{3}-\d{3} \d\d"  # Russia's SNILS
    r"|[12] \d\d [01]\d \d[\dAB] \d{3} \d{3}(?: \d\d)?"  # France's NIR
)
_JOINED_BEFORE = re.compile(r"(?:[A-Za-z0-9_+-]|\d[ .,/])$")
_JOINED_AFTER = re.compile(r"[A-Za-z0-9_]|[ .,/-]\d")
_ETHEREUM = re.compile(r"\b0x[0-9a-fA-F]{40}\b")
_NO_DEVICE = re.compile(r"[\d.]+|(?:00[:-]?)+")


class _Scheme:
    """One kind of national id. Presidio's `analyze` is too slow to call for each on every text."""

    def __init__(
        self, recognizer: PatternRecognizer, enough_alone: Callable[[str], object]
    ) -> None:
        self._recognizer = recognizer
        self._patterns = []
        has_checksum = type(recognizer).validate_result is not PatternRecognizer.validate_result
        for pattern in recognizer.patterns:  # type: ignore[has-type]
            if has_checksum or pattern.score >= _TELLING_SCORE:
                compiled = re.compile(pattern.regex.replace("(?i)", ""))
                self._patterns.append((compiled, pattern.score))
        self._enough_alone = enough_alone
        words = [re.escape(word) for word in recognizer.context if len(word) > 2]
        self._context = re.compile(labels.whole("|".join(words)), re.IGNORECASE)

    def claims(self, text: str, upper: str) -> Iterator[Claim]:
        for pattern, score in self._patterns:
            for match in pattern.finditer(upper):
                start = match.end() - len(match[0].lstrip())
                end = match.end()
                rank = self._rank(text[start:end], score)
                if rank and self._is_meant(text, start, end):
                    yield Claim(start, end, "GOV_ID", rank)

    def _rank(self, value: str, score: float) -> Rank | None:
        """Without a checksum, a value must have a telling form and be in capitals."""
        if self._recognizer.invalidate_result(value.upper()):
            return None
        is_valid = self._recognizer.validate_result(value.upper())
        if is_valid:
            return Rank.CERTAIN
        if is_valid is None and score >= _TELLING_SCORE and value == value.upper():
            return Rank.SHAPE
        return None

    def _is_meant(self, text: str, start: int, end: int) -> bool:
        value = text[start:end]
        if not _stands_alone(text, start, end):
            return False
        if self._context.search(text, max(start - _CONTEXT_REACH, 0), start):
            return True
        if not self._enough_alone(value):
            return False
        letters = sum(map(str.isalpha, value))
        return letters > 2 or cue_before(text, start, 3) is None or value[-1].isalpha()


class CheckedValues:
    """Finds IBANs, national ids, wallets and MAC addresses."""

    def __init__(self) -> None:
        self._schemes = [_Scheme(recognizer(), alone) for recognizer, alone in _NATIONAL_IDS]
        self._iban = stock.IbanRecognizer()
        self._bitcoin = stock.CryptoRecognizer()
        self._mac = stock.MacAddressRecognizer()

    def national_ids(self, text: str) -> Iterator[Claim]:
        """Yield the numbers that states give to people."""
        upper = text.translate(_ASCII_UPPER)
        for scheme in self._schemes:
            yield from scheme.claims(text, upper)
        for match in _FORMS_THAT_PRESIDIO_LACKS.finditer(upper):
            if _stands_alone(text, *match.span()) and cue_before(text, match.start()) != "OTHER":
                yield Claim(*match.span(), "GOV_ID", Rank.SHAPE)

    def ibans(self, text: str) -> Iterator[Claim]:
        """Yield the IBANs whose checksum holds."""
        for start, end in _found_by(self._iban, text.translate(_ASCII_UPPER)):
            if not text.endswith(("-", "_"), 0, start):
                yield Claim(start, end, "IBAN", Rank.CERTAIN)

    def wallets(self, text: str) -> Iterator[Claim]:
        """Yield Bitcoin and Ethereum addresses, as accounts."""
        for start, end in _found_by(self._bitcoin, text):
            yield Claim(start, end, "ACCOUNT", Rank.CERTAIN)
        for match in _ETHEREUM.finditer(text):
            yield Claim(*match.span(), "ACCOUNT", Rank.SHAPE)

    def mac_addresses(self, text: str) -> Iterator[Claim]:
        """Yield hardware addresses, with the type of network addresses."""
        for start, end in _found_by(self._mac, text):
            is_in_fingerprint = re.search(r"\b\w\w[:-]$", text[max(start - 4, 0) : start])
            goes_on = re.match(r"[:-]\w\w\b", text[end : end + 4])
            if not (is_in_fingerprint or goes_on or _NO_DEVICE.fullmatch(text, start, end)):
                yield Claim(start, end, "IP", Rank.CERTAIN)


def _found_by(recognizer: PatternRecognizer, text: str) -> Iterator[tuple[int, int]]:
    for found in recognizer.analyze(text, recognizer.supported_entities):
        yield found.start, found.end


def _stands_alone(text: str, start: int, end: int) -> bool:
    """Whether the range is a whole value, and neither a part of a longer one nor an amount."""
    before = text[max(start - 2, 0) : start]
    after = text[end : end + 2]
    if not text[start].isdigit() or not text[end - 1].isdigit():
        before = before.rpartition(" ")[2].rpartition(",")[2]  # its letters set it apart
        after = after[:1]
    if _JOINED_BEFORE.search(before) or _JOINED_AFTER.match(after):
        return False
    return not unit_follows(text, end)
