"""A blackboard's change feed. Its entries are working memories with a `task` and a `layer`.

A cursor lists the versions that its reader has seen. So it misses nothing, in whatever order
writers commit, and it tells nothing of entries that the reader may not see.
"""

import re
from typing import Annotated

from pydantic import Field

from memwarden.errors import Invalid
from memwarden.gateway.actions.memories.gathering import About, everything, select
from memwarden.gateway.actions.memories.requests import LongName
from memwarden.gateway.actions.memories.showing import view_for
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.registry import action
from memwarden.gateway.core.sealer import Opened
from memwarden.model import Json
from memwarden.stores.working import Layer, WorkingContent

_ID_AND_VERSION = re.compile(r"([0-9a-f]{32})\.([0-9]{1,12})")


class Changes(About):
    task: LongName
    layers: Annotated[list[Layer], Field(min_length=1, max_length=100)] | None = None
    cursor: str | None = None
    """The `cursor` of the answer before. Without it, the whole blackboard."""


@action("POST /v1/tasks/changes")
def blackboard(access: Access, request: Changes) -> Json:
    """The entries of a task's blackboard that are new or changed since `cursor`.

    The answer also has the ids of those that went.
    """
    seen = _parse_cursor(request.cursor)
    # A blackboard holds every session's entries, so the session only numbers the tokens.
    selected = select(access, request, kinds=["working"], session=None)
    selected.view = view_for(access, request.session, request.subject, reveal=request.reveal)

    current = {}
    changed = []
    for opened in _entries(everything(selected), request.layers):
        record = opened.record
        current[record.id] = record.version
        if seen.get(record.id) != record.version:
            changed.append(opened)
    return {
        "changed": selected.show(changed),
        "removed": sorted(seen.keys() - current.keys()),
        "cursor": ",".join(f"{memory_id}.{version}" for memory_id, version in current.items()),
    }


def _entries(memories: list[Opened], layers: list[Layer] | None) -> list[Opened]:
    """Those of the memories that are in these layers of the blackboard, the last changed last."""
    entries = []
    for opened in memories:
        content = opened.record.content.of_type(WorkingContent)
        if content.is_on_blackboard and (layers is None or content.layer in layers):
            order = (content.updated_at, content.position or 0)
            entries.append((order, opened))
    entries.sort(key=lambda entry: entry[0])
    return [opened for _, opened in entries]


def _parse_cursor(cursor: str | None) -> dict[str, int]:
    """The version that was seen of each entry, by its id."""
    if not cursor:
        return {}
    seen = {}
    for part in cursor.split(","):
        match = _ID_AND_VERSION.fullmatch(part)
        if match is None:
            raise Invalid("`cursor` must be the `cursor` of the answer before.")
        seen[match[1]] = int(match[2])
    return seen
