"""A change must not achieve what the caller may not do outright."""

from collections.abc import Iterable

from memwarden.gateway.actions.memories.drafts import Draft, Origin
from memwarden.gateway.actions.memories.showing import label_of_type
from memwarden.gateway.core.access import Access
from memwarden.stores.semantic import less_trusted


def check_succession(access: Access, old: Draft, new: Draft) -> None:
    """Require the further rights that the next version of a memory needs.

    1. An earlier expiry is a delayed delete, so it needs `delete`.
    2. Only someone who may claim its source replaces a fact or an authority with less trust.
    3. A new label, or other subjects, must not open the values to a reveal.
    """
    about = old.content.subjects
    if ends_sooner(new.expires_at, old.expires_at) and not old.content.is_temporary:
        access.require_on("delete", old.label, about=about)  # 1
    if less_trusted(new.label.source, old.label.source) and old.content.protects_its_source:
        access.require_on("write", old.label, about=about)  # 2
    if old.values:
        check_reveal(access, [Origin(old.label, tuple(about))], new)  # 3


def check_reveal(access: Access, origins: Iterable[Origin], new: Draft) -> None:
    """Values may move to a label that the caller can reveal only from labels that they can."""
    label = new.label
    for origin in origins:
        source = origin.label
        if source != label and access.may("reveal", label) and not access.may("reveal", source):
            access.require_on("reveal", source)
        if source != label or set(origin.about) != set(new.content.subjects):
            _check_choices(access, origin, new)


def _check_choices(access: Access, origin: Origin, new: Draft) -> None:
    """Nor may values move to where a purpose that their people have closed no longer counts."""
    if not access.closed_purposes(about=origin.about):
        return
    one_of_each_type = {value.type: value for value in new.values}
    for value in one_of_each_type.values():
        needed_now = (new.label, label_of_type(access, new.label, value))
        if not all(access.may("reveal", label, about=new.content.subjects) for label in needed_now):
            continue
        for label in (origin.label, label_of_type(access, origin.label, value)):
            if not access.may("reveal", label, about=origin.about):
                access.require_on("reveal", label, about=origin.about)


def ends_sooner(expiry: int | None, than: int | None) -> bool:
    """Whether the first expiry comes before the second. None never comes."""
    if expiry is None:
        return False
    return than is None or expiry < than
