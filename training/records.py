"""Labelled values as forms, tables and tool output lay them out."""

import random

from training.generate import Generator
from training.labels import Example, Part, text_of

# Each has the sections `KIND_label` and `KIND_value` in the templates.
PERSONAL = "name name given family city address born phone email account card id id secret secret"
HARMLESS = "order date amount product status note"

# What opens the record, opens a field, follows its label, closes it, separates two, and ends all.
LAYOUTS = [
    ("", "", ": ", "", "\n", ""),
    ("", "", ": ", "", "\n", ""),
    ("", "", ": ", "", ", ", ""),
    ("", "", "：", "", " ", ""),
    ("", "", " ", "", ", ", ""),
    ("", "", "\n", "", "\n\n", ""),
    ("", "", " - ", "", "; ", ""),
    ("", "**", ":** ", "", "\n", ""),
    ("", "- **", "**: `", "`", "\n", ""),
    ("", "| ", " | ", " |", "\n", ""),
    ("", "<b>", ":</b> ", "", "<br>", ""),
    ("<tr>", "<td>", "</td><td>", "</td>", "</tr><tr>", "</tr>"),
]
CODE_LAYOUTS = [
    ("{", '"', '": "', '"', ", ", "}"),
    ("{", '"', '":"', '"', ",", "}"),
    ("{\n", '"', '": "', '"', ",\n", "\n}"),
    ("{", "'", "': '", "'", ", ", "}"),
    ("", "", "=", "", " ", ""),
    ("update(", "", '="', '"', ", ", ")"),
    ("", "", ": ", "", "\n", ""),
]


def record(generator: Generator, language: str) -> Example:
    """A few fields, personal and not, in one layout."""
    is_code = random.random() < 0.4
    opening, before, middle, after, between, closing = random.choice(
        CODE_LAYOUTS if is_code else LAYOUTS
    )
    example = []
    for index in range(random.choice([1, 1, 2, 2, 3, 4])):
        kind = random.choice(random.choice([PERSONAL, PERSONAL, HARMLESS]).split())
        label = text_of(generator.fill(f"{kind}_label", language))
        if is_code:
            label = label.lower().replace(" ", "_")
        else:
            label = label[0].upper() + label[1:]
        example.append(Part((between if index else opening) + before + label + middle, "O"))
        example += generator.fill(f"{kind}_value", language)
        example.append(Part(after, "O"))
    return [*example, Part(closing, "O")]
