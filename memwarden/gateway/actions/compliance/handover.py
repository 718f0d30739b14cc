"""The officer's choices for an export, the notices for them, and its file name."""

import re
from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from memwarden.gateway.core.access import Access
from memwarden.gateway.core.fields import Fields, Id
from memwarden.gateway.core.tables.requests import Case
from memwarden.gateway.settings.controller import ControllerSettings
from memwarden.model import Json, rfc3339

Others = Literal["mask", "omit", "keep"]

_LONGEST_REFERENCE = 40


class Handover(Fields):
    """The fields that an export and the fulfilment of an access request share."""

    format: Literal["json", "html"] = "json"
    """`html` gives a page for the person to read."""
    others: Others | None = None
    """What concerns other people: `mask` hides their details, `omit` leaves those memories out,
    `keep` shows them.

    Default: `mask` for `html`, and `keep` for `json`.
    """
    leave_out: list[Id] = Field(default_factory=list, max_length=10_000, fail_fast=True)
    """The ids of memories and mentions to leave out of an export."""
    full_search: bool = False
    """Read every memory in search of mentions. Without it, a store of over 10,000 records is
    searched by its index, which has only the values that were detected."""

    @property
    def treatment(self) -> Others:
        """`others`, or its default."""
        if self.others is not None:
            return self.others
        if self.format == "html":
            return "mask"
        return "keep"


def controller(access: Access) -> Json:
    """The `controller_*` settings without their prefix. A blank one is None."""
    details = {}
    for name in ControllerSettings.model_fields:
        written = getattr(access.settings, name) or ""
        details[name.removeprefix("controller_")] = written.strip() or None
    return details


def case_number(access: Access, case: Case | None) -> str | None:
    """The request's reference, if it is only a case number. Any other may name someone."""
    if case is None:
        return None
    notes = access.records.notes([case.case_number_id])
    reference: str | None = notes.get(case.case_number_id, {}).get("reference")
    return reference


def file_name(access: Access, person: Sequence[str], case: Case | None) -> str:
    """A name of ASCII letters, digits and hyphens, with no extension and nothing personal."""
    parts = ["export"]
    reference = case_number(access, case) or ""
    parts += re.findall(r"[A-Za-z0-9]+", reference[:_LONGEST_REFERENCE])
    parts.append(rfc3339(access.now)[:10])
    distinct = sorted(person)
    if case is not None:
        distinct.append(case.id)
    parts.append(access.vault.fingerprint("export file", "\0".join(distinct))[:8])
    return "-".join(parts)


def notices(export: Json, *, masked: bool, has_twins: bool) -> list[str]:
    """What the officer should know before handing the export over. No sentence holds content."""
    said = []
    if export["mentions"] and not export["memories"] and not export["left_out"]:
        said.append(
            "This export holds mentions only. If the person has memories of their own, "
            "find them and give their id as the subject."
        )
    if export["to_review"] and export["others"] == "keep":
        said.append(
            f"Other people's data may be in {_memories(export['to_review'])}. "
            "Mask or omit it, or check it before you hand this over."
        )
    elif export["to_review"]:
        said.append(
            f"Read the {_memories(export['to_review'])} flagged for review: with names hidden, "
            "the words may still show who is meant. You can leave single memories out."
        )
    if masked:
        said.append(
            "Every name, address and number that is not known to be this person's counts as "
            "someone else's. If one is theirs, add it to their identifiers and export again."
        )
    if has_twins:
        said.append(
            "Another subject has nearly the same id, and its memories are not in this export. "
            "Find the person to see whether it is theirs too."
        )
    if export["left_out"]:
        said.append(f"The export says that it leaves out {_memories(export['left_out'])}.")
    if export["damaged"]:
        said.append(f"Damage kept {_memories(len(export['damaged']))} from being opened in full.")
    if not export["mentions_searched"]:
        said.append("Other memories were not searched for mentions. Give a name or an address.")
    elif not export["full_search"]:
        said.append(
            "Mentions were looked up in the index, which misses a name that was not detected or "
            "that has an ending. For those, export again with the full search, which takes longer."
        )
    missing = [f"controller_{name}" for name, text in export["controller"].items() if not text]
    if missing:
        said.append(
            "The page lacks details that the person is entitled to. Put them in your letter, "
            f"or ask your admin to set: {', '.join(missing)}."
        )
    return said


def _memories(count: int) -> str:
    if count == 1:
        return "1 memory"
    return f"{count} memories"
