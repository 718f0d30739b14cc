"""A conversation's token numbers, kept from call to call.

A session belongs to one principal and one subject. For each token it holds references to the places
where the value was shown (memory, version, slot) and never the value, so whatever erases those
memories also reaches the session.

A conversation with a newcomer, who has no key yet, can already show memories about nobody. Its
numbers are kept under the session's name alone, so that nothing names the person. The subject's own
session starts from them.
"""

import threading
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import orjson

from memwarden.database import Stale
from memwarden.errors import Unavailable
from memwarden.gateway.actions.memories.visibility import why_hidden
from memwarden.gateway.core.access import Access, as_job
from memwarden.gateway.core.registry import job
from memwarden.gateway.core.sealer import Opened
from memwarden.gateway.core.services import Services
from memwarden.gateway.core.tables import sessions as table
from memwarden.keyvault import Key, Subject, Value, Vault
from memwarden.model import DAY, Json
from memwarden.redaction.tokens import Numbering
from memwarden.stores import reading
from memwarden.stores.record import Record

FORMAT = 1
IDLE_DAYS = 90
_REFERENCES_KEPT = 6  # for each token: the first place where it was shown, and the latest ones
_NEWCOMER = "newcomer's session"
# Calls in one session queue here instead of colliding at the commit. Between processes, the
# revision decides.
_LOCKS = [threading.RLock() for _ in range(256)]


class Place(NamedTuple):
    """Where a token's value lies. `current` is the newest version, whose label decides today."""

    shown: Opened
    current: Opened
    value: Value


class Session:
    """One conversation, loaded and locked for as long as the access lasts."""

    def __init__(
        self, access: Access, name: str, subject: Subject | None, *, newcomer: bool = False
    ) -> None:
        self._access = access
        self._subject = subject
        self._owner = orjson.dumps([access.caller.principal.name, name])
        if subject is None:
            purpose = _NEWCOMER if newcomer else "session"
            self._id = access.vault.fingerprint(purpose, self._owner.decode())
            self._key = access.vault.service_key("session")
        else:
            self._id = subject.digest("session", self._owner)
            self._key = Key("session", subject.secret)
        self._lock()

        self._row = table.get(access.database, self._id)
        self._loaded = b""
        if self._row is not None:
            self._loaded = self._key.open(self._row.sealed, self._id.encode())
        state = self._starting_state()
        self.numbering = Numbering(state["last"], state["typed"])
        self._references: dict[str, list[list[Any]]] = state["places"]
        self._places = self._follow_references()
        for token, places in self._places.items():
            for place in places:
                if place.value.identity:
                    self.numbering.names.setdefault((place.value.type, place.value.identity), token)

    def places(self, token: str) -> Iterator[Place]:
        """The places of a token's value that the caller could still be shown."""
        access = self._access
        for place in self._places.get(token, ()):
            shown = place.shown.record
            readable = self._may_see(shown) and self._may_see(place.current.record)
            hidden = why_hidden(access, place.current) or access.people.closed(shown.subjects)
            if place.value.identity and readable and not hidden:
                yield place

    def shown(self, token: str, opened: Opened, slot: int) -> None:
        """Note that a token was shown for one of a version's values."""
        record = opened.record
        references = self._references.setdefault(token, [])
        for memory_id, version, _ in references:
            if memory_id == record.id and version == record.version:
                return
        references.append([record.id, record.version, slot])
        del references[1 : -_REFERENCES_KEPT + 1]

    def save(self) -> None:
        """Stage the session if it has changed, and once a day anyway, to show that it is in use."""
        access = self._access
        row = self._row
        state = {
            "format": FORMAT,
            "last": self.numbering.last,
            "typed": sorted(self.numbering.typed),
            "places": self._references,
        }
        plain = orjson.dumps(state)
        if row is not None and plain == self._loaded and access.now - row.changed_at < DAY:
            return
        sealed = self._key.seal(plain, self._id.encode())
        if row is None:
            partition = self._subject.handle if self._subject else ""
            access.stage(lambda tx: table.add(tx, self._id, partition, sealed, access.now))
        else:
            access.stage(lambda tx: table.replace(tx, self._id, row.revision, sealed, access.now))

    def _lock(self) -> None:
        lock = _LOCKS[int(self._id[:2], 16)]
        if not lock.acquire(timeout=2):
            raise Stale
        self._access.held.callback(lock.release)

    def _starting_state(self) -> Json:
        plain = self._loaded
        if not plain and self._subject is not None:
            plain = self._load_as_newcomer()
        if not plain:
            return {"last": {}, "typed": [], "places": {}}
        state: Json = orjson.loads(plain)
        if state.get("format", FORMAT) != FORMAT:
            raise Unavailable(
                "This session was stored by a later release of memwarden. Upgrade this one."
            )
        return state

    def _load_as_newcomer(self) -> bytes:
        vault = self._access.vault
        session_id = vault.fingerprint(_NEWCOMER, self._owner.decode())
        row = table.get(self._access.database, session_id)
        if row is None:
            return b""
        return vault.service_key("session").open(row.sealed, session_id.encode())

    def _may_see(self, record: Record) -> bool:
        if self._access.may("read", record.label, record.subjects):
            return True
        return self._access.may("search", record.label, record.subjects)

    def _follow_references(self) -> dict[str, list[Place]]:
        """Open what the references point to, and forget those that lead nowhere any more."""
        current = self._open_referenced()
        places: dict[str, list[Place]] = {}
        live: dict[str, list[list[Any]]] = {}
        for token, references in self._references.items():
            for memory_id, version, slot in references:
                place = self._place(current.get(memory_id), version, slot)
                if place is not None:
                    places.setdefault(token, []).append(place)
                    live.setdefault(token, []).append([memory_id, version, slot])
        self._references = live
        return places

    def _open_referenced(self) -> dict[str, Opened]:
        """The newest version of each referenced memory, from the subject's cache if possible."""
        access = self._access
        ids = set()
        for references in self._references.values():
            for memory_id, _, _ in references:
                ids.add(memory_id)
        current: dict[str, Opened] = {}
        if ids and self._subject and not access.people.closed([self._subject.handle]):
            index = access.people.opened(self._subject.handle).index
            for item in map(index.get, ids):
                if item is not None:
                    current[item.id] = item.payload
        missing = ids - current.keys()
        if missing:
            current |= access.records.current(missing, set())
        return current

    def _place(self, newest: Opened | None, version: int, slot: int) -> Place | None:
        if newest is None:
            return None
        shown = newest
        if newest.record.version != version:
            row = reading.version(self._access.database, newest.record.id, version)
            if row is None:
                return None
            opened = self._access.records.open([row], set())
            if not opened:
                return None
            shown = opened[0]
        if slot >= len(shown.values):
            return None
        return Place(shown, newest, shown.values[slot])


def ids_without_subject(vault: Vault, principal: str, name: str) -> list[str]:
    """The ids that a principal's session has when it is about nobody, or about a newcomer."""
    owner = orjson.dumps([principal, name]).decode()
    return [vault.fingerprint("session", owner), vault.fingerprint(_NEWCOMER, owner)]


@job(seconds=3600)
def drop_idle_sessions(services: Services) -> None:
    """Delete the sessions that nobody has used for `IDLE_DAYS`."""
    before = services.now() - IDLE_DAYS * DAY
    while not services.stopping.is_set():
        ids = table.idle(services.database, before)
        if not ids:
            return
        as_job(services, "sessions", "delete", partial(_drop_idle, ids, before))


def _drop_idle(ids: list[str], before: int, access: Access) -> None:
    access.entry.result_count = len(ids)
    access.stage(lambda tx: table.drop_idle(tx, ids, before))
