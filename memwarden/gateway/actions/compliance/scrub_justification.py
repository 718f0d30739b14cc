"""What of an officer's own words may outlive an erasure.

No detector can promise that free text holds nothing personal, so this keeps only what is known to
be harmless: a fixed list of words for legal grounds, and case numbers in which neither the
detector nor the identifiers find anything.
"""

import re
from collections.abc import Sequence

from memwarden.gateway.core.access import Access
from memwarden.gateway.core.people import matcher
from memwarden.gateway.core.redacting import redact_texts

LEFT_OUT = "…"
_LEGAL_WORD = re.compile(
    r"gdpr|dsgvo|rgpd|ccpa|cpra|lgpd|dsar|dsr|dpo|art|article|section|right|erasure|erase"
    r"|deletion|delete|forgotten|request|requested|ticket|case|ref|reference|data|subject"
    r"|customer|user|consent|withdrawn|withdrew|objection|retention|expired|contract|account"
    r"|closed|ended|legal|obligation|order|unlawful|processing|necessary|needed|identity"
    r"|verified|received|asked|letter|email|e-mail|form|no|not|longer|to|be|of|by|per|under"
    r"|for|the|a|and",
    re.IGNORECASE,
)
# Such as DSR-2026-17.
_CASE_NUMBER = re.compile(r"(?:[A-Za-z]{1,8}[-#/]|#)(?:[A-Z]{1,4}-)?[0-9]{1,6}(?:[-/][0-9]{1,6})?")
# Such as 2026/17 or 17(1)(b). It could also be an age or a year of birth, so it counts only at the
# start, or after a word that explains it.
_NUMBER = re.compile(r"[0-9]{1,5}(?:[-/][0-9]{1,4})?(?:\([0-9a-z]\)?){0,2}")
_BEFORE_A_NUMBER = re.compile(r"|art|article|section|ticket|case|ref|reference|request|dsr|dsar")
_PUNCTUATION = ".,:;()"


def scrub_justification(
    access: Access, text: str, subject_id: str | None, identifiers: Sequence[str]
) -> str:
    """The text with an ellipsis for every run of other words, or nothing if no word is left."""
    theirs = list(identifiers)
    subjects = []
    if subject_id:
        theirs.append(subject_id)
        subjects = list(access.people.find_all([subject_id]).values())
    known = [matcher(theirs), *access.people.known_values(subjects)]
    [redacted] = redact_texts(access.models.detector, [text], access.policy.pii, known, names=False)

    kept: list[str] = []
    previous = ""
    for word in redacted.split():
        bare = word.strip(_PUNCTUATION)
        if bare not in theirs and _is_harmless(bare, previous):
            kept.append(word)
        elif previous != LEFT_OUT:
            kept.append(LEFT_OUT)
        previous = kept[-1].strip(_PUNCTUATION)
    if kept == [LEFT_OUT]:
        return ""
    return " ".join(kept)


def _is_harmless(word: str, previous: str) -> bool:
    if _LEGAL_WORD.fullmatch(word) or _CASE_NUMBER.fullmatch(word):
        return True
    return bool(_NUMBER.fullmatch(word) and _BEFORE_A_NUMBER.fullmatch(previous.lower()))
