import pytest

from benchmarks.duplicates import pairs
from memwarden.gateway.actions.upkeep.rules.compression import Episode, extract, superseded
from memwarden.gateway.actions.upkeep.rules.wording import wording
from tests.upkeep.helpers import listed, texts, upkeep, write

DIFFERENT = [texts for kind, *texts in pairs() if kind == "different"]
KNEES = ["Surgery was on the left knee", "Surgery was on the right knee"]


def test_no_different_pair_has_one_wording_and_most_retyped_ones_have():
    assert len(DIFFERENT) == 120
    assert [pair for pair in DIFFERENT if wording(pair[0]) == wording(pair[1])] == []
    same = [wording(one) == wording(other) for kind, one, other in pairs() if kind == "retyped"]
    assert sum(same) >= 34


@pytest.mark.parametrize("source", ["user", "verified_tool"])
def test_a_summary_quotes_both_of_every_different_pair(source):
    for pair in DIFFERENT:
        assert extract([Episode(text, ()) for text in pair], source) == [0, 1]


def test_checks_of_two_things_are_two_series():
    checks = [
        Episode("The left pump is down", (), {"status": "down"}),
        Episode("The right pump is fine", (), {"status": "up"}),
        Episode("The left pump is running", (), {"status": "up"}),
    ]
    assert superseded(checks) == {2: 0}


def test_both_knees_survive_all_of_upkeep(site):
    for text in [*KNEES, "surgery was on the left knee."]:
        write(site, text, 9)
    assert upkeep(site.trusted, "duplicates")["counts"] == {"duplicates": 1}
    upkeep(site.trusted)
    (summary,) = listed(site.trusted)
    assert "left knee" in summary.text and "right knee" in summary.text


def test_today_means_another_day_each_day(site):
    for days in (2, 1, 1):
        write(site, "Took the tablet today", days)
    upkeep(site.trusted, "duplicates")
    assert len(texts(site.trusted)) == 2
