import pytest

from memwarden.errors import Invalid, TooLarge
from memwarden.stores.search import MetadataFilter

STORED = {
    "plan": "pro",
    "seats": 5,
    "paid": True,
    "note": None,
    "tags": ["a", "b"],
    "o": {"day": "2024-05-01"},
    "x.y": 1,
}


@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        ({}, True),
        ({"plan": "pro", "seats": 5.0}, True),
        ({"plan": "pro", "seats": 6}, False),
        ({"paid": 1}, False),
        ({"paid": {"gt": 0}}, False),
        ({"seats": "5"}, False),
        ({"seats": {"gte": 5, "$lt": 6}}, True),
        ({"seats": {"gt": 5}}, False),
        ({"seats": {"lte": "9"}}, False),
        ({"plan": {"in": ["basic", "pro"]}}, True),
        ({"plan": {"$in": []}}, False),
        ({"plan": {"ne": "pro"}}, False),
        ({"absent": {"ne": "pro"}}, True),
        ({"note": None}, True),
        ({"absent": None}, False),
        ({"tags": ["a", "b"]}, True),
        ({"tags": "a"}, True),
        ({"tags": {"in": ["b", "c"]}}, True),
        ({"tags": {"in": ["c"]}}, False),
        ({"tags": {"ne": "a"}}, False),
        ({"o.day": {"gte": "2024-01-01"}}, True),
        ({"o": {"eq": {"day": "2024-05-01"}}}, True),
        ({"plan.day": "pro"}, False),
        ({"x.y": 1}, True),
        ({"or": [{"plan": "basic"}, {"seats": 5}]}, True),
        ({"$or": [{"plan": "basic"}, {"seats": 5}], "paid": False}, False),
    ],
)
def test_matches(raw, expected):
    assert MetadataFilter.parse(raw).matches(STORED) is expected


@pytest.mark.parametrize(
    "raw",
    [
        {"secret": {"gtee": "secret"}},
        {"secret": {"secret": 1}},
        {"secret": {}},
        {"secret": {"in": "secret"}},
        {"secret": {"gt": ["secret"]}},
        {"secret": {"gt": float("nan")}},
        {"$secret": []},
        {"or": []},
        {"or": ["secret"]},
        {"or": [{"a": 1}, {"secret": {"like": "secret"}}]},
        ["secret"],
    ],
)
def test_a_malformed_filter_is_refused_without_an_echo(raw):
    with pytest.raises(Invalid) as caught:
        MetadataFilter.parse(raw)
    assert "secret" not in str(caught.value)


def test_limits():
    deep = {"a": 1}
    for _ in range(40):
        deep = {"or": [deep]}
    for raw in (deep, {"a": {"in": list(range(1001))}}):
        with pytest.raises(TooLarge):
            MetadataFilter.parse(raw)


def test_a_tokenised_string_is_compared_by_the_caller_and_lies_in_no_range():
    tokenised = object()

    def matches(condition):
        return MetadataFilter.parse({"who": condition}).matches(
            {"who": tokenised}, lambda stored, wanted: stored is tokenised and wanted == "Ann"
        )

    assert [matches("Ann"), matches({"in": ["Bob", "Ann"]}), matches({"ne": "Bob"})] == [True] * 3
    assert [matches("Bob"), matches({"ne": "Ann"}), matches({"gte": ""}), matches({"lt": 9})] == [
        False
    ] * 4
