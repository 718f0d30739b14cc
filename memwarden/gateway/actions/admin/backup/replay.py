"""Repeat the ledger's events on a restored backup, in their order.

An erasure's identifiers are destroyed when it ends, so it is not searched for again: the ledger has
the positions that it cut. That is sound only for a backup whose data the erasure saw, which
`check_replayable` makes sure of.
"""

from collections.abc import Collection, Iterable
from functools import partial
from typing import NamedTuple

from memwarden.errors import Conflict, Unavailable
from memwarden.gateway.actions.admin.backup.manifest import Manifest
from memwarden.gateway.actions.compliance import erasure_state, holds, mentions
from memwarden.gateway.actions.compliance.erasure import fence
from memwarden.gateway.actions.compliance.erasure_state import Erasure
from memwarden.gateway.actions.compliance.erasure_steps import SHARED_STEPS, take_step
from memwarden.gateway.actions.compliance.quarantines import finish_quarantines
from memwarden.gateway.actions.compliance.strays import destroy_strays_now
from memwarden.gateway.actions.compliance.subject_identifiers import CORRECTED
from memwarden.gateway.actions.memories import shredding
from memwarden.gateway.core import tenants
from memwarden.gateway.core.access import Access, as_job
from memwarden.gateway.core.outbox import REPLAYS, replays
from memwarden.gateway.core.services import Services
from memwarden.gateway.core.tables import credentials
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
    """Raise unless the ledger can bring this backup up to date."""
    mark = None
    if ledger is not None:
        if ledger.flags().get("installation", manifest.installation) != manifest.installation:
            raise Conflict(
                "This backup is of another installation. Restore it in a folder that has only that "
                "installation's keys/."
            )
        mark = ledger.position_of(manifest.id)
    if mark is None and not unsafe:
        raise Conflict(
            "The ledger is missing, or is not the one that recorded this backup. Without it, a "
            "restore brings back all that was erased, deleted or revoked since. Put the newest "
            f"ledger back, or pass {UNSAFE}."
        )
    if ledger is not None:
        _check_events(ledger.since(mark or 0), manifest, unsafe=unsafe)


def _check_events(events: Iterable[Json], manifest: Manifest, *, unsafe: bool) -> None:
    descendants = {manifest.id}  # the backups that hold all of this backup's data
    has_its_data = True  # whether the installation did, at the time of the event
    for event in events:
        kind = event["type"]
        if kind not in REPLAYS and kind not in MARKS:
            raise Unavailable(
                "The ledger has a type of event that this release cannot replay. Upgrade memwarden."
            )
        if kind == "retired" and event["oldest_kept"] > manifest.oldest_epoch:
            raise Conflict(
                f"This backup needs the root key of epoch {manifest.oldest_epoch}, which `vault "
                f"retire` has destroyed. Use a backup under epoch {event['oldest_kept']} or later."
            )
        if kind == "backup" and has_its_data:
            descendants.add(event["id"])
        elif kind == "restored":
            has_its_data = event["backup"] in descendants
        elif kind in ("erasure", "scrub") and not has_its_data and not unsafe:
            raise Conflict(
                "An older backup was restored after this one was taken, and someone was erased "
                "after that. The erasure never saw this backup's newer data, so it cannot be "
                f"repeated there. Use another backup, or pass {UNSAFE}."
            )


def replay(services: Services, events: Iterable[Json]) -> Replayed:
    """Repeat the events, and say what could not be repeated as it was."""
    count = 0
    shredded: set[str] = set()
    corrected: set[str] = set()
    for event in events:
        own = _services_of(services, event)
        if own is None or event["type"] in MARKS:
            continue
        if event["type"] == "scrub":
            shredded |= _cannot_be_cleared(own, event["plans"])
        if event["type"] == CORRECTED:
            corrected.add(event["subject"])
        as_job(own, "replay", "manage", partial(_replay_one, event))
        count += 1
    incomplete = []
    for own in tenants.everyone(services):
        incomplete += _settle(own)
    return Replayed(count, incomplete, sorted(shredded), corrected)


def _services_of(services: Services, event: Json) -> Services | None:
    """The tenant in which an event happened. None if it has been erased."""
    tenant_id = event.get("tenant")
    if tenant_id is None:
        return services
    if tenants.ensure(services, tenant_id).state != "open":
        return None
    return services.for_tenant(tenant_id)


@replays(tenants.FOUNDED)
def _found_tenant(access: Access, event: Json) -> None:
    """It comes back empty. That keeps its id from going to another tenant."""
    tenants.ensure(access.job_services(), event["id"])


def _settle(services: Services) -> list[str]:
    """Take one tenant's erasures as far as they go here, and return those that cannot finish."""
    incomplete = []
    for erasure in erasure_state.running(services.database):
        # The next gateway does the rest, and tells the real ledger.
        _advance(services, erasure.id, until=["mentions", *SHARED_STEPS, "verify", "finish"])
    for erasure in erasure_state.unfinished(services.database):
        if _needs_identifiers(erasure) and not services.records.notes([erasure.id]):
            incomplete.append(erasure.id)
    finish_quarantines(services)
    services.outbox.flush()
    destroy_strays_now(services)
    return incomplete


def _needs_identifiers(erasure: Erasure) -> bool:
    """Whether the erasure has yet to search for mentions, or to plan what it cuts."""
    if not erasure.identifiers:
        return False
    if not erasure.searched or erasure.subject_held:  # a lifted hold starts a new search
        return True
    return any(map(_is_unplanned, erasure.kept.values()))


def _is_unplanned(kept: Json) -> bool:
    return kept["then"] != "shred" and kept.get("plan") is None


def _replay_one(event: Json, access: Access) -> None:
    access.entry.facts = {"event": event["type"]}
    REPLAYS[event["type"]](access, event)


@replays("shred")
def _repeat_shred(access: Access, event: Json) -> None:
    """A weakened generalisation lost its earlier versions.

    If the backup has only those, no later erasure saw them, so it goes whole.
    """
    weakened = event.get("weakened", {})
    ids = list(event["ids"])
    for memory_id, head in reading.heads(access.database, weakened).items():
        if head.record.version < weakened[memory_id]:
            ids.append(memory_id)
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
        is_lost = row.revision == planned and not services.records.open([row], set())
        if row.revision < planned or is_lost:
            behind.add(row.id)
    return behind


@replays("scrub")
def _scrub(access: Access, event: Json) -> None:
    """What cannot be cleared goes whole."""
    plans = event["plans"]
    behind = _cannot_be_cleared(access.job_services(), plans)
    if behind:
        as_job(access.job_services(), "replay", "delete", partial(_shred, behind))
    mentions.scrub(access, plans, despite_holds=True)


@replays("scrub_note")
def _scrub_note(access: Access, event: Json) -> None:
    for row in notes.get(access.database, [event["id"]]):
        if row.revision < event["revision"]:
            access.stage_lasting(None, lambda tx: notes.remove(tx, [event["id"]]))
        elif row.revision == event["revision"]:
            opened = access.records.open_notes([row], set())
            if opened:
                mentions.scrub_note(access, row, opened[row.id], event["cuts"])


@replays("hold")
def _hold(access: Access, event: Json) -> None:
    access.stage(lambda tx: holds.place(tx, event["hold"]))


@replays("lift")
def _lift(access: Access, event: Json) -> None:
    access.stage_lasting(None, lambda tx: holds.lift(tx, event["id"]))


@replays("revoke")
def _revoke(access: Access, event: Json) -> None:
    access.stage(lambda tx: credentials.revoke(tx, event["key"], access.now))


@replays("erasure")
def _begin_erasure(access: Access, event: Json) -> None:
    erasure = Erasure.from_json(event["erasure"])
    if erasure_state.load(access.database, erasure.id) is None:
        access.stage(lambda tx: fence(tx, erasure))


@replays("erasure_ended")
def _end_erasure(access: Access, event: Json) -> None:
    """Run its steps on the backup's data, then keep the counts and receipt of its real run."""
    services = access.job_services()
    ended = Erasure.from_json(event["erasure"])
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
    # The memories whose mentions wait for a hold.
    withheld = set(reading.heads(services.database, ended.kept)) - again.kept.keys()
    for memory_id, kept in again.kept.items():
        if _is_unplanned(kept):  # it was planned while the identifiers existed
            kept["plan"] = ended.kept.get(memory_id, {}).get("plan")
    ended.kept = again.kept | {memory_id: ended.kept[memory_id] for memory_id in withheld}
    if ended.status != "held" and again.outcome == "held":
        # The backup has more under a hold than there was then.
        ended.status = "held"
        ended.outcome = "held"
        ended.subject_held = again.subject_held
        ended.receipt = None
    access.stage(lambda tx: writing.withhold(tx, withheld, 1))
    access.stage_lasting(None, ended.end)


def _advance(services: Services, erasure_id: str, *, until: Collection[str]) -> Erasure:
    def step(access: Access) -> None:
        erasure = load()
        take_step(access, [erasure])
        access.stage(erasure.save)

    def load() -> Erasure:
        return erasure_state.load_all(services.database, [erasure_id])[0]

    erasure = load()
    while erasure.status == "running" and erasure.step not in until:
        as_job(services, "replay", "erase", step)
        erasure = load()
    return erasure
