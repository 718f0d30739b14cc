"""Carry out a quarantine, its lift or its shredding, a page of memories in each audited step.

Invariants:
- A memory's newest version is in no quarantine, or else the memory is hidden whole. So a search
  has nothing to check. To show an earlier version, a step stores a copy of it as the newest.
- The copy is no more open than another principal has since made the memory, and never undoes a
  rectification.
- Every step can be repeated, so a job finishes what a crash or a restore has left.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial

from memwarden.database import Stale, Transaction
from memwarden.errors import Conflict, Denied, Invalid
from memwarden.gateway.actions.compliance.quarantine_reach import covered_versions, histories, pages
from memwarden.gateway.actions.compliance.rectification import store_despite_restrictions
from memwarden.gateway.actions.memories import shredding, slots
from memwarden.gateway.actions.memories.drafts import Draft
from memwarden.gateway.actions.memories.guards import Guards
from memwarden.gateway.actions.memories.inheritance import no_wider_than
from memwarden.gateway.actions.memories.marking import mark_for_new_subjects
from memwarden.gateway.actions.memories.propagation import with_followers
from memwarden.gateway.actions.memories.quarantined import JOB
from memwarden.gateway.actions.memories.visibility import why_hidden
from memwarden.gateway.core.access import Access, again_if_stale, as_job
from memwarden.gateway.core.caller import OPERATOR
from memwarden.gateway.core.sealer import Opened
from memwarden.gateway.core.services import Services
from memwarden.gateway.core.tables import quarantines
from memwarden.gateway.core.tables.quarantines import Quarantine
from memwarden.stores import provenance, reading, writing
from memwarden.stores.content import Slot
from memwarden.stores.record import audience_of

_LONGEST_WAIT_SECONDS = 120
_BUSY = "The quarantine is recorded, and waits for another to be carried out. List them later."

# By memory id, the versions that a quarantine is to hold from now on.
Change = Mapping[str, Collection[int]]


def carry_out(services: Services) -> None:
    """Do all that waits in one tenant's quarantines."""
    with services.database.exclusive_waiting("quarantines", _LONGEST_WAIT_SECONDS, _BUSY):
        for quarantine in quarantines.every(services.database):
            if quarantine.ending != "lift" and not quarantine.applied:
                _apply(services, quarantine)
            if quarantine.ending is not None:
                _end(services, quarantine)


def _apply(services: Services, quarantine: Quarantine) -> None:
    """Search again until nothing is new, as agents may derive from what is not yet hidden."""
    reader = Access(services, OPERATOR, JOB)
    is_complete = False
    while not is_complete:
        is_complete = True
        covered = again_if_stale(partial(covered_versions, reader, quarantine))
        for page in pages(sorted(covered, reverse=True)):
            marks = provenance.marks(services.database, page)
            change = {}
            for memory_id in page:
                held = _held_by(quarantine, marks[memory_id])
                if not covered[memory_id] <= held:
                    change[memory_id] = covered[memory_id] | held
            if change:
                is_complete = False
                _change(services, quarantine, change)
    services.database.write(partial(quarantines.set_applied, quarantine_id=quarantine.id))


def _end(services: Services, quarantine: Quarantine) -> None:
    for page in pages(provenance.marked_ids(services.database, quarantine.id)):
        if quarantine.ending == "lift":
            _change(services, quarantine, dict.fromkeys(page, ()))
            continue
        free = _free_to_shred(Access(services, OPERATOR, JOB), page)
        if free:
            as_job(services, JOB, "delete", partial(_shred, quarantine, free))

    def remove_if_empty(tx: Transaction) -> None:
        quarantines.lock(tx)
        if not provenance.marked_ids(tx, quarantine.id):
            quarantines.remove(tx, quarantine.id)

    services.database.write(remove_if_empty)
    services.outbox.clear_files()


def _change(services: Services, quarantine: Quarantine, change: Change) -> None:
    """A memory whose earlier version may not be stored again is hidden whole instead."""
    try:
        as_job(services, JOB, "hold", _Step(quarantine, change, may_copy=True))
    except (Conflict, Denied, Invalid):
        if len(change) == 1:
            as_job(services, JOB, "hold", _Step(quarantine, change, may_copy=False))
            return
        for memory_id, versions in change.items():
            _change(services, quarantine, {memory_id: versions})


class _Step:
    """Changes what a quarantine holds of some memories, and shows the right version of each."""

    def __init__(self, quarantine: Quarantine, change: Change, *, may_copy: bool) -> None:
        self._quarantine = quarantine
        self._change = change
        self._may_copy = may_copy

    def __call__(self, access: Access) -> None:
        access.entry.facts = {"quarantine": self._quarantine.id}
        heads = reading.heads(access.database, self._change)
        marks = provenance.marks(access.database, self._change)
        was_hidden = provenance.hidden(access.database, heads)
        opened = histories(access, heads)
        is_slot_free = _free_slots(access)
        drafts = []
        to_hide = set()
        for memory_id in sorted(heads, reverse=True):  # of two for one slot, the newer gets it
            head = heads[memory_id]
            access.entry.aimed_at(head.record)
            marked = _held_by_others(self._quarantine, marks[memory_id])
            marked.update(self._change[memory_id])
            is_back = memory_id in was_hidden
            erasure_waits = was_hidden.get(memory_id, head.withheld)
            history = opened.get(memory_id, [])
            draft = None
            opens = bool(history) and history[-1].key_id == head.record.key_id
            if opens and self._may_copy and not erasure_waits:
                draft = _next_version(access, history, marked, is_slot_free, is_back=is_back)
            if draft is not None:
                drafts.append(draft)
            elif head.record.version in marked:
                to_hide.add(memory_id)

        def record(tx: Transaction) -> None:
            quarantines.lock(tx)
            if reading.heads(tx, self._change) != heads:
                raise Stale
            provenance.unmark(tx, self._quarantine.id, self._change)
            for memory_id in heads:
                provenance.mark(tx, self._quarantine.id, memory_id, self._change[memory_id])
            provenance.set_hidden(tx, to_hide, hidden=True)
            provenance.set_hidden(tx, heads.keys() - to_hide, hidden=False)
            writing.announce(tx, heads)

        access.stage(record)
        if drafts and self._quarantine.ending == "lift":
            drafts = with_followers(access, drafts)
        if drafts:
            store_despite_restrictions(access, drafts)


def _next_version(
    access: Access,
    history: Sequence[Opened],
    marked: set[int],
    is_slot_free: Callable[[Draft], bool],
    *,
    is_back: bool,
) -> Draft | None:
    """The copy that must become the newest version, if one must."""
    newest = history[-1]
    wanted = _version_to_show(history, marked)
    if wanted is None:
        return None
    content = newest.record.content
    shown = content.basis if content.written_for == "quarantine" else newest.record.version
    if wanted is not newest and (wanted.record.version != shown or newest.record.version in marked):
        draft = _copy(access, wanted, history, marked)
    elif is_back:
        draft = _copy(access, newest, history, marked)
        draft.basis = shown
        if is_slot_free(draft):
            return None
    else:
        return None
    if len(access.people.find_all(draft.content.subjects)) < len(draft.content.subjects):
        return None  # one of them is erased, and `store` would give them a new key
    if not is_slot_free(draft):
        draft.content.state = "review"
    return draft


def _version_to_show(history: Sequence[Opened], marked: set[int]) -> Opened | None:
    """The newest version, or else the one that held last of those in no quarantine."""
    written = [one for one in history if one.record.content.written_for != "quarantine"]
    written = written or list(history)
    if written[-1].record.version not in marked:
        return written[-1]
    clean = []
    for opened in written:
        if opened.record.version not in marked:
            clean.append(opened)
        elif opened.record.content.written_for == "rectification":
            clean.clear()  # they may have the wrong words
    return max(clean, key=lambda one: (one.record.valid_from, one.record.version), default=None)


def _copy(access: Access, wanted: Opened, history: Sequence[Opened], marked: set[int]) -> Draft:
    record = wanted.record
    draft = Draft.after(wanted)
    draft.previous = history[-1]
    draft.basis = record.version
    draft.written_for = "quarantine"
    draft.vectors = record.vectors
    access.relies_on.add(wanted.key_id)

    suspects = {quarantine.principal for quarantine in quarantines.every(access.database)}
    for later in reversed(history):
        if later.record.version <= record.version:
            break
        content = later.record.content
        is_copy = content.written_for == "quarantine"
        if later.record.version in marked and not is_copy and content.author not in suspects:
            subjects = draft.content.subjects
            draft.label = no_wider_than(draft.label, later.record.label)
            draft.keep_at_most_until(later.record.expires_at)
            draft.content.subjects = list(dict.fromkeys([*subjects, *content.subjects]))
            draft.content = mark_for_new_subjects(access, draft.content, draft.values, subjects)
            if draft.content.text != record.content.text:
                draft.vectors = None
            break
    return draft


def _free_slots(access: Access) -> Callable[[Draft], bool]:
    """A test that gives each slot to one memory. Agents may have filled it while one was hidden."""
    guards = Guards(access)
    given: dict[Slot, str] = {}

    def is_free(draft: Draft) -> bool:
        slot = slots.slot_of(draft.label, draft.content, draft.values)
        if slot is None or draft.content.state != "active" or draft.previous is None:
            return True
        guards.watch(slot)
        subjects = access.people.find_all(draft.content.subjects).values()
        home = min((one.handle for one in subjects), default=audience_of(draft.label))
        for other in slots.occupants(access, access.people.opened(home), home, slot):
            is_live = other.record.content.state == "active" and not why_hidden(access, other)
            if is_live and other.record.id != draft.id:
                return False
        return given.setdefault(slot, draft.id) == draft.id

    return is_free


def _free_to_shred(access: Access, ids: Collection[str]) -> list[str]:
    """Those of the memories that no legal hold, restriction or erasure keeps for now."""
    free = set(ids)
    for row in reading.versions(access.database, ids):
        for partition in access.people.partitions(row.handles):
            if partition.holds or partition.state != "open":
                free.discard(row.id)
    return sorted(free)


def _shred(quarantine: Quarantine, ids: Collection[str], access: Access) -> None:
    """What is hidden whole goes whole. Of the others, the quarantined versions go."""
    access.entry.facts = {"quarantine": quarantine.id}
    marks = provenance.marks(access.database, ids)
    rows = reading.versions(access.database, ids)
    newest = {row.id: row.version for row in rows}
    whole = {one for one in newest if newest[one] in _held_by(quarantine, marks[one])}
    before = [row for row in rows if row.id not in whole]
    after = [row for row in before if row.version not in _held_by(quarantine, marks[row.id])]
    for row in before:
        access.entry.aimed_at(row)
    if before:
        access.stage_lasting(None, lambda tx: writing.rewrite(tx, before, after))
    # All that came from a quarantined version is itself quarantined. Other children stay.
    shredding.carry_out(access, shredding.plan(access, whole, only_these=True))


def _held_by(quarantine: Quarantine, marks: Mapping[int, set[str]]) -> set[int]:
    return {version for version, holders in marks.items() if quarantine.id in holders}


def _held_by_others(quarantine: Quarantine, marks: Mapping[int, set[str]]) -> set[int]:
    return {version for version, holders in marks.items() if holders - {quarantine.id}}
