"""Birth dates: a date in any usual form, beside a word that says what it is."""

import re
from collections.abc import Iterator

from memwarden.redaction import labels
from memwarden.redaction.spans import Claim, Rank

_MONTH = (
    r"(?:jan|ene|genn|feb|f[eé]v|m[aä]r|maart|mrt|a[pvb]r|ma[yi]|magg|mei|ju[nil]|giu|lug|aug"
    r"|ao[uû]|ago|sep|set|o[ck]t|ott|outu|nov|d[eéi][cz]"
    r"|янв|фев|мар|апр|ма[йя]|ию[нл]|авг|сен|окт|ноя|дек)[a-zéûçа-я]{0,7}\b\.?"
)
_SPOKEN_DAY = (
    r"(?:(?:twenty|thirty)[ -])?(?:first|second|third|(?:four|fif|six|seven|eigh|nin|ten|eleven"
    r"|twelf|[a-z]{3,5}teen|twentie|thirtie)th)"
)
_DAY = rf"(?:\d\d?(?:st|nd|rd|th|er|\.|[°o]|-?го)?|{_SPOKEN_DAY})"
_YEAR = r"(?:\d{4}\b|nineteen [a-z]{3,5}ty\b|two thousand\b|twenty [a-z]{0,5}te?en\b)"
DATE = (
    r"(?:\d{4}[-/.]\d\d?[-/.]\d\d?(?!\d)"
    r"|\d\d?[-/.] ?\d\d?[-/.] ?(?:\d{4}|\d\d)(?!\d)"
    r"|(?:19|20)\d\d[01]\d[0-3]\d\b"
    r"|(?:(?:(?:昭和|平成|令和) ?)?\d{1,4} ?[年년] ?)?\d\d? ?[月월] ?\d\d? ?[日号號일]"
    rf"|{_DAY}[ -]?(?:of |de )?{_MONTH}(?:,?[ -]?(?:del? )?{_YEAR}|-\d\d\b|(?<!\.))"
    rf"|{_MONTH} (?:the )?{_DAY}(?:,? {_YEAR}|(?<!\.)\b)"
    rf"|{_MONTH},? \d{{4}}\b)"
)
_ANOTHER_EVENT = r"\b(?:party|gift|order|sale|dinner|deliver|ship|updat|chang|verif|confirm|died)"
_SENTENCE_END = r"(?<!geb)(?<!д\.р)\. (?!it\b)|。"
_BIRTH_THEN_DATE = re.compile(
    labels.whole(labels.BIRTH)
    + rf"(?:(?:(?!{_ANOTHER_EVENT}|{_SENTENCE_END})[^\d\n]){{0,32}}?|:?\s{{1,8}})"
    rf"(?<![\w-])({DATE}|(?<=birthday is )\d\d?/\d\d?\b)",
    re.IGNORECASE,
)
_DATE_THEN_BIRTH = re.compile(
    rf"(?<![\w-])({DATE})(?: (?:is (?:my|his|her|their) |\()(?:birth|date of birth|dob)"
    rf"|(?: in [\w-]+)? ?(?:{labels.BIRTH_AFTER}))",
    re.IGNORECASE,
)
_THING_BORN = re.compile(
    r"\b(?:it|(?:project|idea|company|firm|business|start-?up|brand|product|app|service|platform"
    r"|site|website|tool|library|language|feature|plan|concept|movement|initiative|campaign"
    r"|organi[sz]ation|foundation|team|band|club|festival|tradition|nation|republic|internet|web"
    r"|blog|podcast|game|protocol|standard)s?) (?:was|were|is)(?: \w+ly| first)? $",
    re.IGNORECASE,
)


def find_birth_dates(text: str) -> Iterator[Claim]:
    """Yield the dates that the words beside them call a birth date."""
    for pattern in (_BIRTH_THEN_DATE, _DATE_THEN_BIRTH):
        for match in pattern.finditer(text):
            says_born = match[0].lower().startswith("born")
            if says_born and _THING_BORN.search(text, max(match.start() - 40, 0), match.start()):
                continue
            yield Claim(*match.span(1), "BIRTH_DATE", Rank.CUED)
