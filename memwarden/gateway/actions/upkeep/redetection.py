"""Run today's detector and topic classifier over stored memories, a page at a time.

Every version is sealed anew in place, so the history holds no missed value either. A page commits
with its audit entry or not at all, and a second run changes nothing.
"""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Annotated

from pydantic import Field, StringConstraints

from memwarden.errors import Invalid
from memwarden.gateway.actions.memories import marking
from memwarden.gateway.actions.memories.drafts import Draft
from memwarden.gateway.actions.memories.earlier_versions import with_resealed
from memwarden.gateway.actions.memories.storing import discard_unless_committed
from memwarden.gateway.actions.memories.topics import label_draft
from memwarden.gateway.actions.upkeep.reembedding import may_process
from memwarden.gateway.actions.upkeep.remarking import Mark, coverage, is_covered, new_marks
from memwarden.gateway.actions.upkeep.second_look import SecondLook
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.fields import Request
from memwarden.gateway.core.registry import action
from memwarden.gateway.core.sealer import Opened
from memwarden.keyvault import Value
from memwarden.model import CLASSIFICATIONS, Json, Label
from memwarden.redaction import tokens
from memwarden.stores import reading, writing
from memwarden.stores.content import Content
from memwarden.stores.record import Record, SealedRecord, partitions_of

_BYTES_IN_A_PAGE = 500_000  # a page of long memories ends early
_NOT_MEMORIES = ("conversation", "saved")  # states

_Resealing = tuple[Record, list[Value]]


class Redetection(Request):
    """One page of the memories to look at again."""

    limit: int = Field(100, ge=1, le=1000)
    """The most memories to look at in this call."""
    cursor: Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{32}$")] | None = None
    dry_run: bool = False
    free: bool = False
    """Also put back in the text the values that are no longer detected."""
    types: list[str] | None = Field(None, min_length=1, max_length=100)
    """With `free`: only values of these types."""

    def may_free(self, token_type: str) -> bool:
        """Whether the caller asked to free values of a type."""
        return self.free and (self.types is None or token_type in self.types)


@dataclass
class _Tally:
    checked: int = 0
    left: int = 0
    not_dropped: int = 0
    hidden: Counter[str] = field(default_factory=Counter)
    freed: Counter[str] = field(default_factory=Counter)
    labelled: set[str] = field(default_factory=set)


@action("POST /v1/upkeep/redetect", slow=True)
def redetect(access: Access, request: Redetection) -> Json:
    """Hide the values that were missed in the next memories, and label their sensitive topics.

    Repeat until `next_cursor` is null. `left` counts the memories that are restricted, under a
    legal hold, expired or damaged: they are not processed. `not_dropped` counts the values that
    the policy drops but only the model found: they become tokens, and can still be revealed.
    """
    access.require("manage")
    _check_types(access, request)
    ids = reading.ids_after(access.database, request.cursor or "", request.limit)
    page = _Page(access, request)
    last = None
    for memory_id in ids:
        page.add(memory_id)
        last = memory_id
        if page.size > _BYTES_IN_A_PAGE:
            break
    if not request.dry_run:
        page.stage()

    tally = page.tally
    changed = sorted({record.id for record, _ in page.changed})
    access.entry.result_count = len(changed)
    access.entry.facts = {
        "dry_run": request.dry_run,
        "free": request.free,
        "hidden": tally.hidden.total(),
        "freed": tally.freed.total(),
        "labelled": len(tally.labelled),
    }
    return {
        "dry_run": request.dry_run,
        "checked": tally.checked,
        "changed": changed,
        "hidden": dict(tally.hidden),
        "freed": dict(tally.freed),
        "labelled": len(tally.labelled),
        "left": tally.left,
        "not_dropped": tally.not_dropped,
        "next_cursor": last,
    }


def _check_types(access: Access, request: Redetection) -> None:
    if request.types is None:
        return
    if not request.free:
        raise Invalid("`types` says which values to free, so it needs `free`.")
    if not set(request.types) <= access.policy.pii.keys():
        raise Invalid(f"`types` may name only {', '.join(sorted(access.policy.pii))}.")


class _Page:
    """Works out the changes to some memories, and stages them."""

    def __init__(self, access: Access, request: Redetection) -> None:
        self._access = access
        self._request = request
        self._second_look = SecondLook(access)
        self._rows: list[SealedRecord] = []  # every version of the memories that change
        self._labelled: dict[str, Content] = {}  # the newest version of each memory so far
        self.changed: list[_Resealing] = []
        self.tally = _Tally()
        self.size = 0

    def add(self, memory_id: str) -> None:
        """Look at every version of a memory."""
        access = self._access
        rows = reading.versions(access.database, [memory_id])
        versions = access.records.open(rows, set())
        if not rows or any(each.record.content.state in _NOT_MEMORIES for each in versions):
            return
        head = reading.heads(access.database, [memory_id]).get(memory_id)
        is_held = any(state.holds for state in access.people.partitions(partitions_of(rows)))
        if is_held or len(versions) < len(rows) or not may_process(access, versions, head):
            self.tally.left += 1
            return

        self.tally.checked += 1
        changed = []
        for opened in versions:
            self.size += len(opened.record.body)
            record, values = self._next_revision(opened)
            if record is not opened.record:
                changed.append((record, values))
        if changed:
            self._rows += rows
            self.changed += changed

    def stage(self) -> None:
        """Seal the changed versions under new keys. The old keys are destroyed."""
        if not self.changed:
            return
        access = self._access
        access.entry.touched(record for record, _ in self.changed)
        resealed = access.records.seal(self.changed)
        discard_unless_committed(access, [row.key_id for row in resealed])
        before = self._rows
        after = with_resealed(before, resealed)
        access.stage_lasting(None, lambda tx: writing.rewrite(tx, before, after))

    def _next_revision(self, opened: Opened) -> _Resealing:
        """Return the version as it should be. That is the same record if nothing changes."""
        record = opened.record
        stored = record.content
        label = self._with_topics_of_sources(record.label, stored)
        content, values = self._marked_again(opened)
        if content != stored:  # the ledger's cuts refer to the positions in a revision
            record = replace(record, revision=record.revision + 1, body=content.to_bytes())
        if self._request.dry_run:
            content = stored  # so that an embedder is sent nothing new
        elif content.text != stored.text:
            record = replace(record, vectors=self._access.records.embed([content.text])[0])

        draft = Draft(label, content.copy(), values)
        draft.previous = opened._replace(record=record)  # so that its vectors are used
        if self._request.dry_run:
            draft.previous = opened
        label_draft(self._access, draft)
        self._labelled[record.id] = draft.content
        if draft.content != content or draft.label != record.label:
            self.tally.labelled.add(record.id)
            record = replace(record, label=draft.label, body=draft.content.to_bytes())
        return record, values

    def _with_topics_of_sources(self, label: Label, content: Content) -> Label:
        """Raise a derived memory as its sources were. Those are older, so they came first."""
        sensitive = self._access.policy.sensitive
        levels = [label.classification]
        seen: set[str] = set()
        sources = set(content.derived_from)
        while sensitive and sources:
            seen |= sources
            further: set[str] = set()
            for memory_id, opened in self._access.records.current(sources, set()).items():
                source = self._labelled.get(memory_id, opened.record.content)
                further.update(source.derived_from)
                for topic in sensitive.keys() & set(source.all_categories):
                    levels.append(sensitive[topic].classification)
            sources = further - seen
        return label._replace(classification=max(levels, key=CLASSIFICATIONS.index))

    def _marked_again(self, opened: Opened) -> tuple[Content, list[Value]]:
        """Values keep their slots, because sessions refer to them."""
        values = list(opened.values)
        findings = iter(self._second_look.findings(opened))
        dropped: dict[str, str] = {}

        def store(mark: Mark, spelling: str | int) -> str:
            value = marking.vault_value(self._access, mark.type, spelling, dropped)
            is_dropped = value.spelling is None
            if is_dropped and str(spelling) not in self._second_look.certain_values(opened):
                # The model's guess may hide stored words, but not destroy them.
                value = marking.kept_value(self._access, mark.type, spelling)
                self.tally.not_dropped += 1
            values.append(value)
            self.tally.hidden[mark.type] += 1
            return tokens.mark(mark.type, len(values) - 1)

        def mark_again(item: str | int) -> str | int:
            spelled, found = next(findings)
            marks = new_marks(spelled, found, self._access.policy.pii, self._request.may_free)
            if marks == spelled.marks:
                return item
            self._count_freed(spelled.marks, coverage(len(spelled.text), marks))
            whole = _whole_value(item, spelled.text, opened)
            if not marks:
                return whole
            pieces = []
            done = 0
            for mark in marks:
                spelling: str | int = spelled.text[mark.start : mark.end]
                if spelling == spelled.text:
                    spelling = whole
                pieces.append(spelled.text[done : mark.start])
                pieces.append(mark.stored or store(mark, spelling))
                done = mark.end
            return "".join(pieces) + spelled.text[done:]

        content = marking.map_content(opened.record.content, mark_again)
        return content, _without_unused(values, content)

    def _count_freed(self, old_marks: list[Mark], still_hidden: bytearray) -> None:
        for mark in old_marks:
            if not is_covered(mark, still_hidden):
                self.tally.freed[mark.type] += 1


def _whole_value(item: str | int, text: str, opened: Opened) -> str | int:
    """The item spelled out. What was written as a JSON number stays one."""
    if isinstance(item, int):
        return item
    slot = marking.whole_mark_slot(item)
    if slot is None:
        return text
    return opened.values[slot].spelling or text


def _without_unused(values: list[Value], content: Content) -> list[Value]:
    """Blank the values that no mark points to, so that they are not learnt or indexed again."""
    used = set()
    for item, _, _ in marking.free_text(content.public_fields()):
        used.update(tokens.slots(str(item)))
    kept = [marking.ERASED_VALUE] * len(values)
    for slot in used:
        kept[slot] = values[slot]
    return kept
