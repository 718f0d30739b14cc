"""Ordinary words and sentences in many languages.

The templates have few words, and without these the model learns that every rare word is a name.
"""

import random
import re
from functools import cache
from importlib import resources
from pathlib import Path

import wordfreq

from training.people import LATIN, LOCALES, faker

_COMMON = Path(__file__).parents[1] / "memwarden/redaction/words/common.txt"
_CATALOGUES = ("conf", "contrib/admin", "contrib/auth", "contrib/admindocs", "contrib/flatpages")
_DJANGO_LOCALES = {"zh": "zh_Hans"}
_TRANSLATION = re.compile(r'^msgstr(?:\[0\])? ((?:".*"\n)+)', re.MULTILINE)


def rare_word(language: str) -> str:
    """A word of the language, from outside its commonest few hundred."""
    return random.choice(_words(language[:2]))


def common_word() -> str:
    """An English word that is seldom a name."""
    return random.choice(_common_words())


def interface_text(language: str) -> str:
    """A message from the translations of Django."""
    return random.choice(_translations(language[:2]))


@cache
def _common_words() -> list[str]:
    words = []
    for line in _COMMON.read_text(encoding="utf-8").splitlines():
        if not line.startswith("#"):
            words += line.split()
    return words


@cache
def _names() -> set[str]:
    names = set()
    for locale in {*LATIN.split(), *" ".join(LOCALES.values()).split()}:
        source = faker(locale)
        for _ in range(300):
            names |= {source.first_name().lower(), source.last_name().lower()}
    return names


@cache
def _words(language: str) -> list[str]:
    words = wordfreq.top_n_list(language, 20_000, wordlist="small")[300:]
    shortest = 2 if language in ("zh", "ja", "ko", "hi") else 5  # short words are often names
    english = set(wordfreq.top_n_list("en", 30_000, wordlist="small"))  # and so are those it shares
    unwanted = _names() | english
    return [word for word in words if len(word) >= shortest and word not in unwanted]


@cache
def _translations(language: str) -> list[str]:
    locale = _DJANGO_LOCALES.get(language, language)
    texts = []
    for part in _CATALOGUES:
        path = resources.files("django") / part / "locale" / locale / "LC_MESSAGES" / "django.po"
        for quoted in _TRANSLATION.findall(path.read_text(encoding="utf-8")):
            text = "".join(line[1:-1] for line in quoted.splitlines())
            if 8 < len(text) < 140 and not re.search(r"[%{<\\]", text):
                texts.append(text)
    return texts
