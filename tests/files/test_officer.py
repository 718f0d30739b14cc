import json

import pytest

from memwarden.errors import Invalid
from memwarden.gateway.doors.cli.files import ReadOptions, read_requests

REQUESTS = [
    {"type": "erasure", "subject": "007", "received": "2026-03-25", "reference": "0012"},
    {
        "type": "access",
        "identifiers": ["Zoë Brandt", "12 High St, Leeds"],
        "received": "2026-04-03",
    },
]


def test_a_spreadsheet_gives_what_json_gives(read):
    sheet = (
        "Requests, spring;;;;\r\n\r\nRequest Type;Subject;Identifiers;Date received;Ref\r\n"
        "ERASURE;007;;25.03.2026 00:30 +02:00;0012\r\n"
        'Access;;"Zoë Brandt; 12 High St, Leeds";03.04.2026;\r\n'
    )
    rows = read(sheet.encode("cp1252"), read_requests, date_order="dmy")
    assert [row.fields for row in rows] == REQUESTS
    assert [row.key for row in rows] == [
        row.key for row in read(json.dumps({"requests": REQUESTS}), read_requests)
    ]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (",u1,,", "type must be"),
        ("purge,u1,,", "type must be"),
        ("erasure,,[],", "names nobody"),
        ("do not delete,u1,,", "type must be"),
        ("access and deletion,u1,,", "type must be"),
        ("erasure,n/a,TBC,", "names nobody"),
        ("erasure,,4.91512E+12,", "as text"),
        ("erasure,,Zoë\0 Brandt,", "control character"),
        ("erasure,{u42},,", "PostgreSQL array"),
        ("erasure,u1,,03/04/2026", "--date-order"),
    ],
)
def test_a_doubtful_request_is_a_bad_row(read, row, cause):
    [bad] = read(f"type,subject,identifiers,received\n{row}\n", read_requests)
    assert bad.fields is None
    assert cause in bad.error


def test_a_file_must_say_whom_it_is_about(read):
    with pytest.raises(Invalid, match="no column subject"):
        read("type,received\nerasure,2026-03-25\n", read_requests)


def test_every_fault_of_every_row_is_reported_at_once(read):
    rows = [
        "purge,u1,,someday",
        "access,u2,,2999-01-01",
        "restriction,,-,",
        "access,u3,,2026-03-25",
    ]
    both, future, unnamed, good = read(
        "\n".join(["type,subject,identifiers,received", *rows]), read_requests
    )
    assert "type must be" in both.error and "received:" in both.error
    assert "future" in future.error and "names nobody" in unnamed.error and good.error is None


@pytest.mark.parametrize(
    ("meant", "written"),
    [
        (
            "erasure",
            "Deletion|Right to be forgotten|Delete my data|Löschantrag|Art. 17 DSGVO|LÖSCHUNG",
        ),
        ("access", "SAR|DSAR|Subject Access Request (SAR)|Auskunftsersuchen|Datenauskunft"),
        ("rectification", "Correction|Berichtigung|Antrag auf Korrektur"),
        ("restriction", "Restrict processing|Einschränkung der Verarbeitung"),
    ],
)
def test_types_as_people_write_them(read, meant, written):
    lines = [f"{word},u1" for word in written.split("|")]
    rows = read("\n".join(["type,subject", *lines]), read_requests)
    assert [row.fields["type"] for row in rows] == [meant] * len(lines)


@pytest.mark.parametrize(
    ("columns", "cells"),
    [
        ("Name;E-mail;Phone", "Zoë Brandt;zoe@example.org;n/a"),
        ("Last name;First name;Email address;Customer ID", "Brandt;Zoë;mailto:zoe@example.org;TBC"),
        ("Name;Vorname;E-Mail-Adresse", "Brandt;Zoë;zoe@example.org"),
        ("Name;First name;Email", "Zoë Brandt;Zoë;zoe@example.org"),
        ("Identifiers", "Zoë Brandt <zoe@example.org>"),
        ("Identifiers", "Zoë Brandt, zoe@example.org"),
        ("Identifiers", "Zoë Brandt|zoe@example.org|-"),
        ("Identifiers", '{"Zoë Brandt",zoe@example.org,NULL}'),
    ],
)
def test_the_person_may_be_spread_over_columns_or_share_a_cell(read, columns, cells):
    [row] = read(f"Type;{columns}\nSAR;{cells}\n", read_requests)
    assert row.fields == {"type": "access", "identifiers": ["Zoë Brandt", "zoe@example.org"]}


def test_half_a_name_is_no_identifier(save):
    text = "Type,First name,Last name,Email\nDeletion,Zoë,,zoe@example.org\nDeletion,Zoë,n/a,\n"
    notices = []
    with_address, alone = read_requests(save(text), ReadOptions(), notices.append)
    assert len(notices) == 1 and "half a name" in notices[0]
    assert with_address.fields["identifiers"] == ["zoe@example.org"]
    assert "a whole name" in alone.error


def test_a_list_of_erasures_needs_its_type_said(save):
    path = save("Name\nZoë Brandt\n")
    with pytest.raises(Invalid, match="--type"):
        list(read_requests(path, ReadOptions()))
    [row] = read_requests(path, ReadOptions(), request_type="erasure")
    assert row.fields == {"type": "erasure", "identifiers": ["Zoë Brandt"]}
    [row] = read_requests(
        save("Type,Name\nSAR,Zoë Brandt\n"), ReadOptions(), request_type="erasure"
    )
    assert "differs from --type" in row.error


@pytest.mark.parametrize("encoding", ["mac-roman", "cp1250", "cp1252", "utf-8", "utf-16"])
def test_an_assumed_encoding_is_said(save, encoding):
    path = save("type,name\nerasure,Renée Müller\n".encode(encoding))
    notices = []
    list(read_requests(path, ReadOptions(), notices.append))
    assert ["--encoding" in notice for notice in notices] == [True] * ("utf" not in encoding)
    notices.clear()
    [row] = read_requests(path, ReadOptions(encoding=encoding), notices.append)
    assert (row.fields["identifiers"], notices) == (["Renée Müller"], [])


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("Renée\nMüller", ["Renée Müller"]),
        ("Anna Zoë\tBrandt", ["Anna Zoë Brandt"]),
        ("Zoë Brandt\nZoë Berg", ["Zoë Brandt", "Zoë Berg"]),
        ("Zoë Brandt\nzoe@example.org", ["Zoë Brandt", "zoe@example.org"]),
    ],
)
def test_a_name_that_is_wrapped_in_its_cell_stays_whole(read, cell, expected):
    [row] = read(f'type,name\nerasure,"{cell}"\n', read_requests)
    assert row.fields["identifiers"] == expected
