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
    """Return the text with each span replaced. `replace` is called once a span, left to right."""
    ordered = sorted(spans)
    parts = []
    copied_to = 0
    for index in range(0, len(ordered), _GROUP):
        group = ordered[index : index + _GROUP]
        parts.append(_rewrite(text, copied_to, group, replace))
        copied_to = group[-1].end
    return "".join(parts) + text[copied_to:]


def _rewrite(text: str, offset: int, spans: list[Span], replace: Callable[[Span], str]) -> str:
    """Return the text from `offset` to the end of the last span, with the spans replaced."""
    from presidio_anonymizer.entities import OperatorConfig, RecognizerResult

    results = []
    operators = {}
    end = offset
    for index, span in enumerate(spans):
        if not end <= span.start < span.end <= len(text):
            raise ValueError("Spans must lie inside the text, be non-empty and not overlap.")
        end = span.end
        # A type of its own gives the span its own operator, and keeps it from being merged.
        name = str(index)
        results.append(RecognizerResult(name, span.start - offset, end - offset, 1.0))
        operators[name] = OperatorConfig("custom", {"lambda": _constant(replace(span))})
    part = text[offset:end]
    rewritten = _engine().anonymize(part, results, operators, merge_entities_with_spaces=False)
    return str(rewritten.text)


def _constant(replacement: str) -> Callable[[str], str]:
    return lambda _: replacement


@cache
def _engine() -> AnonymizerEngine:
    from presidio_anonymizer import AnonymizerEngine

    return AnonymizerEngine()  # type: ignore[no-untyped-call]
