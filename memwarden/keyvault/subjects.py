"""One random key for each person.

It is found by a blinded digest of their id, and named elsewhere only by a random handle.
"""

import logging
import os
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field

import orjson
from sqlalchemy import bindparam, delete, insert, select, update

from memwarden.database import Row, Transaction, among, upsert
from memwarden.errors import Conflict, TooLarge, VerificationFailed
from memwarden.keyvault.epochs import Epoch, Epochs
from memwarden.keyvault.sealing import KEY_BYTES, Key, derive, digest, new_secret
from memwarden.keyvault.tables import PROFILE_INDEX, PROFILES, SUBJECT_KEYS
from memwarden.model import Json

MAX_IDENTIFIERS = 200
INDEXED_AT_ONCE = 100

_log = logging.getLogger(__name__)

_KEYS = select(SUBJECT_KEYS.c.id, SUBJECT_KEYS.c.epoch, SUBJECT_KEYS.c.wrapped)
_BY_LOOKUP = _KEYS.where(among(SUBJECT_KEYS.c.lookup, "lookups"))
_BY_HANDLE = _KEYS.where(among(SUBJECT_KEYS.c.id, "handles"))
_PROFILE = select(PROFILES.c.epoch, PROFILES.c.wrapped).where(PROFILES.c.id == bindparam("handle"))
_ADD_KEY = insert(SUBJECT_KEYS)
_PUT_PROFILE = upsert(PROFILES)
_UNINDEXED = (
    select(PROFILES.c.id)
    .where(PROFILES.c.indexed < bindparam("before"))
    .order_by(PROFILES.c.indexed)
    .limit(bindparam("most"))
)
_MARK_INDEXED = (
    update(PROFILES).where(PROFILES.c.id == bindparam("handle")).values(indexed=bindparam("number"))
)
_ADD_TERM = insert(PROFILE_INDEX)
_DROP_TERMS = delete(PROFILE_INDEX).where(PROFILE_INDEX.c.handle == bindparam("subject"))
_WITH_TERM = (
    select(PROFILE_INDEX.c.handle)
    .where(among(PROFILE_INDEX.c.digest, "digests"))
    .limit(bindparam("most"))
)


@dataclass(frozen=True, slots=True)
class Subject:
    """A person's key. It prints as its handle."""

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
    """Finds, makes and destroys subjects' keys, and keeps their profiles."""

    def __init__(
        self, epochs: Epochs, fingerprint: Callable[[str, str], str], terms_of: TermsOf | None
    ) -> None:
        self._epochs = epochs
        self._database = epochs.database
        self._keyed_digest = fingerprint
        self._terms_of = terms_of

    def find(self, subject_ids: Collection[str]) -> dict[str, Subject]:
        """Those of the ids that have a key."""
        wanted = self._by_fingerprint(subject_ids)
        if not wanted:
            return {}
        known_epochs = self._epochs.known()
        found = self._look_up(wanted, known_epochs)
        if len(found) < len(wanted):
            live_epochs = self._epochs.refresh()
            if live_epochs != known_epochs:  # another process began an epoch
                found = self._look_up(wanted, live_epochs)
        return found

    def ensure(
        self, subject_ids: Collection[str], handles: Mapping[str, str] | None = None
    ) -> dict[str, Subject]:
        """Every one of the ids, with a new key for those that have none.

        `handles` has, by id, the handle that someone had before a restore lost their key.
        """
        found = self.find(subject_ids)
        missing = [subject_id for subject_id in subject_ids if subject_id not in found]
        if not missing:
            return found
        wanted = self._by_fingerprint(missing)

        def create(tx: Transaction, epoch: Epoch) -> dict[str, Subject]:
            tx.lock("memwarden new subjects")
            # Look again under the lock: another request may have made some of them.
            subjects = self._look_up(wanted, self._epochs.refresh(tx), tx)
            for fingerprint, subject_id in wanted.items():
                if subject_id not in subjects:
                    handle = (handles or {}).get(subject_id) or os.urandom(16).hex()
                    subjects[subject_id] = self._create(tx, epoch, subject_id, fingerprint, handle)
            return subjects

        return found | self._epochs.write(create)

    def by_handle(self, handles: Iterable[str]) -> dict[str, Subject]:
        """Those of the handles whose key still exists."""
        wanted = list(handles)
        if not wanted:
            return {}
        return self.unwrap_all(self._database.all(_BY_HANDLE, handles=wanted))

    def ask_by_handle(self, tx: Transaction, handles: Collection[str], rows: list[Row]) -> None:
        """Have the transaction's next round trip fill `rows`, for `unwrap_all`."""
        if handles:
            tx.ask(_BY_HANDLE, rows.extend, handles=list(handles))

    def unwrap_all(self, rows: Iterable[Row]) -> dict[str, Subject]:
        """The subjects in these rows, by handle."""
        return {row[0]: self._unwrap(row) for row in rows}

    def handles_after(self, after: str, limit: int) -> list[str]:
        """A page of all subjects' handles, in order."""
        handles = SUBJECT_KEYS.c.id
        query = select(handles).where(handles > after).order_by(handles).limit(limit)
        return self._database.column(query)

    def profile(self, subject: Subject, tx: Transaction | None = None) -> Profile | None:
        """A subject's profile, or None once they are erased."""
        row = self._epochs.reader(tx).first(_PROFILE, handle=subject.handle)
        if row is None:
            return None
        epoch, wrapped = row
        sealed = self._epochs.get(epoch, tx).unwrap(PROFILES, subject.handle, wrapped)
        plain = Key("profile", subject.secret).open(sealed, subject.handle.encode())
        fields = orjson.loads(plain)
        return Profile(fields["id"], tuple(fields["identifiers"]))

    def register(
        self, subject: Subject, identifiers: Iterable[str], without: Collection[str] = ()
    ) -> int:
        """Remove those in `without`, add `identifiers`, and return how many the subject has."""

        def add(tx: Transaction, epoch: Epoch) -> int:
            tx.lock(subject.handle)
            profile = self.profile(subject, tx)
            if profile is None:
                raise Conflict("The subject was erased while this request ran.")
            kept = [one for one in profile.identifiers if one not in without]
            together = tuple(dict.fromkeys((*kept, *identifiers)))
            if len(together) > MAX_IDENTIFIERS:
                raise TooLarge(
                    f"A subject can have at most {MAX_IDENTIFIERS} registered identifiers."
                )
            self._put_profile(tx, epoch, subject, Profile(profile.id, together))
            return len(together)

        return self._epochs.write(add)

    def with_terms(self, terms: Collection[str], most: int) -> set[str]:
        """The handles of the subjects whose profile has one of the terms, `most` for each."""
        handles: set[str] = set()
        searched: list[Epoch] = []
        live = self._epochs.refresh()
        while live != searched:  # again, if a rotation began meanwhile
            for term in terms:
                digests = [self._blinded(epoch, term) for epoch in live]
                handles.update(self._database.column(_WITH_TERM, digests=digests, most=most))
            searched = live
            live = self._epochs.refresh()
        return handles

    def with_any_term(self, terms: Collection[str], most: int) -> set[str]:
        """Like `with_terms` in one query, for many terms that are seldom there. `most` in all."""
        digests = []
        for epoch in self._epochs.refresh():
            digests += [self._blinded(epoch, term) for term in terms]
        return set(self._database.column(_WITH_TERM, digests=digests, most=most))

    def index_some(self, before: int) -> bool:
        """Index a batch of the profiles that are not indexed under epoch `before` or later.

        Returns whether there were any. Each batch commits by itself, so the work can resume.
        """
        handles = self._database.column(_UNINDEXED, before=before, most=INDEXED_AT_ONCE)
        if not handles or self._terms_of is None:
            return False

        def index(tx: Transaction, epoch: Epoch) -> None:
            for handle in sorted(handles):
                tx.lock(handle)
                try:
                    self._index_stored_profile(tx, epoch, handle)
                except VerificationFailed:  # one damaged row must not stop every look-up
                    _log.error(
                        "The profile of subject %s does not open, so it cannot be found", handle
                    )
                tx.run(_MARK_INDEXED, handle=handle, number=epoch.number)

        self._epochs.write(index)
        return True

    def wrap_for_ledger(self, handle: str, plain: bytes) -> Json:
        """Seal what a restore needs about a subject, whose key the backup may lack.

        Like a backup, it opens with the root key of its epoch, until that is retired.
        """
        epoch = self._epochs.root.refresh()[-1]
        row = epoch.wrap(SUBJECT_KEYS, f"ledger/{handle}", plain)
        return {"epoch": epoch.number, "wrapped": row["wrapped"].hex()}

    def unwrap_from_ledger(self, handle: str, event: Json) -> bytes:
        """Open what `wrap_for_ledger` sealed."""
        epoch = self._epochs.root.get(event["epoch"])
        return epoch.unwrap(SUBJECT_KEYS, f"ledger/{handle}", bytes.fromhex(event["wrapped"]))

    def destroy(self, handle: str) -> None:
        """Destroy a subject's key, and with it everything that was sealed under it."""

        def remove(tx: Transaction, _: Epoch) -> None:
            tx.lock(handle)
            tx.run(_DROP_TERMS, subject=handle)
            for table in (SUBJECT_KEYS, PROFILES):
                tx.run(delete(table).where(table.c.id == handle))

        self._epochs.write(remove)

    def _create(
        self, tx: Transaction, epoch: Epoch, subject_id: str, fingerprint: bytes, handle: str
    ) -> Subject:
        subject = Subject(handle, new_secret(), fingerprint)
        row = epoch.wrap(SUBJECT_KEYS, subject.handle, subject.secret + fingerprint)
        tx.run(_ADD_KEY, lookup=epoch.blind(fingerprint), **row)
        self._put_profile(tx, epoch, subject, Profile(subject_id, ()))
        return subject

    def _look_up(
        self, wanted: dict[bytes, str], epochs: list[Epoch], tx: Transaction | None = None
    ) -> dict[str, Subject]:
        """Subjects by id, given ids by fingerprint. A row may be blinded under any live epoch."""
        lookups: list[str] = []
        for epoch in epochs:
            lookups.extend(map(epoch.blind, wanted))
        found = {}
        for row in self._epochs.reader(tx).all(_BY_LOOKUP, lookups=lookups):
            subject = self._unwrap(row, tx)
            if subject.fingerprint not in wanted:
                raise VerificationFailed(
                    "A subject's row in the vault was relabelled. Restore the vault from a backup."
                )
            found[wanted[subject.fingerprint]] = subject
        return found

    def _unwrap(self, row: Row, tx: Transaction | None = None) -> Subject:
        handle, epoch, wrapped = row
        plain = self._epochs.get(epoch, tx).unwrap(SUBJECT_KEYS, handle, wrapped)
        return Subject(handle, plain[:KEY_BYTES], plain[KEY_BYTES:])

    def _put_profile(
        self, tx: Transaction, epoch: Epoch, subject: Subject, profile: Profile
    ) -> None:
        plain = orjson.dumps({"id": profile.id, "identifiers": profile.identifiers})
        sealed = Key("profile", subject.secret).seal(plain, subject.handle.encode())
        indexed = self._index(tx, epoch, subject.handle, profile)
        tx.run(_PUT_PROFILE, indexed=indexed, **epoch.wrap(PROFILES, subject.handle, sealed))

    def _index_stored_profile(self, tx: Transaction, epoch: Epoch, handle: str) -> None:
        row = tx.first(_BY_HANDLE, handles=[handle])
        if row is None:
            return
        profile = self.profile(self._unwrap(row, tx), tx)
        if profile is not None:
            self._index(tx, epoch, handle, profile)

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

    def _by_fingerprint(self, subject_ids: Iterable[str]) -> dict[bytes, str]:
        by_fingerprint = {}
        for subject_id in subject_ids:
            fingerprint = bytes.fromhex(self._keyed_digest("subject", subject_id))
            by_fingerprint[fingerprint] = subject_id
        return by_fingerprint
