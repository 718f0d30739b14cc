"""A change must not do, by a side door, what the caller may not do outright."""

from collections.abc import Iterable

from memwarden.gateway.actions.memories.drafts import Draft
from memwarden.gateway.core.access import Access
from memwarden.model import SOURCES, Label


def check_succession(access: Access, old: Draft, new: Draft) -> None:
    """For the next version of a memory.

    1. An earlier expiry is a delete that comes later.
    2. Only someone who may claim its source replaces a fact, or an authority, with something less trusted.
    3. A new label does not open the values to a reveal.
    """
    ends_sooner = new.expires_at is not None and (
        old.expires_at is None or new.expires_at < old.expires_at
    )
    if ends_sooner and old.label.kind != "working":
        access.require_on("delete", old.label)  # 1
    less_trusted = SOURCES.index(new.label.source) > SOURCES.index(old.label.source)
    if less_trusted and ("entity" in old.content or old.content.get("authority")):
        access.require_on("write", old.label)  # 2
    if old.values:
        check_reveal(access, [old.label], new.label)  # 3


def check_reveal(access: Access, sources: Iterable[Label], label: Label) -> None:
    """Values may come under a label at which the caller can reveal only if the caller could reveal them before."""
    for source in sources:
        if source != label and access.may("reveal", label) and not access.may("reveal", source):
            access.require_on("reveal", source)
