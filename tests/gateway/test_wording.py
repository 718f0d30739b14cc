"""A wrong field is explained in plain words, and its content is never repeated."""

import re

import pytest

from memwarden.errors import Invalid
from memwarden.gateway.core.fields import parse
from memwarden.gateway.core.registry import actions
from memwarden.gateway.settings import Settings

WRONG = (
    "",
    "Q",
    "Quokka" * 500,
    -1,
    10**12,
    0.5,
    True,
    None,
    [],
    ["Q"],
    [["Quokka"]],
    [1] * 10_001,
    {"Quokka": 1},
)
LIBRARY_WORDS = re.compile(
    r"Quokka|\b(?:Input|String|List|Value error|should|valid \w+|validation|dictionary)\b|\^"
)


def complaint(route, fields, from_text=False):
    try:
        parse(actions()[route].request, fields, max_depth=8, from_text=from_text)
    except Invalid as error:
        return str(error)
    return ""


@pytest.mark.parametrize(
    ("fields", "sentence"),
    [
        (
            {"identifiers": ["Ann Lee", "x"]},
            "Entry 2 of `identifiers` must have at least 2 characters.",
        ),
        ({"identifiers": "Ann Lee"}, "`identifiers` must be a list."),
        ({"subject": ""}, "`subject` must not be empty."),
        ({"subject": "u1", "wait": 31}, "`wait` must be 30 or less."),
        ({"subject": "u1", "dry_run": "yes"}, "`dry_run` must be true or false."),
    ],
)
def test_it_names_the_field_and_the_rule(fields, sentence):
    assert complaint("POST /v1/erasures", fields) == sentence


def test_no_field_of_any_route_is_refused_in_the_librarys_words():
    said = set()
    for route, action in actions().items():
        for value in WRONG:
            for name in action.request.model_fields:
                if value != WRONG[-2] or name == "identifiers":  # the long list is slow to check
                    said.add(complaint(route, {name: value}))
                    said.add(complaint(route, {name: value}, from_text=True))
    assert len(said) > 100
    assert [one for one in said if LIBRARY_WORDS.search(one) or "the right form" in one] == []


def test_a_wrong_setting_is_explained_in_the_same_words(tmp_path):
    with pytest.raises(Invalid) as refusal:
        Settings.load(tmp_path, port="Quokka")
    assert str(refusal.value) == "The setting `port` (MEMWARDEN_PORT) must be a whole number."
