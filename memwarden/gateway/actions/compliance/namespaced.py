"""LangGraph items that have a person's id in their namespace, but lie under another subject.

With no mapping, the store takes the last part of ("u77", "memories") for the subject. Such an item
is the person's if all the other parts are labels. In ("acme", "u77", "memories") the id could be
that of a company, so the item is only named.
"""

import json
from collections.abc import Iterable
from typing import NamedTuple

from memwarden.gateway.core.access import Access
from memwarden.gateway.core.sealer import Opened
from memwarden.gateway.namespaces import SIGNPOSTS, is_label


class Items(NamedTuple):
    """The ids of the items that are the person's, and of those that may be."""

    theirs: list[str]
    doubtful: list[str]


def may_exist(access: Access, subject_id: str | None, *, has_key: bool) -> bool:
    """Whether a sweep is worth it: the id is unknown, or a store has left a signpost."""
    if subject_id is None:
        return False
    return not has_key or bool(access.vault.subjects.find([SIGNPOSTS]))


def passed_over(opened: Opened) -> list[str]:
    """The parts of an item's namespace before the last, if the last was taken for its subject."""
    if b'"langgraph"' not in opened.record.body:
        return []
    content = opened.record.content
    if "langgraph" not in content.metadata:
        return []
    try:
        namespace = json.loads(content.task or "")
    except (ValueError, RecursionError):
        return []  # another program's memory
    if not isinstance(namespace, list) or content.subjects != namespace[-1:]:
        return []
    return [str(part) for part in namespace[:-1]]


def items_of(subject_id: str | None, memories: Iterable[Opened]) -> Items:
    """The ids of those of the memories whose namespace has the subject's id."""
    items = Items([], [])
    for opened in memories:
        parts = passed_over(opened)
        if subject_id not in parts:
            continue
        filed_under = opened.record.content.subjects
        if subject_id in filed_under:
            continue
        ids = {part for part in (*parts, *filed_under) if not is_label(part)}
        if ids == {subject_id}:
            items.theirs.append(opened.record.id)
        else:
            items.doubtful.append(opened.record.id)
    return items
