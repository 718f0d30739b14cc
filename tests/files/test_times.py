import pytest


@pytest.fixture
def when(read):
    def when(spelling, **options):
        [row] = read(f'text,subject,occurred_at\na,u1,"{spelling}"\n', **options)
        return row.error or row.fields["occurred_at"]

    return when


@pytest.mark.parametrize(
    "spelling",
    [
        *(
            "2026-03-25 09:30",
            "2026-03-25T10:30:00+01:00",
            "2026-03-25 09:30:00 UTC",
            "2026-03-25t09:30:00z",
        ),
        *(
            "2026/3/25 9:30",
            "25.03.2026, 09:30",
            "3/25/26 9:30 AM",
            "25-Mar-26 09:30",
            "20260325T093000Z",
        ),
        *("March 25th, 2026 at 9:30 a.m.", "25. März 2026 09:30 Uhr", "25 de marzo de 2026 9:30"),
        *(
            "Wed, 25 Mar 2026 09:30:00 GMT",
            "Wed Mar 25 2026 10:30:00 GMT+0100 (Central European Time)",
        ),
        *("1774431000", "1774431000000", "46106,3958333333", "2026年3月25日 09:30"),
    ],
)
def test_spellings_of_one_moment(when, spelling):
    assert when(spelling) == "2026-03-25T09:30:00Z"


@pytest.mark.parametrize("spelling", ["03/04/2026", "3.4.26", "03-04-2026 00:00"])
def test_an_ambiguous_date_needs_its_order(when, spelling):
    assert "--date-order" in when(spelling)
    assert when(spelling, date_order="dmy") == "2026-04-03T00:00:00Z"
    assert when(spelling, date_order="mdy") == "2026-03-04T00:00:00Z"


def test_the_order_is_obeyed_and_spares_year_first_dates(when):
    assert "does not fit --date-order dmy" in when("03/25/2026", date_order="dmy")
    assert when("2026/03/04", date_order="dmy") == "2026-03-04T00:00:00Z"


@pytest.mark.parametrize(
    "spelling",
    [
        "March 2026",
        "25 March",
        "09:30",
        "2026",
        "2026-02-30",
        "2026-25-03",
        "Monday",
        "0001-01-01T00:00+01:00",
    ],
)
def test_nothing_is_filled_in(when, spelling):
    assert "not a whole, valid date" in when(spelling)


def test_time_zones(when):
    assert when("2026-07-01 12:00", timezone="Europe/Berlin") == "2026-07-01T10:00:00Z"
    assert when("2026-07-01 12:00Z", timezone="Europe/Berlin") == "2026-07-01T12:00:00Z"
    assert "clocks changed" in when("2026-10-25 02:30", timezone="Europe/Berlin")
    assert "--timezone" in when("2026-07-01 12:00 CST")


def test_a_time_keeps_its_offset_beside_the_spelling_that_a_rows_key_is_made_from(when):
    time = when("2026-03-25 19:30", timezone="America/Phoenix")
    assert (time, time.local) == ("2026-03-26T02:30:00Z", "2026-03-25T19:30:00-07:00")
