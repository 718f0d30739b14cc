"""The public training sets, each read with its own habits of labelling in mind."""

import json
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from training.labels import Example, Part


class Source(NamedTuple):
    """How a file is used."""

    language: str
    share: float  # of the examples drawn from all the sets
    places: bool = True  # whether the places in it are labelled


SOURCES = {
    "commands": Source("any", 1.5),
    "de-pud": Source("de", 3),
    "en-banking": Source("en", 3, places=False),
    "en-bookings": Source("en", 6, places=False),
    "en-btc": Source("en", 17),
    "en-ewt": Source("en", 6),
    "en-health": Source("en", 2.5),
    "en-tweebank": Source("en", 5),
    "en-wnut": Source("en", 12),
    "ja-wikipedia": Source("ja", 14),
    "pt-bosque": Source("pt", 9),
    "ru-factrueval": Source("ru", 8),
    "zh-gsd": Source("zh", 14),
    "zh-weibo": Source("zh", 2.5),
}

_TYPES = {"ORGANIZATION": "THING", "OTHER": "HARMLESS", "HEALTH": "O"}
# These sets label only names, so their handles, e-mail addresses and long numbers prove nothing.
_UNJUDGED = re.compile(r"([\w.]+@[\w.]+|(?<=@)\w+|(?<=@ )\w+|\(?\d{3}\)?[ ./-]?\d{3}[ .-]\d{4})")
_MASKED = re.compile(r"(?:RT )?@USER\d+:? ?| ?URL\d+")
_CAPITALISED = re.compile(r"(?<=[a-z] )([A-Z][A-Za-z.]+(?: [A-Z][a-z]+)*)")
_SHORT_LINK = re.compile(r" ?https?://(?:t\.co|bit\.ly)/\S*")
_CONTRACTIONS = {"de": "d", "em": "n", "por": "pel"}
_SPLIT_CONTRACTION = re.compile(r"\b(de|em|por) ([oa]s?)\b", re.IGNORECASE)


def load(folder: Path, name: str, held_out: bool = False) -> list[Example]:
    """The training rows of a set, or the one row in twenty that is held out."""
    examples = []
    with (folder / f"{name}.jsonl").open(encoding="utf-8") as file:
        for line in file:
            row = json.loads(line)
            if (zlib.crc32(row["text"].encode()) % 20 == 0) == held_out:
                examples.append(list(_parts(row, name)))
    return examples


def _parts(row: dict[str, Any], name: str) -> Iterator[Part]:
    text, position = row["text"], 0
    for span in sorted(row["spans"], key=lambda span: span["start"]):
        if span["start"] < position:
            continue
        yield from _between(text[position : span["start"]], name)
        position = span["end"]
        value = text[span["start"] : position]
        if value == "@":
            yield Part(value, "O")
            position += text.startswith(" ", position)
        else:
            label = _TYPES.get(span["type"], span["type"])
            yield Part(_tidy(value, name), label)
    yield from _between(text[position:], name)


def _between(text: str, name: str) -> Iterator[Part]:
    for index, stretch in enumerate(_UNJUDGED.split(_tidy(text, name))):
        if index % 2:
            yield Part(stretch, "ANY")
        elif not SOURCES[name].places:
            yield from _with_possible_places(stretch)
        elif stretch:
            yield Part(stretch, "O")


def _with_possible_places(text: str) -> Iterator[Part]:
    for index, stretch in enumerate(_CAPITALISED.split(text)):
        if stretch:
            yield Part(stretch, "NO_PERSON" if index % 2 else "O")


def _tidy(text: str, name: str) -> str:
    """Undo what a set's own tools did to the text."""
    if name == "en-tweebank":
        return _MASKED.sub("", text)
    if name in ("en-btc", "en-wnut"):
        return _SHORT_LINK.sub("", text)  # many pieces, and nothing to learn
    if name == "pt-bosque":
        return _SPLIT_CONTRACTION.sub(_contract, text)
    return text


def _contract(match: re.Match[str]) -> str:
    word = _CONTRACTIONS[match[1].lower()] + match[2].lower()
    return word.capitalize() if match[1].istitle() else word
