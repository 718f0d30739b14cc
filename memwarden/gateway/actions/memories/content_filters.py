"""The filters of a search or a list that look inside a memory, such as at its key or tags."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import orjson

from memwarden.gateway.actions.memories import topics
from memwarden.gateway.actions.memories.marking import identity_of, whole_mark_slot
from memwarden.gateway.actions.memories.requests import Selection
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.sealer import Opened
from memwarden.model import Json
from memwarden.redaction import tokens
from memwarden.stores.content import Content
from memwarden.stores.search import Item, MetadataFilter
from memwarden.stores.semantic import SemanticContent

ItemTest = Callable[[Item], bool]


def content_test(access: Access, request: Selection) -> ItemTest | None:
    """One test for all such filters of a request, the cheapest first. None if it has none."""
    tests: list[ItemTest] = []
    if request.key is not None:
        encoded = orjson.dumps(request.key)
        tests.append(lambda item: encoded in item.payload.record.body)  # spares most the parsing
        tests.append(lambda item: item.payload.record.content.key == request.key)
    if request.state == "conflict":
        tests.append(_is_disputed)
    if request.categories is not None:
        topics.check_filter(access)
        wanted = set(request.categories)
        tests.append(lambda item: not wanted.isdisjoint(item.payload.record.content.all_categories))
    if request.tags is not None:
        one_of = {"tags": {"in": request.tags}}
        tests.append(_field_test(access, one_of, lambda content: {"tags": content.tags}))
    if request.metadata:
        tests.append(_field_test(access, request.metadata, lambda content: content.metadata))
    if not tests:
        return None
    return lambda item: all(test(item) for test in tests)


def _is_disputed(item: Item) -> bool:
    content = item.payload.record.content
    return isinstance(content, SemanticContent) and content.conflicts_with is not None


@dataclass(frozen=True, slots=True, repr=False)
class _Marked:
    """A stored string with marks. It has no order, so a range filter cannot probe its values."""

    opened: Opened
    text: str


def _field_test(
    access: Access, raw: Json, fields_of: Callable[[Content], Mapping[str, object]]
) -> ItemTest:
    wanted = MetadataFilter.parse(raw)

    def equal(stored: object, asked: str) -> bool:
        if not isinstance(stored, _Marked):
            return stored == asked
        slot = whole_mark_slot(stored.text)
        if slot is None:
            return stored.opened.spelled(stored.text) == asked
        value = stored.opened.values[slot]
        return value.identity == identity_of(access, value.type, asked)

    def test(item: Item) -> bool:
        metadata = {}
        for key, value in fields_of(item.payload.record.content).items():
            metadata[key] = _comparable(item.payload, value)
        return wanted.matches(metadata, equal)

    return test


def _comparable(opened: Opened, value: object) -> object:
    if isinstance(value, dict):
        return {key: _comparable(opened, inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_comparable(opened, inner) for inner in value]
    if isinstance(value, str) and tokens.OPEN in value:
        return _Marked(opened, value)
    return value
