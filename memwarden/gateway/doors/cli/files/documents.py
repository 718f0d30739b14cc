"""JSON Lines and JSON documents as records.

ijson's lexer cuts a document into its rows, and `json` parses each. A parser of the whole
document could not go on after a bad row.
"""

import json
import math
import re
from collections.abc import Iterator
from contextlib import closing
from typing import Any

from memwarden.errors import Invalid
from memwarden.gateway.doors.cli.files.json_tokens import Tokens
from memwarden.gateway.doors.cli.files.options import HEAD, MAX_DEPTH, MAX_ROW, TOO_LONG, Record
from memwarden.gateway.doors.cli.files.text import TextReader
from memwarden.model import Json

_SPACE = " \t\r\n\ufeff\x1a"  # also a byte-order mark where files were joined, and DOS's end mark
_SURROGATE = re.compile("[\ud800-\udfff]")
_REMARKS = ("```", "//", "#")  # lines around pasted JSON
_ARRAY = re.compile(r'\[\s*(?:[{\["\]]|$)')
_SCALAR = re.compile(r"[\w.+-]")


def parse(text: str) -> Any:
    """One JSON value that can be stored as it is."""
    if len(text) > MAX_ROW:
        raise Invalid(TOO_LONG)
    try:
        value = json.loads(text, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at")
        raise Invalid(f"not valid JSON at character {error.pos + 1}: {cause}") from None
    except (RecursionError, ValueError):
        raise Invalid("the JSON is nested too deeply or holds a huge number") from None
    _check_storable(value, MAX_DEPTH)
    return value


def _without_repeats(pairs: list[tuple[str, Any]]) -> Json:
    members = dict(pairs)
    if len(members) < len(pairs):
        raise Invalid("a JSON object has the same key twice; keep one")
    return members


def _check_storable(value: Any, depth: int) -> None:
    if isinstance(value, dict):
        value = [*value.keys(), *value.values()]
    if isinstance(value, list):
        if depth == 0:
            raise Invalid(f"the JSON is nested more than {MAX_DEPTH} deep; flatten it")
        for item in value:
            _check_storable(item, depth - 1)
    elif isinstance(value, str) and _SURROGATE.search(value):
        raise Invalid(
            "a JSON string holds half of a surrogate pair; remove or complete that escape"
        )
    elif isinstance(value, float) and not math.isfinite(value):
        raise Invalid("NaN and Infinity are not JSON numbers; write null")


def _record(line: int, text: str) -> Record:
    try:
        value = parse(text)
    except Invalid as error:
        return Record(line, {}, str(error))
    if not isinstance(value, dict):
        return Record(line, {}, "the row must be a JSON object: {...}")
    return Record(line, value)


def sniff(reader: TextReader, wrappers: frozenset[str]) -> str:
    """The format, by the first lines: "jsonl", "json" or "csv"."""
    lines = []
    for line in reader.peek(HEAD).lstrip(_SPACE).split("\n"):
        if line.strip(_SPACE) and not line.startswith(_REMARKS):
            lines.append(line)
    if not lines:
        return "csv"
    first = lines[0].strip(_SPACE)
    following = lines[1:3]
    objects_follow = any(line.startswith('{"') for line in following)
    if _ARRAY.match(first):
        return "json"
    if not first.startswith("{"):
        if objects_follow and all(line.rstrip().endswith("}") for line in following):
            return "jsonl"
        return "csv"
    record = _record(1, first)
    if record.error:
        opens_document = first.endswith(("{", "[")) or any(f'"{key}"' in first for key in wrappers)
        is_document = opens_document or not objects_follow
    else:
        is_document = any(key.lower() in wrappers for key in record.values)
    if is_document:
        return "json"
    return "jsonl"


def json_lines(reader: TextReader) -> Iterator[Record]:
    """One record for each line that is not blank."""
    while True:
        number = reader.line
        line = reader.read_line(MAX_ROW)
        if not line:
            return
        text = line.strip(_SPACE)
        if len(line) > MAX_ROW:
            yield Record(number, {}, TOO_LONG)
        elif text:
            yield _record(number, text.removesuffix(","))


def json_document(reader: TextReader, wrappers: frozenset[str]) -> Iterator[Record]:
    """The rows of any sequence of arrays, bare objects, and objects that wrap an array."""
    with closing(Tokens(reader)) as tokens:
        for start in iter(tokens.peek, ""):
            if start == "[":
                yield from _array(tokens)
            elif start == "{":
                yield from _object(tokens, wrappers)
            elif start == ",":
                tokens.take()
            elif start in ("`", "/", "#"):
                tokens.skip_line()
            else:
                raise _broken(tokens, "an array or an object should start here")


def _array(tokens: Tokens) -> Iterator[Record]:
    tokens.take()
    while tokens.peek() != "]":
        line = tokens.line
        yield _record(line, _value(tokens))
        _take_comma(tokens, "]")
    tokens.take()


def _object(tokens: Tokens, wrappers: frozenset[str]) -> Iterator[Record]:
    """The rows under a key of `wrappers`, or else the object itself as a row."""
    line = tokens.line
    members = []
    length = 0
    wraps_rows = False
    tokens.take()
    while tokens.peek() != "}":
        key = _value(tokens)
        if tokens.peek() != ":":
            raise _broken(tokens, "a colon is missing")
        tokens.take()
        if tokens.peek() == "[" and key[1:-1].lower() in wrappers:
            wraps_rows = True
            yield from _array(tokens)
        else:
            member = f"{key}:{_value(tokens)}"
            if length <= MAX_ROW:
                members.append(member)
                length += len(member) + 1
        _take_comma(tokens, "}")
    tokens.take()
    if not wraps_rows:
        yield _record(line, "{" + ",".join(members) + "}")
    elif any(member.startswith(('"text":', '"memory":')) for member in members):
        cause = "the object is both a row and a list of rows; move its list into metadata"
        yield Record(line, {}, cause)


def _take_comma(tokens: Tokens, closer: str) -> None:
    if tokens.peek() == ",":
        tokens.take()
    elif tokens.peek() != closer:
        raise _broken(tokens, f"a comma or {closer} is missing")


def _value(tokens: Tokens) -> str:
    """Consume one value. Its text is cut off once it is longer than a row may be."""
    if not tokens.peek().startswith(('"', "{", "[")):
        return _scalar(tokens)
    parts: list[str] = []
    length = 0
    depth = 0
    while True:
        after_space = tokens.follows_space()
        part = tokens.take()
        if not part or "\n" in part:
            raise _broken(tokens, "a string before this is not closed on its line")
        if part in ("{", "["):
            depth += 1
        elif part in ("}", "]"):
            depth -= 1
        if after_space and parts:
            part = " " + part
        if length <= MAX_ROW:
            parts.append(part)
            length += len(part)
        if depth == 0:
            return "".join(parts)


def _scalar(tokens: Tokens) -> str:
    """A number or a word. The lexer gives one such as NaN in several tokens."""
    if not _SCALAR.match(tokens.peek()):
        raise _broken(tokens, "a value or a key in double quotes should start here")
    text = tokens.take()
    while _SCALAR.match(tokens.peek()) and not tokens.follows_space() and len(text) < 256:
        text += tokens.take()
    return text


def _broken(tokens: Tokens, cause: str) -> Invalid:
    if not tokens.peek():
        return Invalid(
            f"line {tokens.line}: the JSON ends too early; "
            "the file is cut short, or a bracket is missing"
        )
    return Invalid(
        f"line {tokens.line}: not valid JSON: {cause}; "
        "correct it, or name another format with --format"
    )
