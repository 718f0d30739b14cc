"""Typed reading of a YAML tree. A method that meets a mistake notes it and goes on, so one run lists them all."""

import difflib
import re
import unicodedata
from collections.abc import Collection, Iterable
from typing import NamedTuple, TypeVar

from memwarden.errors import Invalid
from memwarden.policies import tree
from memwarden.policies.tree import Node

MAX_ERRORS = 50
MAX_NAME = 256

Word = TypeVar("Word", bound=str)

_FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


class Problem(NamedTuple):
    line: int
    cause: str
    suggestion: str


def quote(text: str) -> str:
    """A name from the file, short and with control characters escaped."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def fold(word: str) -> str:
    """Letter case, hyphens and spaces do not matter in the format's own words."""
    return word.strip().lower().replace("-", "_").replace(" ", "_")


def suggest(word: str, known: Collection[str]) -> str:
    folded = {fold(each): each for each in known}
    if "," in word:
        return "Write several values as a list in brackets: [a, b]."
    if close := difflib.get_close_matches(
        fold(unicodedata.normalize("NFKC", word[:MAX_NAME])), folded, n=1, cutoff=0.7
    ):
        return f"Did you mean {quote(folded[close[0]])}?"
    return f"Use one of: {', '.join(list(known)[:20])}." if known else "None is defined."


class Reader:
    def __init__(self, source: str | bytes, name: str) -> None:
        self.name, self.text = name, ""
        self.errors: list[Problem] = []
        self.warnings: list[Problem] = []
        self.root: Node | None = None
        try:
            self.text = tree.decode(source)
            self.root = tree.parse(self.text)
        except tree.Unreadable as error:
            self.errors.append(Problem(*error.args))

    def error(self, node: Node, cause: str, suggestion: str) -> None:
        if len(self.errors) < MAX_ERRORS and (problem := Problem(node.line, cause, suggestion)) not in self.errors:
            self.errors.append(problem)

    def unknown(self, node: Node, what: str, word: str, known: Collection[str]) -> None:
        if len(self.errors) < MAX_ERRORS:
            self.error(node, f"Unknown {what} {quote(word)}.", suggest(word, known))

    def warn(self, node: Node, cause: str, suggestion: str) -> None:
        self.warnings.append(Problem(node.line, cause, suggestion))

    def raise_errors(self) -> None:
        if self.errors:
            raise Invalid("\n".join(f"{self.name}:{line}: {cause} {fix}" for line, cause, fix in sorted(self.errors)))

    def entries(self, node: Node | None, what: str, folded: bool = False) -> dict[str, tuple[Node, Node]]:
        """A mapping's key and value nodes by key, with YAML's `<<` merged in. A null is an empty mapping."""
        if node is None or node.pairs is None:
            if node and (node.text is not None or node.items):
                self.error(node, f"Expected keys and values for {what}.", "Write each as `key: value`, with a space.")
            return {}
        own: dict[str, tuple[Node, Node]] = {}
        merged: dict[str, tuple[Node, Node]] = {}
        for key, value in node.pairs:
            if key.text == "<<":
                for base in value.items or [value]:
                    merged = self.entries(base, what, folded) | merged
            elif name := self.name_in(key, f"a key of {what}"):
                name = fold(name) if folded else name
                if name in own:
                    cause = f"The key {quote(name)} is already on line {own[name][0].line}."
                    self.error(key, cause, "Keep one of them. If a new list entry starts here, put a - before it.")
                own.setdefault(name, (key, value))
        return merged | own

    def fields(self, node: Node, what: str, known: Collection[str], required: Iterable[str] = ()) -> dict[str, Node]:
        errors, found = len(self.errors), {}
        for name, (key, value) in self.entries(node, what, folded=True).items():
            if name in known:
                found[name] = value
            else:
                self.unknown(key, "key", key.text or name, known)
        if len(self.errors) == errors:  # else a missing key is most likely the misspelt one
            for name in required:
                if name not in found:
                    self.error(node, f"The key '{name}' is missing from {what}.", f"Add `{name}:` and its value.")
        return found

    def sequence(self, node: Node | None, what: str) -> list[Node]:
        if node and (node.text is not None or node.pairs):
            self.error(node, f"Expected a list for {what}.", "Start each entry with a - and a space.")
        return node.items or [] if node else []

    def scalar(self, node: Node | None, what: str) -> str | None:
        if node is None:
            return None
        if node.items is not None or node.pairs is not None:
            self.error(node, f"Expected a single value for {what}.", "Quote it if it has brackets or a colon.")
        elif not (node.text or "").strip():
            self.error(node, f"There is no value for {what}.", "Give one, or remove the key.")
        else:
            return node.text
        return None

    def name_in(self, node: Node | None, what: str) -> str | None:
        """A name of the user's choosing. Whatever would silently keep it from matching is an error."""
        if node is None or (text := self.scalar(node, what)) is None:
            return None
        if len(text := text.strip()) > MAX_NAME:
            self.error(node, f"The text for {what} is longer than {MAX_NAME} characters.", "Shorten it.")
        elif not text.isprintable() or text[0] in "“”„‘’":
            cause = f"{quote(text)} has an invisible character or curly quotes."
            self.error(node, cause, "Type it again, with straight quotes or none.")
        else:
            return unicodedata.normalize("NFC", text)
        return None

    def several(self, node: Node | None, what: str, may_be_empty: bool = False) -> list[Node]:
        """The entries of a list. A single value counts as a list of one."""
        if node and node.items == [] and not may_be_empty:
            self.error(node, f"The list of {what} is empty, so nothing matches it.", "Fill it, or remove the key.")
        return [] if node is None else [node] if node.items is None else node.items

    def word(self, node: Node | None, what: str, known: Collection[Word]) -> Word | None:
        if node is None or (text := self.scalar(node, what)) is None:
            return None
        folded = fold(text)
        for word in known:
            if word == folded:
                return word
        self.unknown(node, what, text, known)
        return None

    def words(self, node: Node | None, what: str, known: Collection[Word]) -> tuple[Word, ...]:
        found = {self.word(item, what, known) for item in self.several(node, f"{what}s")}
        return tuple(word for word in known if word in found)

    def flag(self, node: Node | None, what: str) -> bool | None:
        word = self.word(node, f"{what} value", _FLAGS)
        return None if word is None else _FLAGS[word]

    def days(self, node: Node | None, what: str) -> float | None:
        if node is None or (text := self.scalar(node, what)) is None:
            return None
        if re.fullmatch(r"[1-9][0-9]{0,2}\.[0-9]{3}", text := text.strip()):
            self.error(node, f"{what} {quote(text)} could be a fraction or thousands.", "Write it like 1095 or 1.5.")
        elif re.fullmatch(r"[0-9]{1,5}(\.[0-9]{1,20})?", text) and float(text) > 0:
            return float(text)
        else:
            cause = f"{what} must be a number above 0 and below 100000, not {quote(text)}."
            self.error(node, cause, "Write it like 90 or 0.5, or remove the key for no limit.")
        return None
