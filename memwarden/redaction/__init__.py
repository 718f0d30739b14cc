"""Text to typed spans, and spans to tokens. Knows no keys and no storage.

Limits, beside those in docs/detection-and-search.md:
- A single word under a key such as `product` or `brand` stays, unless it is a known value. A
  product under the key `name` is told from a person only where the JSON is one text, and so not
  in metadata.
- An answer must open its turn, after at most a few words such as "sure, it's".
- An unquoted passphrase must end its sentence, and hold no word such as "the" or "and".
- Outside English, a dictated number must be spoken digit by digit, and a password that is a plain
  word is left to the model.
- A table needs two columns. A row with a line break inside a cell is read without its header.
- A name right after an address and a comma may become part of the address.
- A number plate needs its label, as does a run of digits with one check digit. About one in ten
  unlabelled codes in the form of a national id passes its check digit by chance.
- A detected value that is an ordinary word is not learnt.
- `memwarden redact` reads a long text in pieces. It carries over 1,000 characters and the last
  10,000 values, but does not go back for a value that is first recognised in a later piece.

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
