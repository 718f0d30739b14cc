"""The model's labels, and labelled text."""

from typing import NamedTuple

LABELS = (
    "O",
    "PERSON",
    "LOCATION",
    "THING",  # a firm, product or work: learnt so that it is not taken for a person, never hidden
    "ADDRESS",
    "BIRTH_DATE",
    "PHONE",
    "EMAIL",
    "ACCOUNT",
    "CARD",
    "GOV_ID",
    "SECRET",
)

# A source does not always say which label is right. Any label of the set then counts as right.
ALLOWED = {label: (label,) for label in LABELS} | {
    "ANY": LABELS,
    "HARMLESS": ("O", "THING"),
    "NO_PERSON": ("O", "THING", "LOCATION"),
    "PLACE": ("LOCATION", "ADDRESS"),
}


class Part(NamedTuple):
    """A stretch of text, and a key of `ALLOWED`."""

    text: str
    label: str


Example = list[Part]


def text_of(example: Example) -> str:
    """The example without its labels."""
    return "".join(part.text for part in example)
