"""A conversation's token numbers, kept from call to call.

A session belongs to one principal and one subject. For each token it holds references to the places
where the value was shown (memory, version, slot) and never the value, so whatever erases those
memories also reaches the session.

A call follows only the references of the tokens that it needs, so a long session costs little more
than a short one. To find a value's token, the session files tokens under a hint: 12 bits of the
value's digest, too few to confirm a guess. The references then tell which token it is.

A conversation with a newcomer, who has no key yet, can already show memories about nobody. Its
numbers are kept under the session's name alone, so that nothing names the person. The subject's own
session starts from them.

A session is stored as sealed JSON. In format 2, each of its tables is one string (see `packed`).
Its id and its key are derived from its subject's key, or else from a key of the installation.
"""

import re
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import orjson

from memwarden.client import written_tokens
from memwarden.errors import Unavailable
from memwarden.gateway.actions.memories.packed import PackedTable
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

FORMAT = 2  # 1 had its tables as objects
IDLE_DAYS = 90
_REFERENCES_KEPT = 6  # for each token: the first place where it was shown, and the latest ones
_HINT_DIGITS = 3
_NEWCOMER = "newcomer's session"

Reference = list[Any]  # a memory's id, a version and a slot


class Place(NamedTuple):
    """Where a token's value lies. `current` is the newest version, whose label decides today."""

    shown: Opened
    current: Opened
    value: Value


class _StoredNumbering(Numbering):
    """Asks the session for a value's token before it gives a new one."""

    def __init__(self, state: Json, find: Callable[[str, str], str | None]) -> None:
        super().__init__(state["last"], state["typed"])
        self._find = find

    def name(self, token_type: str, identity: Hashable) -> str:
        if (token_type, identity) not in self.names:
            given = self._find(token_type, str(identity))
            if given is not None:
                self.names[token_type, identity] = given
        return super().name(token_type, identity)


class Session:
    """One conversation, loaded and locked for as long as the access lasts.

    With `to_read`, it takes no lock, and must not be saved.
    """

    def __init__(
        self,
        access: Access,
        name: str,
        subject: Subject | None,
        *,
        newcomer: bool = False,
        to_read: bool = False,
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
        if not to_read:
            access.locks.take([self._id])

        self._row = table.get(access.database, self._id)
        self._loaded = b""
        if self._row is not None:
            self._loaded = self._key.open(self._row.sealed, self._id.encode())
        state = self._starting_state()
        self.numbering: Numbering = _StoredNumbering(state, self._token_of)
        # Given names that a user then typed, which were shown with spaces.
        self.typed_late: set[str] = set(state.get("typed_late", ()))
        # What `conversation` found in the strings that it was sent, by their digests.
        self.findings: dict[str, list[Any]] = state.get("findings", {})
        # The tokens whose values the proxy's latest replies took from memories.
        self.revealed: list[str] = state.get("revealed", [])
        self._references = PackedTable(state["places"])  # by token, its references
        self._kept = PackedTable(state.get("kept", {}))  # by token, one reference
        self._hints = PackedTable(state.get("hints", {}))  # by hint, its tokens
        self._newest: dict[str, Opened | None] = {}
        self._at_hand: dict[tuple[str, int], Opened] = {}

        is_first_use_today = self._row is not None and self._day_of_row() != access.now // DAY
        if "hints" not in state or is_first_use_today:
            self._tidy()
        if "hints" not in state:  # the first release did not note which it had shown with spaces
            self.typed_late.update(self._references)

    def meant_name(self, written: str) -> str | None:
        """The token that a model's spelling stands for here, or None for ordinary text."""
        return written_tokens.meant_name(written, self._access.policy.pii, self.typed_late)

    def skip_typed(self, text: str) -> set[str]:
        """Keep the tokens typed in a text, in any spelling, from ever resolving.

        Returns the names that are given already. The caller shows those with spaces.
        """
        clashing = set()
        for written in written_tokens.tokens_in(text):
            name = self.meant_name(written)
            if name is not None:
                clashing |= self.numbering.skip_typed(written_tokens.exact(name))
        self.typed_late |= clashing
        return clashing

    def with_exact_tokens(self, item: str | int) -> str | int:
        """A model's string, with each of the session's tokens spelled as it was given."""

        def exact(match: re.Match[str]) -> str:
            name = self.meant_name(match[0])
            if name is None or not self.numbering.is_given(name):
                return match[0]
            return written_tokens.exact(name)

        if isinstance(item, int):
            return item
        return written_tokens.WRITTEN_TOKEN.sub(exact, item)

    def has_at_hand(self, memories: Iterable[Opened]) -> None:
        """Let references to these versions be followed without opening them again."""
        for opened in memories:
            self._at_hand[opened.record.id, opened.record.version] = opened

    def places(self, token: str) -> Iterator[Place]:
        """The places of a token's value that the caller could still be shown."""
        access = self._access
        for reference in self._all_references(token):
            place = self._follow(reference)
            if place is None:
                continue
            shown = place.shown.record
            readable = self._may_see(shown) and self._may_see(place.current.record)
            hidden = why_hidden(access, place.current) or access.people.closed(shown.subjects)
            if place.value.identity and readable and not hidden:
                yield place

    def shown(self, token: str, opened: Opened, slot: int) -> None:
        """Note that a token was shown for one of a version's values."""
        record = opened.record
        self._file(token, opened.values[slot])
        references = self._references.setdefault(token, [])
        for memory_id, version, _ in references:
            if memory_id == record.id and version == record.version:
                return
        references.append([record.id, record.version, slot])
        del references[1 : -_REFERENCES_KEPT + 1]

    def kept(self, token: str, opened: Opened, slot: int) -> None:
        """Note where a value that the caller sent is kept."""
        self._file(token, opened.values[slot])
        self._kept[token] = [opened.record.id, opened.record.version, slot]

    def open_kept(self, tokens: Iterable[str]) -> None:
        """Find at once the memories that keep these tokens' values, ahead of `is_kept`."""
        ids = {self._kept[token][0] for token in tokens if token in self._kept}
        self._open_newest(ids - self._newest.keys())

    def is_kept(self, token: str, until: int) -> bool:
        """Whether a value that the caller sent will still be there at a time."""
        if token not in self._kept:
            return False
        place = self._follow(self._kept[token])
        if place is None or not place.value.identity:
            return False
        return not place.current.record.has_expired(until)

    def save(self) -> None:
        """Stage the session if it has changed, and once a day anyway, to show that it is in use."""
        access = self._access
        row = self._row
        state = {
            "format": FORMAT,
            "last": self.numbering.last,
            "typed": sorted(self.numbering.typed),
            "typed_late": sorted(self.typed_late),
            "places": self._references.packed(),
            "kept": self._kept.packed(),
            "hints": self._hints.packed(),
            "findings": self.findings,
            "revealed": self.revealed,
        }
        plain = orjson.dumps(state)
        if plain == self._loaded and self._day_of_row() == access.now // DAY:
            return
        sealed = self._key.seal(plain, self._id.encode())
        if row is None:
            partition = self._subject.handle if self._subject else ""
            access.stage(lambda tx: table.add(tx, self._id, partition, sealed, access.now))
        else:
            access.stage(lambda tx: table.replace(tx, self._id, row.revision, sealed, access.now))

    def _day_of_row(self) -> int | None:
        if self._row is None:
            return None
        return self._row.changed_at // DAY

    def _starting_state(self) -> Json:
        plain = self._loaded
        if not plain and self._subject is not None:
            plain = self._load_as_newcomer()
        if not plain:
            return {"last": {}, "typed": [], "places": {}}
        state: Json = orjson.loads(plain)
        if state.get("format", 1) not in (1, FORMAT):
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

    def _all_references(self, token: str) -> list[Reference]:
        references = self._references.get(token, [])
        if token in self._kept:
            return [self._kept[token], *references]
        return references

    def _file(self, token: str, value: Value) -> None:
        if value.identity:
            filed = self._hints.setdefault(value.identity[:_HINT_DIGITS], [])
            if token not in filed:
                filed.append(token)

    def _token_of(self, token_type: str, identity: str) -> str | None:
        """The token that a value has been given, while one of its places still holds it."""
        for token in self._hints.get(identity[:_HINT_DIGITS], ()):
            references = sorted(self._all_references(token), key=self._needs_opening)
            for place in map(self._follow, references):
                if place and (place.value.type, place.value.identity) == (token_type, identity):
                    return str(token)
        return None

    def _needs_opening(self, reference: Reference) -> bool:
        memory_id, version, _ = reference
        return (memory_id, version) not in self._at_hand

    def _tidy(self) -> None:
        """Forget the references that lead nowhere any more, and file every token afresh."""
        tokens = list(dict.fromkeys([*self._references, *self._kept]))
        ids: set[str] = set()
        for token in tokens:
            ids.update(reference[0] for reference in self._all_references(token))
        self._open_newest(ids)

        self._hints = PackedTable({})
        for token in tokens:
            live = []
            for reference in self._all_references(token):
                place = self._follow(reference)
                if place is not None:
                    self._file(token, place.value)
                    live.append(reference)
            if self._kept.get(token) in live:
                del live[0]
            else:
                self._kept.pop(token, None)
            self._references[token] = live
            if not live:
                del self._references[token]

    def _open_newest(self, ids: set[str]) -> None:
        """Find the newest version of each memory, in the subject's cache if possible."""
        access = self._access
        missing = set(ids)
        if ids and self._subject and not access.people.closed([self._subject.handle]):
            index = access.people.opened(self._subject.handle).index
            for item in map(index.get, ids):
                if item is not None:
                    self._newest[item.id] = item.payload
                    missing.discard(item.id)
        if missing:
            self._newest |= dict.fromkeys(missing)
            self._newest |= access.records.current(missing, set())

    def _follow(self, reference: Reference) -> Place | None:
        memory_id, version, slot = reference
        if memory_id not in self._newest:
            self._open_newest({memory_id})
        newest = self._newest[memory_id]
        if newest is None:
            return None
        shown = self._version(newest, version)
        if shown is None or slot >= len(shown.values):
            return None
        return Place(shown, newest, shown.values[slot])

    def _version(self, newest: Opened, version: int) -> Opened | None:
        if newest.record.version == version:
            return newest
        key = (newest.record.id, version)
        if key not in self._at_hand:
            row = reading.version(self._access.database, *key)
            if row is not None:
                self.has_at_hand(self._access.records.open([row], set()))
        return self._at_hand.get(key)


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
