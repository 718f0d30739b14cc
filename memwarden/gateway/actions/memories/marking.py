"""Take the detected values out of a memory's fields, and leave marks where they stood."""

import os
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial

from memwarden.errors import Invalid
from memwarden.gateway.actions.memories.requests import FREE_TEXT
from memwarden.gateway.core.access import Access
from memwarden.keyvault import Value
from memwarden.model import Json, Operation
from memwarden.redaction import KnownValues, Span, apply_actions, canonical, lookup_terms, tokens

# What a token in the input stands for: a value, a value that was erased, or nothing, in which case it stays text.
Resolver = Callable[[str], Value | None]
GONE = Value(tokens.ERASED, None, "", ())

_PROGRAMMER_KEY = re.compile(r"[a-z_$][A-Za-z0-9_]*")
_SPECIAL = re.compile(f"{tokens.OPEN}|{tokens.TOKEN.pattern}")
_AT_MARKS = re.compile(f"({tokens.OPEN}[^{tokens.CLOSE}]*{tokens.CLOSE})")
_LABELLED_BY = {
    "value": "relation",
    "text": "key",
}  # only its label tells that "hunter2" is a password
_WRITTEN_BACK, _TYPED = "WRITTEN_BACK", "TYPED"


def free_text(
    content: Json, kept: Json | None = None
) -> Iterator[tuple[str | int, str | None, bool]]:
    """Each string, what it is the value of, and whether it is a key. `kept` is what an update starts from."""
    whole = content if kept is None else kept | content
    for name in FREE_TEXT:
        yield from tokens.strings(
            content.get(name), whole.get(_LABELLED_BY[name]) if name in _LABELLED_BY else None
        )


def map_free_text(content: Json, change: Callable[[str | int], object]) -> Json:
    return content | {
        name: tokens.map_strings(content[name], change) for name in FREE_TEXT if name in content
    }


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
    items = list(free_text(fields, kept))
    found = iter(_detect(access, items, known))
    dropped: dict[str, str] = {}

    def replacement(item: str | int, text: str, span: Span) -> str:
        spelling = text[span.start : span.end]
        if span.type == _TYPED:
            return tokens.TYPED_OPEN
        if span.type == _WRITTEN_BACK and resolve is not None:
            value = resolve(spelling[2:-2]) or GONE
        else:
            value = _value(
                access, operation, span.type, item if spelling == text else spelling, dropped
            )
        if value is GONE:
            return tokens.ERASED_MARK
        values.append(value)
        return tokens.mark(value.type, len(values) - 1)

    def one(item: str | int) -> str | int:
        text = str(item)
        spans = _with_specials(text, next(found), resolve)
        return apply_actions(text, spans, partial(replacement, item, text)) if spans else item

    return map_free_text(fields, one)


def mark_for_new_subjects(
    access: Access, content: Json, values: list[Value], marked_for: Collection[str]
) -> Json:
    """Marked content, with a mark also for what is known of those of its subjects that it was not `marked_for`."""
    new = [subject for subject in content["subjects"] if subject not in marked_for]
    if not (known := access.people.known_values(access.people.find_all(new).values())):
        return content

    def plain(piece: str | int) -> str | int:
        if tokens.OPEN in str(piece) or not any(one.find(str(piece)) for one in known):
            return piece
        marked: str | int = mark(access, "update", {"text": piece}, values, known)["text"]
        return marked

    def one(item: str | int) -> str | int:
        return (
            plain(item)
            if isinstance(item, int)
            else "".join(str(plain(piece)) for piece in _AT_MARKS.split(item))
        )

    return map_free_text(content, one)


def compact(content: Json, values: Sequence[Value]) -> tuple[Json, list[Value]]:
    """Keep only the values that a mark points to, in order of appearance."""
    kept: list[Value] = []

    def renumber(match: re.Match[str]) -> str:
        if match[1] in (None, tokens.ERASED):
            return match[0]
        kept.append(values[int(match[2])])
        return tokens.mark(match[1], len(kept) - 1)

    if not values:
        return content, kept
    return map_free_text(
        content, lambda item: tokens.MARK.sub(renumber, item) if isinstance(item, str) else item
    ), kept


def shifted(content: Json, by: int) -> Json:
    """The same content, for when its values come after `by` others."""

    def move(match: re.Match[str]) -> str:
        return (
            match[0]
            if match[1] in (None, tokens.ERASED)
            else tokens.mark(match[1], int(match[2]) + by)
        )

    return map_free_text(
        content, lambda item: tokens.MARK.sub(move, item) if isinstance(item, str) else item
    )


def identity_of(access: Access, token_type: str, spelling: str) -> str:
    return access.vault.fingerprint("value", canonical(token_type, spelling))


def term_of(access: Access, term: str) -> str:
    return access.vault.fingerprint("term", term)


def _detect(
    access: Access, items: list[tuple[str | int, str | None, bool]], known: Sequence[KnownValues]
) -> list[list[Span]]:
    """Prose goes through the name model. Numbers and keys like `order_id` go through patterns and known values."""
    prose = [
        isinstance(item, str) and not (key and _PROGRAMMER_KEY.fullmatch(item))
        for item, _, key in items
    ]
    found: list[list[Span]] = [[] for _ in items]
    seen = KnownValues()
    for names in (False, True, False):  # each group also learns the values that the other has shown
        if chosen := [at for at, is_prose in enumerate(prose) if is_prose == names]:
            texts, labels = [str(items[at][0]) for at in chosen], [items[at][1] for at in chosen]
            together = [*known, seen] if len(seen) else known
            results = access.models.detector.find(
                texts, access.policy.pii, known=together, labels=labels, names=names
            )
            for at, text, spans in zip(chosen, texts, results, strict=True):
                found[at] = spans
                for span in () if all(prose) else spans:
                    seen.add(text[span.start : span.end], span.type)
    return found


def _with_specials(text: str, spans: list[Span], resolve: Resolver | None) -> list[Span]:
    """Add the tokens that resolve, and any mark character that the user typed, where no value covers them."""
    specials = [
        Span(*match.span(), _WRITTEN_BACK if match[1] else _TYPED)
        for match in _SPECIAL.finditer(text)
        if match[1] is None or (resolve is not None and resolve(match[1]) is not None)
    ]
    if not specials:
        return spans
    covered = {at for span in spans for at in range(span.start, span.end)}
    return sorted(
        [*spans, *(span for span in specials if covered.isdisjoint(range(span.start, span.end)))]
    )


def _value(
    access: Access,
    operation: Operation,
    token_type: str,
    spelling: str | int,
    dropped: dict[str, str],
) -> Value:
    rule, text = access.policy.pii.get(token_type), str(spelling)
    if rule is not None and rule.action == "reject":
        reason = f"The policy rejects memories that hold a value of type {token_type}. Leave the value out."
        access.refuse(operation, f"pii.{token_type}", reason, Invalid(reason))
    if rule is not None and rule.action == "drop":  # not even a fingerprint is kept
        return Value(token_type, None, dropped.setdefault(text, os.urandom(16).hex()), ())
    terms = [term_of(access, term) for term in lookup_terms(token_type, text)]
    return Value(token_type, spelling, identity_of(access, token_type, text), terms)
