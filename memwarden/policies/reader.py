"""Typed reading of a YAML tree.

A method that meets a mistake notes it and goes on, so that one run lists them all.
"""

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
_NUMBER = re.compile(r"[0-9]{1,5}(\.[0-9]{1,20})?")
_FRACTION_OR_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}\.[0-9]{3}")


class Problem(NamedTuple):
    """An error or a warning about one line of a file."""

    line: int
    cause: str
    suggestion: str


def quote(text: str) -> str:
    """A name from the file, short and with control characters escaped."""
    if len(text) > 60:
        text = text[:57] + "..."
    return repr(text)


def fold(word: str) -> str:
    """Letter case, hyphens and spaces do not matter in the format's own words."""
    return word.strip().lower().replace("-", "_").replace(" ", "_")


def suggest(word: str, known: Collection[str]) -> str:
    """Advice for someone who wrote `word` where one of `known` belongs."""
    if "," in word:
        return "Write several values as a list in brackets: [a, b]."
    if not known:
        return "None is defined."
    folded = {fold(each): each for each in known}
    typed = fold(unicodedata.normalize("NFKC", word[:MAX_NAME]))
    close = difflib.get_close_matches(typed, folded, n=1, cutoff=0.7)
    if close:
        return f"Did you mean {quote(folded[close[0]])}?"
    return f"Use one of: {', '.join(list(known)[:20])}."


class Reader:
    """One file, and the problems found in it so far.

    A method takes None for a key that is absent. `what` names the value in error messages.
    """

    def __init__(self, source: str | bytes, name: str) -> None:
        self.name = name
        self.text = ""
        self.errors: list[Problem] = []
        self.warnings: list[Problem] = []
        self.root: Node | None = None
        try:
            self.text = tree.decode(source)
            self.root = tree.parse(self.text)
        except tree.Unreadable as error:
            self.errors.append(Problem(*error.args))

    def error(self, node: Node, cause: str, suggestion: str) -> None:
        """Note an error, once."""
        problem = Problem(node.line, cause, suggestion)
        if len(self.errors) < MAX_ERRORS and problem not in self.errors:
            self.errors.append(problem)

    def unknown(self, node: Node, what: str, word: str, known: Collection[str]) -> None:
        """Note that `word` is not among `known`, with the nearest one as a suggestion."""
        if len(self.errors) < MAX_ERRORS:
            self.error(node, f"Unknown {what} {quote(word)}.", suggest(word, known))

    def warn(self, node: Node, cause: str, suggestion: str) -> None:
        """Note something that is valid but probably not meant."""
        self.warnings.append(Problem(node.line, cause, suggestion))

    def raise_errors(self) -> None:
        """Raise `Invalid` with a line for each error, if there are any."""
        lines = []
        for line, cause, suggestion in sorted(self.errors):
            lines.append(f"{self.name}:{line}: {cause} {suggestion}")
        if lines:
            raise Invalid("\n".join(lines))

    def top_level(
        self, what: str, known: Collection[str], required: Iterable[str] = ()
    ) -> dict[str, Node]:
        """The fields of the whole file, or none if it could not be parsed."""
        if self.root is None:
            return {}
        return self.fields(self.root, what, known, required)

    def entries(
        self, node: Node | None, what: str, folded: bool = False
    ) -> dict[str, tuple[Node, Node]]:
        """A mapping's key and value nodes by key, with YAML's `<<` merged in. A null is empty."""
        if node is None or node.pairs is None:
            if node and (node.text is not None or node.items):
                self.error(
                    node,
                    f"Expected keys and values for {what}.",
                    "Write each as `key: value`, with a space.",
                )
            return {}
        own: dict[str, tuple[Node, Node]] = {}
        merged: dict[str, tuple[Node, Node]] = {}
        for key, value in node.pairs:
            if key.text == "<<":
                for base in value.items or [value]:
                    merged = self.entries(base, what, folded) | merged
                continue
            name = self.name_in(key, f"a key of {what}")
            if not name:
                continue
            if folded:
                name = fold(name)
            if name in own:
                first_key, _ = own[name]
                cause = f"The key {quote(name)} is already on line {first_key.line}."
                self.error(
                    key,
                    cause,
                    "Keep one of them. If a new list entry starts here, put a - before it.",
                )
            else:
                own[name] = (key, value)
        return merged | own

    def fields(
        self, node: Node, what: str, known: Collection[str], required: Iterable[str] = ()
    ) -> dict[str, Node]:
        """The values of a mapping that may have only the `known` keys."""
        errors_before = len(self.errors)
        found = {}
        for name, (key, value) in self.entries(node, what, folded=True).items():
            if name in known:
                found[name] = value
            else:
                self.unknown(key, "key", key.text or name, known)
        if len(self.errors) > errors_before:
            return found  # a missing key is most likely the misspelt one
        for name in required:
            if name not in found:
                cause = f"The key '{name}' is missing from {what}."
                self.error(node, cause, f"Add `{name}:` and its value.")
        return found

    def sequence(self, node: Node | None, what: str) -> list[Node]:
        """The entries of a list. A null is empty."""
        if node is None:
            return []
        if node.text is not None or node.pairs:
            self.error(
                node, f"Expected a list for {what}.", "Start each entry with a - and a space."
            )
        return node.items or []

    def scalar(self, node: Node | None, what: str) -> str | None:
        """The text of a single value that is not blank."""
        if node is None:
            return None
        if node.items is not None or node.pairs is not None:
            self.error(
                node,
                f"Expected a single value for {what}.",
                "Quote it if it has brackets or a colon.",
            )
        elif not (node.text or "").strip():
            self.error(node, f"There is no value for {what}.", "Give one, or remove the key.")
        else:
            return node.text
        return None

    def name_in(self, node: Node | None, what: str) -> str | None:
        """A name of the user's choosing. What would silently keep it from matching is an error."""
        text = self.scalar(node, what)
        if node is None or text is None:
            return None
        text = text.strip()
        if len(text) > MAX_NAME:
            self.error(
                node, f"The text for {what} is longer than {MAX_NAME} characters.", "Shorten it."
            )
        elif not text.isprintable() or text[0] in "“”„‘’":
            cause = f"{quote(text)} has an invisible character or curly quotes."
            self.error(node, cause, "Type it again, with straight quotes or none.")
        else:
            return unicodedata.normalize("NFC", text)
        return None

    def several(self, node: Node | None, what: str, may_be_empty: bool = False) -> list[Node]:
        """The entries of a list. A single value counts as a list of one."""
        if node is None:
            return []
        if node.items is None:
            return [node]
        if not node.items and not may_be_empty:
            self.error(
                node,
                f"The list of {what} is empty, so nothing matches it.",
                "Fill it, or remove the key.",
            )
        return node.items

    def word(self, node: Node | None, what: str, known: Collection[Word]) -> Word | None:
        """One of the `known` words, in any letter case."""
        text = self.scalar(node, what)
        if node is None or text is None:
            return None
        folded = fold(text)
        for word in known:
            if word == folded:
                return word
        self.unknown(node, what, text, known)
        return None

    def words(self, node: Node | None, what: str, known: Collection[Word]) -> tuple[Word, ...]:
        """One or several of the `known` words, in the order of `known`."""
        found = {self.word(item, what, known) for item in self.several(node, f"{what}s")}
        return tuple(word for word in known if word in found)

    def flag(self, node: Node | None, what: str) -> bool | None:
        """A yes or a no, in any of YAML's spellings."""
        word = self.word(node, f"{what} value", _FLAGS)
        if word is None:
            return None
        return _FLAGS[word]

    def days(self, node: Node | None, what: str) -> float | None:
        """A positive number of days."""
        text = self.scalar(node, what)
        if node is None or text is None:
            return None
        text = text.strip()
        if _FRACTION_OR_THOUSANDS.fullmatch(text):
            self.error(
                node,
                f"{what} {quote(text)} could be a fraction or thousands.",
                "Write it like 1095 or 1.5.",
            )
        elif _NUMBER.fullmatch(text) and float(text) > 0:
            return float(text)
        else:
            cause = f"{what} must be a number above 0 and below 100000, not {quote(text)}."
            self.error(node, cause, "Write it like 90 or 0.5, or remove the key for no limit.")
        return None
