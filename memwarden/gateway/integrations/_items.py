"""An item of an OpenAI Agents conversation, packed so that redaction changes its content and never its structure.

{"$bytes": [...]}               a protocol field, as numbers that the detector leaves alone
{"$json": ..., "$style": n}     a string that holds JSON, parsed, so that each part is redacted by itself
{"$text": true}                 the message, which is the memory's own text
"""

import json
from collections.abc import Mapping
from typing import Any

from memwarden.model import Json

# Made by the provider or the programmer. A provider refuses a conversation in which one of them has changed.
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
_ATTACHMENTS = ("image_url", "file_data")
_STYLES: list[Json] = [
    {"ensure_ascii": escaped, **layout}
    for escaped in (False, True)
    for layout in ({"separators": (",", ":")}, {}, {"indent": 2})
]
_DEEPEST = 16  # well inside the gateway's limit on a request


def pack(item: Mapping[str, Any], texts: list[str] | None = None) -> Json:
    """If `texts` is given, the item's first text moves there."""
    packed: Json = {}
    for key, value in item.items():
        if not isinstance(value, str):
            packed[key] = _pack_part(value, texts) if key in _PARTS else value
        elif key in _PROTOCOL or (key in _ATTACHMENTS and value.startswith("data:")):
            packed[key] = {"$bytes": list(value.encode())}
        elif key in ("arguments", "output"):
            packed[key] = _parsed(value)
        elif key in ("content", "text") and texts == [] and value:
            texts.append(value)
            packed[key] = {"$text": True}
        else:
            packed[key] = value
    return packed


def unpack(packed: Json, text: str = "") -> Json:
    return {key: _unpack_field(key, value, text) for key, value in packed.items()}


def _pack_part(value: Any, texts: list[str] | None) -> Any:
    if isinstance(value, list):
        return [_pack_part(inner, texts) for inner in value]
    return pack(value, texts) if isinstance(value, Mapping) else value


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


def _parsed(text: str) -> Json | str:
    try:
        parsed = json.loads(text)
    except (ValueError, RecursionError):
        return text
    if not isinstance(parsed, dict | list) or not _storable(parsed, _DEEPEST):
        return text
    style = next(
        (at for at, options in enumerate(_STYLES) if json.dumps(parsed, **options) == text), 0
    )
    return {"$json": parsed, "$style": style}


def _storable(value: Any, depth: int) -> bool:
    if isinstance(value, dict | list):
        parts = [*value, *value.values()] if isinstance(value, dict) else value
        return depth > 0 and all(_storable(part, depth - 1) for part in parts)
    if isinstance(value, str):
        return value.encode(errors="replace").decode() == value
    return value is None or bool(abs(value) < 2**63)  # false for NaN too
