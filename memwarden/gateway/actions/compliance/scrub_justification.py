"""What of an officer's own words may outlive an erasure.

No detector can promise that free text holds nothing personal, so this keeps only what is known to be harmless: a fixed
list of words for legal grounds, and case numbers in which neither the detector nor the identifiers find anything.
"""

import re
from collections.abc import Sequence

from memwarden.gateway.core.access import Access
from memwarden.gateway.core.people import matcher
from memwarden.gateway.core.redacting import redact_texts

LEFT_OUT = "…"
_WORDS = re.compile(
    r"gdpr|dsgvo|rgpd|ccpa|cpra|lgpd|dsar|dsr|dpo|art|article|section|right|erasure|erase|deletion|delete|forgotten"
    r"|request|requested|ticket|case|ref|reference|data|subject|customer|user|consent|withdrawn|withdrew|objection"
    r"|retention|expired|contract|account|closed|ended|legal|obligation|order|unlawful|processing|necessary|needed"
    r"|identity|verified|received|asked|letter|email|e-mail|form|no|not|longer|to|be|of|by|per|under|for|the|a|and",
    re.IGNORECASE,
)
_CASE = re.compile(
    r"(?:[A-Za-z]{1,8}[-#/]|#)(?:[A-Z]{1,4}-)?[0-9]{1,6}(?:[-/][0-9]{1,6})?"
)  # DSR-2026-17
# A plain number could be an age or a year of birth, so it counts only at the start, or after a word that explains it.
_NUMBER = re.compile(r"[0-9]{1,5}(?:[-/][0-9]{1,4})?(?:\([0-9a-z]\)?){0,2}")  # 2026/17, 17(1)(b)
_NUMBERED = (
    "",
    "art",
    "article",
    "section",
    "ticket",
    "case",
    "ref",
    "reference",
    "request",
    "dsr",
    "dsar",
)
_PUNCTUATION = ".,:;()"


def impersonal(
    access: Access, text: str, subject_id: str | None, identifiers: Sequence[str]
) -> str:
    """The text with an ellipsis for every run of other words, or nothing if no word is left."""
    theirs = [*identifiers, *filter(None, [subject_id])]
    subject = access.people.find(subject_id) if subject_id is not None else None
    known = [matcher(theirs), *access.people.known_values([subject] if subject else [])]
    kept: list[str] = []
    for word in redact_texts(access.models.detector, [text], access.policy.pii, known, names=False)[
        0
    ].split():
        bare = word.strip(_PUNCTUATION)
        numbered = "".join(kept[-1:]).strip(
            _PUNCTUATION
        ).lower() in _NUMBERED and _NUMBER.fullmatch(bare)
        if (_WORDS.fullmatch(bare) or _CASE.fullmatch(bare) or numbered) and bare not in theirs:
            kept.append(word)
        elif kept[-1:] != [LEFT_OUT]:
            kept.append(LEFT_OUT)
    return "" if kept == [LEFT_OUT] else " ".join(kept)
