"""One random key per person, found by a blinded digest of their id and named elsewhere only by a random handle."""

import logging
import os
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field

import orjson
from sqlalchemy import bindparam, delete, insert, select, update

from memwarden.database import Row, Transaction, among, upsert
from memwarden.errors import Conflict, TooLarge, VerificationFailed
from memwarden.keyvault.epochs import Epoch, Epochs
from memwarden.keyvault.sealing import KEY_BYTES, Key, derive, digest, new_secret
from memwarden.keyvault.tables import PROFILE_INDEX, PROFILES, SUBJECT_KEYS

MAX_IDENTIFIERS = 200
INDEXED_AT_ONCE = 100

_log = logging.getLogger(__name__)

_KEYS = select(SUBJECT_KEYS.c.id, SUBJECT_KEYS.c.epoch, SUBJECT_KEYS.c.wrapped)
_BY_LOOKUP = _KEYS.where(among(SUBJECT_KEYS.c.lookup, "lookups"))
_BY_HANDLE = _KEYS.where(among(SUBJECT_KEYS.c.id, "handles"))
_PROFILE = select(PROFILES.c.epoch, PROFILES.c.wrapped).where(PROFILES.c.id == bindparam("handle"))
_ADD_KEY, _PUT_PROFILE = insert(SUBJECT_KEYS), upsert(PROFILES)
_UNINDEXED = select(PROFILES.c.id).where(PROFILES.c.indexed < bindparam("before"))
_UNINDEXED = _UNINDEXED.order_by(PROFILES.c.indexed).limit(bindparam("most"))
_MARK_INDEXED = update(PROFILES).where(PROFILES.c.id == bindparam("handle")).values(indexed=bindparam("number"))
_ADD_TERM = insert(PROFILE_INDEX)
_DROP_TERMS = delete(PROFILE_INDEX).where(PROFILE_INDEX.c.handle == bindparam("subject"))
_WITH_TERM = select(PROFILE_INDEX.c.handle).where(among(PROFILE_INDEX.c.digest, "digests")).limit(bindparam("most"))


@dataclass(frozen=True, slots=True)
class Subject:
    handle: str
    secret: bytes = field(repr=False)
    fingerprint: bytes = field(repr=False)

    def digest(self, purpose: str, data: bytes) -> str:
        """A keyed digest that nobody can recompute once this subject is erased."""
        return digest(derive(self.secret, purpose), data).hex()


@dataclass(frozen=True, slots=True)
class Profile:
    """The caller's own id for a person, and their registered identifiers."""

    id: str = field(repr=False)
    identifiers: tuple[str, ...] = field(repr=False)


TermsOf = Callable[[Profile], Iterable[str]]


class Subjects:
    def __init__(self, epochs: Epochs, fingerprint: Callable[[str, str], str], terms_of: TermsOf | None) -> None:
        self._epochs = epochs
        self._database = epochs.database
        self._keyed_digest = fingerprint
        self._terms_of = terms_of

    def find(self, subject_ids: Collection[str]) -> dict[str, Subject]:
        """Those of the ids that have a key."""
        wanted = {self._fingerprint(subject_id): subject_id for subject_id in subject_ids}
        epochs = self._epochs.known()
        found = self._look_up(wanted, epochs) if wanted else {}
        if len(found) < len(wanted) and (now := self._epochs.refresh()) != epochs:
            found = self._look_up(wanted, now)  # another process began an epoch
        return found

    def ensure(self, subject_ids: Collection[str]) -> dict[str, Subject]:
        """Every one of the ids, with a new key for those that have none."""
        found = self.find(subject_ids)
        wanted = {self._fingerprint(subject_id): subject_id for subject_id in subject_ids if subject_id not in found}

        def create(tx: Transaction, epoch: Epoch) -> dict[str, Subject]:
            tx.lock("memwarden new subjects")
            made = self._look_up(wanted, self._epochs.refresh(tx), tx)
            for fingerprint, subject_id in wanted.items():
                if subject_id not in made:
                    subject = made[subject_id] = Subject(os.urandom(16).hex(), new_secret(), fingerprint)
                    row = epoch.wrap(SUBJECT_KEYS, subject.handle, subject.secret + fingerprint)
                    tx.run(_ADD_KEY, lookup=epoch.blind(fingerprint), **row)
                    self._put_profile(tx, epoch, subject, Profile(subject_id, ()))
            return made

        return found | self._epochs.write(create) if wanted else found

    def by_handle(self, handles: Iterable[str]) -> dict[str, Subject]:
        """Those of the handles whose key still exists."""
        wanted = list(handles)
        rows = self._database.all(_BY_HANDLE, handles=wanted) if wanted else ()
        return {row[0]: self._unwrap(row) for row in rows}

    def profile(self, subject: Subject, tx: Transaction | None = None) -> Profile | None:
        row = (tx or self._database).first(_PROFILE, handle=subject.handle)
        if row is None:
            return None
        sealed = self._epochs.get(row[0], tx).unwrap(PROFILES, subject.handle, row[1])
        fields = orjson.loads(Key("profile", subject.secret).open(sealed, subject.handle.encode()))
        return Profile(fields["id"], tuple(fields["identifiers"]))

    def register(self, subject: Subject, identifiers: Iterable[str], without: Collection[str] = ()) -> int:
        """Remove the identifiers in `without`, add the others, and return how many the subject has now."""

        def add(tx: Transaction, epoch: Epoch) -> int:
            tx.lock(subject.handle)
            if (profile := self.profile(subject, tx)) is None:
                raise Conflict("The subject was erased while this request ran.")
            kept = [one for one in profile.identifiers if one not in without]
            together = tuple(dict.fromkeys((*kept, *identifiers)))
            if len(together) > MAX_IDENTIFIERS:
                raise TooLarge(f"A subject can have at most {MAX_IDENTIFIERS} registered identifiers.")
            self._put_profile(tx, epoch, subject, Profile(profile.id, together))
            return len(together)

        return self._epochs.write(add)

    def with_terms(self, terms: Collection[str], most: int) -> set[str]:
        """The handles of the subjects whose profile has one of the terms, at most `most` for each."""
        handles: set[str] = set()
        epochs: list[Epoch] = []
        while (live := self._epochs.refresh()) != epochs:  # again, if a rotation began meanwhile
            epochs = live
            for term in terms:
                digests = [self._blinded(epoch, term) for epoch in epochs]
                handles.update(self._database.column(_WITH_TERM, digests=digests, most=most))
        return handles

    def index_some(self, before: int) -> bool:
        """Index a batch of the profiles that are not indexed under epoch `before` or a later one.

        Returns whether there were any. Each batch commits by itself, so the work can stop and resume.
        """
        handles = self._database.column(_UNINDEXED, before=before, most=INDEXED_AT_ONCE)
        if not handles or self._terms_of is None:
            return False

        def index(tx: Transaction, epoch: Epoch) -> None:
            for handle in sorted(handles):
                tx.lock(handle)
                try:
                    for row in tx.all(_BY_HANDLE, handles=[handle]):
                        if profile := self.profile(self._unwrap(row, tx), tx):
                            self._index(tx, epoch, handle, profile)
                except VerificationFailed:  # one damaged row must not stop every look-up
                    _log.error("The profile of subject %s does not open, so it cannot be found", handle)
                tx.run(_MARK_INDEXED, handle=handle, number=epoch.number)

        self._epochs.write(index)
        return True

    def destroy(self, handle: str) -> None:
        """Destroy a subject's key, and with it everything that was sealed under it."""

        def remove(tx: Transaction, _: Epoch) -> None:
            tx.lock(handle)
            tx.run(_DROP_TERMS, subject=handle)
            for table in (SUBJECT_KEYS, PROFILES):
                tx.run(delete(table).where(table.c.id == handle))

        self._epochs.write(remove)

    def _look_up(
        self, wanted: dict[bytes, str], epochs: list[Epoch], tx: Transaction | None = None
    ) -> dict[str, Subject]:
        lookups = [epoch.blind(fingerprint) for epoch in epochs for fingerprint in wanted]
        found = [self._unwrap(row, tx) for row in (tx or self._database).all(_BY_LOOKUP, lookups=lookups)]
        if any(subject.fingerprint not in wanted for subject in found):
            raise VerificationFailed("A subject's row in the vault was relabelled. Restore the vault from a backup.")
        return {wanted[subject.fingerprint]: subject for subject in found}

    def _unwrap(self, row: Row, tx: Transaction | None = None) -> Subject:
        handle, epoch, wrapped = row
        plain = self._epochs.get(epoch, tx).unwrap(SUBJECT_KEYS, handle, wrapped)
        return Subject(handle, plain[:KEY_BYTES], plain[KEY_BYTES:])

    def _put_profile(self, tx: Transaction, epoch: Epoch, subject: Subject, profile: Profile) -> None:
        plain = orjson.dumps({"id": profile.id, "identifiers": profile.identifiers})
        sealed = Key("profile", subject.secret).seal(plain, subject.handle.encode())
        indexed = self._index(tx, epoch, subject.handle, profile)
        tx.run(_PUT_PROFILE, indexed=indexed, **epoch.wrap(PROFILES, subject.handle, sealed))

    def _index(self, tx: Transaction, epoch: Epoch, handle: str, profile: Profile) -> int:
        """Replace a profile's rows in the index, and return the value for its `indexed` column."""
        tx.run(_DROP_TERMS, subject=handle)
        if self._terms_of is None:
            return 0
        digests = {self._blinded(epoch, term) for term in self._terms_of(profile)}
        tx.run_many(_ADD_TERM, ({"handle": handle, "digest": one} for one in digests))
        return epoch.number

    def _blinded(self, epoch: Epoch, term: str) -> str:
        return epoch.blind(bytes.fromhex(self._keyed_digest("profile term", term)))

    def _fingerprint(self, subject_id: str) -> bytes:
        return bytes.fromhex(self._keyed_digest("subject", subject_id))
