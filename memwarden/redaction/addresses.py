"""Street addresses: a street with its number, and the units, towns and postcodes around it."""

import re
from collections.abc import Iterator

from memwarden.redaction.lexicon import (
    PARTICLES,
    is_ambiguous,
    is_ordinary,
    is_product,
    plural_follows,
    word_set,
    words,
)
from memwarden.redaction.spans import Claim, Rank
from memwarden.redaction.text import fold

_WORD = r"[^\W\d_][^\W_]{0,30}+(?:['-][^\W\d_]{1,20}+){0,3}"
_NUMBER = r"\d{1,6}(?:[A-Za-z]\b| ?bis\b)?(?:[-/]\d{1,4}[A-Za-z]?){0,2}(?!\w|[.,:]\d|%)"
_BEFORE = r"(?<![\w$€£#])(?<!\w[.:/-])"
_SURE_STREETS = (
    "street|st|str|road|rd|avenue|ave|boulevard|blvd|ln|terrace|crescent|parkway|pkwy|highway|hwy"
    "|mews|marg|nagar"
)
_STREETS = (
    "lane|drive|dr|way|court|ct|place|pl|square|sq|close|circle|cir|loop|trail|plaza|row|walk"
    "|gardens|grove|hill|hills|park|parade|quay|wharf|alley|pike|turnpike|crossing|heights|ridge"
    "|green|rise|view|gate|point|pass|path|broadway|esplanade|commons|circuit|expressway|freeway"
    "|cove|creek|landing|meadows|vale|yard|run|bend|ter|cres|trl"
)
_LEADING_STREETS = (
    "rue|avenue|av|avda|avenida|boulevard|bd|chemin|impasse|allée|quai|place|route|cours|via|viale"
    "|corso|piazza|piazzale|vicolo|strada|largo|calle|c/|carrer|carrera|carretera|camino|paseo"
    "|plaza|ronda|rambla|rua|travessa|praça|alameda|estrada|ul|ulica|aleja|al|os|jalan|jl|улица|ул"
    "|проспект|οδός|λεωφόρος|λ|unter den|an der|am"
)
_TRAILING_STREETS = (
    r"stra(?:ss|ß)e|str\.?|gasse|weg|platz|allee|damm|ufer|chaussee|straat|laan|plein|gracht|kade"
    r"|dijk|dreef|singel|gatan|gata|vägen|väg|gränd|vej|veien|vegen|vei|gade|gaten|allé|stræde"
    r"|terrasse|katu|kuja|ntie|polku|braut|stræti|vegur|utca|út|útja|körút|tér|u\.|rkp\.|krt\."
    r"|ulice|cesta|ulica|caddesi|sokak|sokağı"
)
_NUMBER_FIRST = re.compile(
    rf"{_BEFORE}{_NUMBER},? (?P<name>(?:(?:{_WORD}\.?|\d{{1,3}}(?:st|nd|rd|th)) ){{1,4}}?)"
    rf"(?:(?P<sure>{_SURE_STREETS})|{_STREETS})\b(?: (?:{_SURE_STREETS}|drive|lane|way)\b)?"
    r"(?: (?:[NS][EW]|(?-i:[NSEW]))\b(?!'))?",
    re.IGNORECASE,
)
_KIND_FIRST = re.compile(
    rf"{_BEFORE}(?:(?P<before>{_NUMBER}),? )?(?P<kind>{_LEADING_STREETS})\.? (?P<name>{_WORD}"
    rf"(?:\.? {_WORD}){{0,5}})"
    rf"(?P<after>,? (?:n[°ºo]\.? ?)?(?!\d{{5}}){_NUMBER})?",
    re.IGNORECASE,
)
_KIND_LAST = re.compile(
    rf"(?<![\w'-])(?P<name>[^\W\d_][\w-]{{1,40}}?)(?P<gap> ?)(?:{_TRAILING_STREETS}) ?{_NUMBER}",
    re.IGNORECASE,
)
_NO_KIND = re.compile(
    rf"{_BEFORE}(?:(?P<before>{_NUMBER}) )?(?P<name>{_WORD}(?: {_WORD}){{0,3}}) "
    rf"(?P<after>{_NUMBER})"
    rf"|{_BEFORE}{_NUMBER} (?P<only>{_WORD})"
)
_BOXES = re.compile(
    r"\b(?:p\.? ?o\.? ?box|post office box|postfach|postbus|apartado|private bag) #?\d{1,6}\b"
    r"|\b(?:(?:psc|cmr|unit) \d{1,5},? box \d{1,5}|us(?:s|ns|nv|cgc) [^\n,]{2,30}?)"
    r"[\s,]{1,4}[adf]po,? a[aep] \d{5}\b",
    re.IGNORECASE,
)
_UNIT_NAME = "apt|apartment|suite|ste|unit|flat|floor|fl|room|building|bldg|level|block|piso|apto"
_DOOR = r"izq(?:uierda|da)?|d(?:ere)?cha|esq|dto|andar|piso|piano|planta|\d[oa]|(?-i:[A-Z])|[b-h]"
_UNIT = (
    rf"(?:(?:{_UNIT_NAME}|wohnung)\b\.? ?#?|#)(?:[A-Z]?\d{{1,5}}[A-Z]?(?:-\d{{1,4}})?|[A-Z])\b"
    r"|\d\d?(?:st|nd|rd|th) floor\b"
    # A floor and a door, as in "3º B". A view spells º and ª as o and a.
    rf"|(?:\d\d?\.?[°oa]|bajo|[aá]tico)(?:[ -]?(?:{_DOOR})\b|(?!\w))"
    r"|\d\d?(?:e|er|ème) étage\b|\d\d?\. (?:og|stock|etage)\b"
)
_POSTCODE = (
    r"(?:[A-Z]{1,2}\d[A-Z\d]? ?\d[A-Z]{2}|[A-Z]\d[A-Z] ?\d[A-Z]\d|[A-Z]\d\d (?-i:[A-Z\d]{4})"
    r"|\d{4} ?(?-i:[A-Z]{2})|\d{4,5}-\d{3,4}|\d\d-\d{3}|\d{3}-\d{4}|\d{3} \d\d"
    r"|(?:[A-Z]{1,2}-)?\d{4,6})(?!\w|[-.:/]\d| \d\d)"
)
_NAMED_POSTCODE = re.compile(
    r"\b(?:(?:zip ?|post(?:al)? ?)code|plz(?= \d{5}\b| ist?\b)|zip(?= is| was|'s|:)"
    r"|(?<=my )zip)(?: is| ist| was|'s)?"
    rf"(?: now)?[ :\"']{{1,3}}({_POSTCODE})(?! ?(?:[kmg]b|bytes|files)\b)",
    re.IGNORECASE,
)
_NEXT = re.compile(
    rf"(?P<gap>\.?(?:, | {{1,2}}| - |,? ?\r?\n[ \t>,]{{0,8}}))(?:(?P<unit>{_UNIT})"
    rf"|(?P<postcode>{_POSTCODE})"
    rf"|(?P<word>\({_WORD}\)|(?:st|ft|mt)\.(?= )|{_WORD})(?![:@=_\w]|\.\w))",
    re.IGNORECASE,
)
_LEAD = re.compile(rf"(?:(?:{_UNIT}),? )?(?:{_BEFORE}(?<!\d )\d{{2,5}} )?$", re.IGNORECASE)
_CUE = re.compile(
    r"(?:address(?:es)?\b[^.\n]{0,24}?"
    r"|\b(?:li(?:ves?|ving)|located|resid\w+|office is|based) (?:at|on)"
    r"|\b(?:ship|deliver|mail|mov|sen[dt]|return)\w*\b[^.\n]{0,20}? to)[\s:\"']{1,8}$",
    re.IGNORECASE,
)
_CORNER = re.compile(r"\bthe corner of $", re.IGNORECASE)
_CROSS_STREET = re.compile(rf"\.? (?:and|&) (?:\d+ )?{_WORD}(?: {_WORD})?", re.IGNORECASE)
_NOT_IN_A_STREET = word_set(
    "a an the and or to in on at for from by with of is was are were be my your our their his her "
    "this that it i we you they as per down up across along off into over near minute minutes min "
    "mins hour hours day days week weeks month months year years mile miles km block blocks times "
    "people cars lane am pm gb tb percent more other different"
)
_IN_PLACE_NAMES = word_set(
    "new united north south east west upper lower port saint san fort city czech republic kingdom "
    "states"
)
_MOST_PARTS = 14

_Street = tuple[int, int, bool]  # its start and end, and whether it is one beyond doubt


def find_addresses(text: str) -> Iterator[Claim]:
    """Yield each street address, with its unit, town and postcode."""
    for start, end, sure in _streets(text):
        cased = not (text[start:end].islower() or text[start:end].isupper())
        last, confirmed = _follow(text, end, cased)
        before = text[max(start - 60, 0) : start]
        lead = _LEAD.search(before)
        if lead:
            start -= len(lead[0])
            before = before[: lead.start()]
        corner = _CORNER.search(before)
        cross_street = _CROSS_STREET.match(text, end)
        if corner and cross_street:
            yield Claim(start - len(corner[0]), cross_street.end(), "ADDRESS", Rank.LOOSE)
        elif sure or confirmed or _CUE.search(before):
            yield Claim(start, last, "ADDRESS", Rank.LOOSE)


def find_postcodes(text: str) -> Iterator[Claim]:
    """Yield the postcodes that the words before them call one."""
    for match in _NAMED_POSTCODE.finditer(text):
        yield Claim(*match.span(1), "ADDRESS", Rank.CUED)


def _streets(text: str) -> Iterator[_Street]:
    for match in _BOXES.finditer(text):
        yield *match.span(), True
    yield from _with_number_first(text)
    yield from _with_kind_first(text)
    yield from _with_kind_last(text)
    yield from _without_kind(text)


def _with_number_first(text: str) -> Iterator[_Street]:
    """As in "4418 Larkspur Road"."""
    for match in _overlapping(_NUMBER_FIRST, text):
        name = match["name"].lower().split()
        if not _NOT_IN_A_STREET.isdisjoint(name):
            continue
        is_counted = match[0].islower() and plural_follows(text, match.end())
        if is_counted and not any(map(_is_unusual, name)):
            continue  # "2 main road junctions"
        is_titled = match[0].split()[-1].istitle() and not match["name"].islower()
        has_usual_kind = match[0].lower().endswith(("lane", "drive", "court", "way"))
        is_named = has_usual_kind and not all(map(is_ordinary, name))
        is_likely = (is_titled or is_named) and not any(map(is_product, name))
        yield *match.span(), bool(match["sure"]) or is_likely


def _with_kind_first(text: str) -> Iterator[_Street]:
    """As in "Calle Mayor 5" and "12 rue de la Paix"."""
    for match in _overlapping(_KIND_FIRST, text):
        name = match["name"].split()
        count = _leading_names(name)
        kind = match["kind"].lower()
        is_english_word = is_ordinary(kind) or kind in ("al", "os")
        is_titled = match["kind"].istitle() and kind != "am"
        sure = not is_english_word or is_titled or name[0].lower() in PARTICLES
        if count == len(name) and match["after"]:
            yield *match.span(), sure
        elif count and match["before"] and kind != "am":
            length = len(" ".join(name[:count]).rstrip("."))
            yield match.start(), match.start("name") + length, sure


def _with_kind_last(text: str) -> Iterator[_Street]:
    """As in "Jakobstraße 12"."""
    for match in _KIND_LAST.finditer(text):
        is_separate = bool(match["gap"])
        if not is_ordinary(fold(match[0].split()[0])) or (is_separate and match[0].istitle()):
            yield _with_leading_names(text, match.start(), is_separate), match.end(), True


def _without_kind(text: str) -> Iterator[_Street]:
    """As in "Damrak 70", which needs something around it to confirm it."""
    for match in _overlapping(_NO_KIND, text):
        name = (match["name"] or match["only"]).split()
        if _leading_names(name) == len(name) and any(map(_is_unusual, name)):
            yield *match.span(), False


def _is_unusual(word: str) -> bool:
    stem = max(fold(word).split("'"), key=len)
    return len(stem) > 3 and not is_ordinary(stem) and not is_ambiguous(stem)


def _overlapping(pattern: re.Pattern[str], text: str) -> Iterator[re.Match[str]]:
    match = pattern.search(text)
    while match:
        yield match
        match = pattern.search(text, match.start() + 1)


def _leading_names(candidates: list[str]) -> int:
    """How many of these words, from the first, could be the name of a street."""
    count = 0
    for index, word in enumerate(candidates):
        folded = fold(word).rstrip(".")
        if folded in PARTICLES or folded in ("des", "les", "las", "los"):
            continue
        if folded in _NOT_IN_A_STREET or is_product(folded):
            break
        if is_ordinary(folded) and not word.istitle():
            break
        count = index + 1
        if word.endswith(".") and len(word) > 4:
            break
    return count


def _with_leading_names(text: str, start: int, separate: bool) -> int:
    """The start of "Alte Jakobstraße" or "Árpád fejedelem útja", given that of its last name."""
    match = re.search(rf"(?<![\w'-])({_WORD}) $", text[max(start - 30, 0) : start])
    if match is None:
        return start
    word = fold(match[1])
    if not is_ordinary(word) and (separate or word in ("alte", "neue", "nieuwe", "oude")):
        return start - len(match[0])
    return start


def _follow(text: str, position: int, cased: bool) -> tuple[int, bool]:
    """Return where an address ends, and whether a unit, postcode or country confirmed it.

    A word joins for certain once such a part follows it. Otherwise only names after a comma on the
    same line do.
    """
    end = position
    confirmed = False
    unbroken = True  # the words since the last such part may join by themselves
    previous = ""  # the group of `_NEXT` that matched last
    for _ in range(_MOST_PARTS):
        match = _NEXT.match(text, position)
        if match is None or _ends_sentence(match, previous, cased):
            break
        gap = match["gap"]
        word = _word_of(match)
        folded = fold(word)
        position = match.end()
        is_country = folded in words("countries") and (word[0].isupper() or not cased)
        if match["postcode"]:
            could_be_year = len(match["postcode"]) == 4
            if could_be_year and not previous and gap == " ":
                break
            if previous and not could_be_year:
                confirmed = True
            end = position
            unbroken = True
        elif match["unit"] or is_country:
            confirmed = True
            end = position
            unbroken = True
        elif _could_be_a_place(word, cased) or _is_state(text, word, position):
            is_set_off = "," in gap or previous != "" or (cased and word.isupper())
            unbroken = unbroken and is_set_off and "\n" not in gap
            is_name = not is_ordinary(folded) or (cased and previous == "word" and gap == " ")
            if unbroken and is_name and (cased or not is_ambiguous(folded)):
                end = position
        else:
            break
        previous = match.lastgroup or ""
    return end, confirmed


def _word_of(part: re.Match[str]) -> str:
    return (part["word"] or "").strip("().")


def _ends_sentence(part: re.Match[str], previous: str, cased: bool) -> bool:
    """Whether a full stop before this part is no abbreviation's, as that of "Main St. NW" is."""
    gap = part["gap"]
    if gap[0] != "." or part["unit"] or "," in gap or "\n" in gap:
        return False
    return not (cased and previous == "" and _word_of(part).isupper())


def _is_state(text: str, word: str, end: int) -> bool:
    """Two letters before a postcode, even if they are a word, such as IN and OR."""
    following = _NEXT.match(text, end)
    if len(word) != 2 or following is None:
        return False
    return len(following["postcode"] or "") > 4


def _could_be_a_place(word: str, cased: bool) -> bool:
    folded = fold(word)
    is_contraction = word[0] == "I" and "'" in folded[-3:-1]
    if folded in _NOT_IN_A_STREET or is_product(folded) or is_contraction:
        return False
    is_empty_cell = folded == "nan"  # of a data frame
    if folded in PARTICLES or folded in _IN_PLACE_NAMES or is_empty_cell:
        return True
    if cased:
        return word[0].isupper()
    return not is_ordinary(folded)
