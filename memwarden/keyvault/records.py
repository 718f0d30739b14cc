"""Record keys, their token maps, and the blind index over those.

A record key is HKDF(record secret, every subject's key), so destroying any one of them kills the record wherever a
copy of it lies. The secret does not depend on the subjects, so secrets are committed ahead in batches: a record
without tokens, such as an audit detail, needs no vault commit of its own.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import orjson
from sqlalchemy import bindparam, delete, func, insert, select

from memwarden.database import Transaction, among, insert_new
from memwarden.keyvault.epochs import Epoch, Epochs
from memwarden.keyvault.sealing import DIGEST_BYTES, Key
from memwarden.keyvault.spares import Spares
from memwarden.keyvault.subjects import Subject, Subjects
from memwarden.keyvault.tables import BLIND_INDEX, RECORD_SECRETS, TOKEN_MAPS

_COMMON = 2000  # a term in this many token maps is not counted further

_ADD_MAP, _ADD_DIGEST = insert(TOKEN_MAPS), insert_new(BLIND_INDEX)
_OPEN = (
    select(RECORD_SECRETS, TOKEN_MAPS.c.epoch, TOKEN_MAPS.c.wrapped)
    .outerjoin(TOKEN_MAPS, TOKEN_MAPS.c.id == RECORD_SECRETS.c.id)
    .where(among(RECORD_SECRETS.c.id, "ids"))
)
_DROP_DIGESTS = delete(BLIND_INDEX).where(among(BLIND_INDEX.c.key_id, "ids"))
_DESTROY = [delete(table).where(among(table.c.id, "ids")) for table in (RECORD_SECRETS, TOKEN_MAPS)]
_HOLDING = (
    select(BLIND_INDEX.c.key_id)
    .where(among(BLIND_INDEX.c.digest, "digests"))
    .group_by(BLIND_INDEX.c.key_id)
    .having(func.count() >= bindparam("terms"))
)
_WITH_TERM = select(BLIND_INDEX.c.key_id).where(among(BLIND_INDEX.c.digest, "digests"))
_FREQUENCY = select(func.count()).select_from(_WITH_TERM.limit(bindparam("most")).subquery())
_OTHER = BLIND_INDEX.alias("other")
_TERMS_HELD = select(func.count()).where(_OTHER.c.key_id == BLIND_INDEX.c.key_id, among(_OTHER.c.digest, "wanted"))
_NEWEST_HOLDING = (
    _WITH_TERM.where(_TERMS_HELD.scalar_subquery() >= bindparam("terms"))
    .order_by(BLIND_INDEX.c.key_id.desc())
    .limit(bindparam("most"))
)
_PLACE = func.row_number().over(partition_by=BLIND_INDEX.c.digest, order_by=BLIND_INDEX.c.key_id.desc())
_PLACES = select(BLIND_INDEX, _PLACE.label("place")).where(among(BLIND_INDEX.c.digest, "digests")).subquery()
_HOLDING_EACH = (
    select(_PLACES.c.digest, _PLACES.c.key_id).where(_PLACES.c.place <= bindparam("most")).order_by(_PLACES.c.place)
)


class Value(NamedTuple):
    """One occurrence of a detected value. It prints as its type."""

    type: str
    spelling: str | int | None  # None once dropped or erased; an int where the caller sent a JSON number
    identity: str  # the same fingerprint for every spelling of one value
    terms: Sequence[str]  # fingerprints of the words that it can be searched by

    def __repr__(self) -> str:
        return f"<{self.type}>"


class RecordKeys:
    def __init__(self, epochs: Epochs, subjects: Subjects) -> None:
        self._epochs = epochs
        self._subjects = subjects
        self.spares = Spares(epochs)

    def new(self, subjects: Iterable[Subject]) -> Key:
        """A key that needs all of `subjects`, and whose secret is already durable."""
        key_id, secret = self.spares.take()
        return Key(key_id, secret + b"".join(s.secret for s in sorted(subjects, key=lambda s: s.handle)))

    def store_values(self, maps: Iterable[tuple[Key, Sequence[Value]]]) -> None:
        """Commit token maps, and enter their values in the blind index."""
        bodies = {key.id: _map_body(key, values) for key, values in maps if values}

        def store(tx: Transaction, epoch: Epoch) -> None:
            tx.run_many(_ADD_MAP, (epoch.wrap(TOKEN_MAPS, key_id, body) for key_id, body in bodies.items()))
            _index(tx, epoch, bodies)

        if bodies:
            self._epochs.write(store)

    def open(self, wanted: Mapping[str, Sequence[str]]) -> dict[str, tuple[Key, Callable[[], list[Value]]]]:
        """Keys, each with a function that opens its token map, given key ids and sorted subject handles.

        A shredded key is left out.
        """
        subjects = self._subjects.by_handle({handle for handles in wanted.values() for handle in handles})
        opened: dict[str, tuple[Key, Callable[[], list[Value]]]] = {}
        for key_id, epoch, wrapped, map_epoch, wrapped_map in self._epochs.database.all(_OPEN, ids=list(wanted)):
            material = self._epochs.get(epoch).unwrap(RECORD_SECRETS, key_id, wrapped)
            try:
                for handle in wanted[key_id]:
                    material += subjects[handle].secret
            except KeyError:
                continue
            key = Key(key_id, material)
            opened[key_id] = key, list if wrapped_map is None else partial(self._values, key, map_epoch, wrapped_map)
        return opened

    def _values(self, key: Key, epoch: int, wrapped: bytes) -> list[Value]:
        body = self._epochs.get(epoch).unwrap(TOKEN_MAPS, key.id, wrapped)
        return list(map(Value._make, orjson.loads(key.open(body[_terms_end(body) :], b"token map"))))

    def destroy(self, key_ids: Iterable[str]) -> None:
        """Shred records: destroy their secrets, token maps and blind-index entries."""
        ids = list(key_ids)
        if ids:
            self._epochs.write(lambda tx, _: [tx.run(statement, ids=ids) for statement in (*_DESTROY, _DROP_DIGESTS)])

    def holding(self, terms: Collection[str]) -> list[str]:
        """The ids of the keys whose token maps have all of these term fingerprints."""
        return self._epochs.database.column(_HOLDING, digests=self._digests(terms), terms=len(set(terms)))

    def newest_holding(self, terms: Collection[str], most: int) -> list[str]:
        """The newest of `holding`. It reads only the keys that have the rarest of the terms."""
        database = self._epochs.database
        each = [self._digests([term]) for term in set(terms)]
        rarest = min(each, key=lambda digests: database.scalar(_FREQUENCY, digests=digests, most=_COMMON))
        wanted = self._digests(terms)
        return database.column(_NEWEST_HOLDING, digests=rarest, wanted=wanted, terms=len(each), most=most)

    def holding_each(self, terms: Collection[str], most: int) -> list[list[str]]:
        """For each term fingerprint that any token map has, the ids of the newest keys that have it."""
        found: dict[str, list[str]] = {}
        for digest, key_id in self._epochs.database.all(_HOLDING_EACH, digests=self._digests(terms), most=most):
            found.setdefault(digest, []).append(key_id)
        return list(found.values())

    def _digests(self, terms: Collection[str]) -> list[str]:
        return [epoch.blind(bytes.fromhex(term)) for epoch in self._epochs.refresh() for term in terms]

    def between(self, after: str, before: str, limit: int) -> list[str]:
        """The ids of the secrets that lie between two ids, in order."""
        ids = RECORD_SECRETS.c.id
        query = select(ids).where(ids > after, ids < before).order_by(ids).limit(limit)
        return self._epochs.database.column(query)

    def with_values(self, after: str, limit: int) -> list[str]:
        """The ids of the keys that have a token map, in order."""
        ids = TOKEN_MAPS.c.id
        return self._epochs.database.column(select(ids).where(ids > after).order_by(ids).limit(limit))


def reindex(tx: Transaction, epoch: Epoch, bodies: Mapping[str, bytes]) -> None:
    """Replace the blind-index entries of these token maps with ones under `epoch`."""
    tx.run(_DROP_DIGESTS, ids=list(bodies))
    _index(tx, epoch, bodies)


def _index(tx: Transaction, epoch: Epoch, bodies: Mapping[str, bytes]) -> None:
    rows = (
        {"key_id": key_id, "digest": epoch.blind(body[start : start + DIGEST_BYTES])}
        for key_id, body in bodies.items()
        for start in range(4, _terms_end(body), DIGEST_BYTES)
    )
    tx.run_many(_ADD_DIGEST, rows)


def _map_body(key: Key, values: Sequence[Value]) -> bytes:
    """A count, the term fingerprints, then the sealed values: rotation can reindex a map without its record key."""
    terms = {term for value in values for term in value.terms}
    sealed = key.seal(orjson.dumps([tuple(value) for value in values]), b"token map")
    return len(terms).to_bytes(4) + bytes.fromhex("".join(terms)) + sealed


def _terms_end(body: bytes) -> int:
    return 4 + DIGEST_BYTES * int.from_bytes(body[:4])
