"""Correct wrong words in a person's memories, and in what was derived from them.

1. Each memory about the person that has the words gets a new version with the right ones. That version holds from
   when the wrong one did, so a read `as_of` that time gets the correction too.
2. A memory derived from one of those, which does not have the words, may say the same in others. It goes to review,
   where no agent sees it.
"""

import re
from collections.abc import Collection, Sequence
from functools import partial
from typing import Annotated

from pydantic import Field, StringConstraints

from memwarden.database import Stale, Transaction
from memwarden.errors import Conflict
from memwarden.gateway.compliance.meant import subject_meant
from memwarden.gateway.compliance.mentions import ranges
from memwarden.gateway.compliance.readers import readers_of
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.fields import Fields, Id, Name, Request
from memwarden.gateway.core.library import Opened
from memwarden.gateway.core.people import matcher
from memwarden.gateway.core.registry import action
from memwarden.gateway.memories.drafts import Draft, check_fields, store
from memwarden.gateway.memories.marking import map_free_text, mark
from memwarden.model import Json
from memwarden.redaction import KnownValues, Span, tokens
from memwarden.stores import partitions, reading

Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)]


class Correction(Fields):
    wrong: Words
    """Matched as whole words, in any letter case. A phone or account number is matched however it is spaced."""
    right: Words
    memory_ids: Annotated[list[Id], Field(min_length=1, max_length=1000)] | None = None
    """Correct only these memories, and what was derived from them."""


class Rectify(Correction, Request):
    subject: Name
    dry_run: bool = False
    """Change nothing, and show which memories would change."""


@action("POST /v1/rectifications", slow=True)
def rectify(access: Access, request: Rectify) -> Json:
    """Replace wrong words in a person's memories. Derived memories are corrected too, or go to review."""
    access.trail.secrets = [request.wrong, request.right]
    access.people.find(request.subject)
    access.require("erase")
    return correct(access, request.subject, request, dry_run=request.dry_run)


def correct(access: Access, subject_id: str, correction: Correction, *, dry_run: bool = False) -> Json:
    """Stage a correction. The decision must have been made."""
    subject = subject_meant(access, subject_id)
    if access.people.partitions([subject.handle])[0].state in ("erasing", "erased"):
        raise Conflict("This subject is being erased, so their memories cannot be changed.")
    ids = set(partitions.changed_since(access.parts.database, subject.handle, 0))
    corrector = _Corrector(access, correction, access.people.known_values([subject]))
    own = _changeable(access, ids if correction.memory_ids is None else ids.intersection(correction.memory_ids))
    corrected = {one.record.id: draft for one in own if (draft := corrector.draft(one))}
    doubtful: dict[str, Draft] = {}
    for one in _changeable(access, reading.descendants(access.parts.database, corrected) - corrected.keys()):
        if one.record.subjects and (draft := corrector.draft(one)):  # what is about nobody must gain no values
            corrected[one.record.id] = draft
        else:
            doubtful[one.record.id] = Draft.after(one)
            doubtful[one.record.id].content["state"] = "review"
    drafts = [*corrected.values(), *doubtful.values()]
    if drafts and not dry_run:
        _store(access, drafts)
    access.trail.facts = {"dry_run": dry_run, "corrected": len(corrected), "in_review": len(doubtful)}
    return {
        "dry_run": dry_run,
        "status": "not_found" if not corrected else "preview" if dry_run else "rectified",
        "corrected": sorted(corrected),
        "in_review": sorted(doubtful),
        "readers": readers_of(access.parts.log, [draft.id for draft in drafts]),
    }


class _Corrector:
    def __init__(self, access: Access, correction: Correction, known: Sequence[KnownValues]) -> None:
        self._access, self._right, self._known = access, correction.right, known
        words = r"\s+".join(map(re.escape, correction.wrong.split()))
        # Not inside a longer word or number, nor in a token. Scripts without spaces have no such edges.
        edge = r"[^\W\u0e00-\u0e7f\u3040-\u9fff]"
        self._pattern = re.compile(rf"(?<!{edge})(?<!\{{\{{)(?<!\d[.,]){words}(?!{edge}|[.,]\d)", re.IGNORECASE)
        is_number = sum(map(str.isdigit, correction.wrong)) >= 7
        self._number = matcher([correction.wrong] if is_number else [], strict=True)

    def draft(self, opened: Opened) -> Draft | None:
        """The next version of a memory, if it has the wrong words."""
        draft = Draft.after(opened)
        content = map_free_text(draft.content, partial(self._string, opened, draft))
        if content == draft.content:
            return None
        check_fields(self._access, content, draft.label)
        draft.content, draft.valid_from = content, opened.record.valid_from
        return draft

    def _find(self, text: str) -> list[Span]:
        return self._number.find(text) or [Span(*match.span(), "") for match in self._pattern.finditer(text)]

    def _string(self, opened: Opened, draft: Draft, item: str | int) -> str | int:
        marked = str(item)
        found = ranges(marked, opened.spelled, self._find) if self._find(opened.spelled(marked)) else []
        for start, end in reversed(found):
            marked = marked[:start] + self._marked(opened, draft, marked[start:end]) + marked[end:]
        if isinstance(item, int) and marked.isascii() and marked.isdigit() and len(marked) < 19:
            return int(marked)
        return marked

    def _marked(self, opened: Opened, draft: Draft, stored: str) -> str:
        """The right words for a stored range. What replaces a detected value is a value of the same type."""
        text = opened.spelled(stored)
        for span in reversed(self._find(text)):
            text = text[: span.start] + self._right + text[span.end :]
        same_type = KnownValues(strict=True)
        if (whole := tokens.MARK.fullmatch(stored)) and whole[1]:
            same_type.add(text, whole[1])
        return str(mark(self._access, "erase", {"text": text}, draft.values, [same_type, *self._known])["text"])


def _changeable(access: Access, ids: Collection[str]) -> list[Opened]:
    """Those of the memories that no erasure is waiting for."""

    def being_erased(one: Opened) -> bool:
        return one.withheld or any(p.state == "erasing" for p in access.people.partitions(one.record.subjects))

    return [one for one in access.parts.library.current(ids).values() if not being_erased(one)]


def _store(access: Access, drafts: Sequence[Draft]) -> None:
    """A person who contests a fact is often restricted meanwhile. The restriction gives way inside this commit only."""
    restricted = access.people.closed({h for draft in drafts if draft.previous for h in draft.previous.record.subjects})

    def switch(tx: Transaction, old: partitions.State, new: partitions.State) -> None:
        for handle, partition in partitions.bump(tx, restricted).items():
            if partition.state != old:
                raise Stale
            partitions.set_state(tx, handle, new)

    access.stage(lambda tx: switch(tx, "restricted", "open"))
    store(access, drafts, restricted_too=True)
    access.stage(lambda tx: switch(tx, "open", "restricted"))
