"""A change must not achieve what the caller may not do outright."""

from collections.abc import Iterable

from memwarden.gateway.actions.memories.drafts import Draft
from memwarden.gateway.core.access import Access
from memwarden.model import Label
from memwarden.stores.semantic import less_trusted


def check_succession(access: Access, old: Draft, new: Draft) -> None:
    """Require the further rights that the next version of a memory needs.

    1. An earlier expiry is a delayed delete, so it needs `delete`.
    2. Only someone who may claim its source replaces a fact or an authority with less trust.
    3. A new label must not open the values to a reveal.
    """
    about = old.content.subjects
    if ends_sooner(new.expires_at, old.expires_at) and not old.content.is_temporary:
        access.require_on("delete", old.label, about=about)  # 1
    if less_trusted(new.label.source, old.label.source) and old.content.protects_its_source:
        access.require_on("write", old.label, about=about)  # 2
    if old.values:
        check_reveal(access, [old.label], new.label)  # 3


def check_reveal(access: Access, sources: Iterable[Label], label: Label) -> None:
    """Values may move to a label that the caller can reveal only from labels that they can."""
    for source in sources:
        if source != label and access.may("reveal", label) and not access.may("reveal", source):
            access.require_on("reveal", source)


def ends_sooner(expiry: int | None, than: int | None) -> bool:
    """Whether the first expiry comes before the second. None never comes."""
    if expiry is None:
        return False
    return than is None or expiry < than
