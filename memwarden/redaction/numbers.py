"""Phones, cards, accounts, government numbers and birth dates: by shape, checksum and the words
beside them.
"""

import re
from collections.abc import Callable, Iterator

import phonenumbers

from memwarden.redaction.lexicon import plural_follows
from memwarden.redaction.spans import Claim, Rank

_REACH = 60  # characters before a number in which a cue counts
_MONTH = (
    r"(?:jan|feb|f[eé]v|m[aä]r|a[pvb]r|ma[yi]|ju[nil]|aug|ao[uû]|ago|sep|o[ck]t|nov|d[eéi][cz]"
    r"|ene)[a-zéû]{0,7}\b\.?"
)
_DAY = r"\d\d?(?:st|nd|rd|th|er|\.)?"
DATE = (
    rf"(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?(?!\d)|\d\d?[-/.]\d\d?[-/.](?:\d{{4}}|\d\d)(?!\d)|(?:19"
    rf"|20)\d\d[01]\d[0-3]\d\b"
    rf"|{_DAY}[ -]?(?:of |de )?{_MONTH}(?:,?[ -]?(?:de )?\d{{4}}\b|-\d\d\b|(?<!\.))"
    rf"|{_MONTH} (?:the )?{_DAY}(?:,? \d{{4}}\b|(?<!\.)\b)|{_MONTH},? \d{{4}}\b)"
)
_BIRTH_DATE = re.compile(
    r"\b(?:born|birth ?date|birth ?day|b-?day|date of birth|d\.?o\.?b|geboren|geburtsdatum"
    r"|naissance|née? le|nacimiento"
    r"|nacid[oa])\b(?:(?!\b(?:party|gift|order|sale|dinner|deliver|ship|updat|chang|verif|confirm"
    r"|died)|\. "
    r"(?!it\b))[^\d\n]){0,32}?"
    rf"(?<![\w-])({DATE}|(?<=birthday is )\d\d?/\d\d?\b)",
    re.IGNORECASE,
)
_THING_BORN = re.compile(
    r"\b(?:it|(?:project|idea|company|firm|business|start-?up|brand|product|app|service|platform"
    r"|site|website|tool"
    r"|library|language|feature|plan|concept|movement|initiative|campaign|organi[sz]ation"
    r"|foundation|team|band|club"
    r"|festival|tradition|nation|republic|internet|web|blog|podcast|game|protocol|standard)s?)"
    r" (?:was|were|is)(?: \w+ly| first)? $",
    re.IGNORECASE,
)
_DATE_THEN_BIRTH = re.compile(
    rf"(?<![\w-])({DATE}) (?:is (?:my|his|her|their) |\()(?:birth|date of birth|dob)", re.IGNORECASE
)

# Letters and digits in groups, as in "AB 12 34 56 C", "F162-8235" or "123.456.789-09".
IDENTIFIER = (
    r"#?(?:(?-i:[A-Z]{1,4}) (?=\d)|[A-Za-z]{1,6}[-_])?[A-Za-z]{0,9}\d[A-Za-z0-9]{0,24}+"
    r"(?:[-./][A-Za-z]{0,4}\d[A-Za-z0-9]{0,12}+| \d{2,7}+(?![\w:%]"
    r"|[.,/]\d\d?\b)){0,7}(?:[ -](?-i:[A-HJ-Z])\b)?"
)
_LINK = (
    r"(?:[ _-]?(?:number|num|no|nr|id|card|code|is|was|it's|reads|ending|ends"
    r"|in(?= \d{4}\b)|with|to|n[°º])\b\.?|'s|[ \"':=(?,-]|#(?= )){0,10}"
)
_GOV_ID = re.compile(
    r"\b(?:ssn|social security|social insurance|social|passport|reisepass|pasaporte|passeport"
    r"|driv(?:er'?s?'?"
    r"|ing) licen[cs]e"
    r"|licen[cs]e(?= n[uo])|dl|national (?:id|identity|insurance|identification)|(?:state"
    r"|government|gov|voter"
    r"|personal|emirates|citizen) id"
    r"|id(?:entity)? card|residence permit|green card|ni|nino|nhs|tax(?:payer)? (?:id"
    r"|identification|file|number"
    r"|code)|[ei]?tin|ein|sin|tfn|utr"
    r"|aadhaa?r|pan|cpf|dni|nie|nif|bsn|pesel|personnummer|cpr|steuer-?(?:id|nummer"
    r"|identifikationsnummer)"
    r"|personalausweis"
    r"|codice fiscale|medicare|medicaid|nric|curp|rfc(?= [a-z]{4})|rut|pps|ahv|insee"
    r"|sécurité sociale|hkid|cnic)\b"
    rf"{_LINK}({IDENTIFIER})",
    re.IGNORECASE,
)
_ACCOUNT = re.compile(
    r"\b(?:accounts?|acct?|a/c|konto(?:nummer)?|compte|cuenta|routing|sort code|bsb|mrn"
    r"|medical record|checking|savings"
    r"|(?:customer|client|member|membership|policy|patient|loyalty|subscriber|insurance"
    r"|frequent fl[yi]er)(?= n[uo]"
    r"| ?#)"
    rf"|(?:member|patient|insurance)(?= id))\b\.?{_LINK}({IDENTIFIER})",
    re.IGNORECASE,
)
_NO_ACCOUNT = re.compile(
    r"\d+[.,]\d\d?|\d{4}-\d\d-\d\d.*|\d\d?[/.]\d\d?[/.]\d{2,4}|(?:19|20)\d\d|\d+(?:st|nd|rd|th|k"
    r"|ms)"
)
_MISTYPED_IBAN = re.compile(
    rf"\biban\b{_LINK}([A-Z]{{2}}\d\d(?: ?(?=[A-Z]{{0,3}}\d"
    rf"|(?-i:[A-Z]{{4}}))[A-Z0-9]{{1,4}}){{3,8}})\b",
    re.IGNORECASE,
)

_START, _END = r"(?<![A-Za-z0-9_])(?<![A-Za-z0-9][-./])", r"(?![A-Za-z0-9_]|[-./]\d)"
_EXTENSION = r"(?:,? ?(?:x|ext\.?|extension) ?\d{1,6})?"
_CARD = re.compile(
    rf"{_START}(?<!\+)(?:\d{{12,19}}|\d{{4}}([ .-]{{1,2}})(?:\d{{6}}\1\d{{4,5}}"
    rf"|\d{{4}}\1\d{{4}}\1\d{{1,5}}"
    rf"(?:\1\d{{3}}(?= *(?:$|[^\w/ ])))?)){_END}"
)
_CODE_AFTER_CARD = re.compile(
    r"[ ,;|]{1,3}(?:(?:exp\w{0,7}|valid thru)[.:]? )?(?:0?[1-9]|1[0-2]) ?[/|-] ?(?:20)?\d\d[ ,;"
    r"|]{1,3}(\d{3,4})"
    r"(?![\w/-]|[.,]\d)",
    re.IGNORECASE,
)
_SSN = re.compile(rf"{_START}\d{{3}}-\d\d-\d{{4}}{_END}")
_NORTH_AMERICAN = re.compile(
    rf"{_START}(?<!\+)(?<!\+\d )(?<!\+\d\d )(?:(?:\+|00)?1[ .-]?)?(?:\(\d{{3}}\) ?-?\d{{3}}[ .-]?"
    rf"|\d{{3}}[.-]\d{{3}}[.-])\d{{4}}{_EXTENSION}(?![0-9_]|[-./]\d)",
    re.IGNORECASE,
)
_NOT_PHONES = re.compile(
    r"(?<![\d.-])(?<!\+\d\d )(?:(?:19|20)\d\d([-/.])[01]?\d\1[0-3]?\d"
    r"|[0-3]?\d([-/.])[0-3]?\d\2(?:19|20)\d\d)"
    r"(?![\d-]|\.\d)"
    r"|(?<!\d)\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[+-]\d\d:?\d\d\b)?"
    r"|(?<![\d.])\d{1,3}(?:,\d{3})+(?:\.\d+)?(?!\d)"
)
_RUN = re.compile(
    rf"{_START}(?P<number>(?:\(?\+ ?|\((?=\d{{1,5}}\)))?\d++(?>(?:(?:\)[ .-]?"
    rf"|[ .-]?\((?=\d{{1,5}}\))|[ ./-]| - "
    r"| / )\d++)*))"
    rf"{_EXTENSION}(?![A-Za-z0-9_%])",
    re.IGNORECASE,
)
_CUES = re.compile(
    r"(?<![a-z])(?:(?P<CARD>cards?|cc|ccn|visa|master ?card|amex|american express|discover|maestro"
    r"|jcb|diners|debit"
    r"|credit"
    r"|\w{0,6}karte|carte|tarjeta)"
    r"|(?P<PHONE>\w{0,6}phones?|t[eé]l|tel[eé]fono?|telefone|ph|mob|mobil[e]?|cell|celular|handy"
    r"|fax|desk|landline"
    r"|hotline|call(?:s|ed|ing|er|back)?"
    r"|dial(?:l?ed)?|ring|rang|text(?:s|ed)?|sms|messages? (?:to|on|me|at)|whatsapp|signal"
    r"|reach(?:ed|able)?"
    r"|contact|answer(?:s|ing)?|voicemail|msisdn"
    r"|(?:my|his|her|their|your|our|new|home|work|office|direct) (?:number|line))"
    r"|(?P<OTHER>orders?|invoices?|tickets?|tracking|ref|reference|ids?|sku|isbn|ean|upc|imei"
    r"|serial|version|build"
    r"|transaction|txn|po|case"
    r"|confirmation|booking|shipment|part|item|model|timestamp|ts|epoch|time|created|updated"
    r"|amount|total|balance"
    r"|price|size|bytes|count|port"
    r"|pid|job|run|trace|request|seed|offset|scores?|commit|doi|issue|batch|lot|rows|sum|values?"
    r"|numbers|code))"
    r"(?![a-z])",
    re.IGNORECASE,
)
_PHONE_BEFORE = re.compile(
    r"(?:phone|\btel|mobile|fax|desk|call me (?:at|on))(?: number| is)*[\s:.]+$", re.IGNORECASE
)
_PHONE_AFTER = re.compile(
    r"[ (-]{1,2}(?:office|fax|mobile|cell|home|work|phone|is my (?:number|phone|cell|mobile))\b",
    re.IGNORECASE,
)
_QUANTITY_AFTER = re.compile(
    r" ?(?:[€$£%]|(?:eur|usd|gbp|chf|kr|euros?|dollars|bytes|[kmg]b|ms|ns|rows|times|tokens|users"
    r"|people)\b)",
    re.IGNORECASE,
)
_OTHER_NUMBER = re.compile(
    r"\d+\.\d+|\d{1,3}(?:\.\d{1,3}){3}|(?:19|20)\d\d ?[-/] ?(?:19|20)\d\d|\d{5}-\d{4}|97[89]-.{13}"
    r"|\d\d?([-/.])\d\d?\1\d\d"
)
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(?:[ .]\d{3})+")
_DIGITS = re.compile(r"\d+")


def find_birth_dates(text: str) -> Iterator[Claim]:
    """Yield the dates that the words beside them call a birth date."""
    for pattern in (_BIRTH_DATE, _DATE_THEN_BIRTH):
        for match in pattern.finditer(text):
            born = match[0].lower().startswith("born")
            if not (born and _THING_BORN.search(text, max(match.start() - 40, 0), match.start())):
                yield Claim(*match.span(1), "BIRTH_DATE", Rank.CUED)


def find_named_numbers(text: str) -> Iterator[Claim]:
    """Numbers that only the words before them identify."""
    for pattern, type, fewest in (
        (_GOV_ID, "GOV_ID", 5),
        (_ACCOUNT, "ACCOUNT", 4),
        (_MISTYPED_IBAN, "IBAN", 8),
    ):
        for match in pattern.finditer(text):
            quantity = _NO_ACCOUNT.fullmatch(match[1]) or _QUANTITY_AFTER.match(text, match.end())
            if count_digits(match[1]) >= fewest and not quantity:
                yield Claim(*match.span(1), type, Rank.CUED)


def find_digit_runs(text: str, luhn: Callable[[str], bool]) -> Iterator[Claim]:
    """The fixed shapes first.

    Each is blanked when found, so that the looser search for phones cannot run into it.
    """
    rest = _NOT_PHONES.sub(lambda match: "\0" * len(match[0]), text)
    for pattern in (_CARD, _SSN, _NORTH_AMERICAN):
        characters = list(rest)
        for match in pattern.finditer(rest):
            cue = _cue(text, match.start())
            if pattern is _CARD:
                claim = _card(match, cue, luhn)
            elif cue == "OTHER" and match[0][0] not in "(+":
                claim = None
            else:
                claim = Claim(
                    *match.span(),
                    "GOV_ID" if pattern is _SSN and cue != "PHONE" else "PHONE",
                    Rank.SHAPE,
                )
            if claim:
                characters[claim.start : claim.end] = "\0" * (claim.end - claim.start)
                yield claim
                code = _CODE_AFTER_CARD.match(text, claim.end) if claim.type == "CARD" else None
                if code and not _QUANTITY_AFTER.match(text, code.end()):
                    yield Claim(*code.span(1), "SECRET", Rank.CUED)
        rest = "".join(characters)
    for match in _RUN.finditer(rest):
        yield from _phones(text, match)


def count_digits(text: str) -> int:
    """Return how many digits the text has."""
    return sum(map(str.isdigit, text))


def _cue(text: str, position: int, most_words: int = _REACH) -> str | None:
    """What the nearest telling word before a number calls it.

    A word for other things counts only right before it.
    """
    before = text[max(position - _REACH, 0) : position]
    for match in reversed(list(_CUES.finditer(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", before)))):
        between = match.string[match.end() :]
        if match.lastgroup != "OTHER":
            return match.lastgroup if len(re.findall(r"[^\W\d]+", between)) <= most_words else None
        if re.fullmatch(r"(?>(?:[\W_]|number|num|no|nr|is|was|of|at|ms)*)", between, re.IGNORECASE):
            return "OTHER"
    return None


def _card(match: re.Match[str], cue: str | None, luhn: Callable[[str], bool]) -> Claim | None:
    digits = "".join(_DIGITS.findall(match[0]))
    valid = luhn(digits)
    if cue == "CARD":
        if valid:
            return Claim(*match.span(), "CARD", Rank.CERTAIN)
        if len(digits) > 13 or digits[0] != "1":
            return Claim(*match.span(), "CARD", Rank.CUED)
    has_issuer_prefix = (
        digits[0] in "3456"
        or "2221" <= digits[:4] <= "2720"
        or (len(digits) == 15 and digits[:4] in ("1800", "2131"))
    )
    too_short = len(digits) < 13 or (cue == "PHONE" and len(digits) == 13)
    if valid and has_issuer_prefix and cue != "OTHER" and not too_short:
        return Claim(*match.span(), "CARD", Rank.CERTAIN)
    return None


def _phones(text: str, match: re.Match[str]) -> Iterator[Claim]:
    number, (start, end) = match["number"], match.span()
    digits = count_digits(number)
    if (
        digits < 6
        or _QUANTITY_AFTER.match(text, end)
        or text[start - 1 : start] in ("$", "€", "£", "#")
    ):
        return
    counted = _THOUSANDS.fullmatch(number) and (
        plural_follows(text, end) or number.endswith("00 000")
    )
    if counted and not _PHONE_BEFORE.search(text, max(start - 20, 0), start):
        return
    cue = _cue(text, start, 3 if number.isdigit() else _REACH) or (
        "PHONE" if _PHONE_AFTER.match(text, end) else None
    )
    international = number.lstrip("(").startswith("+")
    if digits > 15:  # several numbers in a row
        if cue == "PHONE" or international:
            yield from _split_phones(number, start)
    elif international:
        if digits > 7 and not re.fullmatch(r"\+\d{1,3}\.\d{4,7}|\+\d+\.\d\d?", number):
            yield Claim(start, end, "PHONE", Rank.CUED)
    elif digits == 6 or _OTHER_NUMBER.fullmatch(
        number
    ):  # only a cue right beside it makes this a phone
        beside = _PHONE_BEFORE.search(text, max(start - 20, 0), start) or _PHONE_AFTER.match(
            text, end
        )
        if beside or (
            cue == "PHONE" and re.fullmatch(r"\d\d \d\d \d\d|0\d+\.\d{5,}|\d{5}-\d{4}", number)
        ):
            yield Claim(start, end, "PHONE", Rank.SHAPE)
    elif cue != "OTHER":
        if cue == "PHONE" and not (
            number.isdigit() and digits in (10, 13) and number[0] == "1" and number[1] in "5678"
        ):
            yield Claim(start, end, "PHONE", Rank.SHAPE)
        elif _is_written_like_a_phone(number, digits) and text[start - 1 : start] not in ("=", "/"):
            yield Claim(start, end, "PHONE", Rank.LOOSE)


def _split_phones(run: str, offset: int) -> Iterator[Claim]:
    """Cut a run of several phone numbers wherever enough digits have gathered."""
    start = 0
    end = 0
    digits = 0
    for group in re.finditer(r"\S+", run):
        digits += count_digits(group[0])
        end = group.end()
        needed = 10
        if run[start] in "+0":
            needed = 11
        if digits >= needed:
            yield Claim(offset + start, offset + end, "PHONE", Rank.SHAPE)
            start = min(end + 1, len(run) - 1)
            digits = 0
    if digits >= 7:
        yield Claim(offset + start, offset + end, "PHONE", Rank.SHAPE)


def _is_written_like_a_phone(number: str, digits: int) -> bool:
    groups = _DIGITS.findall(number)
    if len(groups) == 1:
        if number.startswith(("06", "07")) and digits in (
            10,
            11,
        ):  # a mobile number in much of Europe
            return True
        return (
            digits in (10, 11)
            and phonenumbers.is_valid_number(phonenumbers.parse("+1" + number[-10:]))
            and number[:-10] in ("", "1")
        )
    if sum(len(group) == 1 for group in groups) > 1 or _THOUSANDS.fullmatch(number):
        return False
    if "(" in number or (number[0] == "0" and digits > 8):
        return True
    sizes = [len(group) for group in groups]
    return sizes in ([3, 3, 4], [1, 3, 3, 4], [3, 4, 4]) or (
        sizes == [3, 4] and number.startswith("555-")
    )
