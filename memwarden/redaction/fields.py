"""Values that are known by their field's name: in JSON, YAML, XML, URLs, logs and tables."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from memwarden.redaction import labels as words
from memwarden.redaction.coordinates import DEGREES
from memwarden.redaction.credentials import is_secret_value, trim
from memwarden.redaction.cues import count_digits
from memwarden.redaction.dates import DATE
from memwarden.redaction.lexicon import (
    PARTICLES,
    SUFFIXES,
    TITLES,
    is_ordinary,
    is_product,
    word_set,
)
from memwarden.redaction.spans import Claim, Rank
from memwarden.redaction.text import PLACEHOLDER, fold

_NUMBER = r"(?: (?:number|num|no|nr))"
_KEY_NAMES = {
    "PASSWORD": r"\w*password|\w*passwd|pass ?phrase|passcode|pwd|pw|^pass|pin(?: code)?|cvv|cvc"
    r"|otp|(?:db|user|smtp|admin|mail|redis|mysql|ftp) pass",
    "KEY": r"\w*secret|(?<!page )(?<!next )(?<!continuation )(?<!sync )\w*token|credentials?"
    r"|\w*apikey|auth|session ?id|(?:api|secret|access|private|account|auth|app|client|signing"
    r"|encryption|master|licen[cs]e|subscription|shared) ?key(?: base)?",
    "PERSON": r"(?:first|last|given|family|middle|maiden|sur|fore|nick|f|l) ?name",
    "FULL_NAME": r"(?:full|legal|real|customer|patient|employee|contact|holder|guest|passenger"
    r"|recipient|sender) ?name|card ?holder",
    "NAME": r"^name|display name|customer|author|owner|assignee|contact|patient|recipient|sender"
    r"|manager|reporter|attn",
    "PHONE": rf"(?:\w{{0,6}}phone|mobile|cell|tel|telefon|fax|msisdn|whatsapp){_NUMBER}?"
    r"|phonenumber",
    "BIRTH_DATE": r"dob|birth ?(?:date|day)|date ?of ?birth|born(?: on)?|geburtsdatum",
    "GOV_ID": r"(?:ssn|social security|passport|national (?:id|insurance)|nino|nhs|tax id|tin"
    rf"|driver ?s? licen[cs]e|aadhaar|cpf|dni|bsn|pesel){_NUMBER}?",
    "CARD": rf"(?:card|cc|pan){_NUMBER}?|cardnumber",
    "IBAN": r"iban",
    "ACCOUNT": rf"(?:account|acct|routing)(?:{_NUMBER}| id)?|(?:customer|member|policy){_NUMBER}"
    r"|sort code|mrn",
    "ADDRESS": r"(?:street|address|addr)(?: line)? ?[12]?|line ?1",
    "POSTCODE": r"zip(?: ?code)?|post(?:al)? ?code",
    "COORDINATE": r"^lat|^lng|^lon|latitude|longitude",
    "LOCATION": r"city|town|hometown|birthplace|place of birth",
}
# The labels of prose, in any language. These count only as the whole name of a field.
_LABELS = {
    "PASSWORD": rf"(?!clave$)(?:{words.PASSWORD})",  # "clave" is also any key
    "PHONE": words.PHONE,
    "BIRTH_DATE": rf"(?:\w+ )?(?:d[eia] )?(?:{words.BIRTH})",
    "GOV_ID": words.GOV_ID,
    "PLATE": words.PLATE,
    "ACCOUNT": words.ACCOUNT,
}


def _by_kind(names: dict[str, str]) -> str:
    return "|".join(f"(?P<{kind}>{pattern})" for kind, pattern in names.items())


_KEYS = re.compile(rf"(?:^| )(?:{_by_kind(_KEY_NAMES)})$")
_LABEL = re.compile(
    rf"(?:(?:{words.NUMBER}) (?:d[eio] )?)?(?:{_by_kind(_LABELS)})(?: ?(?:{words.NUMBER}))?"
)
# "passwords", "password2" and "password confirmation" hold what "password" does.
_ANOTHER = re.compile(
    r"(password|api ?key|phone|(?<= )number|ssn|iban)(?:s| ?\d| confirm(?:ation)?| repeat)$"
)
_NAMING = ("name", "key", "field")
_NAMED_VALUE = re.compile(
    rf"\b(?:{'|'.join(_NAMING)})[\"']?: ?[\"']?"
    rf"([\w .-]{{1,60}}+)[\"']?[,\s]{{1,40}}[\"']?value[\"']?: ?",
    re.IGNORECASE,
)
_ITEM = re.compile(r"[\[,]\s{0,40}(?:\"([^\"\n]{1,200})\"|'([^'\n]{1,200})')")
_ASSIGNMENT = re.compile(
    r"(?<![\w.-])([^\W\d][\w.-]{0,60}+)[\"'`\]]{0,2}[ \t]{0,8}"
    r"(?::=|=>|:(?!//|:)|=(?!=))[ \t]{0,16}"
)
_MARKUP = re.compile(
    r"<(?P<tag>[\w:-]{1,40})(?:\s[^<>]{0,120}?\b(?:class|id|name|itemprop)=[\"']"
    r"(?P<named>[\w -]{1,40})[\"'])?[^<>]{0,120}>(?P<value>[^<>]{1,200})(?=</)"
    r"|\b(?:name|key)=[\"'](?P<input>[\w.-]{1,40})[\"'][^<>]{0,80}?\b(?:value"
    r"|content)=[\"'](?P<given>[^\"'<>]{1,200})"
)
_VALUE = re.compile(r"\"((?:[^\"\n]|\"(?=\w)){0,4096})\"|'([^'\n]{0,4096})'|([^\s&;]{1,4096})")
_LINE = re.compile(r"[^\n,;|<>&\"(){}=:]{1,80}(?<!\s)(?![^\s,;|<>&\"(){}]*[=:])")
_SHAPES = {
    "PHONE": (re.compile(r"\(?\+?\d[\d ()./-]{4,22}\d(?: ?(?:x|ext\.?) ?\d{1,6})?"), 6),
    "BIRTH_DATE": (re.compile(DATE, re.IGNORECASE), 1),
    "CARD": (re.compile(r"\d[\d -]{10,22}\d"), 12),
    "IBAN": (re.compile(r"[A-Za-z]{2}\d\d[A-Za-z0-9 ]{10,38}"), 8),
    "GOV_ID": (re.compile(r"[A-Za-z0-9][A-Za-z0-9 ./-]{3,30}"), 5),
    "ACCOUNT": (re.compile(r"#?[A-Za-z0-9][\w -]{2,30}"), 4),
    "POSTCODE": (re.compile(r"[A-Za-z0-9][A-Za-z0-9 -]{2,9}"), 2),
    "COORDINATE": (re.compile(DEGREES), 4),
    "PLATE": (re.compile(r"\w[\w -]{3,11}"), 1),
}
_TYPE_OF_KIND = {"POSTCODE": "ADDRESS", "COORDINATE": "ADDRESS", "PLATE": "GOV_ID"}
_EMPHASISED = re.compile(r"(\*\*|`)(.+)\1")
_NAME = re.compile(r"[^\W\d_]+(?:(?:[ '+-]|[.,] )[^\W\d_]+){0,6}\.?")
_TITLE = re.compile(rf"(?:{'|'.join(TITLES)})\.? ", re.IGNORECASE)
_NOT_A_VALUE = word_set(
    "null none nil unknown undefined string str text true false required optional n/a na name test"
)
_DELIMITERS = ",;\t|"
_CELLS = {
    mark: re.compile(rf" *(?:\"((?>(?:[^\"]|\"\")*))\" *|([^{mark}]*))(?:[{mark}]|$)")
    for mark in _DELIMITERS
}


def kind_of(key: str) -> str | None:
    """Return the kind of value that a field's name announces, if any."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", key[-80:]).lower().strip()
    match = _KEYS.search(_ANOTHER.sub(r"\1", spaced))
    if match is None and not is_ordinary(spaced):  # "social" and "savings" may hold anything
        match = _LABEL.fullmatch(spaced)
    if match is None:
        return None
    return match.lastgroup


def with_named_values(texts: Sequence[str], labels: Sequence[str | None]) -> list[str | None]:
    """The labels, where the value in {"name": "DB_PASSWORD", "value": ...} goes by that name."""
    named = list(labels)
    labelled = [index for index, label in enumerate(labels) if label]
    for left, right in pairwise(labelled):
        is_pair = str(labels[left]).lower() in _NAMING and str(labels[right]).lower() == "value"
        if is_pair and kind_of(texts[left]):
            named[right] = texts[left]
    return named


def field_claims(
    kind: str | None, text: str, start: int, end: int, quoted: bool = True
) -> Iterator[Claim]:
    """A claim on `text[start:end]`, the whole value of a field, if it is fit to be of that kind."""
    value = text[start:end].strip()
    emphasised = _EMPHASISED.fullmatch(value)
    if emphasised:
        value = emphasised[2]
    if not kind or not value or PLACEHOLDER in value or value.lower() in _NOT_A_VALUE:
        return
    start = text.index(value, start)
    end = start + len(value)
    if kind in ("PASSWORD", "KEY"):
        if _is_secret(kind, value, quoted):
            yield Claim(start, end, "SECRET", Rank.SECRET)
    elif kind in _SHAPES:
        length = _length_in_shape(kind, value)
        if length:
            yield Claim(start, start + length, _TYPE_OF_KIND.get(kind, kind), Rank.CUED)
    elif kind == "ADDRESS":
        if quoted and _is_address(value):
            yield Claim(start, end, "ADDRESS", Rank.LOOSE)
    elif _is_name(kind, value, quoted):
        title = _TITLE.match(value)
        if title:
            start += title.end()
        if kind != "LOCATION":
            kind = "PERSON"
        yield Claim(start, end, kind, Rank.SHAPE)


def _length_in_shape(kind: str, value: str) -> int:
    """Return how much of the value has the shape of its kind. Only a date may go on, to a time."""
    shape, fewest_digits = _SHAPES[kind]
    match = shape.fullmatch(value)
    if kind == "BIRTH_DATE":
        match = shape.match(value)
    if match is None or count_digits(value) < fewest_digits:
        return 0
    return match.end()


def _is_address(value: str) -> bool:
    if len(value) >= 160 or re.search(r"[@:]|\d\.\d", value):
        return False
    return " " in value and count_digits(value) > 0


def _is_secret(kind: str, value: str, quoted: bool) -> bool:
    if not is_secret_value(value, quoted):
        return False
    if kind == "PASSWORD":
        return len(value) > 2
    if is_ordinary(value.lower()) or re.fullmatch(r"[A-Z_]+", value):
        return False
    return len(value) > 5 and " " not in value


def _is_name(kind: str, value: str, quoted: bool) -> bool:
    if not _NAME.fullmatch(value) or not (quoted or value[0].isupper()):
        return False
    unusual = []  # for each word of the name
    for word in re.findall(r"[^\W\d_]{2,}", fold(value)):
        if word not in PARTICLES | TITLES | SUFFIXES:
            unusual.append(not is_ordinary(word) and not is_product(word))
    if kind == "NAME":  # products, tools and firms have names too
        return len(unusual) > 1 and all(unusual) and " " in value and not value.islower()
    if kind == "FULL_NAME":
        return any(unusual) and (quoted or all(unusual))
    return len(unusual) < 4 and (quoted or len(unusual) == 1 or all(unusual))


def find_fields(text: str) -> Iterator[Claim]:
    """Yield the values of assignments and JSON keys whose name gives their kind."""
    claimed_to = 0
    for match in _ASSIGNMENT.finditer(text):
        if match.start() < claimed_to:
            continue
        before = text[max(match.start() - 26, 0) : match.start()]
        words_before = "".join(re.findall(r"(?:[A-Za-z']{1,12} ){1,2}$", before))
        kind = kind_of(words_before + match[1]) or kind_of(match[1])
        for claim in _assigned(kind, text, match):
            claimed_to = claim.end
            yield claim
    for match in _NAMED_VALUE.finditer(text):
        yield from _assigned(kind_of(match[1]), text, match)


def find_in_markup(text: str) -> Iterator[Claim]:
    """Yield the values of XML and HTML elements whose tag, class or name gives their kind."""
    for match in _MARKUP.finditer(text):
        kind = kind_of(match["named"] or "") or kind_of(match["input"] or match["tag"])
        yield from field_claims(kind, text, *match.span(match.lastgroup or 0))


def _assigned(kind: str | None, text: str, key: re.Match[str]) -> Iterator[Claim]:
    """Yield the claims on the value that follows a key."""
    if not kind:
        return
    start = key.end()
    value = _VALUE.match(text, start)
    if value is None:
        return
    if value[3] is None:  # in quotes
        yield from field_claims(kind, text, start + 1, value.end() - 1)
    elif _ITEM.match(text, start):  # a list of strings
        item = _ITEM.match(text, start)
        while item:
            yield from field_claims(kind, text, *item.span(item.lastindex or 0))
            item = _ITEM.match(text, item.end())
    elif kind in ("PASSWORD", "KEY"):
        yield from _unquoted_secret(kind, text, key, value)
    elif kind in _SHAPES and kind != "BIRTH_DATE":
        end = start + len(trim(value[3].split(",")[0]))
        # A number with spaces in it is left to the other recognisers.
        if not re.match(r" \(?\d", text[end : end + 3]):
            yield from field_claims(kind, text, start, end)
    else:
        line = _LINE.match(text, start)
        if line:
            sentence = line[0].split(". ")[0].rstrip(".")
            in_url = text[key.start() - 1 : key.start()] in ("?", "&")
            yield from field_claims(kind, text, start, start + len(sentence), quoted=in_url)


def _unquoted_secret(
    kind: str, text: str, key: re.Match[str], value: re.Match[str]
) -> Iterator[Claim]:
    word = value[3]
    if not _EMPHASISED.fullmatch(word):
        word = trim(re.split(r",(?=[\"']|\w+=)", word, maxsplit=1)[0])
    after = text[value.end() : value.end() + 2]
    is_english = not re.search(words.PASSWORD, text[max(key.start() - 12, 0) : key.end()].lower())
    is_word = is_ordinary(word.lower()) or (word.isalpha() and not is_english)
    if ":" in key[0] and is_word and re.match(r" \w", after):
        return  # prose
    if "=" in key[0] and key[1].islower() and word.lower() in key[1].lower():
        return  # code, as in password=password
    is_literal = key[1].isupper() and "_" in word and word.islower()
    yield from field_claims(kind, text, key.end(), key.end() + len(word), quoted=is_literal)


def _is_column_name(cell: str) -> bool:
    is_few_words = re.fullmatch(r"[\w#./-]{0,40}(?: [\w#./-]{1,20}){0,2}", cell.strip("*`"))
    return bool(is_few_words) and count_digits(cell) < 2


def find_columns(text: str) -> Iterator[Claim]:
    """The cells of tables whose header names a kind of value."""
    for _, row in _table_lines(text):
        for kind, cell in row:
            if kind and not re.fullmatch(r"[ :-]*", text[slice(*cell)]):
                yield from field_claims(kind, text, *cell)


def last_header(text: str) -> str:
    """The header that `find_columns` would apply to a row after this text, or an empty string."""
    header = ""
    for line, row in _table_lines(text):
        if not row:
            header = line
    return header


def _table_lines(text: str) -> Iterator[tuple[str, list[tuple[str | None, tuple[int, int]]]]]:
    """Each row with the kinds and places of its cells, and each header, with none."""
    kinds: list[str | None] = []
    delimiter = ","
    for line in re.finditer(r"[^\r\n]+", text):
        if kinds:
            cells = _cells(text, line, delimiter)
            if len(cells) == len(kinds):
                yield line[0], list(zip(kinds, cells, strict=True))
                continue
        if len(line[0]) >= 2000:
            continue
        commonest = max(_DELIMITERS, key=line[0].count)
        if commonest not in line[0]:
            continue
        names = [text[start:end].strip() for start, end in _cells(text, line, commonest)]
        if not all(map(_is_column_name, names)):
            continue
        named_kinds = list(map(kind_of, names))
        if any(named_kinds):
            kinds = named_kinds
            delimiter = commonest
            yield line[0], []


def _cells(text: str, line: re.Match[str], delimiter: str) -> list[tuple[int, int]]:
    cells = []
    for cell in _CELLS[delimiter].finditer(text, *line.span()):
        cells.append(cell.span(cell.lastindex or 0))
    if not line[0].endswith(delimiter):
        cells.pop()  # the empty match at the end of the line
    return cells
