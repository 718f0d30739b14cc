"""The one rule for reading identifiers as people type or paste them.

Line breaks, tabs and semicolons always separate. A comma or a slash does so only beside something
that is plainly an identifier of its own, such as an e-mail address or a whole phone number. So
"Novak, Hannah", "12 Mill Road, Leeds", "030 / 1234567" and "auth0|5f7c" each stay in one piece.
"""

import re
import unicodedata
from collections.abc import Iterable

_SHORTEST = 2
_FEWEST_PHONE_DIGITS = 7
_WHOLE_PHONE_DIGITS = 10
_MOST_PHONE_DIGITS = 17

_LINE = re.compile(r"(?:&#?\w{2,8};|[^\n\r\t\v\f\x85\u2028\u2029;；])+")  # "&eacute;" ends no line
_BAR = re.compile(r" [|•] ")
_SLASH = re.compile(r" / ")
_COMMA = re.compile(r"[,，、]")
_DELIMITERS = r"""\s,，、/|:<>()\[\]"“”„‘«»–—@"""
_EMAIL = re.compile(
    rf"(?<![^{_DELIMITERS}])(?:'?mailto:|')?"
    rf"([^{_DELIMITERS}'][^{_DELIMITERS}]{{0,63}}@(?:[^{_DELIMITERS}.]{{1,63}}\.){{1,8}}[\w-]{{2,63}})"
    r"(?:\?(?:subject|body|cc)=[^\s>)]*)?",
    re.IGNORECASE,
)
_PHONE = re.compile(r"\(?\+?\d[\d\s()./‐-―-]*(?:(?:x|ext\.?) ?\d{1,6})?", re.IGNORECASE)
_NAME_THEN_PHONE = re.compile(r"([^\d+(<]+) [(<]?(\+\d[^>]*|0\d[^>]*)>?")
_NAME_THEN_ID = re.compile(r"([^\d,(<]+ [^\d,(<]+)(?:, | / | [(<])([^\W\d][\w-]{0,63}\d)[)>]?")
_LABELS = (
    r"(?:full |customer |user )?(?:name|id)|nom|nombre|nome|naam|e-?mail(?: address)?|mail|courriel"
    r"|correo|t[eé]l(?:[eé](?:phone|fono?|foon))?\.?|phone(?: number)?|mobile?|handy|fax"
    r"|address|adresse|from|to|cc|reply-to|von|an|de|van"
)
_LABEL = re.compile(rf"(?:^|(?<=[,/] ))(?:(?:{_LABELS}) ?:(?: |$)|tel:(?=[+\d]))", re.IGNORECASE)
_JOINERS = frozenset(["and", "or", "und", "oder", "et", "ou", "en", "of", "oppure", "lub", "och"])
_PAIRS = ('""', "''", "“”", "„“", "‘’", "«»", "<>", "()", "[]", "``")
_AROUND_AN_EMAIL = " ,，、/|:&<>–—-"

# What people put in a cell that has no value. They are compared by their letters alone.
_PLACEHOLDERS = """
    n/a, n.n., tbc, tbd, tba, none, null, nan, undefined, unknown, not known, not given, missing,
    not provided, not available, not applicable, not specified, not stated, not set, no data, blank,
    empty, pending, unspecified, unavailable, to be confirmed, to be determined, to be advised,
    no name, no email, no phone, none given, see above, same as above, ditto, anonymous, redacted,
    k.A., keine Angabe, keine Angaben, keine, unbekannt, nicht bekannt, nicht angegeben, entfällt,
    nicht vorhanden, n.v., s.o., inconnu, inconnue, néant, aucun, aucune, non renseigné, n.c.,
    non communiqué, non disponible, sans objet, à confirmer, n.d., desconocido, desconocida,
    ninguno, ninguna, no aplica, no consta, no disponible, sin datos, pendiente, s.d., sconosciuto,
    sconosciuta, nessuno, nessuna, non disponibile, non pervenuto, da definire, desconhecido,
    desconhecida, nenhum, nenhuma, não informado, não disponível, onbekend, geen, n.v.t., n.b.,
    niet bekend, niet van toepassing, brak, brak danych, nieznany, nieznana, nie dotyczy, b.d.,
    okänd, saknas, ukendt, ukjent, tuntematon, ei tiedossa, neznámý, neuvedeno, ismeretlen,
    nincs adat, necunoscut, άγνωστο, неизвестно, нет данных, невідомо, bilinmiyor,
    nil, nada, ingen, leer, #value!, #ref!, #name?
"""
_ALSO_NAMES = frozenset(["Na", "Nan", "Nil", "Nada", "Ka", "So", "Geen", "Brak", "Leer", "Blank"])
_FILLER = re.compile(r"x{3,}|0{5,}")


def split_identifiers(texts: Iterable[str]) -> list[str]:
    """The identifiers in typed or pasted texts, in order, each once, and without placeholders."""
    found: dict[str, None] = {}
    waiting = list(texts)[::-1]
    while waiting:
        text = waiting.pop()
        pieces = _split_once(text)
        if pieces != [text]:
            waiting += reversed(pieces)
        elif len(text) >= _SHORTEST and not is_placeholder(text):
            found[text] = None
    return list(found)


def is_placeholder(text: str) -> bool:
    """Whether a text only says that there is no value, as "n/a", "TBC", "-" and "unbekannt" do."""
    if text.strip() in _ALSO_NAMES:
        return False
    letters = _letters(text)
    if not letters or _FILLER.fullmatch(letters):
        return True
    if letters not in _PLACEHOLDER_WORDS:
        return False
    # "Na N" and "no_name" have a placeholder's letters, but not its words.
    words = text.split()
    initials = all(len(_letters(word)) <= 1 for word in words)
    return "_" not in text and (initials or len(words) == _PLACEHOLDER_WORDS[letters])


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text.casefold())))


_PLACEHOLDER_WORDS = {_letters(one): len(one.split()) for one in _PLACEHOLDERS.split(",")}


def _split_once(text: str) -> list[str]:
    """The result of the first step that changes the text. Each step only makes it shorter."""
    steps = (_LINE.findall, _trim, _BAR.split, _at_emails, _at_slashes, _at_commas, _after_name)
    for step in steps:
        pieces = step(text)
        if pieces != [text]:
            return pieces
    return [text]


def _trim(text: str) -> list[str]:
    """Take off the space, invisible marks, labels, quotes and brackets around a value."""
    text = " ".join(text.split()).strip(" ,\ufeff\u200b\u200e\u200f\u202a\u202c\u202d")
    text = _LABEL.sub("", text).removeprefix("• ").removeprefix("- ").removeprefix("> ")
    for opening, closing in map(tuple, _PAIRS):
        inside = text[1:-1]
        if text.startswith(opening) and text.endswith(closing) and closing not in inside:
            return [inside]
    return [text]


def _at_emails(text: str) -> list[str]:
    parts = _EMAIL.split(text)  # the addresses are at the odd positions
    if len(parts) == 1:
        return [text]
    rest = "".join(parts[::2])
    is_one_word = len(parts) == 3 and not re.search(r"[ ,，、<(\[]", text)
    if is_one_word and any(map(str.isalnum, rest)):
        return [text]  # an id or a link with an address in it
    pieces = []
    for position, part in enumerate(parts):
        if position % 2:
            pieces.append(part)
            continue
        if position > 0:
            part = re.sub(r"""^["'”’»)\]>.]+""", "", part)
        if position < len(parts) - 1:
            part = re.sub(r"""(?:(?<!\S)["'“„‘«]|[(\[])$""", "", part)
        part = _LABEL.sub("", part).strip(_AROUND_AN_EMAIL)
        if part and part not in _JOINERS:
            pieces.append(part)
    return pieces


def _at_slashes(text: str) -> list[str]:
    """A slash between spaces separates, but not in "030 / 1234567" or "Ring 5 / Top 3"."""
    if is_placeholder(text):
        return [text]
    parts = _SLASH.split(text)
    pieces = [parts[0]]
    for part in parts[1:]:
        if _stand_apart(pieces[-1], part):
            pieces.append(part)
        else:
            pieces[-1] += " / " + part
    return pieces


def _stand_apart(left: str, right: str) -> bool:
    if left.rstrip(")")[-1:].isdigit() and right[:1].isdigit():
        is_whole_number = (
            right.startswith("0") or sum(map(str.isdigit, right)) >= _WHOLE_PHONE_DIGITS
        )
        return _is_phone(left) and is_whole_number
    if _is_phone(left) or _is_phone(right) or is_placeholder(left) or is_placeholder(right):
        return True
    has_digits = any(map(str.isdigit, left + right))
    if not has_digits:
        return " " in left and " " in right  # two whole names
    return _PHONE.fullmatch(right) is not None and not any(map(str.isdigit, left))


def _at_commas(text: str) -> list[str]:
    """A comma separates beside a phone number, a quoted value or a placeholder."""
    parts = _COMMA.split(text)
    if all(map(is_placeholder, parts)):
        return []
    is_surname_first = len(text.split()) == 2 and text.istitle()  # "Null, Christopher"
    pieces = []
    start = 0
    done = 0
    for part in parts:
        end = start + len(part)
        part = part.strip()
        quoted = len(part) > 2 and part[0] + part[-1] in _PAIRS
        says_nothing = len(part) > 2 and is_placeholder(part) and not is_surname_first
        if _is_phone(part) or quoted or says_nothing:
            pieces += [text[done : max(start - 1, done)], part]
            done = end + 1
        start = end + 1
    pieces.append(text[done:])
    return [piece for piece in pieces if piece]


def _after_name(text: str) -> list[str]:
    """Part a name from the phone number or the id that follows it."""
    match = _NAME_THEN_PHONE.fullmatch(text)
    if match and _is_phone(match[2]):
        name, number = match.groups()
        if number.startswith("+") or (name.istitle() and " " in name):
            if number.count(")") > number.count("(") and not number.endswith(")"):
                number = "(" + number
            return [name.rstrip(" :–—-"), number.removesuffix(")")]
    match = _NAME_THEN_ID.fullmatch(text)
    if match:
        return list(match.groups())
    return [text]


def _is_phone(text: str) -> bool:
    digits = sum(map(str.isdigit, text))
    if not _FEWEST_PHONE_DIGITS <= digits <= _MOST_PHONE_DIGITS:
        return False
    is_postcode = re.fullmatch(r"\d{5}-\d{3,4}|\d{4}-\d{3}|\d{3}-\d{4}", text)
    return _PHONE.fullmatch(text) is not None and not is_postcode
