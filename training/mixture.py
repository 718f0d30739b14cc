"""Draws training examples, and varies their names, letter case and length."""

import random
import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from training import corpora, people
from training.generate import Generator
from training.labels import Example, Part, text_of
from training.records import record

GENERATED_SHARE = 0.52
TYPO_SHARE = 0.12
# Shares of the generated examples. Templates named after a locale cover further languages thinly.
LANGUAGES = {
    "en": 34,
    "de": 12,
    "es": 6,
    "fr": 6,
    "it": 7,
    "nl": 6.5,
    "pt": 5,
    "ru": 6,
    "zh": 6,
    "ja": 5,
}
FURTHER_SHARE = 0.06
KINDS = {"personal": 31, "plain": 35, "labelled": 9, "record": 7, "article": 12, "machine": 6}
FURTHER = (
    "pl_PL tr_TR sv_SE cs_CZ fi_FI ro_RO id_ID el_GR uk_UA ar_AA hi_IN ko_KR da_DK hu_HU vi_VN"
)


class Mixture:
    """An endless supply of examples from the sets in `folder` and from the templates."""

    def __init__(self, folder: Path) -> None:
        self._sets = {name: corpora.load(folder, name) for name in corpora.SOURCES}
        self._real = _real_values(self._sets)

    def draw(self, count: int) -> list[Example]:
        """`count` examples. The templates are read anew, so they can grow during a run."""
        generator = Generator(self._real)
        shares = [source.share for source in corpora.SOURCES.values()]
        examples = []
        for _ in range(count):
            if random.random() < GENERATED_SHARE:
                example = generated(generator)
            else:
                name = random.choices(list(self._sets), shares)[0]
                example = self._from_set(name, generator)
            if not example:
                continue
            if random.random() < TYPO_SHARE:
                example = _mistyped(example)
            examples.append(_recased(example))
        return examples

    def _from_set(self, name: str, generator: Generator) -> Example:
        rows = []
        for _ in range(_row_count(0.06)):
            example = random.choice(self._sets[name])
            if not any(part.label == "PERSON" for part in example):  # a second try for a name
                example = random.choice(self._sets[name])
            if random.random() < 0.4:  # so that the context is learnt, and not the name
                language = corpora.SOURCES[name].language
                example = [_renamed(part, language, generator) for part in example]
            rows.append(example)
        return _joined(rows)


def generated(generator: Generator) -> Example:
    """A message or a few, in one language."""
    if random.random() < FURTHER_SHARE:
        locale = random.choice(FURTHER.split())
        if generator.has(locale, "message"):
            return generator.fill("message", locale)
    language = random.choices(list(LANGUAGES), list(LANGUAGES.values()))[0]
    if not generator.has(language, "plain"):
        language = "en"
    rows = []
    for kind in random.choices(list(KINDS), list(KINDS.values()), k=_row_count(0.14)):
        if kind == "record":
            rows.append(record(generator, language))
            continue
        example = generator.fill(kind, language)
        if kind != "machine" and random.random() < 0.5:
            example = _as_sentence(example, language)
        if kind in ("personal", "plain", "labelled") and random.random() < 0.2:
            example = generator.fill("opening", language) + example
        rows.append(example)
    return _joined(rows)


def _row_count(chance_of_several: float) -> int:
    if random.random() < chance_of_several:
        return random.choice([2, 2, 3, 4, 6])
    return 1


def _joined(rows: list[Example]) -> Example:
    example = list(rows[0])
    for row in rows[1:]:
        separator = "\n"
        if text_of(example).endswith(tuple(".!?。")):
            separator = random.choice(" \n")
        example += [Part(separator, "O"), *row]
    return example


def _as_sentence(example: Example, language: str) -> Example:
    """With a capital first and a full stop last, which the templates mostly leave out."""
    first, *rest = [part for part in example if part.text]
    if first.label == "O":
        first = Part(first.text[0].upper() + first.text[1:], "O")
    example = [first, *rest]
    if text_of(example)[-1].isalnum():
        example.append(Part("。" if language in ("zh", "ja") else ".", "O"))
    return example


def _renamed(part: Part, language: str, generator: Generator) -> Part:
    if part.label != "PERSON" or language == "ru":  # Russian names are declined
        return part
    slot = "name"
    if " " not in part.text and language not in people.OWN_SCRIPT:
        slot = random.choice(["given", "given", "last"])
    return Part(text_of(generator.fill(slot, language)), "PERSON")


def _mistyped(example: Example) -> Example:
    """With a letter dropped, doubled or swapped, so that an odd spelling alone makes no name."""
    index = random.randrange(len(example))
    text, label = example[index]
    places = [match.start() for match in re.finditer(r"(?<=[a-z]{2})[a-z](?=[a-z])", text)]
    if not places:
        return example
    at = random.choice(places)
    letter, following = text[at : at + 2]
    typed = random.choice([following, letter * 2 + following, following + letter])
    mistyped = Part(text[:at] + typed + text[at + 2 :], label)
    return [*example[:index], mistyped, *example[index + 1 :]]


def _recased(example: Example) -> Example:
    chance = random.random()
    if chance < 0.25:
        return _changed(example, str.lower)
    if chance < 0.32:
        return _changed(example, str.upper)
    if chance < 0.335:
        return _changed(example, str.title)
    if chance < 0.37:
        return _changed(example, str.lower, only=("PERSON", "LOCATION", "THING"))
    if chance < 0.385:
        return _changed(example, str.upper, only=("PERSON",))
    if chance < 0.40 and not any(letter > "ɏ" for letter in text_of(example)):
        return _changed(example, people.unaccented)
    return example


def _changed(example: Example, change: Callable[[str], str], only: tuple[str, ...] = ()) -> Example:
    changed = []
    for part in example:
        if not only or part.label in only:
            part = Part(change(part.text), part.label)
        changed.append(part)
    return changed


def _real_values(sets: dict[str, list[Example]]) -> dict[tuple[str, str], list[str]]:
    """The distinct names and places of the sets, by language and slot."""
    found = defaultdict(set)
    for name, examples in sets.items():
        language = corpora.SOURCES[name].language
        if name in ("zh-weibo", "en-tweebank"):
            continue  # too many nicknames
        for example in examples:
            for part in example:
                slot = _slot_for(part, language)
                if slot:
                    found[language, slot].add(part.text)
    for language in ("de", "es", "fr", "it", "nl"):
        for slot in ("name", "last"):
            found[language, slot] |= found["en", slot] | found["pt", slot]
    return {key: sorted(texts) for key, texts in found.items()}


def _slot_for(part: Part, language: str) -> str | None:
    text, label = part
    if len(text) < 2:
        return None
    if label == "LOCATION" and not text.islower():
        return "city"
    if label != "PERSON":
        return None
    if language in people.OWN_SCRIPT or (text.istitle() and " " in text):
        return "name"
    if text.istitle() and text.isalpha() and len(text) > 2:
        return "last"
    return None
