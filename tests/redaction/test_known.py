import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from memwarden.redaction import KnownValues, canonical, lookup_terms, query_terms


def found(value, text, type=None, strict=False):
    known = KnownValues(strict=strict)
    known.add(value, type)
    spans = known.find(text)
    assert known.might_hold(text) or not spans
    return [text[span.start : span.end] for span in spans]


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize(
    ("value", "spellings"),
    [
        (
            "José Müller",
            [
                "JOSE MULLER",
                "Jose\u0301  Mu\u0308ller",
                "jose.mueller",
                "Müller, José",
                "Jos%C3%A9%20M%C3%BCller",
            ],
        ),
        ("Lena Park", ["lena\u00a0park", "LenaPark", "lena_park", "Lena\\nPark"]),
        (
            "+1 (555) 123-4567",
            ["5551234567", "555.123.4567", "+15551234567", "1-555-123-4567", "(555) 123 4567"],
        ),
        (
            "020 7946 0958",
            ["+44 20 7946 0958", "+442079460958", "+44 (0)20 7946 0958", "0044 20 7946 0958"],
        ),
        ("4111111111111111", ["4111 1111 1111 1111", "4111-1111-1111-1111"]),
        ("ann@example.com", ["ANN@Example.com", "ann%40example.com"]),
        ("12 Elm Street, Dayton", ["12 elm street dayton"]),
        (
            "Ann Lee",
            ["Lee, Ann", "lee.ann", "ann-lee", "AnnLee", "Ann\nLee", "Ann,Lee", "Lee\tAnn"],
        ),
        ("Lee, Ann", ["Lee, Ann", "Ann Lee"]),
        ("Dr. Ann B. Lee, Jr", ["Dr. Ann B. Lee, Jr", "Ann B. Lee", "Ann Lee", "Lee, Ann B"]),
        ("Juergen Mueller", ["Jürgen Müller", "J\\u00fcrgen M\\u00fcller"]),
        ("王小明", ["王小明"]),
    ],
)
def test_any_spelling_is_found(value, spellings, strict):
    for spelling in spellings:
        assert found(value, f'{{"note":"see {spelling}\'s file"}}', strict=strict) == [spelling]


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ("Ann", "annual planning"),
        ("Theo", "the o ring"),
        ("Will", "I will go. Will you? WILL DO"),
        ("May", "in May, or May 5"),
        ("ann@example.com", "jo.ann@example.com ann@example.com.au"),
        ("12345", "123456 12345.67 ab12345 123 45"),
        ("10.1.2.3", "10.1.2.30 101.2.3 10.1.2.3.4"),
        ("+44 20 7946 0958", "+442079460959 +33 2079460958"),
        ("Lena Park", "Lena left the Park"),
        (
            "Ann Lee",
            "Invite Ann, Lee and Bo. We thanked Ann. Lee then left. Was it Lee? Ann knows.",
        ),
        ("Ann Lee", "Lee Ann Womack sang for Ann Lee-Wong, ann lee-wong and Mary-Ann Lee"),
        ("Lee, Ann", "Invite Ann, Lee and Lee Ann Womack"),
    ],
)
def test_other_things_are_not(value, text):
    assert found(value, text, strict=True) == []


def test_an_identifier_is_found_in_the_name_of_a_file():
    assert found("Ann Lee", "ann-lee-cv.pdf is Ann Lee-approved", strict=True) == [
        "ann-lee",
        "Ann Lee",
    ]
    assert found("ann@example.com", "/avatars/ann@example.com.png", strict=True) == [
        "ann@example.com"
    ]


def test_a_name_that_is_a_word_counts_where_it_is_written_as_a_name():
    assert found("Will", "Will called, and I will ask Will.", "PERSON") == ["Will", "Will"]


def test_a_slip_on_an_ordinary_word_does_not_spread():
    assert found("Support", "Contact Support for support", "PERSON") == []


def test_only_a_lenient_set_matches_part_of_a_name():
    assert found("Omar Haddad", "ask haddad") == ["haddad"]
    assert found("Omar Haddad", "ask haddad", strict=True) == []


def test_many_values():
    known = KnownValues()
    for number in range(3000):
        known.add(f"AC-{number:06}", "ACCOUNT")
    known.add("AC-000001", "ACCOUNT")
    assert len(known) == 3000
    assert [span[:2] for span in known.find("ac 002999 AC-003000")] == [(0, 9)]


PARTS = [
    "Zoë",
    "ZOE",
    "Straße",
    "strasse",
    " ",
    "-",
    "\\n",
    "%20",
    "555",
    "５",
    "1234",
    "+1",
    "ß",
    "\u200b",
    "a@b.co",
    "王",
]
TEXTS = st.lists(st.sampled_from(PARTS) | st.text(max_size=2), max_size=5).map("".join)


@given(TEXTS, TEXTS, TEXTS)
@example("Zoë", "", "")
def test_the_prefilter_never_hides_a_match(value, before, after):
    known = KnownValues(strict=True)
    known.add(value)
    for text in (before + after, f"{before} {value.upper()} {after}"):
        assert known.might_hold(text) or not known.find(text)


@pytest.mark.parametrize(
    ("type", "value", "same", "other"),
    [
        ("PERSON", "Zoë Park", "ZOE\u0308\u00a0 PARK", "Zoë Parks"),
        ("PHONE", "+1 (555) 123-4567", "555.123.4567", "+44 555 123 4567"),
        ("CARD", "4111 1111 1111 1111", "4111111111111111", "4111111111111112"),
        ("EMAIL", "a.b@example.com", "A.B@EXAMPLE.COM", "ab@example.com"),
        ("IP", "2001:db8::1", "2001:DB8:0:0:0:0:0:1", "2001:db8::2"),
        ("SECRET", "hunter2", "hunter2", "Hunter2"),
    ],
)
def test_canonical(type, value, same, other):
    assert canonical(type, value) == canonical(type, same) != canonical(type, other)


@pytest.mark.parametrize(
    ("type", "value", "query"),
    [
        ("PERSON", "Dr. Zoë van der Berg", "what is ZOE's plan?"),
        ("PERSON", "Sean O'Connor", "oconnor"),
        ("PERSON", "Jürgen", "Juergen"),
        ("PERSON", "Mueller", "Müller"),
        ("PERSON", "Schröder", "schroeder"),
        ("PERSON", "Bäcker", "BAECKER"),
        ("PERSON", "Weiß", "Weiss"),
        ("PHONE", "+1 (555) 123-4567", "who has 5551234567?"),
        ("PHONE", "020 7946 0958", "calls from +44 20 7946 0958 in 2026"),
        ("EMAIL", "Ann@Example.com", "mail from ann@example.com."),
        ("IBAN", "DE89370400440532013000", "paid to de89 3704 0044 0532 0130 00"),
        ("ACCOUNT", "#12345", "account 12345"),
        ("IP", "10.1.2.3", "logins from 10.1.2.3"),
        ("BIRTH_DATE", "3 March 1984", "cake on 3 march 1984"),
    ],
)
def test_a_query_meets_the_stored_terms(type, value, query):
    stored = set(lookup_terms(type, value))
    assert stored & {term for _, _, term in query_terms(query)}
    assert not stored & {term for _, _, term in query_terms("Dr. van der Meer at 555 123 9999")}


def test_not_every_e_after_a_vowel_is_an_umlaut():
    assert [term for _, _, term in query_terms("Michael Bauer does Zoe")] == [
        "michael",
        "bauer",
        "does",
        "zoe",
    ]
