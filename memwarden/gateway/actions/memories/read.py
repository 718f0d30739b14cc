"""Get a memory by id."""

from memwarden.gateway.actions.memories.requests import Get, Shown
from memwarden.gateway.actions.memories.showing import View, first_subject, view_for
from memwarden.gateway.actions.memories.visibility import fetch, hide, readable_versions
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.registry import action
from memwarden.model import Json
from memwarden.stores import reading
from memwarden.stores.record import Record


@action("GET /v1/memories/{id}")
def get(access: Access, request: Get) -> Json:
    """One memory, now or as it stood at `as_of`."""
    opened = fetch(access, "read", request.id)
    access.entry.touched([opened.record])
    view = view_of_versions(access, request, request.subject, opened.record)
    if request.as_of is not None:
        row = reading.as_of(access.database, request.id, request.as_of)
        earlier = readable_versions(access, "read", [row])
        if not earlier:
            hide(access, "read", "The memory has no readable version at that time.")
        opened = earlier[0]
    access.relies_on.add(opened.key_id)
    return view.show([opened])[0]


def view_of_versions(
    access: Access, request: Shown, subject_id: str | None, newest: Record
) -> View:
    """The view for any version of a fetched memory. `subject_id` says whose session it is."""
    if subject_id is not None:
        access.require("read", about=subject_id)
    subject_id = subject_id or access.caller.subject or first_subject(newest)
    view = view_for(access, request.session, subject_id, reveal=request.reveal)
    view.newest[newest.id] = newest.label
    return view
