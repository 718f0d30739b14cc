"""A blackboard's change feed. Its entries are ordinary working memories, with a `task` and a `layer`.

A cursor lists the versions that its reader has seen. So it misses nothing, in whatever order writers commit, and it
tells nothing of entries that the reader may not see.
"""

import re
from typing import Annotated

from pydantic import Field

from memwarden.errors import Invalid
from memwarden.gateway.actions.memories.kinds.gathering import About, everything, select
from memwarden.gateway.actions.memories.requests import Layer, LongName
from memwarden.gateway.actions.memories.showing import view_for
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.registry import action
from memwarden.model import Json

_SEEN = re.compile(r"([0-9a-f]{32})\.([0-9]{1,12})")


class Changes(About):
    task: LongName
    layers: Annotated[list[Layer], Field(min_length=1, max_length=100)] | None = None
    cursor: str | None = None
    """The `cursor` of the answer before. Without it, the whole blackboard."""


@action("POST /v1/tasks/changes")
def blackboard(access: Access, request: Changes) -> Json:
    """The entries of a task's blackboard that are new or changed since `cursor`, and the ids of those that went."""
    seen = _parse(request.cursor)
    selected = select(
        access, request, kinds=["working"], session=None
    )  # it holds every session's entries
    selected.view = view_for(access, request.session, request.subject, reveal=request.reveal)
    entries = [
        (opened, content)
        for opened in everything(selected)
        if "layer" in (content := opened.record.content)
    ]
    entries.sort(key=lambda entry: (entry[1]["updated_at"], entry[1].get("position", 0)))
    board = [
        opened
        for opened, content in entries
        if request.layers is None or content["layer"] in request.layers
    ]
    now = {opened.record.id: opened.record.version for opened in board}
    return {
        "changed": selected.show(
            [opened for opened in board if seen.get(opened.record.id) != opened.record.version]
        ),
        "removed": sorted(seen.keys() - now.keys()),
        "cursor": ",".join(f"{key}.{version}" for key, version in now.items()),
    }


def _parse(cursor: str | None) -> dict[str, int]:
    matches = [_SEEN.fullmatch(part) for part in cursor.split(",")] if cursor else []
    if None in matches:
        raise Invalid("`cursor` must be the `cursor` of the answer before.")
    return {match[1]: int(match[2]) for match in matches if match}
