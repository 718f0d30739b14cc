"""Text to typed spans. For each text of a call:

1. Decode escapes and odd characters, and hide literal tokens.
2. Collect the claims of the recognisers, the admin's patterns and the known values.
3. Let the model read the text, for what the patterns left, and take back the names of products.
4. Look for every value found so far at its other occurrences in the call.
5. Settle overlaps, and leave out what the rules keep or allow.
"""

from __future__ import annotations

import re
import threading
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import TYPE_CHECKING

import regex

from memwarden.errors import Invalid, Unavailable
from memwarden.model import BUILT_IN_PII, PiiRules
from memwarden.redaction.answers import MESSAGE_KEYS, replies
from memwarden.redaction.fields import with_named_values
from memwarden.redaction.goods import product_names
from memwarden.redaction.known import KnownValues
from memwarden.redaction.spans import Claim, Rank, Span, settle, uncovered, with_strictest_types
from memwarden.redaction.terms import canonical
from memwarden.redaction.text import View

if TYPE_CHECKING:
    from memwarden.redaction.guesses import Guesser
    from memwarden.redaction.names import TaggedNames

DEFAULT_NAME_MODEL = "builtin"
PATTERN_TIMEOUT = 1.0  # seconds for one of the admin's patterns on one text


class Detector:
    """Finds personal data and secrets. Thread-safe.

    `model` is `builtin`, `builtin:BASE_FOLDER`, a Hugging Face name, a folder, or
    `spacy:NAME_OR_FOLDER`. It loads on first use or on `warm()`.
    """

    def __init__(self, model: str = DEFAULT_NAME_MODEL) -> None:
        from memwarden.redaction.recognizers import Patterns

        self._model = model
        self._patterns = Patterns()
        self._finder: Guesser | TaggedNames | None = None
        self._lock = threading.Lock()

    def warm(self) -> None:
        """Load the name model now, or raise `Unavailable`."""
        self._loaded_finder()

    def find(
        self,
        texts: Sequence[str],
        rules: PiiRules = BUILT_IN_PII,
        *,
        known: Sequence[KnownValues] = (),
        labels: Sequence[str | None] | None = None,
        names: bool = True,
    ) -> list[list[Span]]:
        """Sorted spans that do not overlap, for each text.

        `labels[i]` is the key that `texts[i]` is the value of. With `names=False` the name model
        does not run.
        """
        views = [View(text) for text in texts]
        keys: list[str | None] = [None] * len(texts)
        if labels:
            keys = with_named_values(texts, labels)

        claims = []
        for view, key in zip(views, keys, strict=True):
            claims.append(self._claims(view.text, key, rules, known))
        messages = [index for index, key in enumerate(keys) if key in MESSAGE_KEYS]
        for question, answer in pairwise(messages):
            text = views[answer].text
            claims[answer] += self._patterns.answered(text, replies(views[question].text, text))
        if names:
            self._add_names(views, keys, claims)
        if not any(claims):
            return [[] for _ in texts]
        _add_repeats(views, claims, rules)

        spans = []
        for text, view, own_claims in zip(texts, views, claims, strict=True):
            spans.append(_spans(text, view, own_claims, rules))
        return spans

    def _claims(
        self, text: str, label: str | None, rules: PiiRules, known: Sequence[KnownValues]
    ) -> list[Claim]:
        claims = list(self._patterns.claims(text, label))
        for values in known:
            claims += values.claims(text)
        for type, rule in rules.items():
            if rule.pattern:
                claims += _admin_claims(text, type, rule.pattern)
        return with_strictest_types(claims, rules)

    def _add_names(
        self, views: list[View], keys: Sequence[str | None], claims: list[list[Claim]]
    ) -> None:
        finder = self._loaded_finder()
        texts = [view.text for view in views]
        found = [settle(text, each) for text, each in zip(texts, claims, strict=True)]
        guesses = finder.claims(texts, keys, found)
        for text, key, own_claims, own_guesses in zip(texts, keys, claims, guesses, strict=True):
            own_claims += own_guesses
            products = product_names(text, key, finder.are_nouns)
            if products:
                own_claims[:] = _outside_products(own_claims, _coverage(len(text), products))

    def _loaded_finder(self) -> Guesser | TaggedNames:
        with self._lock:
            if self._finder is None:
                self._finder = _load_finder(self._model)
            return self._finder


def _load_finder(model: str) -> Guesser | TaggedNames:
    kind, _, base_folder = model.partition(":")
    if kind == "builtin":
        from memwarden.redaction.guesses import Guesser

        return Guesser(base_folder or None)

    from memwarden.redaction.names import TaggedNames

    return TaggedNames(model)


def _outside_products(claims: list[Claim], products: bytearray) -> list[Claim]:
    kept = []
    for claim in claims:
        if not (_is_guess(claim) and _is_covered(products, claim.start, claim.end)):
            kept.append(claim)
    return kept


def _is_guess(claim: Claim) -> bool:
    return claim.type in ("PERSON", "LOCATION") and claim.rank in (Rank.MODEL, Rank.SHAPE)


def _admin_claims(text: str, type: str, pattern: str) -> list[Claim]:
    try:
        matches = regex.finditer(pattern, text, timeout=PATTERN_TIMEOUT, concurrent=True)
        return [Claim(*match.span(), type, Rank.ADMIN) for match in matches if match[0]]
    except regex.error as error:
        raise Invalid(
            f"The pattern of {type} is not a regular expression. Correct it in the policy."
        ) from error
    except (TimeoutError, MemoryError) as error:
        raise Unavailable(
            f"The pattern of {type} took over {PATTERN_TIMEOUT:g} s on this text. "
            "Simplify it in the policy's pii section."
        ) from error


def _add_repeats(views: list[View], claims: list[list[Claim]], rules: PiiRules) -> None:
    """Claim each value that was found once at its other occurrences in the texts."""
    values = KnownValues()
    for view, own_claims in zip(views, claims, strict=True):
        allowed = _allowed(view.text, rules)
        for span in settle(view.text, own_claims):
            if not _is_allowed(view.text, span, rules, allowed):
                values.add(view.text[span.start : span.end], span.type)
    for view, own_claims in zip(views, claims, strict=True):
        covered = _coverage(len(view.text), [claim[:2] for claim in own_claims])
        for claim in values.claims(view.text):
            if not _is_covered(covered, claim.start, claim.end):
                own_claims.append(claim)


def _spans(text: str, view: View, claims: list[Claim], rules: PiiRules) -> list[Span]:
    """The final spans, in the original text. None touches a literal token."""
    allowed = _allowed(view.text, rules)
    tokens = _coverage(len(text), view.tokens)
    spans: list[Span] = []
    for span in settle(view.text, claims):
        is_kept = span.type in rules and rules[span.type].action == "keep"
        if is_kept or _is_allowed(view.text, span, rules, allowed):
            continue
        start, end = view.original(span.start, span.end)
        if spans:  # two spans may meet inside one escape
            start = max(start, spans[-1].end)
        for first, last in uncovered(text, start, end, tokens):
            spans.append(Span(first, last, span.type))
    return spans


def _coverage(length: int, ranges: Sequence[tuple[int, int]]) -> bytearray:
    covered = bytearray(length)
    for start, end in ranges:
        covered[start:end] = b"\1" * (end - start)
    return covered


def _allowed(text: str, rules: PiiRules) -> dict[str, bytearray]:
    """Return, for each type with an allow-list, which characters spell one of its entries."""
    allowed = {}
    for type, rule in rules.items():
        if rule.allow:
            _, pattern = _allow_list(type, rule.allow)
            ranges = [match.span() for match in pattern.finditer(text)]
            allowed[type] = _coverage(len(text), ranges)
    return allowed


def _is_allowed(text: str, span: Span, rules: PiiRules, allowed: dict[str, bytearray]) -> bool:
    for type in _lists_for(span.type):
        if type not in allowed:
            continue
        if _is_covered(allowed[type], span.start, span.end):
            return True
        entries, _ = _allow_list(type, rules[type].allow)
        if canonical(type, text[span.start : span.end]) in entries:
            return True
    return False


def _lists_for(type: str) -> tuple[str, ...]:
    """People and places share their allow-lists, since a model may take one for the other."""
    if type in ("PERSON", "LOCATION"):
        return ("PERSON", "LOCATION")
    return (type,)


def _is_covered(coverage: bytearray, start: int, end: int) -> bool:
    return coverage.find(0, start, end) < 0


@lru_cache(maxsize=64)
def _allow_list(type: str, entries: tuple[str, ...]) -> tuple[frozenset[str], re.Pattern[str]]:
    """Return the entries' canonical forms, and a pattern that finds them in a text."""
    spellings = []
    for entry in sorted(entries, key=len, reverse=True):
        words = View(entry).text.split()
        spellings.append(r"\s+".join(map(re.escape, words)))
    pattern = re.compile(rf"(?<!\w)(?:{'|'.join(spellings)})(?!\w)", re.IGNORECASE)
    return frozenset(canonical(type, entry) for entry in entries), pattern
