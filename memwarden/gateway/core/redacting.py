"""Redaction that keeps no values: for audit details, an officer's reasons, `POST /v1/redact` and `memwarden redact`."""

from collections.abc import Sequence

from memwarden.model import Json, PiiRules
from memwarden.redaction import Detector, KnownValues, Span, apply_actions, canonical
from memwarden.redaction.tokens import Numbering


def redact_texts(
    detector: Detector, texts: Sequence[str], rules: PiiRules, known: Sequence[KnownValues] = (), names: bool = True
) -> list[str]:
    """The texts with tokens, numbered across all of them."""
    found = detector.find(texts, rules, known=known, names=names)
    if not any(found):
        return list(texts)
    numbering = Numbering()
    for text in texts:
        numbering.skip_typed(text)
    return [with_tokens(text, spans, numbering) for text, spans in zip(texts, found, strict=True)]


def answer(text: str, spans: Sequence[Span]) -> Json:
    """What `POST /v1/redact` returns."""
    numbering = Numbering()
    numbering.skip_typed(text)
    return {"text": with_tokens(text, spans, numbering), "spans": [span._asdict() for span in spans]}


def with_tokens(text: str, spans: Sequence[Span], numbering: Numbering) -> str:
    names = {span: numbering.name(span.type, canonical(span.type, text[span.start : span.end])) for span in spans}
    return apply_actions(text, spans, lambda span: f"{{{{{names[span]}}}}}")
