"""Shred memories, and follow lineage: nothing that was derived from a memory outlives it unchanged."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

import orjson
from sqlalchemy import select

from memwarden.database import Database, Transaction, among
from memwarden.errors import Conflict
from memwarden.gateway.actions.memories import derivation_log
from memwarden.gateway.actions.memories.inheritance import FEWEST_PEOPLE, tallied
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.sealer import Opened
from memwarden.model import Json
from memwarden.stores import partitions, reading, writing
from memwarden.stores.record import Record, SealedRecord
from memwarden.stores.tables import LINEAGE

_PARENTS = select(LINEAGE.c.parent).where(among(LINEAGE.c.child, "ids"))


@dataclass(slots=True)
class Shredding:
    """All that goes with some memories."""

    doomed: dict[str, SealedRecord] = field(default_factory=dict)  # the newest version of each
    weakened: dict[str, Opened] = field(
        default_factory=dict
    )  # generalisations that lose a source, and stay
    held: set[str] = field(default_factory=set)  # derived memories that a legal hold keeps
    orphans: set[str] = field(default_factory=set)  # all derived memories that stay as they are
    versions: dict[str, int] = field(
        default_factory=dict
    )  # the newest version of each that the commit will expect
    person: str | None = None  # the handle of someone whom generalisations may no longer count

    def sources_left(self, generalisation: Opened) -> Json:
        people: Json = generalisation.record.content.get("_people", {})
        return {
            key: handles
            for key, handles in people.items()
            if key not in self.doomed and self.person not in handles
        }


def plan(
    access: Access,
    ids: Collection[str],
    *,
    spare_held: bool = False,
    only_these: bool = False,
    person: str | None = None,
    suspects: Collection[str] = (),
) -> Shredding:
    """With `only_these`, the ids already include all that goes: they come from the ledger.

    Generalisations among the `suspects` lose the sources that were about `person` then, though those memories stay.
    """
    database, found = access.database, Shredding(person=person)
    found.doomed = {key: head.record for key, head in reading.heads(database, ids).items()}
    frontier, counting = (
        set(found.doomed),
        _counting(access, suspects, person) if person and suspects else set(),
    )
    while frontier or counting:
        children, counting = (
            (reading.children(database, frontier) | counting) - found.doomed.keys(),
            set(),
        )
        heads = reading.heads(database, children)
        about_nobody = access.records.current(
            [key for key, head in heads.items() if not head.record.subjects], set()
        )
        held = held_in(database, children) if spare_held else set()
        frontier = set()
        for child, (row, _) in heads.items():
            opened = about_nobody.get(child)
            if opened is not None and len(_people_left(opened, found)) >= FEWEST_PEOPLE:
                frontier |= {
                    child
                } - found.weakened.keys()  # its text may change, so what was made from it goes
                found.weakened[child] = opened
            elif child in held or only_these:
                found.held |= {child} & held
                found.orphans.add(child)
            else:
                found.weakened.pop(child, None)
                found.doomed[child] = row
                frontier.add(child)
    return found


def shred(access: Access, ids: Collection[str]) -> Shredding:
    """Stage the end of these memories. The commit is refused if a legal hold keeps any of them."""
    found = plan(access, ids)
    about = {handle for row in found.doomed.values() for handle in row.handles}
    if any(partition.state == "restricted" for partition in access.people.partitions(about)):
        raise Conflict(
            "A memory that was derived from this one is restricted. It can go once that is lifted."
        )
    carry_out(access, found)
    return found


def carry_out(access: Access, found: Shredding, *, despite_holds: bool = False) -> None:
    library = access.records
    before = reading.versions(access.database, [*found.doomed, *found.weakened])
    weakened = [
        (_without_sources(opened, found), opened.values) for opened in found.weakened.values()
    ]
    after = library.seal(weakened) if weakened else []
    access.relies_on |= {opened.key_id for opened in found.weakened.values()}
    returning, returned = _out_of_the_archive(access, found.doomed)

    def change(tx: Transaction) -> list[str]:
        dead_keys = writing.rewrite(
            tx, before, after, despite_holds=despite_holds, orphans=found.orphans
        )
        for memory_id, opened in found.weakened.items():
            writing.send_to_review(tx, memory_id)
            writing.unlink(
                tx,
                memory_id,
                opened.record.content["_people"].keys() - found.sources_left(opened).keys(),
            )
        if returning:  # their content stays as it is, so no hold is in the way
            dead_keys += writing.rewrite(tx, returning, returned, despite_holds=True)
        derivation_log.forget(tx, found.doomed, found.weakened)
        return dead_keys

    if before:
        surviving = {
            memory_id: opened.record.version for memory_id, opened in found.weakened.items()
        }
        event = {
            "type": "shred",
            "ids": list(found.doomed),
            "weakened": surviving,
            "person": found.person,
        }
        access.stage_lasting(event, change)
    for row in before:
        access.entry.aimed_at(row)
        found.versions[row.id] = row.version


def held_in(database: Database, ids: Collection[str]) -> set[str]:
    """Those of the memories that have a version about someone who is under a legal hold."""
    rows = reading.versions(database, ids) if ids else []
    states = partitions.read(database, {handle for row in rows for handle in row.handles})
    on_hold = {partition.id for partition in states.values() if partition.holds}
    return {row.id for row in rows if on_hold.intersection(row.handles)}


def _out_of_the_archive(
    access: Access, doomed: Collection[str]
) -> tuple[list[SealedRecord], list[SealedRecord]]:
    """Every version, before and after, of the memories that a doomed summary stood for.

    They are re-sealed and not written anew, as a write is refused while a subject is restricted. The revision stays,
    because the ledger's cuts are addressed by it.
    """
    database, library = access.database, access.records
    sources = set(database.column(_PARENTS, ids=list(doomed))).difference(doomed)
    active = []
    for record, values, key_id, _ in library.current(sources, set()).values() if sources else ():
        content = record.content
        if (why := content.pop("_archived", {})).get("by") == "summary" and why["into"] in doomed:
            active.append(
                (replace(record, body=orjson.dumps(content | {"state": "active"})), values)
            )
            access.relies_on.add(key_id)
    if not active:
        return [], []
    access.entry.touched(record for record, _ in active)
    sealed = {(row.id, row.version): row for row in library.seal(active)}
    before = reading.versions(database, [record.id for record, _ in active])
    return before, [sealed.get((row.id, row.version), row) for row in before]


def _counting(access: Access, ids: Collection[str], person: str) -> set[str]:
    """Those of the memories that are generalisations with a source that was about the person."""
    about_nobody = [
        key for key, head in reading.heads(access.database, ids).items() if not head.record.subjects
    ]
    return {
        key
        for key, opened in access.records.current(about_nobody, set()).items()
        if any(person in handles for handles in opened.record.content.get("_people", {}).values())
    }


def _people_left(generalisation: Opened, found: Shredding) -> set[str]:
    return {handle for handles in found.sources_left(generalisation).values() for handle in handles}


def _without_sources(generalisation: Opened, found: Shredding) -> Record:
    record, content = generalisation.record, generalisation.record.content
    people = found.sources_left(generalisation)
    content |= {"_people": people, "derived_from": list(people), "state": "review"}
    if (
        "_tally" in content
    ):  # the gateway made it, and so rebuilds it from the sources that are left
        content["_tally"] = {source: content["_tally"][source] for source in people}
        content |= tallied(content)
    return replace(record, revision=record.revision + 1, body=orjson.dumps(content))
