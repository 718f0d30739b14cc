"""An item of an OpenAI Agents conversation, packed so that redaction keeps its structure.

{"$bytes": [...]}            a protocol field, as numbers that the detector leaves alone
{"$file": [start, end]}      an inline file, which lies in the memory's attachment
{"$json": ..., "$style": n}  a string that holds JSON, parsed, so that each part is redacted alone
{"$text": true}              the message, which is the memory's own text
"""

import base64
import json
import re
from collections.abc import Callable, Mapping
from typing import Any

from memwarden.model import Json

# Set by the provider or the programmer. A provider refuses a conversation in which one has changed.
_PROTOCOL = frozenset(
    (
        *("type", "role", "status", "phase", "name", "namespace", "server_label", "model"),
        *("id", "call_id", "approval_request_id", "response_id", "file_id", "container_id"),
        *("encrypted_content", "signature", "thought_signature"),
    )
)
_PARTS = frozenset(
    ("content", "output", "summary", "annotations", "provider_data", "action", "caller")
)
_ATTACHMENTS = ("image_url", "file_data", "result")
_INLINE_FILE = re.compile(r"data:[\w.+/-]*[;,]|[A-Za-z0-9+/]{200,}={0,2}\Z")
_MOST_INLINE_BYTES = 1024
# Options of `json.dumps`. Stored items name one by its position, so the order is fixed.
_STYLES: list[Json] = [
    {"ensure_ascii": False, "separators": (",", ":")},
    {"ensure_ascii": False},
    {"ensure_ascii": False, "indent": 2},
    {"ensure_ascii": True, "separators": (",", ":")},
    {"ensure_ascii": True},
    {"ensure_ascii": True, "indent": 2},
]
_MAX_DEPTH = 16  # well inside the gateway's limit on a request


def pack(item: Mapping[str, Any], texts: list[str] | None = None) -> Json:
    """An item as it is stored. If `texts` is given, the item's first text moves there."""
    return {key: _pack_field(key, value, texts) for key, value in item.items()}


def unpack(packed: Json, text: str = "") -> Json:
    """The item again, with `text` where its first text stood."""
    return {key: _unpack_field(key, value, text) for key, value in packed.items()}


def detach(packed: Any) -> tuple[Any, str | None]:
    """Packed items without their long protocol fields, and the attachment that holds those."""
    attachment = bytearray()

    def move_out(field: Json) -> Json:
        if len(field["$bytes"]) <= _MOST_INLINE_BYTES:
            return field
        start = len(attachment)
        attachment.extend(field["$bytes"])
        return {"$file": [start + 0.5, len(attachment) + 0.5]}  # the detector reads no fractions

    detached = _map_fields(packed, "$bytes", move_out)
    return detached, base64.b64encode(attachment).decode() or None


def attach(detached: Any, attachment: str | None) -> Any:
    """The packed items that `detach` was given."""
    if not attachment:
        return detached
    data = base64.b64decode(attachment)

    def move_in(field: Json) -> Json:
        start, end = map(int, field["$file"])
        return {"$bytes": list(data[start:end])}

    return _map_fields(detached, "$file", move_in)


def _map_fields(value: Any, name: str, change: Callable[[Json], Json]) -> Any:
    if isinstance(value, list):
        return [_map_fields(inner, name, change) for inner in value]
    if not isinstance(value, dict):
        return value
    if value.keys() == {name}:
        return change(value)
    mapped = dict(value)
    for key, inner in value.items():
        if key in (*_PROTOCOL, *_PARTS, *_ATTACHMENTS):  # and never inside a tool's own JSON
            mapped[key] = _map_fields(inner, name, change)
    return mapped


def _pack_field(key: str, value: Any, texts: list[str] | None) -> Any:
    if not isinstance(value, str):
        if key in _PARTS:
            return _pack_part(value, texts)
        return value
    if key in _PROTOCOL or (key in _ATTACHMENTS and _INLINE_FILE.match(value)):
        return {"$bytes": list(value.encode())}
    if key in ("arguments", "output"):
        return _pack_json(value)
    if key in ("content", "text") and texts == [] and value:
        texts.append(value)
        return {"$text": True}
    return value


def _pack_part(value: Any, texts: list[str] | None) -> Any:
    if isinstance(value, list):
        return [_pack_part(inner, texts) for inner in value]
    if isinstance(value, Mapping):
        return pack(value, texts)
    return value


def _unpack_field(key: str, value: Any, text: str) -> Any:
    match value:
        case {"$bytes": list(numbers)}:
            return bytes(numbers).decode()
        case {"$json": parsed, "$style": int(style)}:
            return json.dumps(parsed, **_STYLES[style])
        case {"$text": True}:
            return text
        case list() if key in _PARTS:
            return [_unpack_field(key, inner, text) for inner in value]
        case dict() if key in _PARTS:
            return unpack(value, text)
    return value


def _pack_json(text: str) -> Json | str:
    try:
        parsed = json.loads(text)
    except (ValueError, RecursionError):
        return text
    if not isinstance(parsed, dict | list) or not _is_storable(parsed, _MAX_DEPTH):
        return text
    for style, options in enumerate(_STYLES):
        if json.dumps(parsed, **options) == text:
            return {"$json": parsed, "$style": style}
    return {"$json": parsed, "$style": 0}


def _is_storable(value: Any, depth: int) -> bool:
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, list):
        return depth > 0 and all(_is_storable(part, depth - 1) for part in value)
    if isinstance(value, str):
        return value.encode(errors="replace").decode() == value
    return value is None or bool(abs(value) < 2**63)  # false for NaN too
