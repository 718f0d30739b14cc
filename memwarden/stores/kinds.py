"""The kinds of memory, and the content type of each.

A new kind needs its name in `model.Kind`, a module like `episodic`, and an entry here. Its request
fields go in the gateway's `memories/requests.py`, and those to redact in `content.FREE_TEXT`.
"""

from collections.abc import Mapping
from typing import Any

import orjson

from memwarden.errors import Invalid
from memwarden.model import Kind
from memwarden.stores.content import Content
from memwarden.stores.episodic import EpisodicContent
from memwarden.stores.procedural import ProceduralContent
from memwarden.stores.semantic import SemanticContent
from memwarden.stores.working import WorkingContent

CONTENT_TYPES: Mapping[Kind, type[Content]] = {
    "episodic": EpisodicContent,
    "semantic": SemanticContent,
    "procedural": ProceduralContent,
    "working": WorkingContent,
}


def new_content(kind: Kind, fields: Mapping[str, Any]) -> Content:
    """Content from public fields, named as in a request. Those that are None are left out."""
    return CONTENT_TYPES[kind]({}).with_fields(fields)


def parse_content(kind: Kind, body: bytes) -> Content:
    """The content in a record's body."""
    return CONTENT_TYPES[kind](orjson.loads(body))


def check_fields_fit(kind: Kind, fields: Mapping[str, Any]) -> None:
    """Raise `Invalid` if a request gives a field that only another kind takes."""
    for other, content_type in CONTENT_TYPES.items():
        if other == kind:
            continue
        for name in content_type.own_fields:
            if fields.get(name) is not None:
                raise Invalid(
                    f"`{name}` is a field of {other} memories. "
                    f"Set `kind` to {other}, or leave it out."
                )
