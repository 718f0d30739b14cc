"""Bytes to a tree of YAML nodes that know their line, within fixed limits.

Scalars stay the text that was typed. YAML's own typing, which makes `no` false and `010` eight,
never runs, and no tag constructs anything.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import yaml

from memwarden import decoding

MAX_BYTES = 4 * 1024 * 1024
MAX_DEPTH = 16
MAX_EXPANDED = 2 * MAX_BYTES  # characters, with every alias written out

_LOADER = yaml.CSafeLoader if yaml.__with_libyaml__ else yaml.SafeLoader
_UNPRINTABLE = re.compile(
    "[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]"
)
_NULLS = ("", "~", "null", "Null", "NULL")
_NO_BREAK_SPACE = re.compile("^ *\xa0|[:-]\xa0", re.MULTILINE)
_HINTS = (
    (r"^ *\t", "Indent with spaces, not tabs."),
    (r"^\s*```", "Remove the ``` lines that Markdown puts around the file."),
    (r"[:\[,-]\s*\*", 'Put quotes around a value that starts with *, like "* 9-16 * * mon-fri".'),
    (r'"[^"]*\\', "Use single quotes around a value that has backslashes."),
    (r"pattern:\s*[^'\s]", "Put single quotes around the pattern."),
)


class Unreadable(Exception):
    """The file is no usable YAML. Its arguments are the line, the cause and a suggestion."""


@dataclass(slots=True)
class Node:
    """A scalar, a sequence, a mapping or a null, and the line where it starts."""

    line: int
    text: str | None = None  # a scalar; a null has none of the three
    items: "list[Node] | None" = None
    pairs: "list[tuple[Node, Node]] | None" = None
    size: int = 1  # in characters, with every alias written out; only a null has 1
    height: int = 0  # levels of nesting below it


_Anchors = dict[str | None, Node]


def decode(source: str | bytes) -> str:
    """Return a file's text, with plain line ends. Raises `Unreadable`."""
    if len(source) > MAX_BYTES:
        raise Unreadable(
            1,
            f"The file is larger than {MAX_BYTES >> 20} MiB.",
            "Merge rules, or check the file name.",
        )
    if isinstance(source, bytes):
        try:
            source = decoding.decode(source, "utf-8").text  # or what a byte order mark names
        except decoding.Undecodable as error:
            raise Unreadable(
                error.line, "The file is not UTF-8 text.", "Save it as UTF-8."
            ) from None
    text = re.sub(r"\r\n?", "\n", source.lstrip("\ufeff"))
    found = _UNPRINTABLE.search(text)
    if found:
        cause = f"The file has the control character U+{ord(found[0]):04X}."
        raise Unreadable(
            _line_at(text, found.start()), cause, "Remove it, and save the file as UTF-8."
        )
    return text


def parse(text: str) -> Node:
    """Return the file's one document. An empty file is a null. Raises `Unreadable`."""
    root = Node(1)
    events = iter(yaml.parse(text, _LOADER))
    try:
        for event in events:
            if not isinstance(event, yaml.NodeEvent):
                continue
            document = _node(event, events, {}, 0)
            if document.size == 1:
                continue  # an empty document
            if root.size > 1:
                cause = "A second YAML document starts here."
                raise Unreadable(document.line, cause, "Remove the --- and join them.")
            root = document
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(text, error) from None
    return root


def _line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def _syntax_error(text: str, error: yaml.MarkedYAMLError) -> Unreadable:
    """Turn the parser's error into one that names the likely mistake."""
    lines = text.split("\n")
    suspects = []  # lines, from 0: where parsing failed, then where that construct began
    for mark in (error.problem_mark, error.context_mark):
        if mark:
            suspects.append(min(mark.line, len(lines) - 1))
    if not suspects:
        suspects.append(0)
    failed_at = suspects[0]
    began_at = suspects[-1]
    no_break_space = _NO_BREAK_SPACE.search("\n".join(lines[: failed_at + 1]))
    if no_break_space:
        line = _line_at(text, no_break_space.start())
        return Unreadable(line, "This line has a no-break space.", "Type ordinary spaces.")
    cause = f"This is not valid YAML: {error.problem}."
    for suspect in suspects:
        for pattern, hint in _HINTS:
            if re.search(pattern, lines[suspect][:200]):
                return Unreadable(suspect + 1, cause, hint)
    hint = "Check the indentation, colons, quotes and brackets"
    if began_at != failed_at:
        hint += f" from line {began_at + 1} on"
    return Unreadable(failed_at + 1, cause, f"{hint}.")


def _node(event: yaml.Event, events: Iterator[yaml.Event], anchors: _Anchors, depth: int) -> Node:
    """Build the node that `event` starts, taking the events of its children from `events`."""
    node = Node(1)
    if event.start_mark:
        node.line = event.start_mark.line + 1
    if isinstance(event, yaml.AliasEvent):
        if event.anchor not in anchors:
            cause = "This alias has no finished anchor before it."
            raise Unreadable(node.line, cause, "Quote a value that has a *.")
        return anchors[event.anchor]
    if getattr(event, "tag", None):
        raise Unreadable(
            node.line,
            "YAML tags are not supported.",
            "Remove the !, which does not mean 'not' here.",
        )
    if isinstance(event, yaml.ScalarEvent):
        if event.style or event.value not in _NULLS:
            node.text = event.value
            node.size = len(event.value) + 2
    elif isinstance(event, yaml.SequenceStartEvent):
        node.items = _read_children(node, events, anchors, depth)
    else:
        children = _read_children(node, events, anchors, depth)
        node.pairs = list(zip(children[::2], children[1::2], strict=True))
    anchor = getattr(event, "anchor", None)
    if anchor:
        anchors[anchor] = node
    return node


def _read_children(
    node: Node, events: Iterator[yaml.Event], anchors: _Anchors, depth: int
) -> list[Node]:
    """Read a collection to its end, set its size and height, and hold those to the limits."""
    children = []
    node.size = 2
    node.height = 1
    while depth < MAX_DEPTH:
        event = next(events)
        if isinstance(event, yaml.CollectionEndEvent):
            break
        child = _node(event, events, anchors, depth + 1)
        children.append(child)
        node.size += child.size
        node.height = max(node.height, child.height + 1)
    if depth + node.height > MAX_DEPTH:
        cause = f"The file is nested more than {MAX_DEPTH} deep."
        raise Unreadable(node.line, cause, "Check the brackets.")
    if node.size > MAX_EXPANDED:
        cause = "The aliases expand to too much text."
        raise Unreadable(node.line, cause, "Use fewer aliases of aliases.")
    return children
