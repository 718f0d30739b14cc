"""Typed content reads and writes the bytes that the first release stored."""

import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from memwarden.errors import Invalid
from memwarden.model import KINDS
from memwarden.redaction import tokens
from memwarden.stores.content import FREE_TEXT, MARK_OPEN, Field
from memwarden.stores.kinds import CONTENT_TYPES, check_fields_fit, new_content, parse_content
from memwarden.stores.record import has_expired
from memwarden.stores.semantic import SemanticContent
from memwarden.stores.working import WorkingContent

# The gateway's own keys, as they are stored.
HIDDEN = {
    "_basis": "basis",
    "_by": "author",
    "_episode": "episode_plan",
    "_for": "written_for",
    "_utc_offset": "utc_offset",
    "_data": "saved_data",
    "_topics": "detected_categories",
    "_archived": "archival",
    "_by_upkeep": "made_by_upkeep",
    "_composed": "text_is_composed",
    "_counted": "counted_sources",
    "_counts": "counter_totals",
    "_dots": "tag_versions",
    "_fresh_at": "fresh_at",
    "_lapses": "has_default_ttl",
    "_merged_uses": "merged_uses",
    "_people": "source_subjects",
    "_removed": "removed_tag_versions",
    "_restored": "was_restored",
    "_retain_until": "retain_until",
    "_stamps": "edit_stamps",
    "_tally": "tally",
}


def fields_of(kind):
    """The name of each field, by its stored key."""
    fields = {}
    for owner in CONTENT_TYPES[kind].__mro__:
        for name, field in vars(owner).items():
            if isinstance(field, Field):
                fields[field.key] = name
    return fields


VALUES = st.sampled_from([0, 1, 0.5, False, True, "", "zoë", [], ["a"], {}, {"b": None, "a": [1]}])


@pytest.mark.parametrize("kind", KINDS)
@given(data=st.data())
def test_stored_content_keeps_its_bytes_and_absent_stays_absent(kind, data):
    fields = fields_of(kind)
    keys = st.sampled_from([*fields, "unknown", "_unknown"])
    stored = data.draw(st.dictionaries(keys, VALUES))
    body = orjson.dumps(stored)

    content = parse_content(kind, body)
    for key, name in fields.items():
        value = getattr(content, name)
        if key in stored:
            assert value == stored[key]
            setattr(content, name, value)

    assert content.to_bytes() == body
    assert content.with_fields(content.public_fields()).to_bytes() == body


def test_hidden_keys_keep_their_stored_names_and_are_never_public():
    found = {}
    for kind in KINDS:
        found |= {key: name for key, name in fields_of(kind).items() if key != name}
    assert found == HIDDEN

    body = orjson.dumps({"text": "tea", **dict.fromkeys(HIDDEN, 1)})
    assert parse_content("semantic", body).public_fields() == {"text": "tea"}


def test_none_removes_a_field_and_a_copy_is_independent():
    content = new_content("episodic", {"text": "tea", "tags": ["a"], "pinned": False, "key": None})
    copy = content.copy()
    copy.tags = None
    assert copy.tags == ()
    assert copy.to_bytes() == b'{"text":"tea","pinned":false}'
    assert content.tags == ["a"]


def test_content_has_only_its_own_kinds_fields_and_never_prints_them():
    content = new_content("episodic", {"text": "tea"})
    assert "tea" not in repr(content)
    with pytest.raises(AttributeError):
        content.entity = "customer"
    with pytest.raises(TypeError, match="Expected semantic content"):
        content.of_type(SemanticContent)
    with pytest.raises(Invalid, match="`entity` is a field of semantic memories"):
        check_fields_fit("episodic", {"entity": "customer"})


def test_every_kind_has_a_type_that_declares_the_fields_it_names():
    assert tuple(CONTENT_TYPES) == KINDS
    declared = set()
    for kind, content_type in CONTENT_TYPES.items():
        assert content_type.kind == kind
        assert {*content_type.own_fields, *content_type.composed_from} <= fields_of(kind).keys()
        declared.update(fields_of(kind))
    assert set(FREE_TEXT) <= declared


def test_a_turn_that_becomes_an_episode_loses_what_only_working_memory_has():
    body = b'{"text":"hi","state":"evicted","token_count":1,"position":3,"_lapses":true}'
    episode = parse_content("working", body).of_type(WorkingContent).as_episode()
    assert episode.kind == "episodic"
    assert episode.to_bytes() == b'{"text":"hi","state":"active","position":3}'


def test_a_mark_opens_as_redaction_writes_it():
    assert MARK_OPEN == tokens.OPEN


def test_a_memory_has_expired_from_its_very_moment():
    assert [has_expired(moment, 5) for moment in (None, 4, 5, 6)] == [False, True, True, False]
