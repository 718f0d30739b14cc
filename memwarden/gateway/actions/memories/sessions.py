"""A conversation's token numbers, kept from call to call.

A session belongs to one principal and one subject. For each token it holds references to the places where the value
was shown (memory, version, slot) and never the value, so whatever reaches those memories reaches the session.

A conversation with a newcomer, who has no key yet, can already show memories about nobody. Its numbers are kept under
the session's name alone, so that nothing names the person, and the subject's own session starts from them.
"""

import threading
from collections.abc import Collection, Iterator
from typing import NamedTuple

import orjson
from sqlalchemy import (
    BigInteger,
    Column,
    LargeBinary,
    Table,
    Text,
    bindparam,
    delete,
    insert,
    select,
    update,
)

from memwarden.database import MEMORY, Stale, Transaction, among
from memwarden.errors import Unavailable
from memwarden.gateway.actions.memories.visibility import why_hidden
from memwarden.gateway.core.access import Access, as_job
from memwarden.gateway.core.registry import job
from memwarden.gateway.core.sealer import Opened
from memwarden.gateway.core.services import Services
from memwarden.keyvault import Key, Subject, Value, Vault
from memwarden.model import DAY
from memwarden.redaction.tokens import Numbering
from memwarden.stores import reading

FORMAT = 1
IDLE_DAYS = 90
_REFERENCES_KEPT = 6  # for each token: the first place where it was shown, and the latest ones
_NEWCOMER = "newcomer's session"
_EMPTY = b'{"last": {}, "typed": [], "places": {}}'

SESSIONS = Table(
    "sessions",
    MEMORY,
    Column("id", Text, primary_key=True),
    Column("partition", Text, nullable=False, index=True),
    Column("revision", BigInteger, nullable=False),
    Column("changed_at", BigInteger, nullable=False),
    Column("sealed", LargeBinary, nullable=False),
)
_S = SESSIONS.c
_LOAD, _ADD = (
    select(_S.revision, _S.sealed, _S.changed_at).where(_S.id == bindparam("session")),
    insert(SESSIONS),
)
_SAVE = (
    update(SESSIONS)
    .where(_S.id == bindparam("session"), _S.revision == bindparam("loaded"))
    .values(
        revision=_S.revision + 1, changed_at=bindparam("changed_at"), sealed=bindparam("sealed")
    )
)
_IS_IDLE = _S.changed_at < bindparam("before")
_IDLE = select(_S.id).where(_IS_IDLE).limit(10_000)
_DROP_IDLE = delete(SESSIONS).where(among(_S.id, "ids"), _IS_IDLE)
# Calls in one session queue here instead of colliding at the commit. Between processes, the revision decides.
_TURNS = [threading.RLock() for _ in range(256)]


class Place(NamedTuple):
    """Where a token's value lies. `current` is the memory's newest version, whose label decides access today."""

    shown: Opened
    current: Opened
    value: Value


class Session:
    def __init__(
        self, access: Access, name: str, subject: Subject | None, *, newcomer: bool = False
    ) -> None:
        self._access, self._subject = access, subject
        owner = orjson.dumps([access.caller.principal.name, name])
        vault, purpose = access.vault, _NEWCOMER if newcomer else "session"
        self._id = (
            subject.digest(purpose, owner)
            if subject
            else vault.fingerprint(purpose, owner.decode())
        )
        self._key = Key("session", subject.secret) if subject else vault.service_key("session")
        turn = _TURNS[int(self._id[:2], 16)]
        if not turn.acquire(timeout=2):
            raise Stale
        access.held.callback(turn.release)
        row = access.database.first(_LOAD, session=self._id)
        self._revision: int = row[0] if row else 0
        self._saved_at: int = row[2] if row else 0
        self._loaded = self._key.open(row[1], self._id.encode()) if row else b""
        state = orjson.loads(
            self._loaded or (subject and _as_a_newcomer(access.services, owner)) or _EMPTY
        )
        if state.get("format", FORMAT) != FORMAT:
            raise Unavailable(
                "This session was stored by a later release of memwarden. Upgrade this one."
            )
        self.numbering = Numbering(state["last"], state["typed"])
        self._references: dict[str, list[list[str | int]]] = state["places"]
        self._places = self._follow()
        for token, places in self._places.items():
            for place in places:
                if place.value.identity:
                    self.numbering.names.setdefault((place.value.type, place.value.identity), token)

    def places(self, token: str) -> Iterator[Place]:
        """The places of a token's value that the caller could still be shown."""
        access = self._access
        for place in self._places.get(token, ()):
            readable = all(
                access.may("read", record.label, record.subjects)
                or access.may("search", record.label, record.subjects)
                for record in (place.shown.record, place.current.record)
            )
            hidden = why_hidden(access, place.current) or access.people.closed(
                place.shown.record.subjects
            )
            if place.value.identity and readable and not hidden:
                yield place

    def shown(self, token: str, opened: Opened, slot: int) -> None:
        references = self._references.setdefault(token, [])
        if not any(
            reference[:2] == [opened.record.id, opened.record.version] for reference in references
        ):
            references.append([opened.record.id, opened.record.version, slot])
            del references[1 : -_REFERENCES_KEPT + 1]

    def save(self) -> None:
        """Stage the session, if it has changed. Once a day it does so anyway, to tell that it is not idle."""
        numbering = self.numbering
        state = {
            "format": FORMAT,
            "last": numbering.last,
            "typed": sorted(numbering.typed),
            "places": self._references,
        }
        if (
            plain := orjson.dumps(state)
        ) == self._loaded and self._access.now - self._saved_at < DAY:
            return
        row = {"changed_at": self._access.now, "sealed": self._key.seal(plain, self._id.encode())}

        def store(tx: Transaction) -> None:
            if not self._revision:
                tx.run(
                    _ADD,
                    id=self._id,
                    partition=self._subject.handle if self._subject else "",
                    revision=1,
                    **row,
                )
            elif not tx.run(_SAVE, session=self._id, loaded=self._revision, **row):
                raise Stale

        self._access.stage(store)

    def _follow(self) -> dict[str, list[Place]]:
        """Open what the references point to, and forget those that lead nowhere any more."""
        access, library = self._access, self._access.records
        ids = {
            str(reference[0])
            for references in self._references.values()
            for reference in references
        }
        current: dict[str, Opened] = {}
        if ids and self._subject and not access.people.closed([self._subject.handle]):
            index = access.people.opened(self._subject.handle).index
            current = {item.id: item.payload for item in map(index.get, ids) if item is not None}
        if missing := ids - current.keys():
            current |= library.current(missing, set())
        places: dict[str, list[Place]] = {}
        for token, references in list(self._references.items()):
            for reference in list(references):
                memory_id, version, slot = str(reference[0]), int(reference[1]), int(reference[2])
                newest = shown = current.get(memory_id)
                if newest is not None and newest.record.version != version:
                    row = reading.version(access.database, memory_id, version)
                    shown = next(iter(library.open([row] if row else [], set())), None)
                if newest is None or shown is None or slot >= len(shown.values):
                    references.remove(reference)
                else:
                    places.setdefault(token, []).append(Place(shown, newest, shown.values[slot]))
            if not references:
                del self._references[token]
        return places


def _as_a_newcomer(services: Services, owner: bytes) -> bytes | None:
    session_id = services.vault.fingerprint(_NEWCOMER, owner.decode())
    row = services.database.first(_LOAD, session=session_id)
    return services.vault.service_key("session").open(row[1], session_id.encode()) if row else None


def ids_without_subject(vault: Vault, principal: str, name: str) -> list[str]:
    return [
        vault.fingerprint(purpose, orjson.dumps([principal, name]).decode())
        for purpose in ("session", _NEWCOMER)
    ]


def drop(tx: Transaction, ids: Collection[str]) -> None:
    tx.run(delete(SESSIONS).where(among(_S.id, "ids")), ids=list(ids))


def drop_for(tx: Transaction, handle: str) -> int:
    return tx.run(delete(SESSIONS).where(_S.partition == handle))


@job(seconds=3600)
def drop_idle_sessions(services: Services) -> None:
    before = services.now() - IDLE_DAYS * DAY

    def drop_these(access: Access) -> None:
        access.entry.result_count = len(ids)
        access.stage(lambda tx: tx.run(_DROP_IDLE, ids=ids, before=before))

    while not services.stopping.is_set() and (
        ids := services.database.column(_IDLE, before=before)
    ):
        as_job(services, "sessions", "delete", drop_these)
