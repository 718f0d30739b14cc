"""What LangGraph's serializer made, as an entry of saved state. No I/O.

An erasure must find a name in a checkpoint, and cut it without breaking the checkpoint. So the
strings of a MessagePack value go to `strings`, and `data` keeps the value with each string's
position in its place. `data` is the base64 of a version, a form, the type and the bytes.

Spaces part those four. The version is `1`, the form is `split` or `whole`, and the type is in hex.
The record's `state` is `saved`, and it has `strings` in its metadata and `data` as `_data`.
"""

import base64
from collections.abc import Callable
from typing import Any

import ormsgpack

from memwarden.errors import Unavailable
from memwarden.model import Json

_VERSION = b"1"
_SPLIT = b"split"
_WHOLE = b"whole"


def to_entry(serialized: tuple[str, bytes]) -> Json:
    """The `strings` and `data` of an entry. What cannot be split exactly is kept whole."""
    type_name, payload = serialized
    form = _WHOLE
    strings: list[str] = []
    if type_name == "msgpack":
        split = _split(payload)
        if split is not None:
            form = _SPLIT
            payload, strings = split
    data = b" ".join([_VERSION, form, type_name.encode().hex().encode(), payload])
    return {"strings": strings, "data": base64.b64encode(data).decode()}


def from_entry(entry: Json) -> tuple[str, bytes]:
    """What `to_entry` was given, less what an erasure has cut."""
    version, _, rest = base64.b64decode(entry["data"]).partition(b" ")
    if version != _VERSION:
        raise Unavailable("A later release of memwarden saved this checkpoint. Upgrade this one.")
    form, type_name, payload = rest.split(b" ", 2)
    if form == _SPLIT:
        payload = _joined(payload, entry["strings"])
    return bytes.fromhex(type_name.decode()).decode(), payload


def _split(payload: bytes) -> tuple[bytes, list[str]] | None:
    positions: dict[str, int] = {}

    def position_of(text: str) -> str:
        return str(positions.setdefault(text, len(positions)))

    try:
        skeleton = _map_strings(payload, position_of)
        is_exact = _joined(skeleton, list(positions)) == payload
    except (ValueError, TypeError, RecursionError):
        return None
    if not is_exact:
        return None
    return skeleton, list(positions)


def _joined(skeleton: bytes, strings: list[str]) -> bytes:
    return _map_strings(skeleton, lambda position: strings[int(position)])


def _map_strings(payload: bytes, change: Callable[[str], str]) -> bytes:
    def extension(code: int, inner: bytes) -> ormsgpack.Ext:
        return ormsgpack.Ext(code, _map_strings(inner, change))  # an object, such as a message

    def walk(value: Any) -> Any:
        if isinstance(value, str):
            return change(value)
        if isinstance(value, dict):
            return {walk(key): walk(inner) for key, inner in value.items()}
        if isinstance(value, list | tuple):
            return tuple(map(walk, value))
        return value

    option = ormsgpack.OPT_NON_STR_KEYS
    tree = ormsgpack.unpackb(payload, ext_hook=extension, option=option)
    return ormsgpack.packb(walk(tree), option=option)
