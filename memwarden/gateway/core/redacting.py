"""Redaction that keeps no values: for audit details, `POST /v1/redact` and `memwarden redact`."""

from collections.abc import Sequence

from memwarden.model import Json, PiiRules
from memwarden.redaction import Detector, KnownValues, Span, apply_actions, canonical
from memwarden.redaction.tokens import Numbering


def redact_texts(
    detector: Detector,
    texts: Sequence[str],
    rules: PiiRules,
    known: Sequence[KnownValues] = (),
    names: bool = True,
) -> list[str]:
    """The texts with tokens, numbered across all of them."""
    found = detector.find(texts, rules, known=known, names=names)
    if not any(found):
        return list(texts)
    numbering = Numbering()
    for text in texts:
        numbering.skip_typed(text)
    redacted = []
    for text, spans in zip(texts, found, strict=True):
        redacted.append(with_tokens(text, spans, numbering))
    return redacted


def answer(text: str, spans: Sequence[Span]) -> Json:
    """What `POST /v1/redact` returns."""
    numbering = Numbering()
    numbering.skip_typed(text)
    return {
        "text": with_tokens(text, spans, numbering),
        "spans": [span._asdict() for span in spans],
    }


def with_tokens(text: str, spans: Sequence[Span], numbering: Numbering) -> str:
    """The text with a numbered token in place of each span."""
    tokens = {}
    for span in spans:
        identity = canonical(span.type, text[span.start : span.end])
        tokens[span] = "{{" + numbering.name(span.type, identity) + "}}"
    return apply_actions(text, spans, tokens.__getitem__)
