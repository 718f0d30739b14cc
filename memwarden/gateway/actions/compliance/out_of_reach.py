"""What may be a person's, and yet lies outside a hold, a restriction or an export of their id."""

import time

from memwarden.gateway.actions.compliance import namespaced
from memwarden.gateway.actions.compliance.finding import twins_of
from memwarden.gateway.actions.compliance.mentions import all_pages
from memwarden.gateway.core.access import Access

_SECONDS_BEFORE_A_HOLD = 2  # a hold is urgent, so it does not wait for a long search
_ADVICE = "Give the store a `subject` mapping, and have the application put them again."


def not_covered(access: Access, subject_id: str, memories: int) -> list[str]:
    """The notices for a hold or a restriction. No sentence holds content or an id."""
    if access.caller.subject is not None:
        return []  # a bound credential learns nothing of other subjects
    notices = []
    if not memories:
        notices.append(
            "No memory is about that id yet, so only later ones are covered. Check its spelling, "
            "or find the person by their name or e-mail address."
        )
    if twins_of(access, subject_id):
        notices.append(
            "Another subject has nearly the same id, and its memories are not covered. "
            "Find the person to see whether it is the one you meant."
        )
    if namespaced.may_exist(access, subject_id, has_key=True):
        notices += item_notices(access, subject_id, _SECONDS_BEFORE_A_HOLD)
    return notices


def item_notices(access: Access, subject_id: str, seconds: float) -> list[str]:
    """A notice if LangGraph items have the id in their namespace, but another subject."""
    deadline = time.monotonic() + seconds
    found: set[str] = set()
    for page in all_pages(access):
        if time.monotonic() > deadline:
            return [
                "LangGraph items that have this id in their namespace, but are filed under another "
                "subject, are not covered. The preview of an erasure shows whether there are any."
            ]
        items = namespaced.items_of(subject_id, access.records.open(page, set()))
        found.update(items.theirs, items.doubtful)
    if not found:
        return []
    return [
        "LangGraph items that have this id in their namespace, but are filed under another "
        f"subject, are not covered: {len(found)}. {_ADVICE}"
    ]
