"""Invented names and places, from Faker's locales."""

import random
import unicodedata
from functools import cache

from faker import Faker

LOCALES = {
    "en": "en_US en_US en_GB en_IE en_IN en_NZ en_AU en_CA",
    "de": "de_DE de_DE de_AT de_CH",
    "es": "es_ES es_MX es_CO es_AR es_CL",
    "fr": "fr_FR fr_FR fr_CA fr_CH",
    "it": "it_IT",
    "nl": "nl_NL nl_BE",
    "pt": "pt_BR pt_PT",
    "ru": "ru_RU",
    "zh": "zh_CN zh_CN zh_TW",
    "ja": "ja_JP",
}
LATIN = (
    "en_US en_GB en_IE en_IN en_NZ en_NG en_KE en_PK en_TH "
    "de_DE es_ES es_MX fr_FR it_IT nl_NL pt_BR "
    "pt_PT pl_PL cs_CZ sk_SK sl_SI hr_HR hu_HU ro_RO tr_TR "
    "sv_SE da_DK no_NO fi_FI is_IS et_EE lt_LT "
    "lv_LV id_ID vi_VN az_AZ uz_UZ sw yo_NG ig_NG zu_ZA tw_GH fr_DZ ga_IE"
)
OWN_SCRIPT = ("ru", "zh", "ja")
_SYLLABLES = (
    "li wei chen wang zhang liu yang huang zhao wu zhou "
    "xu sun ma zhu hu guo lin xiao mei jing ming "
    "jun hui yan ying hao yu kim park lee choi jung kang min ji soo hyun seo nguyen tran linh anh"
)


@cache
def faker(locale: str) -> Faker:
    """The one generator of a locale."""
    return Faker(locale)


def local(language: str, abroad: float = 0) -> Faker:
    """A generator for a language, or with the chance `abroad` for any in the Latin script."""
    if language in OWN_SCRIPT:
        abroad /= 8
    locales = LATIN if random.random() < abroad else LOCALES.get(language, language)
    return faker(random.choice(locales.split()))


def unaccented(text: str) -> str:
    """The text as typed on a keyboard without accents."""
    letters = unicodedata.normalize("NFD", text)
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def given_name(language: str) -> str:
    """A first name that a speaker of the language might mention."""
    if language in LOCALES and language not in OWN_SCRIPT and random.random() < 0.04:
        return faker("ja_JP").first_romanized_name()
    source = local(language, 0.35)
    return _rare(source.first_name(), source.first_name())


def surname(language: str) -> str:
    """A family name that a speaker of the language might mention."""
    source = local(language, 0.4)
    return _rare(source.last_name(), source.last_name())


def _rare(name: str, other: str) -> str:
    """Mostly the name. Now and then a blend of both, which stands for the names in no list."""
    if min(len(name), len(other)) < 5 or random.random() > 0.15:
        return name
    return name[: random.randint(2, 4)] + other[-random.randint(3, 4) :]


def full_name(language: str) -> str:
    """A whole name, in one of the ways in which people write theirs."""
    source = local(language, 0.4)
    first = _rare(source.first_name(), source.first_name())
    last = _rare(source.last_name(), source.last_name())
    if source.locales[0][:2] in ("zh", "ja", "ko"):
        return last + random.choice(["", "", " " * (language == "ja")]) + first
    if source.locales[0] == "ru_RU":
        middle = source.middle_name()
        forms = [
            f"{first} {last}",
            f"{last} {first} {middle}",
            f"{first} {middle}",
            f"{last} {first}",
        ]
        return random.choice([*forms, f"{first} {last}", f"{last} {first[0]}. {middle[0]}."])
    if language not in LOCALES or random.random() < 0.72:
        return f"{first} {last}"
    other = source.first_name()
    forms = [
        f"{first} {other[0]}. {last}",
        f"{first} {other[0]} {last}",
        f"{first} {other} {last}",
        f"{first[0]}. {last}",
        f"{first} {last}-{source.last_name()}",
        f"{given_name(language)} {surname(language)}",
        f"{first} {random.choice(['van', 'de', 'von', 'van der', 'di', 'da', 'al', 'del'])} {last}",
        " ".join(random.sample(_SYLLABLES.split(), 2)).title(),
        faker("ja_JP").romanized_name(),
    ]
    return random.choice(forms)
