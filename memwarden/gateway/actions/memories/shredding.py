"""Shred memories, and follow lineage: nothing derived from a memory outlives it unchanged."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from memwarden.database import Reader, Stale, Transaction
from memwarden.errors import Conflict
from memwarden.gateway.actions.memories import quarantined
from memwarden.gateway.actions.memories.earlier_versions import with_resealed
from memwarden.gateway.actions.memories.inheritance import FEWEST_PEOPLE
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.sealer import Opened
from memwarden.gateway.core.tables import derivation_log
from memwarden.stores import lineage, partitions, reading, writing
from memwarden.stores.record import Record, SealedRecord


@dataclass(slots=True)
class Shredding:
    """All that goes with some memories."""

    to_delete: dict[str, SealedRecord] = field(default_factory=dict)  # the newest version of each
    # Generalisations that lose a source, and stay.
    weakened: dict[str, Opened] = field(default_factory=dict)
    held: set[str] = field(default_factory=set)  # derived memories that a legal hold keeps
    orphans: set[str] = field(default_factory=set)  # all derived memories that stay as they are
    # The newest version of each memory, as the commit will expect it.
    versions: dict[str, int] = field(default_factory=dict)
    person: str | None = None  # the handle of someone whom generalisations may no longer count

    def sources_left(self, generalisation: Opened) -> dict[str, Sequence[str]]:
        """The sources that a generalisation keeps, each with its subjects' handles."""
        left = {}
        for source_id, handles in _source_subjects(generalisation).items():
            if source_id not in self.to_delete and self.person not in handles:
                left[source_id] = handles
        return left

    def can_stay(self, generalisation: Opened) -> bool:
        """Whether enough people are left behind a generalisation."""
        people: set[str] = set()
        for handles in self.sources_left(generalisation).values():
            people.update(handles)
        return len(people) >= FEWEST_PEOPLE


def plan(
    access: Access,
    ids: Collection[str],
    *,
    spare_held: bool = False,
    only_these: bool = False,
    person: str | None = None,
    suspects: Collection[str] = (),
) -> Shredding:
    """Find what goes with these memories, one generation of descendants at a time.

    With `only_these`, the ids already include all that goes: they come from the ledger.
    Generalisations among the `suspects` lose the sources that were about `person` when they were
    made, though those memories stay.
    """
    database = access.database
    found = Shredding(person=person)
    for memory_id, head in reading.heads(database, ids).items():
        found.to_delete[memory_id] = head.record
    children = reading.children(database, found.to_delete)
    if person and suspects:
        children |= _generalisations_over(access, suspects, person)
    children -= found.to_delete.keys()

    while children:
        heads = reading.heads(database, children)
        about_nobody = _open_about_nobody(access, heads)
        held = held_in(database, children) if spare_held else set()
        changed = set()
        for child, head in heads.items():
            opened = about_nobody.get(child)
            if opened is not None and found.can_stay(opened):
                if child not in found.weakened:
                    changed.add(child)  # its text may change, so what was made from it goes
                found.weakened[child] = opened
            elif child in held:
                found.held.add(child)
                found.orphans.add(child)
            elif only_these:
                found.orphans.add(child)
            else:
                found.weakened.pop(child, None)
                found.to_delete[child] = head.record
                changed.add(child)
        children = reading.children(database, changed) - found.to_delete.keys()
    return found


def shred(access: Access, ids: Collection[str]) -> Shredding:
    """Stage the end of these memories. The commit is refused if a legal hold keeps any of them."""
    found = plan(access, ids)
    for partition in access.people.partitions(_handles_in(found.to_delete.values())):
        if partition.state == "restricted":
            raise Conflict(
                "A memory that was derived from this one is restricted. "
                "It can go once that is lifted."
            )
    if found.to_delete:
        access.stage(lambda tx: quarantined.refuse_deletes(access, tx))
    carry_out(access, found)
    return found


def shred_and_commit(access: Access, decided: Record) -> None:
    """Shred one memory, if the version that was decided on is still its newest."""
    found = shred(access, [decided.id])
    if found.versions.get(decided.id) != decided.version:
        raise Stale
    access.commit()
    access.clear_destroyed_keys()


def carry_out(access: Access, found: Shredding, *, despite_holds: bool = False) -> None:
    """Stage a plan, with the ledger event that repeats it after a restore."""
    before = reading.versions(access.database, [*found.to_delete, *found.weakened])
    weakened = []
    for opened in found.weakened.values():
        weakened.append((_without_lost_sources(opened, found), opened.values))
        access.relies_on.add(opened.key_id)
    after = access.records.seal(weakened) if weakened else []
    archived, unarchived = _out_of_the_archive(access, found.to_delete)

    def change(tx: Transaction) -> list[str]:
        dead_keys = writing.rewrite(
            tx, before, after, despite_holds=despite_holds, orphans=found.orphans
        )
        for memory_id, opened in found.weakened.items():
            writing.send_to_review(tx, memory_id)
            lost = _source_subjects(opened).keys() - found.sources_left(opened).keys()
            writing.unlink(tx, memory_id, lost)
        if archived:  # their words stay as they are, so no hold is in the way
            dead_keys += writing.rewrite(tx, archived, unarchived, despite_holds=True)
        derivation_log.forget(tx, found.to_delete, found.weakened)
        return dead_keys

    if before:
        event = {
            "type": "shred",
            "ids": list(found.to_delete),
            "weakened": {record.id: record.version for record, _ in weakened},
            "person": found.person,
        }
        access.stage_lasting(event, change)
    for row in before:
        access.entry.aimed_at(row)
        found.versions[row.id] = row.version


def held_in(reader: Reader, ids: Collection[str]) -> set[str]:
    """Those of the memories that have a version about someone who is under a legal hold."""
    if not ids:
        return set()
    rows = reading.versions(reader, ids)
    states = partitions.read(reader, _handles_in(rows))
    on_hold = {partition.id for partition in states.values() if partition.holds}
    return {row.id for row in rows if on_hold.intersection(row.handles)}


def _out_of_the_archive(
    access: Access, to_delete: Collection[str]
) -> tuple[list[SealedRecord], list[SealedRecord]]:
    """Every version, before and after, of the memories that a deleted summary stood for.

    They are re-sealed and not written anew, as a write is refused while a subject is restricted.
    The revision stays, because the ledger's cuts are addressed by it.
    """
    sources = lineage.parents(access.database, to_delete).difference(to_delete)
    if not sources:
        return [], []
    active = []
    for opened in access.records.current(sources, set()).values():
        content = opened.record.content
        archival = content.archival
        if archival and archival["by"] == "summary" and archival["into"] in to_delete:
            content.archival = None
            content.state = "active"
            active.append((replace(opened.record, body=content.to_bytes()), opened.values))
            access.relies_on.add(opened.key_id)
    if not active:
        return [], []

    access.entry.touched(record for record, _ in active)
    resealed = access.records.seal(active)
    before = reading.versions(access.database, [row.id for row in resealed])
    return before, with_resealed(before, resealed)


def _generalisations_over(access: Access, ids: Collection[str], person: str) -> set[str]:
    """Those of the memories that are generalisations with a source that was about the person."""
    found = set()
    heads = reading.heads(access.database, ids)
    for memory_id, opened in _open_about_nobody(access, heads).items():
        if any(person in handles for handles in _source_subjects(opened).values()):
            found.add(memory_id)
    return found


def _open_about_nobody(access: Access, heads: dict[str, reading.Head]) -> dict[str, Opened]:
    ids = [memory_id for memory_id, head in heads.items() if not head.record.subjects]
    return access.records.current(ids, set())


def _source_subjects(opened: Opened) -> dict[str, Sequence[str]]:
    return dict(opened.record.content.source_subjects or {})


def _handles_in(rows: Collection[SealedRecord]) -> set[str]:
    handles: set[str] = set()
    for row in rows:
        handles.update(row.handles)
    return handles


def _without_lost_sources(generalisation: Opened, found: Shredding) -> Record:
    record = generalisation.record
    content = record.content
    sources = found.sources_left(generalisation)
    content.source_subjects = sources
    content.derived_from = list(sources)
    content.state = "review"
    tally = content.tally
    if tally is not None:  # the gateway made it, and so rebuilds it from the sources that are left
        content.tally = {source_id: tally[source_id] for source_id in sources}
        content.recount_tally()
    return replace(record, revision=record.revision + 1, body=content.to_bytes())
