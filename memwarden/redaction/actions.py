"""Rewriting detected spans, through presidio-anonymizer."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import TYPE_CHECKING

from memwarden.redaction.spans import Span

if TYPE_CHECKING:
    from presidio_anonymizer import AnonymizerEngine

_GROUP = 8  # the anonymizer compares every span with every other, so it gets a few at a time


def apply_actions(text: str, spans: Sequence[Span], replace: Callable[[Span], str]) -> str:
    """`text` with each span replaced. `replace` is called once for each span, from left to right."""
    parts, done = [], 0
    ordered = sorted(spans)
    for index in range(0, len(ordered), _GROUP):
        group = ordered[index : index + _GROUP]
        parts.append(_rewrite(text, done, group, replace))
        done = group[-1].end
    return "".join(parts) + text[done:]


def _rewrite(text: str, offset: int, spans: list[Span], replace: Callable[[Span], str]) -> str:
    from presidio_anonymizer.entities import OperatorConfig, RecognizerResult

    results, operators, end = [], {}, offset
    for index, span in enumerate(spans):
        if not end <= span.start < span.end <= len(text):
            raise ValueError("Spans must lie inside the text, be non-empty and not overlap.")
        end = span.end
        name = str(index)  # a type of its own gives the span its own operator, and keeps it from being merged
        results.append(RecognizerResult(name, span.start - offset, end - offset, 1.0))
        operators[name] = OperatorConfig("custom", {"lambda": _constant(replace(span))})
    return str(_engine().anonymize(text[offset:end], results, operators, merge_entities_with_spaces=False).text)


def _constant(replacement: str) -> Callable[[str], str]:
    return lambda _: replacement


@cache
def _engine() -> AnonymizerEngine:
    from presidio_anonymizer import AnonymizerEngine

    return AnonymizerEngine()  # type: ignore[no-untyped-call]
