"""Fills the templates, whose format is described in README.md."""

import random
import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from training import ordinary, people, values
from training.labels import Example, Part, text_of
from training.people import faker, local
from training.values import shaped, spoken

TEMPLATES = Path(__file__).with_name("templates")
_HEADING = re.compile(r"\[([a-z_]+)(?: ([A-Z_]+))?\]")
_CHOICE = r'(?:[^{}"|]|\{\w+\})*'
_SLOT = re.compile(rf"\{{(\w+|{_CHOICE}(?:\|{_CHOICE})+)\}}")

# For each built-in slot: its label, and what makes a value in a language.
SLOTS: dict[str, tuple[str, Callable[[str], str]]] = {
    "name": ("PERSON", people.full_name),
    "first": ("PERSON", people.given_name),
    "last": ("PERSON", people.surname),
    "login": ("PERSON", values.login),
    "city": ("LOCATION", lambda language: local(language, 0.3).city()),
    "country": ("LOCATION", lambda language: local(language).country()),
    "address": ("ADDRESS", values.address),
    "street": ("ADDRESS", values.street),
    "road": ("PLACE", lambda language: local(language, 0.3).street_name()),
    "postcode": ("ADDRESS", lambda language: local(language).postcode()),
    "born": ("BIRTH_DATE", lambda language: values.day(language, 1935, 2024)),
    "phone": ("PHONE", values.phone),
    "email": ("EMAIL", values.email),
    "account": ("ACCOUNT", lambda language: spoken(language, shaped(values.ACCOUNT_FORMS))),
    "iban": ("ACCOUNT", lambda language: local(language).iban()),
    "card": ("CARD", values.card),
    "id": ("GOV_ID", values.government_id),
    "plate": ("GOV_ID", lambda language: local(language).license_plate()),
    "password": ("SECRET", values.password),
    "key": ("SECRET", values.blob),
    "pin": ("SECRET", lambda _: shaped("####|######")),
    "company": ("THING", lambda language: f"{people.surname(language)} {_legal_form(language)}"),
    "job": ("O", lambda language: local(language).job()),
    "word": ("O", values.word),
    "rare": ("O", ordinary.rare_word),
    "Rare": ("O", lambda language: ordinary.rare_word(language).capitalize()),
    "common": ("O", lambda _: ordinary.common_word()),
    "Common": ("O", lambda _: ordinary.common_word().capitalize()),
    "interface": ("O", ordinary.interface_text),
    "english": ("O", lambda _: values.word("en")),
    "date": ("O", lambda language: values.day(language, random.choice([1950, 2018]), 2032)),
    "year": ("O", lambda _: str(random.randint(1200, 2025))),
    "time": ("O", lambda _: f"{random.randint(1, 23)}:{random.randrange(0, 60, 5):02}"),
    "stamp": ("O", lambda _: shaped("202#-0#-1#T1#:3#:0#Z|202#-1#-2# 0#:4#:1#,###|17########")),
    "n": ("O", lambda _: str(random.randint(2, random.choice([9, 30, 500])))),
    "amount": ("O", lambda _: shaped("##.##|###,##|##|###|#,###.##|####|## ###|#######")),
    "order": ("O", lambda _: shaped(values.ORDER_FORMS)),
    "version": ("O", lambda _: shaped("#.#|#.##.#|v#.#.#|##.#.####")),
    "blob": ("O", values.blob),
    "uuid": ("O", lambda _: faker("en_US").uuid4()),
    "ip": ("O", lambda _: faker("en_US").ipv4()),
}


def _legal_form(language: str) -> str:
    return local(language).company_suffix()


class Generator:
    """Makes examples from the templates.

    `real` holds names and places from the training sets, by language and slot.
    """

    def __init__(self, real: dict[tuple[str, str], list[str]]) -> None:
        self._real = real
        self._sections: dict[tuple[str, str], list[Part]] = defaultdict(list)
        for path in sorted(TEMPLATES.glob("*.txt")):
            self._read(path)

    def _read(self, path: Path) -> None:
        section, label = "", "O"
        for line in path.read_text(encoding="utf-8").splitlines():
            if heading := _HEADING.fullmatch(line):
                section, label = heading[1], heading[2] or "O"
            elif line:
                for entry in line.split(" ¦ "):
                    self._sections[path.stem, section].append(
                        Part(entry.replace("\\n", "\n"), label)
                    )

    def has(self, language: str, section: str) -> bool:
        """Whether the language's own file has the section."""
        return (language, section) in self._sections

    def fill(self, slot: str, language: str) -> Example:
        """A random filling of a slot: a choice, a section of the templates or a built-in value."""
        if "|" in slot:
            return self._expand(Part(random.choice(slot.split("|")), "O"), language)
        for file in (language, "common", "en"):
            if self.has(file, slot):
                return self._expand(random.choice(self._sections[file, slot]), language)
        label, make = SLOTS[slot]
        real = self._real.get((language, slot))
        share = 0.6 if language in ("zh", "ja") else 0.3  # Faker knows few of their names
        if real and random.random() < share:
            return [Part(random.choice(real), label)]
        return [Part(make(language), label)]

    def _expand(self, entry: Part, language: str) -> Example:
        example = []
        for index, stretch in enumerate(_SLOT.split(entry.text)):
            if index % 2:
                example += self.fill(stretch, language)
            elif stretch:
                example.append(Part(stretch, entry.label))
        if entry.label != "O":
            return [Part(text_of(example), entry.label)]
        return example
