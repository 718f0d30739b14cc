"""JSON Lines and JSON documents as records.

A document is only cut into its rows here, and `json` parses each. A streaming parser would hold a string of any
length, could not name a row's line, and could not go on after a bad one.
"""

import json
import math
import re
from collections.abc import Iterator
from typing import Any

from memwarden.errors import Invalid
from memwarden.gateway.doors.cli.files.options import HEAD, MAX_DEPTH, MAX_ROW, TOO_LONG, Record
from memwarden.gateway.doors.cli.files.text import TextReader
from memwarden.model import Json

_SPACE = (
    " \t\r\n\ufeff\x1a"  # also a byte-order mark where files were joined, and the end mark of DOS
)
_IN_STRING = re.compile(r'["\\\n]')
_IN_CONTAINER = re.compile(r'["{}\[\]]')
_SCALAR = re.compile(r"[\w.+-]+")
_SURROGATE = re.compile("[\ud800-\udfff]")
_REMARKS = ("```", "//", "#")  # lines around pasted JSON
_ARRAY = re.compile(r'\[\s*(?:[{\["\]]|$)')


def parse(text: str) -> Any:
    """One JSON value that can be stored as it is."""
    if len(text) > MAX_ROW:
        raise Invalid(TOO_LONG)
    try:
        value = json.loads(text, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        raise Invalid(
            f"not valid JSON at character {error.pos + 1}: {error.msg.removesuffix(' at')}"
        ) from None
    except (RecursionError, ValueError):
        raise Invalid("the JSON is nested too deeply or holds a huge number") from None
    _check(value, MAX_DEPTH)
    return value


def _without_repeats(pairs: list[tuple[str, Any]]) -> Json:
    if len(members := dict(pairs)) < len(pairs):
        raise Invalid("a JSON object has the same key twice; keep one")
    return members


def _check(value: Any, depth: int) -> None:
    if isinstance(value, dict | list):
        if depth == 0:
            raise Invalid(f"the JSON is nested more than {MAX_DEPTH} deep; flatten it")
        for item in (*value, *value.values()) if isinstance(value, dict) else value:
            _check(item, depth - 1)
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
    return (
        Record(line, value)
        if isinstance(value, dict)
        else Record(line, {}, "the row must be a JSON object: {...}")
    )


def sniff(reader: TextReader, wrappers: frozenset[str]) -> str:
    """The format, by the first lines: "jsonl", "json" or "csv"."""
    lines = reader.peek(HEAD).lstrip(_SPACE).split("\n")
    lines = [line for line in lines if line.strip(_SPACE) and not line.startswith(_REMARKS)]
    first = lines[0].strip(_SPACE) if lines else ""
    more_objects = any(line.startswith('{"') for line in lines[1:3])
    if _ARRAY.match(first):
        return "json"
    if not first.startswith("{"):
        return (
            "jsonl"
            if more_objects and all(line.rstrip().endswith("}") for line in lines[1:3])
            else "csv"
        )
    record = _record(1, first)
    if record.error:
        wrapped = first.endswith(("{", "[")) or any(f'"{name}"' in first for name in wrappers)
        return "jsonl" if more_objects and not wrapped else "json"
    return "json" if any(name.lower() in wrappers for name in record.values) else "jsonl"


def json_lines(reader: TextReader) -> Iterator[Record]:
    while reader.peek():
        number, line = reader.line, reader.readline(MAX_ROW)
        if len(line) > MAX_ROW:
            yield Record(number, {}, TOO_LONG)
        elif text := line.strip(_SPACE):
            yield _record(number, text.removesuffix(","))


def json_document(reader: TextReader, wrappers: frozenset[str]) -> Iterator[Record]:
    """The rows of arrays, of objects that hold an array under one of `wrappers`, and bare objects, in any sequence."""
    while start := reader.skip(_SPACE + ","):
        if start in "[{":
            yield from _array(reader) if start == "[" else _object(reader, wrappers)
        elif reader.peek(3).startswith(_REMARKS):
            reader.readline(0)
        else:
            raise _broken(reader, "an array or an object should start here")


def _array(reader: TextReader) -> Iterator[Record]:
    for _ in _items(reader, "]"):
        yield _record(reader.line, _value(reader))


def _object(reader: TextReader, wrappers: frozenset[str]) -> Iterator[Record]:
    line, members, room, wrapped = reader.line, [], MAX_ROW, False
    for _ in _items(reader, "}"):
        name = _value(reader)
        if reader.skip(_SPACE) != ":":
            raise _broken(reader, "a colon is missing")
        reader.read(1)
        if reader.skip(_SPACE) == "[" and name[1:-1].lower() in wrappers:
            wrapped = True
            yield from _array(reader)
        else:
            member = f"{name}:{_value(reader)}"
            if room >= 0:
                members.append(member)
                room -= len(member) + 1
    if wrapped and any(member.startswith(('"text":', '"memory":')) for member in members):
        yield Record(
            line, {}, "the object is both a row and a list of rows; move its list into metadata"
        )
    elif not wrapped:
        yield _record(line, "{" + ",".join(members) + "}")


def _items(reader: TextReader, closer: str) -> Iterator[None]:
    """Step through a container, pausing at the start of each item for the caller to consume it."""
    reader.read(1)
    while reader.skip(_SPACE) != closer:
        yield
        if reader.skip(_SPACE) == ",":
            reader.read(1)
        elif reader.peek() != closer:
            raise _broken(reader, f"a comma or {closer} is missing")
    reader.read(1)


def _value(reader: TextReader) -> str:
    """Consume one value and return its text, which is cut off once it is longer than a row may be."""
    if reader.peek() not in ('"', "{", "["):
        if not (scalar := _SCALAR.match(reader.peek(256))):
            raise _broken(reader, "a value or a key in double quotes should start here")
        return reader.read(scalar.end())
    parts, room, depth, quoted = [], MAX_ROW, 0, False
    while True:
        text, mark = reader.until(_IN_STRING if quoted else _IN_CONTAINER, room)
        if mark in ("", "\n"):
            raise _broken(reader, "a string on the line before is not closed")
        if mark == "\\":
            mark += reader.read(1)
        quoted ^= mark == '"'
        depth += (mark in "{[") - (mark in "}]")
        if room >= 0:
            parts.append(text + mark)
            room -= len(parts[-1])
        if depth == 0 and not quoted:
            return "".join(parts)


def _broken(reader: TextReader, cause: str) -> Invalid:
    if not reader.peek():
        return Invalid(
            f"line {reader.line}: the JSON ends too early; the file is cut short, or a bracket is missing"
        )
    return Invalid(
        f"line {reader.line}: not valid JSON: {cause}; correct it, or name another format with --format"
    )
