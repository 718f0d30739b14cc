"""Bytes to a tree of YAML nodes that know their line, within fixed limits.

Scalars stay the text that was typed. YAML's own typing, which makes `no` false and `010` eight, never runs, and no
tag constructs anything.
"""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass

import yaml

MAX_BYTES = 4 * 1024 * 1024
MAX_DEPTH = 16
MAX_EXPANDED = 2 * MAX_BYTES  # characters, with every alias written out

_LOADER = yaml.CSafeLoader if yaml.__with_libyaml__ else yaml.SafeLoader
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")
_HINTS = (
    (r"^ *\t", "Indent with spaces, not tabs."),
    (r"^\s*```", "Remove the ``` lines that Markdown puts around the file."),
    (r"[:\[,-]\s*\*", 'Put quotes around a value that starts with *, like "* 9-17 * * mon-fri".'),
    (r'"[^"]*\\', "Use single quotes around a value that has backslashes."),
    (r"pattern:\s*[^'\s]", "Put single quotes around the pattern."),
)


class Unreadable(Exception):
    """The file is no usable YAML. Its arguments are the line, the cause and a suggestion."""


@dataclass(slots=True)
class Node:
    line: int
    text: str | None = None  # a scalar; a null has none of the three
    items: "list[Node] | None" = None
    pairs: "list[tuple[Node, Node]] | None" = None
    size: int = 1
    height: int = 0


def decode(source: str | bytes) -> str:
    if len(source) > MAX_BYTES:
        raise Unreadable(1, f"The file is larger than {MAX_BYTES >> 20} MiB.", "Merge rules, or check the file name.")
    if isinstance(source, bytes):
        encoding = next((name for mark, name in _MARKS if source.startswith(mark)), "utf-8")
        try:
            source = source.decode(encoding)
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise Unreadable(line, f"The file is not {encoding.upper()} text.", "Save it as UTF-8.") from None
    text = re.sub(r"\r\n?", "\n", source.lstrip("\ufeff"))
    if found := _UNPRINTABLE.search(text):
        cause = f"The file has the control character U+{ord(found[0]):04X}."
        raise Unreadable(text.count("\n", 0, found.start()) + 1, cause, "Remove it, and save the file as UTF-8.")
    return text


def parse(text: str) -> Node:
    """The file's one document. An empty file is a null."""
    root = Node(1)
    events = iter(yaml.parse(text, _LOADER))
    try:
        for event in events:
            if isinstance(event, yaml.NodeEvent):
                node = _node(event, events, {}, 0)
                if root.size > 1 and node.size > 1:
                    raise Unreadable(node.line, "A second YAML document starts here.", "Remove the --- and join them.")
                root = max(root, node, key=lambda each: each.size)
    except yaml.MarkedYAMLError as error:
        lines = text.split("\n")
        marks = [min(mark.line, len(lines) - 1) for mark in (error.problem_mark, error.context_mark) if mark] or [0]
        hints = ((mark, hint) for mark in marks for pattern, hint in _HINTS if re.search(pattern, lines[mark][:200]))
        if pasted := re.search("^ *\xa0|[:-]\xa0", "\n".join(lines[: marks[0] + 1]), re.MULTILINE):
            line = text.count("\n", 0, pasted.start()) + 1
            raise Unreadable(line, "This line has a no-break space.", "Type ordinary spaces.") from None
        start = f" from line {marks[-1] + 1} on" if marks[-1] != marks[0] else ""
        line, hint = next(hints, (marks[0], f"Check the indentation, colons, quotes and brackets{start}."))
        raise Unreadable(line + 1, f"This is not valid YAML: {error.problem}.", hint) from None
    return root


def _node(event: yaml.Event, events: Iterator[yaml.Event], anchors: dict[str | None, Node], depth: int) -> Node:
    node = Node(event.start_mark.line + 1 if event.start_mark else 1)
    if isinstance(event, yaml.AliasEvent):
        if event.anchor not in anchors:
            raise Unreadable(node.line, "This alias has no finished anchor before it.", "Quote a value that has a *.")
        return anchors[event.anchor]
    if getattr(event, "tag", None):
        raise Unreadable(node.line, "YAML tags are not supported.", "Remove the !, which does not mean 'not' here.")
    if isinstance(event, yaml.ScalarEvent):
        if event.style or event.value not in ("", "~", "null", "Null", "NULL"):
            node.text, node.size = event.value, len(event.value) + 2
    else:
        children = []
        while depth < MAX_DEPTH and not isinstance(child := next(events), yaml.CollectionEndEvent):
            children.append(_node(child, events, anchors, depth + 1))
        node.size = 2 + sum(each.size for each in children)
        node.height = 1 + max((each.height for each in children), default=0)
        if depth + node.height > MAX_DEPTH:
            raise Unreadable(node.line, f"The file is nested more than {MAX_DEPTH} deep.", "Check the brackets.")
        if node.size > MAX_EXPANDED:
            raise Unreadable(node.line, "The aliases expand to too much text.", "Use fewer aliases of aliases.")
        if isinstance(event, yaml.SequenceStartEvent):
            node.items = children
        else:
            node.pairs = list(zip(children[::2], children[1::2], strict=True))
    if anchor := getattr(event, "anchor", None):
        anchors[anchor] = node
    return node
