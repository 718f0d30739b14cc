"""Products that are named like people.

Such as "Billy Bookcase" under a JSON key "name", or "Strava" under "app".

A list of "items" may as well hold people, so there the last word must be a plain noun too. Under a
key such as "app", only a single word is a product: a longer value may be about someone.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from memwarden.redaction.fields import kind_of
from memwarden.redaction.lexicon import is_ambiguous, is_ordinary
from memwarden.redaction.text import fold

_PART = re.compile(
    r"""[{}\[\]]|(["'])(?P<key>[\w -]{1,40})\1\s{0,4}:\s{0,4}"""
    r"""(?:"(?P<double>[^"\n{]*+)"|'(?P<single>[^'\n{]*+)')?"""
)
_NAME_KEY = re.compile(r"""["']name["']\s{0,4}:""", re.IGNORECASE)
_PRODUCT = re.compile(r"(?:.*[_ -])?products?", re.IGNORECASE)
_MAYBE_GOODS = re.compile(
    r".*(?:items?|cart|basket|catalog(?:ue)?|inventory|menu|dish(?:es)?|recipes?)", re.IGNORECASE
)
_OF_GOODS = re.compile(r".*price|sku|ean|upc|gtin|brand|qty|quantity|(?:in_?)?stock", re.IGNORECASE)
_OF_PEOPLE = re.compile(r".*e-?mail.*|age|gender|role|user_?name", re.IGNORECASE)
_THING = (
    r"(?:product|tool|app|application|brand|framework|library|language|integration|plan)"
    r"(?:s|[_ -]?name)?"
)
_THING_KEY = re.compile(_THING, re.IGNORECASE)
_ONE_THING = re.compile(
    rf"""(["']){_THING}\1\s{{0,4}}:\s{{0,4}}\1([^\W_]{{1,30}})\1""", re.IGNORECASE
)
_DEEPEST = 64


@dataclass(slots=True)
class _Object:
    under: str  # the key that it, or its list, is the value of
    is_list: bool
    keys: list[str] = field(default_factory=list)
    name: tuple[int, int] | None = None


def product_names(
    text: str, label: str | None, are_nouns: Callable[[list[str]], list[bool]]
) -> list[tuple[int, int]]:
    """Return where products are named. `are_nouns` asks the model about unfamiliar words."""
    if label and text.isalnum() and _THING_KEY.fullmatch(label):
        return [(0, len(text))]
    found = [match.span(2) for match in _ONE_THING.finditer(text)]
    if not _NAME_KEY.search(text):
        return found
    doubtful: dict[str, list[tuple[int, int]]] = {}
    for each in _named_objects(text):
        if not each.name or any(
            _OF_PEOPLE.fullmatch(key) or kind_of(key) not in (None, "NAME") for key in each.keys
        ):
            continue
        words = re.findall(r"[^\W\d_]{2,}", fold(text[slice(*each.name)]))
        if _PRODUCT.fullmatch(each.under):
            found.append(each.name)
        elif len(words) < 2 or is_ambiguous(words[-1]) or kind_of(each.under):
            continue
        elif _MAYBE_GOODS.fullmatch(each.under) or any(map(_OF_GOODS.fullmatch, each.keys)):
            (found if is_ordinary(words[-1]) else doubtful.setdefault(words[-1], [])).append(
                each.name
            )
    for names, is_noun in zip(doubtful.values(), are_nouns(list(doubtful)), strict=True):
        if is_noun:
            found += names
    return found


def _named_objects(text: str) -> Iterator[_Object]:
    stack: list[_Object] = []
    for part in _PART.finditer(text):
        if part[0] in "{[":
            outer = stack[-1] if stack else _Object("", is_list=True)
            stack.append(
                _Object(outer.under if outer.is_list else "".join(outer.keys[-1:]), part[0] == "[")
            )
            del stack[:-_DEEPEST]
        elif stack and part["key"]:
            stack[-1].keys.append(part["key"])
            if part["key"].lower() == "name" and part.lastgroup != "key":
                stack[-1].name = part.span(part.lastgroup or 0)
        elif stack and (closed := stack.pop()).name:
            yield closed
