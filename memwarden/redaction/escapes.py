"""A value itself, without the escapes of the JSON, URL or HTML in which it was found."""

import html
import json
import re
from urllib.parse import unquote

_ESCAPES = re.compile(
    r'(?P<json>(?:\\u[0-9a-fA-F]{4}|\\[nrt"/\\])+)|(?P<url>(?:%[0-9a-fA-F]{2})+)|&#?\w{2,8};'
)
_ESCAPED_AGAIN = re.compile(r"\\{1,3}(?=\\u[0-9a-fA-F]{4})")  # in JSON inside JSON


def unescaped(token_type: str, spelling: str) -> str:
    """The value that a spelling stands for. In a secret, every character may be meant."""
    if token_type == "SECRET":  # noqa: S105 - a type
        return spelling
    return _ESCAPES.sub(_decoded, _ESCAPED_AGAIN.sub("", spelling))


def _decoded(escape: re.Match[str]) -> str:
    try:
        if escape["json"]:
            decoded: str = json.loads(f'"{escape[0]}"')
            decoded.encode()  # half of a surrogate pair is no text
            return decoded
        if escape["url"]:
            return unquote(escape[0], errors="strict")
    except UnicodeError:
        return escape[0]
    return html.unescape(escape[0])
