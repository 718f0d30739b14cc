import random
import unicodedata

import pytest

from memwarden.identifiers import is_placeholder, split_identifiers

NAMES = [
    "Hannah Novak",
    "Novak, Hannah",
    "Seán O'Brien",
    "García Márquez, Gabriel José",
    "김민수",
    "Ζωή Παππάς",
]
EMAILS = [
    "h.novak@example.org",
    "o'brien+shop@mail.example.ie",
    "jürgen@müller.example",
    "a!b=c@example.com",
]
EMAILS += [unicodedata.normalize("NFD", "jürgen@bücher.example")]
PHONES = [
    "+49 30 5550 1234",
    "030/55501234",
    "030 / 5550 1234",
    "(415) 555-0134",
    "+44 (0)20 7946 0958",
]
OTHERS = [
    *(
        "12 Mill Road, Flat 3, Leeds LS1 4AP",
        "Ring 5 / Top 3, 1010 Wien",
        "1 Elm St, Salem, 97301-1234",
    ),
    *(
        "auth0|5f7c",
        "KD-2024/117",
        "urn:shop:user:42",
        "google|ann@example.org",
        "https://example.org/@ann",
    ),
    *(
        "DE89 3704 0044 0532 0130 00",
        "@hannah",
        "Null, Christopher",
        "Smith, Jr., John",
        "Jos&eacute; Ruiz",
    ),
]
PLACEHOLDERS = [
    "n/a",
    "N/A",
    "N / A",
    "#N/A",
    "NA",
    "TBC",
    "t.b.d.",
    "-",
    "—",
    "???",
    "",
    "(none)",
    "NULL",
]
PLACEHOLDERS += [
    "Unknown",
    "not known",
    "k. A.",
    "unbekannt",
    "Non renseigné",
    "n.v.t.",
    "xxx",
    "000000",
]


@pytest.mark.parametrize("text", [*NAMES, *EMAILS, *PHONES, *OTHERS])
def test_one_identifier_stays_whole(text):
    assert split_identifiers([text]) == [text]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('"Novak, Hannah" <h@example.org>', ["Novak, Hannah", "h@example.org"]),
        ("From: Hannah Novak [mailto:h@example.org]", ["Hannah Novak", "h@example.org"]),
        ("h@example.org<mailto:h@example.org?subject=Hello>", ["h@example.org"]),
        ("'a@example.org' or 'b@example.org'.", ["a@example.org", "b@example.org"]),
        ("a@example.org/b@example.org", ["a@example.org", "b@example.org"]),
        ("Novak,h@example.org", ["Novak", "h@example.org"]),
        ("Name: Hannah Novak, Tel: 030 55501234", ["Hannah Novak", "030 55501234"]),
        ("Hannah Novak (+49 30 55501234)", ["Hannah Novak", "+49 30 55501234"]),
        ("0171 5550123 / 030 / 55501234", ["0171 5550123", "030 / 55501234"]),
        ("Hannah Novak / u12", ["Hannah Novak", "u12"]),
        ("Hannah Novak / Hannah Berg", ["Hannah Novak", "Hannah Berg"]),
        ("\ufeff“Hannah\u00a0Novak”, n/a", ["Hannah Novak"]),
        ("unknown, unknown", []),
    ],
)
def test_what_people_paste_is_read(text, expected):
    assert split_identifiers([text]) == expected


def test_placeholders_are_told_from_names_and_ids():
    assert [text for text in PLACEHOLDERS if not is_placeholder(text)] == []
    assert split_identifiers(PLACEHOLDERS) == []
    assert [
        text for text in ("Na", "Nada", "No Ne", "0", "u0", "no_name", "王") if is_placeholder(text)
    ] == []


def contact(chance):
    """A name, an address and a number in some order, joined in one of the usual ways."""
    name, email, phone = (chance.choice(kind) for kind in (NAMES, EMAILS, PHONES))
    if chance.random() < 0.3:
        shape = chance.choice(["{} <{}>", '"{}" <{}>', "{} ({})", "{} {}", "{} - mailto:{}"])
        return shape.format(name, email), [name, email]
    parts = chance.sample([name, email, phone], chance.randint(2, 3))
    return chance.choice([", ", " / ", "; ", " | ", "\t"]).join(parts), parts


def test_joined_identifiers_come_apart_as_they_were():
    chance = random.Random(12)
    for _ in range(2000):
        lines, expected = [], []
        for _ in range(chance.randint(1, 3)):
            line, parts = contact(chance)
            other = chance.choice(OTHERS)
            lines += [line, chance.choice(PLACEHOLDERS), f" {other} "]
            expected += [*parts, other]
        text = chance.choice(["\n", "\r\n", ";"]).join(lines)
        assert split_identifiers([text]) == list(dict.fromkeys(expected)), text


def test_any_text_is_read_once_and_for_all_and_nothing_is_made_up():
    chance = random.Random(12)
    bits = [
        *NAMES,
        *EMAILS,
        *PHONES,
        *PLACEHOLDERS,
        *"<>()[]\"',;/|:@+ \n",
        " / ",
        ", ",
        "mailto:",
        "Tel: ",
    ]
    for _ in range(3000):
        text = "".join(chance.choices(bits, k=chance.randint(1, 7)))
        found = split_identifiers([text])
        assert split_identifiers(found) == found, text
        assert set("".join(found)) <= set(text), text
        assert not any(map(is_placeholder, found)), text
