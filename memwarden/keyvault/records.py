"""Record keys, their token maps, and the blind index over those.

A record key is HKDF(record secret, every subject's key, the tenant's key and id), so destroying any
one of them makes every copy of the record unreadable. The secret does not depend on the subjects,
so secrets are committed ahead in batches: a record without tokens, such as an audit detail, needs
no commit of its own.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import orjson
from sqlalchemy import bindparam, delete, func, insert, select

from memwarden.database import Row, Transaction, among, insert_new
from memwarden.keyvault.epochs import Epoch, Epochs, lock_shared
from memwarden.keyvault.sealing import DIGEST_BYTES, Key
from memwarden.keyvault.spares import Spares
from memwarden.keyvault.subjects import Subject, Subjects
from memwarden.keyvault.tables import BLIND_INDEX, RECORD_SECRETS, TOKEN_MAPS

_COMMON = 2000  # a term in this many token maps is not counted further
_COUNT_BYTES = 4  # a token map begins with its number of terms
_MAP_CONTEXT = b"token map"

_ADD_MAP = insert(TOKEN_MAPS)
_ADD_DIGEST = insert_new(BLIND_INDEX)
_OPEN = (
    select(RECORD_SECRETS, TOKEN_MAPS.c.epoch, TOKEN_MAPS.c.wrapped)
    .outerjoin(TOKEN_MAPS, TOKEN_MAPS.c.id == RECORD_SECRETS.c.id)
    .where(among(RECORD_SECRETS.c.id, "ids"))
)
_DROP_DIGESTS = delete(BLIND_INDEX).where(among(BLIND_INDEX.c.key_id, "ids"))
_DROP_SECRETS = delete(RECORD_SECRETS).where(among(RECORD_SECRETS.c.id, "ids"))
_DROP_MAPS = delete(TOKEN_MAPS).where(among(TOKEN_MAPS.c.id, "ids"))
_HOLDING = (
    select(BLIND_INDEX.c.key_id)
    .where(among(BLIND_INDEX.c.digest, "digests"))
    .group_by(BLIND_INDEX.c.key_id)
    .having(func.count() >= bindparam("terms"))
)
_WITH_TERM = select(BLIND_INDEX.c.key_id).where(among(BLIND_INDEX.c.digest, "digests"))
_FREQUENCY = select(func.count()).select_from(_WITH_TERM.limit(bindparam("most")).subquery())
_OTHER = BLIND_INDEX.alias("other")
_TERMS_HELD = select(func.count()).where(
    _OTHER.c.key_id == BLIND_INDEX.c.key_id, among(_OTHER.c.digest, "wanted")
)
_NEWEST_HOLDING = (
    _WITH_TERM.where(_TERMS_HELD.scalar_subquery() >= bindparam("terms"))
    .order_by(BLIND_INDEX.c.key_id.desc())
    .limit(bindparam("most"))
)
_PRESENT = select(BLIND_INDEX.c.digest).where(among(BLIND_INDEX.c.digest, "digests")).limit(1)
_RANK = func.row_number().over(
    partition_by=BLIND_INDEX.c.digest, order_by=BLIND_INDEX.c.key_id.desc()
)
_RANKED = (
    select(BLIND_INDEX, _RANK.label("place"))
    .where(among(BLIND_INDEX.c.digest, "digests"))
    .subquery()
)
_HOLDING_EACH = (
    select(_RANKED.c.digest, _RANKED.c.key_id)
    .where(_RANKED.c.place <= bindparam("most"))
    .order_by(_RANKED.c.place)
)


class Value(NamedTuple):
    """One occurrence of a detected value. It prints as its type."""

    type: str
    spelling: (
        str | int | None
    )  # None once dropped or erased; an int where the caller sent a JSON number
    identity: str  # the same fingerprint for every spelling of one value
    terms: Sequence[str]  # fingerprints of the words that it can be searched by

    def __repr__(self) -> str:
        return f"<{self.type}>"


class RecordKeys:
    """Makes, opens and destroys the keys of records, and searches their token maps."""

    def __init__(self, epochs: Epochs, subjects: Subjects) -> None:
        self._epochs = epochs
        self._subjects = subjects
        self.spares = Spares(epochs)

    def new(self, subjects: Iterable[Subject]) -> Key:
        """A key that needs all of `subjects`, and whose secret is already durable."""
        key_id, secret = self.spares.take()
        material = secret
        for subject in sorted(subjects, key=lambda subject: subject.handle):
            material += subject.secret
        return Key(key_id, material + self._epochs.tenant_material)

    def store_values(self, maps: Iterable[tuple[Key, Sequence[Value]]]) -> None:
        """Commit token maps, and enter their values in the blind index."""
        bodies = {}
        for key, values in maps:
            if values:
                bodies[key.id] = _map_body(key, values)

        def store(tx: Transaction, epoch: Epoch) -> None:
            rows = [epoch.wrap(TOKEN_MAPS, key_id, body) for key_id, body in bodies.items()]
            tx.run_many(_ADD_MAP, rows)
            _index(tx, epoch, bodies)

        if bodies:
            self._epochs.write(store)

    def open(
        self, wanted: Mapping[str, Sequence[str]]
    ) -> dict[str, tuple[Key, Callable[[], list[Value]]]]:
        """Open keys, given the id of each and the sorted handles of its subjects.

        Each key comes with a function that opens its token map. A shredded key is left out.
        """
        handles: set[str] = set()
        handles.update(*wanted.values())
        subject_rows: list[Row] = []

        def read(tx: Transaction) -> list[Row]:
            self._subjects.ask_by_handle(tx, handles, subject_rows)
            return tx.all(_OPEN, ids=list(wanted))

        rows = self._epochs.database.read(read)
        subjects = self._subjects.unwrap_all(subject_rows)
        opened: dict[str, tuple[Key, Callable[[], list[Value]]]] = {}
        for key_id, epoch, wrapped, map_epoch, wrapped_map in rows:
            material = self._epochs.get(epoch).unwrap(RECORD_SECRETS, key_id, wrapped)
            try:
                for handle in wanted[key_id]:
                    material += subjects[handle].secret
            except KeyError:
                continue  # one of its subjects was erased
            key = Key(key_id, material + self._epochs.tenant_material)
            if wrapped_map is None:
                opened[key_id] = (key, list)  # no token map, so no values
            else:
                opened[key_id] = (key, partial(self._values, key, map_epoch, wrapped_map))
        return opened

    def _values(self, key: Key, epoch: int, wrapped: bytes) -> list[Value]:
        body = self._epochs.get(epoch).unwrap(TOKEN_MAPS, key.id, wrapped)
        plain = key.open(body[_terms_end(body) :], _MAP_CONTEXT)
        return list(map(Value._make, orjson.loads(plain)))

    def destroy(self, key_ids: Iterable[str]) -> None:
        """Shred records: destroy their secrets, token maps and blind-index entries."""
        self.destroy_in(self._epochs.database.tenant, key_ids)

    def destroy_in(self, tenant: str, key_ids: Iterable[str]) -> None:
        """Like `destroy`, for a tenant's records. It needs no key of that tenant."""
        ids = list(key_ids)

        def drop(tx: Transaction) -> None:
            lock_shared(tx)
            tx.run(_DROP_SECRETS, ids=ids)
            tx.run(_DROP_MAPS, ids=ids)
            tx.run(_DROP_DIGESTS, ids=ids)

        if ids:
            self._epochs.database.for_tenant(tenant).write(drop)

    def holding(self, terms: Collection[str]) -> list[str]:
        """The ids of the keys whose token maps have all of these term fingerprints."""
        digests = self._digests(terms)
        return self._epochs.database.column(_HOLDING, digests=digests, terms=len(set(terms)))

    def newest_holding(self, terms: Collection[str], most: int) -> list[str]:
        """The newest of `holding`. It reads only the keys that have the rarest of the terms."""
        database = self._epochs.database

        def frequency(digests: list[str]) -> int:
            return int(database.scalar(_FREQUENCY, digests=digests, most=_COMMON))

        digests_by_term = [self._digests([term]) for term in set(terms)]
        rarest = min(digests_by_term, key=frequency)
        wanted = self._digests(terms)
        return database.column(
            _NEWEST_HOLDING, digests=rarest, wanted=wanted, terms=len(digests_by_term), most=most
        )

    def present(self, terms: Collection[str]) -> set[str]:
        """Those of many term fingerprints that some token map has. It reads one row for each."""
        waiting: dict[str, str] = {}
        for epoch in self._epochs.refresh():
            waiting |= {epoch.blind(bytes.fromhex(term)): term for term in terms}
        found: set[str] = set()
        while True:
            digests = self._epochs.database.column(_PRESENT, digests=list(waiting))
            if not digests:
                return found
            found.add(waiting.pop(digests[0]))

    def holding_each(self, terms: Collection[str], most: int) -> list[list[str]]:
        """For each term fingerprint that is in a token map, the ids of the newest keys with it."""
        found: dict[str, list[str]] = {}
        rows = self._epochs.database.all(_HOLDING_EACH, digests=self._digests(terms), most=most)
        for digest, key_id in rows:
            found.setdefault(digest, []).append(key_id)
        return list(found.values())

    def _digests(self, terms: Collection[str]) -> list[str]:
        """Each term as the blind index holds it, under every live epoch."""
        digests = []
        for epoch in self._epochs.refresh():
            for term in terms:
                digests.append(epoch.blind(bytes.fromhex(term)))
        return digests

    def between(self, after: str, before: str, limit: int) -> list[str]:
        """The ids of the secrets that lie between two ids, in order."""
        ids = RECORD_SECRETS.c.id
        query = select(ids).where(ids > after, ids < before).order_by(ids).limit(limit)
        return self._epochs.database.column(query)

    def with_values(self, after: str, limit: int) -> list[str]:
        """The ids of the keys that have a token map, in order."""
        ids = TOKEN_MAPS.c.id
        query = select(ids).where(ids > after).order_by(ids).limit(limit)
        return self._epochs.database.column(query)


def reindex(tx: Transaction, epoch: Epoch, bodies: Mapping[str, bytes]) -> None:
    """Replace the blind-index entries of these token maps with ones under `epoch`."""
    tx.run(_DROP_DIGESTS, ids=list(bodies))
    _index(tx, epoch, bodies)


def _index(tx: Transaction, epoch: Epoch, bodies: Mapping[str, bytes]) -> None:
    rows = []
    for key_id, body in bodies.items():
        for start in range(_COUNT_BYTES, _terms_end(body), DIGEST_BYTES):
            term = body[start : start + DIGEST_BYTES]
            rows.append({"key_id": key_id, "digest": epoch.blind(term)})
    tx.run_many(_ADD_DIGEST, rows)


def _map_body(key: Key, values: Sequence[Value]) -> bytes:
    """A token map as it is stored: a count, the term fingerprints, then the sealed values.

    The terms are outside the seal so that rotation can reindex a map without its record key.
    """
    terms: set[str] = set()
    for value in values:
        terms.update(value.terms)
    plain = orjson.dumps([tuple(value) for value in values])
    count = len(terms).to_bytes(_COUNT_BYTES)
    return count + bytes.fromhex("".join(terms)) + key.seal(plain, _MAP_CONTEXT)


def _terms_end(body: bytes) -> int:
    count = int.from_bytes(body[:_COUNT_BYTES])
    return _COUNT_BYTES + count * DIGEST_BYTES
