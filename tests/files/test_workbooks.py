import zipfile
from datetime import date, datetime

import pytest
from openpyxl import Workbook

from memwarden.errors import Invalid, TooLarge
from memwarden.gateway.doors.cli.files import ReadOptions, read_memories, read_requests, workbooks

HEADER = ["Request type", "Customer ID", "Name", "Date received"]


def book_of(**sheets):
    book = Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    return book


@pytest.fixture
def path(tmp_path):
    return tmp_path / "requests.xlsx"


def test_dates_numbers_title_rows_and_several_sheets(path):
    book = book_of(
        Notes=[["Ask legal first"]],
        March=[
            ["Requests"],
            [],
            HEADER,
            ["Deletion", 1042, None, date(2026, 3, 4)],
            [],
            ["SAR", 7],
        ],
        April=[HEADER, ["SAR", "n/a", "Zoë Brandt", datetime.fromisoformat("2026-04-03T23:30")]],
        Old=[HEADER, ["Deletion", "u9"]],
    )
    book["March"]["B6"].number_format = "000"
    book["Old"].sheet_state = "hidden"
    book.save(path)
    notices = []
    rows = list(read_requests(path, ReadOptions(), notices.append))
    assert [row.fields for row in rows] == [
        {"type": "erasure", "subject": "1042", "received": "2026-03-04"},
        {"type": "access", "subject": "007"},
        {"type": "access", "identifiers": ["Zoë Brandt"], "received": "2026-04-03"},
    ]
    assert rows[1].place == 'sheet "March", row 6'
    assert all(title in " ".join(notices) for title in book.sheetnames)
    [row] = read_requests(path, ReadOptions(sheet="Old"))
    assert row.fields["subject"] == "u9"
    with pytest.raises(Invalid, match="--sheet must be one of"):
        list(read_requests(path, ReadOptions(sheet="May")))


@pytest.mark.parametrize(
    ("value", "shown_as", "cause"),
    [
        (12345678901234567, "General", "lost digits"),
        (date(2026, 1, 2), "d-mmm", "is a date"),
        (1.5, "General", "fraction"),
        (42, '"C-"0', "shown with characters"),
        ("=A1", "General", "formula"),
    ],
)
def test_an_id_that_the_spreadsheet_changed_is_a_bad_row(path, value, shown_as, cause):
    book = book_of(Requests=[HEADER, ["Deletion", value, "Zoë Brandt"]])
    book["Requests"]["B2"].number_format = shown_as
    book.save(path)
    [row] = read_requests(path, ReadOptions())
    assert cause in row.error


def test_memories_are_read_as_from_csv(path, read):
    book_of(Notes=[["text", "subject", "importance", "pinned"], ["Likes tea", 42, 0.8, True]]).save(
        path
    )
    [row] = read_memories(path, ReadOptions())
    assert row.fields == read("text,subject,importance,pinned\nLikes tea,42,0.8,yes\n")[0].fields


def test_a_workbook_without_a_header_too_large_or_damaged_is_refused(path, monkeypatch):
    book_of(Requests=[["Deletion", "u1"]] * 20).save(path)
    with pytest.raises(Invalid, match="no header"):
        list(read_requests(path, ReadOptions()))
    for limit in ("MAX_CELLS", "MAX_UNPACKED_BYTES"):
        with monkeypatch.context() as patch:
            patch.setattr(workbooks, limit, 10)
            with pytest.raises(TooLarge, match="as CSV"):
                list(read_requests(path, ReadOptions()))
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("xl/workbook.xml", "<workbook")
    with pytest.raises(Invalid, match="damaged"):
        list(read_requests(path, ReadOptions()))
