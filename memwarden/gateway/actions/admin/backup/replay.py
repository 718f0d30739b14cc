"""Repeat the ledger's events on a restored backup, in their order.

An erasure's identifiers are destroyed when it ends, so it is not searched for again: the ledger has the positions
that it cut. That is sound only for a backup whose data the erasure saw, which `check_replayable` sees to.
"""

from collections.abc import Collection, Iterable
from functools import partial
from typing import NamedTuple

from memwarden.errors import Conflict, Unavailable
from memwarden.gateway.actions.admin.backup.manifest import Manifest
from memwarden.gateway.actions.compliance import erasure_state, holds, mentions
from memwarden.gateway.actions.compliance.erasure import fence
from memwarden.gateway.actions.compliance.erasure_state import (
    ERASURES,
    RUNNING,
    UNFINISHED,
    Erasure,
)
from memwarden.gateway.actions.compliance.erasure_steps import SHARED_STEPS, take_step
from memwarden.gateway.actions.compliance.strays import destroy_strays_now
from memwarden.gateway.actions.compliance.subject_identifiers import CORRECTED
from memwarden.gateway.actions.identity import keys
from memwarden.gateway.actions.memories import shredding
from memwarden.gateway.core.access import Access, as_job
from memwarden.gateway.core.outbox import REPLAYS, replays
from memwarden.gateway.core.services import Services
from memwarden.keyvault import Ledger
from memwarden.model import Json
from memwarden.stores import notes, reading, writing

MARKS = ("backup", "restored")  # events that change no data
UNSAFE = "--unsafe-revive-erased-data"


class Replayed(NamedTuple):
    """What a replay did."""

    events: int
    incomplete: list[str]  # the erasures whose search for mentions cannot be finished
    shredded_whole: list[str]  # the memories that should only have lost a mention
    corrected: set[str]  # the handles of those whose identifiers were corrected since


def check_replayable(ledger: Ledger | None, manifest: Manifest, *, unsafe: bool) -> None:
    if (
        ledger is not None
        and ledger.flags().get("installation", manifest.installation) != manifest.installation
    ):
        raise Conflict(
            "This backup is of another installation. Restore it in a folder that has only that installation's keys/."
        )
    mark = None if ledger is None else ledger.position_of(manifest.id)
    if mark is None and not unsafe:
        raise Conflict(
            "The ledger is missing, or is not the one that recorded this backup. Without it, a restore brings back all "
            f"that was erased, deleted or revoked since. Put the newest ledger back, or pass {UNSAFE}."
        )
    descendants, on_line = (
        {manifest.id},
        True,
    )  # on the line: the installation has all of this backup's data
    for event in () if ledger is None else ledger.since(mark or 0):
        kind = event["type"]
        if kind not in REPLAYS and kind not in MARKS:
            raise Unavailable(
                "The ledger has a type of event that this release cannot replay. Upgrade memwarden."
            )
        if kind == "retired" and event["oldest_kept"] > manifest.oldest_epoch:
            raise Conflict(
                f"This backup needs the root key of epoch {manifest.oldest_epoch}, which `vault retire` has destroyed. "
                f"Use a backup under epoch {event['oldest_kept']} or later."
            )
        if kind == "backup" and on_line:
            descendants.add(event["id"])
        elif kind == "restored":
            on_line = event["backup"] in descendants
        elif kind in ("erasure", "scrub") and not on_line and not unsafe:
            raise Conflict(
                "An older backup was restored after this one was taken, and someone was erased after that. The erasure "
                "never saw this backup's newer data, so it cannot be repeated there. Use another backup, "
                f"or pass {UNSAFE}."
            )


def replay(services: Services, events: Iterable[Json]) -> Replayed:
    """Repeat the events, and say what could not be repeated as it was."""
    count = 0
    shredded: set[str] = set()
    corrected: set[str] = set()
    for event in events:
        if event["type"] == "scrub":
            shredded |= _cannot_be_cleared(services, event["plans"])
        if event["type"] == CORRECTED:
            corrected.add(event["subject"])
        if event["type"] not in MARKS:
            as_job(services, "replay", "manage", partial(_replay_one, event))
            count += 1
    incomplete = []
    for erasure in erasure_state.find(services.database, RUNNING):
        # The next gateway does the rest, and tells the real ledger.
        _advance(services, erasure.id, until=["mentions", *SHARED_STEPS, "verify", "finish"])
    for erasure in erasure_state.find(services.database, UNFINISHED):
        unplanned = any(
            what["then"] != "shred" and what.get("plan") is None for what in erasure.kept.values()
        )
        to_search = (
            not erasure.searched or erasure.subject_held or unplanned
        )  # a lifted hold starts a new search
        if erasure.identifiers and to_search and not services.records.notes([erasure.id]):
            incomplete.append(erasure.id)
    services.outbox.flush()
    destroy_strays_now(services)
    return Replayed(count, incomplete, sorted(shredded), corrected)


def _replay_one(event: Json, access: Access) -> None:
    access.entry.facts = {"event": event["type"]}
    REPLAYS[event["type"]](access, event)


@replays("shred")
def _repeat_shred(access: Access, event: Json) -> None:
    """A weakened generalisation lost its earlier versions. If the backup has only those, no later erasure saw them."""
    weakened = event.get("weakened", {})
    heads = reading.heads(access.database, weakened)
    ids = [
        *event["ids"],
        *(key for key, head in heads.items() if head.record.version < weakened[key]),
    ]
    found = shredding.plan(
        access, ids, only_these=True, person=event.get("person"), suspects=weakened
    )
    shredding.carry_out(access, found, despite_holds=True)


def _shred(ids: Collection[str], access: Access) -> None:
    shredding.carry_out(access, shredding.plan(access, ids, only_these=True), despite_holds=True)


def _cannot_be_cleared(services: Services, plans: Json) -> set[str]:
    """The memories from before the cuts' revision, and those whose body was in Redis."""
    behind = set()
    for row in reading.versions(services.database, plans):
        planned = plans[row.id].get(str(row.version), {}).get("revision", -1)
        if row.revision < planned or (
            row.revision == planned and not services.records.open([row], set())
        ):
            behind.add(row.id)
    return behind


@replays("scrub")
def _scrub(access: Access, event: Json) -> None:
    """What cannot be cleared goes whole."""
    plans = event["plans"]
    behind = _cannot_be_cleared(access.services, plans)
    if behind:
        as_job(access.services, "replay", "delete", partial(_shred, behind))
    mentions.scrub(access, plans, despite_holds=True)


@replays("scrub_note")
def _scrub_note(access: Access, event: Json) -> None:
    for row in notes.get(access.database, [event["id"]]):
        if row.revision < event["revision"]:
            access.stage_lasting(None, lambda tx: notes.remove(tx, [event["id"]]))
        elif row.revision == event["revision"] and (
            opened := access.records.open_notes([row], set())
        ):
            mentions.scrub_note(access, row, opened[row.id], event["cuts"])


@replays("hold")
def _hold(access: Access, event: Json) -> None:
    access.stage(lambda tx: holds.place(tx, event["hold"]))


@replays("lift")
def _lift(access: Access, event: Json) -> None:
    access.stage_lasting(None, lambda tx: holds.lift(tx, event["id"]))


@replays("revoke")
def _revoke(access: Access, event: Json) -> None:
    access.stage(lambda tx: keys.revoke(tx, event["key"], access.now))


@replays("erasure")
def _begin_erasure(access: Access, event: Json) -> None:
    erasure = Erasure.from_json(event["erasure"])
    if erasure_state.load(access.database, erasure.id) is None:
        access.stage(lambda tx: fence(tx, erasure))


@replays("erasure_ended")
def _end_erasure(access: Access, event: Json) -> None:
    """Run its steps on the backup's data, then keep the counts and the receipt from when it really ran."""
    services, ended = access.services, Erasure.from_json(event["erasure"])
    stored = erasure_state.load(services.database, ended.id)
    if stored is None:  # its beginning was in a ledger that was lost
        begun = Erasure(
            ended.id,
            ended.subject,
            ended.requested_at,
            ended.requested_by,
            ended.entry,
            ended.identifiers,
        )
        services.database.write(lambda tx: fence(tx, begun))
    elif stored.status in ("erased", "not_found"):
        return
    again = _advance(services, ended.id, until=["finish"])
    withheld = (
        set(reading.heads(services.database, ended.kept)) - again.kept.keys()
    )  # mentions under a hold
    for memory_id, what in again.kept.items():
        if (
            what["then"] != "shred" and what.get("plan") is None
        ):  # it was planned while the identifiers existed
            what["plan"] = ended.kept.get(memory_id, {}).get("plan")
    ended.kept = again.kept | {memory_id: ended.kept[memory_id] for memory_id in withheld}
    if (
        ended.status != "held" and again.outcome == "held"
    ):  # the backup has more under a hold than there was then
        ended.status, ended.outcome, ended.subject_held, ended.receipt = (
            "held",
            "held",
            again.subject_held,
            None,
        )
    access.stage(lambda tx: writing.withhold(tx, withheld, 1))
    access.stage_lasting(None, ended.end)


def _advance(services: Services, erasure_id: str, *, until: Collection[str]) -> Erasure:
    def step(access: Access) -> None:
        erasure = load()
        take_step(access, [erasure])
        access.stage(erasure.save)

    def load() -> Erasure:
        return erasure_state.find(services.database, ERASURES.c.id == erasure_id)[0]

    while (erasure := load()).status == "running" and erasure.step not in until:
        as_job(services, "replay", "erase", step)
    return erasure
