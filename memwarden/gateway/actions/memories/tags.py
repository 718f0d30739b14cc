"""What a write must find exactly in a large partition: a slot, a session, a task's blackboard.

Nothing imports this module. It registers with `core.external_index` when the actions load.
"""

from collections.abc import Iterator

from memwarden.gateway.actions.memories.slots import slot_of
from memwarden.gateway.core.external_index import Tag, tagger
from memwarden.stores.search import Item


@tagger
def slot_and_session(item: Item) -> Iterator[Tag]:
    """A memory's slot and, for live working memory, its session and task."""
    record = item.payload.record
    slot = slot_of(record.label, record.content, item.payload.values)
    if slot is not None:
        yield slot
    if item.label.kind != "working" or item.state != "active":
        return
    if item.session is not None:
        yield ("session", item.session)
    if item.task is not None:
        yield ("task", item.task)
