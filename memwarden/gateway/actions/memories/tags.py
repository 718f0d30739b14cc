"""What a write must find exactly in a large partition: the memory in a slot, a session's turns, a task's blackboard.

Nothing imports this module. It registers with `core.large`, which cannot import from here, when the actions load.
"""

from collections.abc import Iterator

from memwarden.gateway.actions.memories.kinds.slots import slot_of
from memwarden.gateway.core.external_index import Tag, tagger
from memwarden.stores.search import Item


@tagger
def slot_and_session(item: Item) -> Iterator[Tag]:
    record = item.payload.record
    if (slot := slot_of(record.label, record.content, item.payload.values)) is not None:
        yield slot
    if item.label.kind == "working" and item.state == "active":
        yield from (
            tag for tag in (("session", item.session), ("task", item.task)) if tag[1] is not None
        )
