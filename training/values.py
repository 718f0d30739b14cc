"""Invented values for the slots of the templates: numbers, dates, addresses and secrets."""

import base64
import random
import string
from datetime import date, timedelta

from training.people import LOCALES, faker, given_name, local, surname, unaccented

MONTHS = {
    "en": "January February March April May June July August September October November December",
    "de": "Januar Februar März April Mai Juni Juli August September Oktober November Dezember",
    "es": "enero febrero marzo abril mayo junio julio agosto "
    "septiembre octubre noviembre diciembre",
    "fr": "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
    "it": "gennaio febbraio marzo aprile maggio giugno luglio "
    "agosto settembre ottobre novembre dicembre",
    "nl": "januari februari maart april mei juni juli augustus september oktober november december",
    "pt": "janeiro fevereiro março abril maio junho julho "
    "agosto setembro outubro novembro dezembro",
    "ru": "января февраля марта апреля мая июня июля августа сентября октября ноября декабря",
}
DATE_FORMS = {
    "en": "{M} {d}, {y}|{d} {M} {y}|{m}/{d}/{y}|{M} {d}th {y}|"
    "{d}th of {M}, {y}|{d}-{M:.3}-{y}|{M} {d}",
    "de": "{d}. {M} {y}|{d}.{m}.{y}|{d}. {M}",
    "es": "{d} de {M} de {y}|{d} de {M}",
    "pt": "{d} de {M} de {y}|{d} de {M}",
    "ru": "{d} {M} {y}|{d:02}.{m:02}.{y}",
    "zh": "{y}年{m}月{d}日|{y}年{m}月{d}号|{y}.{m}.{d}",
    "ja": "{y}年{m}月{d}日|{y}/{m}/{d}|昭和{short}年{m}月{d}日|平成{d}年{m}月{d}日",
}
NUMERIC_DATES = (
    "{y}-{m:02}-{d:02}|{d:02}/{m:02}/{y}|{d:02}.{m:02}.{y}|{d}-{m}-{y}|{m}/{d}/{short:02}"
)
DIGIT_WORDS = {
    "en": "zero one two three four five six seven eight nine oh",
    "de": "null eins zwei drei vier fünf sechs sieben acht neun zwo",
    "es": "cero uno dos tres cuatro cinco seis siete ocho nueve",
    "fr": "zéro un deux trois quatre cinq six sept huit neuf douze vingt trente quarante",
    "it": "zero uno due tre quattro cinque sei sette otto nove",
    "nl": "nul een twee drie vier vijf zes zeven acht negen",
    "pt": "zero um dois três quatro cinco seis sete oito nove meia",
    "ru": "ноль один два три четыре пять шесть семь восемь девять",
}
# In a form, # is a digit and ? a capital letter.
ID_FORMS = (
    "?########|??#######|#########|###########|#############|"
    "##################|?#??##?##|"
    "########?|###/###/#####|## ### ### ###|###.###.###-##|??????##?##?###?|"
    "#### ######|??-######|######-###?|"
    "#### #### ####|?###-####-####|# ## ## ## ### ### ##|?? ## ## ## ?|??-??-######|###-###-### ##"
)
ACCOUNT_FORMS = (
    "#####|######|#######|########|##########|############|??######|???-#######|####-####-##|"
    "?-######|##-##-##|### ### ###|#####-#|??##########|####################"
)
ORDER_FORMS = (
    "####|#####|######|########|???-####|???-####-####|??######|###-#######-#######|?#?###"
)


def shaped(forms: str) -> str:
    """A random value in one of the forms, which are separated by bars."""
    return faker("en_US").bothify(random.choice(forms.split("|")), letters=string.ascii_uppercase)


def day(language: str, first_year: int, last_year: int) -> str:
    """A date as the language writes it."""
    when = date(first_year, 1, 1) + timedelta(days=random.randrange(365 * (last_year - first_year)))
    forms = random.choice([DATE_FORMS.get(language, "{d} {M} {y}"), NUMERIC_DATES])
    month = MONTHS.get(language, MONTHS["en"]).split()[when.month - 1]
    form = random.choice(forms.split("|"))
    return form.format(d=when.day, m=when.month, M=month, y=when.year, short=when.year % 100)


def spoken(language: str, written: str) -> str:
    """Now and then, the digits of a number as speech-to-text writes them."""
    if language not in DIGIT_WORDS or random.random() > 0.12:
        return written
    digits = DIGIT_WORDS[language].split()
    groups = [random.choices(digits, k=random.randint(3, 4)) for _ in range(3)]
    if random.random() < 0.3:
        groups = [[shaped("###|####|##")] for _ in range(3)]
    return random.choice([" ", ", "]).join(" ".join(group) for group in groups)


def phone(language: str) -> str:
    """A telephone number."""
    number = random.choice([local(language, 0.2).phone_number(), shaped("0#########|1##########")])
    return spoken(language, number)


def government_id(language: str) -> str:
    """The number of a passport, licence, tax record or the like."""
    return spoken(language, random.choice([local(language, 0.2).ssn(), shaped(ID_FORMS)]))


def card(language: str) -> str:
    """A payment card's number."""
    return spoken(language, shaped("4### #### #### ####|5###############|4###-####-####-####"))


def word(language: str) -> str:
    """An everyday word."""
    locales = {
        "nl": "nl_BE",
        "es": "es_ES",
        "pt": "pt_BR",
        "fr": "fr_FR",
        "de": "de_DE",
        "en": "en_US",
    }
    return faker(locales.get(language) or LOCALES.get(language, language).split()[0]).word()


def password(language: str) -> str:
    """A password as people or programs choose them."""
    stem = word(random.choice([language, "en"]))
    if not stem.isascii():
        stem = word("en")
    mark = random.choice("!!!#$@_-*?")
    forms = [
        faker("en_US").password(random.randint(7, 16), special_chars=random.random() < 0.5),
        stem.capitalize() + shaped("##|####|20##|###") + random.choice(["", mark]),
        stem + shaped("#|##|###|####"),
        stem.capitalize() + mark + word("en") + shaped("#|##"),
        "-".join(word("en") for _ in range(3)),
        stem + word("en"),
    ]
    return random.choice(forms)


def blob(_language: str) -> str:
    """Hex or Base64, which only its label can show to be a secret."""
    data = random.randbytes(random.choice([8, 12, 16, 20, 32]))
    return random.choice([data.hex(), base64.b64encode(data).decode()])


def login(language: str) -> str:
    """A name as it stands in a path, a handle or an e-mail address."""
    if language not in MONTHS or language == "ru":
        language = "en"
    first, last = given_name(language), surname(language)
    forms = [
        f"{first}.{last}",
        f"{first}-{last}",
        f"{first}_{last}",
        first[0] + last,
        first + last,
        first,
    ]
    return unaccented(random.choice(forms)).lower().replace(" ", "")


def email(language: str) -> str:
    """An e-mail address, typed or dictated."""
    user = random.choice([login(language), word("en") + word("en")]) + shaped("||#|##")
    address = f"{user}@{local('en').free_email_domain()}"
    if language == "en" and random.random() < 0.3:
        return address.replace("@", " at ").replace(".", random.choice([".", " dot "]))
    return address


def street(language: str) -> str:
    """A street with its number."""
    source = local(language, 0.45 if language == "en" else 0.1)
    line = source.street_address()
    if not any(character.isdigit() for character in line):
        line += " " + shaped("#|##|###")
    if language == "en" and random.random() < 0.2:
        line = f"{shaped('##|###|####')} {source.street_name()}"
    if language == "en" and random.random() < 0.2:
        line += random.choice([" ", ", ", "\n"]) + shaped("Apt. ###|Suite ###|Flat #|Unit #?")
    return line


def address(language: str) -> str:
    """A postal address, on one line or several."""
    separator = random.choice([", ", ", ", "\n", " "])
    source = local(language, 0.45 if language == "en" else 0.1)
    if language in ("ru", "zh", "ja") or random.random() < 0.55:
        return source.address().replace("\n", separator)
    lines = [street(language), source.city(), source.postcode()]
    if random.random() < 0.4:
        lines.insert(random.choice([2, 3]), local(language).country())
    return separator.join(lines)
