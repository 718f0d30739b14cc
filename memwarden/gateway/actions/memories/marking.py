"""Take the detected values out of a memory's fields, and leave marks where they stood.

A mark holds a value's type and its index in the version's list of values, which goes to the vault.
`fields` are public fields by name: those of a request, or `Content.public_fields`.
"""

import os
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from typing import TypeVar

from memwarden.errors import Invalid
from memwarden.gateway.core.access import Access
from memwarden.keyvault import Value
from memwarden.model import Json, Operation
from memwarden.redaction import KnownValues, Span, apply_actions, canonical, lookup_terms, tokens
from memwarden.stores.content import FREE_TEXT, Content

C = TypeVar("C", bound=Content)

# A string or a long number, the label that it is the value of, and whether it is an object's key.
FreeText = tuple[str | int, str | None, bool]
# What a token in the input stands for: a value, `ERASED_VALUE`, or None if it stays text.
Resolver = Callable[[str], Value | None]
ERASED_VALUE = Value(tokens.ERASED, None, "", ())

_PROGRAMMER_KEY = re.compile(r"[a-z_$][A-Za-z0-9_]*")
_MARK_OR_TOKEN = re.compile(f"{tokens.OPEN}|{tokens.TOKEN.pattern}")
_AT_MARKS = re.compile(f"({tokens.OPEN}[^{tokens.CLOSE}]*{tokens.CLOSE})")
# The field that labels another. Only its label tells that "hunter2" is a password.
_LABELLED_BY = {"value": "relation", "text": "key"}
# The types of two spans that no detector finds.
_RESOLVED_TOKEN = "WRITTEN_BACK"  # noqa: S105 - no password
_TYPED_MARK = "TYPED"


def free_text(fields: Json, kept: Json | None = None) -> Iterator[FreeText]:
    """Each string that is redacted. `kept` are the fields that an update starts from."""
    whole = fields
    if kept is not None:
        whole = kept | fields
    for name in FREE_TEXT:
        if name not in fields:
            continue
        label = None
        if name in _LABELLED_BY:
            label = whole.get(_LABELLED_BY[name])
        yield from tokens.strings(fields[name], label)


def map_free_text(fields: Json, change: Callable[[str | int], object]) -> Json:
    """A copy of the fields with `change` applied to each string of `free_text`, in its order."""
    changed = {}
    for name in FREE_TEXT:
        if name in fields:
            changed[name] = tokens.map_strings(fields[name], change)
    return fields | changed


def map_content(content: C, change: Callable[[str | int], object]) -> C:
    """`map_free_text` for a whole version."""
    return content.with_fields(map_free_text(content.public_fields(), change))


def mark(
    access: Access,
    operation: Operation,
    fields: Json,
    values: list[Value],
    known: Sequence[KnownValues],
    resolve: Resolver | None = None,
    kept: Json | None = None,
) -> Json:
    """`fields` with a mark for each value, which is appended to `values`."""
    detected = iter(detect(access, list(free_text(fields, kept)), known))
    dropped: dict[str, str] = {}

    def replacement(item: str | int, text: str, span: Span) -> str:
        if span.type == _TYPED_MARK:
            return tokens.TYPED_OPEN
        spelling = text[span.start : span.end]
        if span.type == _RESOLVED_TOKEN and resolve is not None:
            value = resolve(spelling[2:-2]) or ERASED_VALUE
        elif spelling == text:  # a number stays a number
            value = value_of(access, operation, span.type, item, dropped)
        else:
            value = value_of(access, operation, span.type, spelling, dropped)
        if value is ERASED_VALUE:
            return tokens.ERASED_MARK
        values.append(value)
        return tokens.mark(value.type, len(values) - 1)

    def mark_string(item: str | int) -> str | int:
        text = str(item)
        spans = _with_tokens_and_marks(text, next(detected), resolve)
        if not spans:
            return item
        return apply_actions(text, spans, partial(replacement, item, text))

    return map_free_text(fields, mark_string)


def mark_for_new_subjects(
    access: Access, content: C, values: list[Value], marked_for: Collection[str]
) -> C:
    """Mark what is known of those of its subjects that the content was not `marked_for`."""
    new = [subject for subject in content.subjects if subject not in marked_for]
    return mark_for_subjects(access, content, values, new)


def mark_for_subjects(
    access: Access, content: C, values: list[Value], subject_ids: Collection[str]
) -> C:
    """Mark what is known of these subjects, in content that has marks already."""
    known = access.people.known_values(access.people.find_all(subject_ids).values())
    if not known:
        return content

    def mark_piece(piece: str | int) -> str | int:
        text = str(piece)
        if tokens.OPEN in text or not any(matcher.find(text) for matcher in known):
            return piece
        marked: str | int = mark(access, "update", {"text": piece}, values, known)["text"]
        return marked

    def mark_string(item: str | int) -> str | int:
        if isinstance(item, int):
            return mark_piece(item)
        return "".join(str(mark_piece(piece)) for piece in _AT_MARKS.split(item))

    return map_content(content, mark_string)


def compact_content(content: C, values: Sequence[Value]) -> tuple[C, list[Value]]:
    """A copy with only the values that a mark points to, in order of appearance."""
    kept: list[Value] = []
    if not values:
        return content.copy(), kept

    def keep(slot: int) -> int:
        kept.append(values[slot])
        return len(kept) - 1

    return map_content(content, partial(_renumber, keep)), kept


def shifted(fields: Json, by: int) -> Json:
    """The same fields, for when their values come after `by` others."""
    return map_free_text(fields, partial(_renumber, lambda slot: slot + by))


def whole_mark_slot(text: str) -> int | None:
    """The index of the value, if the text is one mark and nothing else."""
    match = tokens.MARK.fullmatch(text)
    if match is None or match[1] in (None, tokens.ERASED):
        return None
    return int(match[2])


def identity_of(access: Access, token_type: str, spelling: str) -> str:
    """A keyed digest that is equal for all spellings of one value."""
    return access.vault.fingerprint("value", canonical(token_type, spelling))


def term_of(access: Access, term: str) -> str:
    """A search term as the blind index holds it."""
    return access.vault.fingerprint("term", term)


def _renumber(new_slot: Callable[[int], int], item: str | int) -> str | int:
    if not isinstance(item, str) or tokens.OPEN not in item:
        return item

    def renumbered(match: re.Match[str]) -> str:
        if match[1] in (None, tokens.ERASED):
            return match[0]
        return tokens.mark(match[1], new_slot(int(match[2])))

    return tokens.MARK.sub(renumbered, item)


def detect(
    access: Access, strings: list[FreeText], known: Sequence[KnownValues], *, names: bool = True
) -> list[list[Span]]:
    """The spans of the values in each string.

    Prose goes through the name model. Numbers, and keys like `order_id`, go through patterns and
    known values only. Each of the two groups also learns the values that the other has shown.
    """
    prose = []
    others = []
    for index, (item, _, is_key) in enumerate(strings):
        if names and isinstance(item, str) and not (is_key and _PROGRAMMER_KEY.fullmatch(item)):
            prose.append(index)
        else:
            others.append(index)

    found: list[list[Span]] = [[] for _ in strings]
    seen = KnownValues()
    for group in (others, prose, others):
        if not group:
            continue
        texts = [str(strings[index][0]) for index in group]
        labels = [strings[index][1] for index in group]
        all_known = list(known)
        if len(seen):
            all_known.append(seen)
        with access.locks.let_go():
            results = access.models.detector.find(
                texts, access.policy.pii, known=all_known, labels=labels, names=group is prose
            )
        for index, text, spans in zip(group, texts, results, strict=True):
            found[index] = spans
            if others:
                for span in spans:
                    seen.add(text[span.start : span.end], span.type)
    return found


def _with_tokens_and_marks(text: str, spans: list[Span], resolve: Resolver | None) -> list[Span]:
    """Add the tokens that resolve, and typed mark characters, where no value covers them."""
    extra = []
    for match in _MARK_OR_TOKEN.finditer(text):
        token = match[1]
        if token is None:
            extra.append(Span(*match.span(), _TYPED_MARK))
        elif resolve is not None and resolve(token) is not None:
            extra.append(Span(*match.span(), _RESOLVED_TOKEN))
    if not extra:
        return spans

    covered: set[int] = set()
    for span in spans:
        covered.update(range(span.start, span.end))
    uncovered = [span for span in extra if covered.isdisjoint(range(span.start, span.end))]
    return sorted([*spans, *uncovered])


def value_of(
    access: Access,
    operation: Operation,
    token_type: str,
    spelling: str | int,
    dropped: dict[str, str],
) -> Value:
    """Apply the policy's rule for the type: reject the request, drop the value, or keep it."""
    rule = access.policy.pii.get(token_type)
    if rule is not None and rule.action == "reject":
        reason = (
            f"The policy rejects memories that hold a value of type {token_type}. "
            "Leave the value out."
        )
        access.refuse(operation, f"pii.{token_type}", reason, Invalid(reason))
    return vault_value(access, token_type, spelling, dropped)


def vault_value(
    access: Access, token_type: str, spelling: str | int, dropped: dict[str, str]
) -> Value:
    """A value as the vault gets it. `dropped` gives equal dropped values one random identity."""
    rule = access.policy.pii.get(token_type)
    text = str(spelling)
    if rule is not None and rule.action == "drop":  # not even a fingerprint is kept
        random_identity = dropped.setdefault(text, os.urandom(16).hex())
        return Value(token_type, None, random_identity, ())
    return kept_value(access, token_type, spelling)


def kept_value(access: Access, token_type: str, spelling: str | int) -> Value:
    """A value that can be revealed and searched for."""
    text = str(spelling)
    terms = [term_of(access, term) for term in lookup_terms(token_type, text)]
    return Value(token_type, spelling, identity_of(access, token_type, text), terms)
