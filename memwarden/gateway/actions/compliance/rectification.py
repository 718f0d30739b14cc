"""Correct wrong words in a person's memories, and in what was derived from them.

1. Each memory about the person that has the words gets a new version with the right ones. That
   version holds from when the wrong one did, so a read `as_of` that time gets the correction too.
2. A memory derived from one of those, which does not have the words, may say the same in others.
   It goes to review, where no agent sees it.
3. The person's registered identifiers are corrected too, unless the correction names its memories.
"""

from collections.abc import Collection, Sequence
from typing import Annotated

from pydantic import Field, StringConstraints

from memwarden.database import Stale, Transaction
from memwarden.errors import Conflict
from memwarden.gateway.actions.compliance import webhooks
from memwarden.gateway.actions.compliance.corrector import Corrector
from memwarden.gateway.actions.compliance.meant import subject_meant
from memwarden.gateway.actions.compliance.readers import readers_of
from memwarden.gateway.actions.compliance.subject_identifiers import (
    correct_identifiers,
    note_correction,
)
from memwarden.gateway.actions.memories.drafts import Draft
from memwarden.gateway.actions.memories.storing import store
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.fields import Fields, Id, Name, Request
from memwarden.gateway.core.registry import action
from memwarden.gateway.core.sealer import Opened
from memwarden.keyvault import Subject
from memwarden.model import Json
from memwarden.stores import partitions, provenance, reading

Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)]


class Correction(Fields):
    """The wrong words, and the right ones."""

    wrong: Words
    """Matched as whole words, in any letter case, with ß or ss and ü or ue. A phone or account
    number is matched however it is spaced."""
    right: Words
    memory_ids: Annotated[list[Id], Field(min_length=1, max_length=1000)] | None = None
    """Correct only these memories, and what was derived from them."""


class Rectify(Correction, Request):
    """A correction of one person's memories."""

    subject: Name
    dry_run: bool = False
    """Change nothing, and show each change that would be made."""


@action("POST /v1/rectifications", slow=True)
def rectify(access: Access, request: Rectify) -> Json:
    """Replace wrong words in a person's memories. Derived memories are corrected too, or go to
    review.
    """
    access.entry.secrets = [request.wrong, request.right]
    access.people.find(request.subject)
    access.require("erase")
    return correct(access, request.subject, request, dry_run=request.dry_run)


def correct(
    access: Access, subject_id: str, correction: Correction, *, dry_run: bool = False
) -> Json:
    """Stage a correction. The decision must have been made."""
    subject = subject_meant(access, subject_id)
    if access.people.partitions([subject.handle])[0].state in ("erasing", "erased"):
        raise Conflict("This subject is being erased, so their memories cannot be changed.")
    known = access.people.known_values([subject])
    corrector = Corrector(access, correction.wrong, correction.right, known)
    ids = set(partitions.changed_since(access.database, subject.handle, 0))
    if correction.memory_ids is not None:
        ids.intersection_update(correction.memory_ids)
    corrected, in_review = _drafts(access, corrector, ids)  # steps 1 and 2
    renamed = {}
    if correction.memory_ids is None:
        renamed = _wrong_identifiers(access, subject, corrector)  # step 3

    drafts = [*corrected.values(), *in_review.values()]
    if drafts and not dry_run:
        for draft in corrected.values():
            draft.written_for = "rectification"
        store_despite_restrictions(access, drafts)
    if renamed and not dry_run:
        _rename_after_commit(access, subject, renamed)
    access.entry.facts = {
        "dry_run": dry_run,
        "corrected": len(corrected),
        "in_review": len(in_review),
    }

    if not corrected and not renamed:
        status = "not_found"
    elif dry_run:
        status = "preview"
    else:
        status = "rectified"
        told = {"subject": subject_id, "wrong": correction.wrong, "right": correction.right}
        webhooks.tell(
            access, "subject.rectified", subject, told | {"memory_ids": sorted(corrected)}
        )
    changes = sorted(corrector.changes, key=lambda change: change["memory_id"])
    renames = [{"before": old, "after": new} for old, new in renamed.items()]
    return {
        "dry_run": dry_run,
        "status": status,
        "corrected": sorted(corrected),
        "in_review": sorted(in_review),
        "changes": _shown(access, changes),
        "identifiers": _shown(access, renames),
        "readers": readers_of(access.log, [draft.id for draft in drafts]),
    }


def _drafts(
    access: Access, corrector: Corrector, ids: Collection[str]
) -> tuple[dict[str, Draft], dict[str, Draft]]:
    """By memory id, the corrected versions, and those that go to review."""
    corrected = {}
    for opened in _changeable(access, ids):
        draft = corrector.draft(opened)
        if draft is not None:
            corrected[opened.record.id] = draft

    in_review = {}
    derived = reading.descendants(access.database, corrected) - corrected.keys()
    for opened in _changeable(access, derived):
        draft = None
        if opened.record.subjects:  # what is about nobody must gain no values
            draft = corrector.draft(opened)
        if draft is not None:
            corrected[opened.record.id] = draft
        else:
            draft = Draft.after(opened)
            draft.content.state = "review"
            in_review[opened.record.id] = draft
    return corrected, in_review


def _wrong_identifiers(access: Access, subject: Subject, corrector: Corrector) -> dict[str, str]:
    """The right form of each registered identifier that has the wrong words."""
    profile = access.vault.subjects.profile(subject)
    if profile is None:
        return {}
    renamed = {}
    for identifier in profile.identifiers:
        right = corrector.corrected(identifier)
        if right != identifier:
            renamed[identifier] = right
    return renamed


def _rename_after_commit(access: Access, subject: Subject, renamed: dict[str, str]) -> None:
    """The vault lies outside the transaction. Under a legal hold, the wrong forms stay too."""
    on_hold = access.people.partitions([subject.handle])[0].holds > 0

    def rename() -> None:
        if not access.committed:
            return
        if on_hold:
            access.vault.subjects.register(subject, renamed.values())
        else:
            correct_identifiers(access, subject, renamed)

    note_correction(access, subject)
    access.held.callback(rename)


def _shown(access: Access, changes: list[Json]) -> list[Json]:
    """The words of a change are the person's data, so they need the export right."""
    if access.has("export"):
        return changes
    return [change | {"before": None, "after": None} for change in changes]


def _changeable(access: Access, ids: Collection[str]) -> list[Opened]:
    """Those of the memories that no erasure is waiting for."""
    changeable = []
    quarantined = provenance.hidden(access.database, ids)
    for opened in access.records.current(ids).values():
        states = [one.state for one in access.people.partitions(opened.record.subjects)]
        erasure_waits = quarantined.get(opened.record.id, opened.withheld)
        if not erasure_waits and "erasing" not in states:
            changeable.append(opened)
    return changeable


def store_despite_restrictions(access: Access, drafts: Sequence[Draft]) -> None:
    """Stage the new versions. A restriction gives way inside this commit only.

    A person who contests a fact is often restricted until it is corrected.
    """
    handles: set[str] = set()
    for draft in drafts:
        if draft.previous is not None:
            handles.update(draft.previous.record.subjects)
        handles.update(
            one.handle for one in access.people.find_all(draft.content.subjects).values()
        )
    restricted = access.people.closed(handles)
    if any(one.state != "restricted" for one in access.people.partitions(restricted)):
        raise Conflict("A subject of these memories is being erased, so nothing was stored.")

    def switch(tx: Transaction, old: partitions.State, new: partitions.State) -> None:
        for handle, partition in partitions.bump(tx, restricted).items():
            if partition.state != old:
                raise Stale
            partitions.set_state(tx, handle, new)

    access.stage(lambda tx: switch(tx, "restricted", "open"))
    store(access, drafts, restricted_too=True)
    access.stage(lambda tx: switch(tx, "open", "restricted"))
