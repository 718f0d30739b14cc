import json

import pytest

from memwarden.errors import Invalid
from memwarden.gateway.files import read_requests

REQUESTS = [
    {"type": "erasure", "subject": "007", "received": "2026-03-25", "reference": "0012"},
    {"type": "access", "identifiers": ["Zoë Brandt", "12 High St, Leeds"], "received": "2026-04-03"},
]


def test_a_spreadsheet_gives_what_json_gives(read):
    sheet = (
        "Requests, spring;;;;\r\n\r\nRequest Type;Subject;Identifiers;Date received;Ref\r\n"
        'ERASURE;007;;25.03.2026 00:30 +02:00;0012\r\nAccess;;"Zoë Brandt; 12 High St, Leeds";03.04.2026;\r\n'
    )
    rows = read(sheet.encode("cp1252"), read_requests, date_order="dmy")
    assert [row.fields for row in rows] == REQUESTS
    assert [row.key for row in rows] == [row.key for row in read(json.dumps({"requests": REQUESTS}), read_requests)]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (",u1,,", "type must be"),
        ("purge,u1,,", "type must be"),
        ("erasure,,[],", "names nobody"),
        ('erasure,,"Brandt, Zoë",', "--list-separator"),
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
    rows = ["purge,u1,,someday", "access,u2,,2999-01-01", "restriction,,Ann Lee,", "access,u3,,2026-03-25"]
    both, future, unnamed, good = read("\n".join(["type,subject,identifiers,received", *rows]), read_requests)
    assert "type must be" in both.error and "received:" in both.error
    assert "future" in future.error and "needs a subject" in unnamed.error and good.error is None
