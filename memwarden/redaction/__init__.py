"""Text to typed spans, and spans to tokens. Knows no keys and no storage.

Importing this package is cheap: Presidio and the name model load when a `Detector` is built.
"""

from memwarden.redaction.actions import apply_actions
from memwarden.redaction.detector import DEFAULT_NAME_MODEL, Detector
from memwarden.redaction.inflected import InflectedValues
from memwarden.redaction.known import KnownValues, possible_holders
from memwarden.redaction.spans import Span
from memwarden.redaction.terms import canonical, lookup_terms, query_terms

__all__ = [
    "DEFAULT_NAME_MODEL",
    "Detector",
    "InflectedValues",
    "KnownValues",
    "Span",
    "apply_actions",
    "canonical",
    "lookup_terms",
    "possible_holders",
    "query_terms",
]
