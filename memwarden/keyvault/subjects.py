"""One random key per person, found by a blinded digest of their id and named elsewhere only by a random handle."""

import os
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field

import orjson
from sqlalchemy import bindparam, delete, insert, select

from memwarden.database import Row, Transaction, among, upsert
from memwarden.errors import Conflict, TooLarge, VerificationFailed
from memwarden.keyvault.epochs import Epoch, Epochs
from memwarden.keyvault.sealing import KEY_BYTES, Key, derive, digest, new_secret
from memwarden.keyvault.tables import PROFILES, SUBJECT_KEYS

MAX_IDENTIFIERS = 200

_KEYS = select(SUBJECT_KEYS.c.id, SUBJECT_KEYS.c.epoch, SUBJECT_KEYS.c.wrapped)
_BY_LOOKUP = _KEYS.where(among(SUBJECT_KEYS.c.lookup, "lookups"))
_BY_HANDLE = _KEYS.where(among(SUBJECT_KEYS.c.id, "handles"))
_PROFILE = select(PROFILES.c.epoch, PROFILES.c.wrapped).where(PROFILES.c.id == bindparam("handle"))
_ADD_KEY, _PUT_PROFILE = insert(SUBJECT_KEYS), upsert(PROFILES)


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


class Subjects:
    def __init__(self, epochs: Epochs, fingerprint: Callable[[str], bytes]) -> None:
        self._epochs = epochs
        self._database = epochs.database
        self._fingerprint = fingerprint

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

    def register(self, subject: Subject, identifiers: Iterable[str]) -> int:
        """Add identifiers, and return how many the subject has now."""

        def add(tx: Transaction, epoch: Epoch) -> int:
            tx.lock(subject.handle)
            if (profile := self.profile(subject, tx)) is None:
                raise Conflict("The subject was erased while this request ran.")
            together = tuple(dict.fromkeys((*profile.identifiers, *identifiers)))
            if len(together) > MAX_IDENTIFIERS:
                raise TooLarge(f"A subject can have at most {MAX_IDENTIFIERS} registered identifiers.")
            self._put_profile(tx, epoch, subject, Profile(profile.id, together))
            return len(together)

        return self._epochs.write(add)

    def destroy(self, handle: str) -> None:
        """Destroy a subject's key, and with it everything that was sealed under it."""

        def remove(tx: Transaction, _: Epoch) -> None:
            tx.lock(handle)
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
        tx.run(_PUT_PROFILE, **epoch.wrap(PROFILES, subject.handle, sealed))
