"""One version of a memory, and its sealed form.

What is sealed: the record format (1 byte), the length of the content (4 bytes), the content as
JSON, then the vectors. Every clear column is associated data, so a row that was swapped or
relabelled does not open.

The context is `record`, then the columns of `SealedRecord` from `id` to `valid_from` as a JSON
array. Times are microseconds since 1970, and numbers are big-endian. The vectors are the embedding
model's name, a zero byte, the dimensions (2 bytes), and one int8 vector for each chunk.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import orjson

from memwarden.errors import Unavailable
from memwarden.model import Label
from memwarden.stores.content import Content
from memwarden.stores.kinds import parse_content
from memwarden.stores.working import WorkingContent

_FORMAT = b"\x01"
_HEADER_BYTES = 5  # the format, and the length of the content
_CLEAR_COLUMNS = 13  # all of a row but `key_id` and `sealed`


class Sealer(Protocol):
    """A key, without its bytes."""

    id: str

    def seal(self, plain: bytes, context: bytes) -> bytes:
        """Encrypt, and bind the result to `context`."""

    def open(self, sealed: bytes, context: bytes) -> bytes:
        """Decrypt, or raise `VerificationFailed`."""


def has_expired(expires_at: int | None, now: int) -> bool:
    """Whether a memory with this expiry is unreadable at `now`. None never expires."""
    return expires_at is not None and expires_at <= now


def shared_partition(scope: str, name: str | None) -> str:
    """Where one scope's memories about nobody lie. No subject handle has a colon."""
    return f"{scope}:{name or ''}"


def scope_holder(label: Label) -> str | None:
    """The principal of a private scope, the team of a team scope, or None."""
    if label.scope == "private":
        return label.owner
    return label.team


def audience_of(label: Label) -> str:
    """The partition in which a memory with this label lies if it is about nobody."""
    return shared_partition(label.scope, scope_holder(label))


def split_handles(subjects: str) -> tuple[str, ...]:
    """The handles in a row's `subjects` column."""
    if not subjects:
        return ()
    return tuple(subjects.split(","))


@dataclass(frozen=True, slots=True, repr=False)
class Record:
    """One version of a memory, opened."""

    id: str
    version: int
    revision: int  # how often an erasure has re-sealed this version
    subjects: tuple[str, ...]  # handles, sorted
    label: Label
    expires_at: int | None
    valid_from: int
    body: bytes  # the content as JSON, with a mark where each detected value stood
    vectors: bytes

    @property
    def content(self) -> Content:
        """The body, as the content type of its kind. Every use parses a fresh copy."""
        return parse_content(self.label.kind, self.body)

    @property
    def partitions(self) -> tuple[str, ...]:
        """Its subjects' partitions, or else its scope's."""
        return self.subjects or (audience_of(self.label),)

    def has_expired(self, now: int) -> bool:
        """Whether its expiry has come."""
        return has_expired(self.expires_at, now)

    def author_of(self, content: Content) -> str | None:
        """Who wrote this version, given its content. None for an edit that release 0.1.0 stored."""
        author = content.author
        if author is None and self.version == 1:
            return self.label.owner
        return author

    def seal(self, key: Sealer) -> "SealedRecord":
        """The row that stores it."""
        clear: list[Any] = [
            self.id,
            self.version,
            self.revision,
            self.partitions[0],
            ",".join(self.subjects),
            *self.label,
            self.expires_at,
            self.valid_from,
        ]
        plain = _FORMAT + len(self.body).to_bytes(4) + self.body + self.vectors
        sealed = key.seal(plain, b"record" + orjson.dumps(clear))
        return SealedRecord._make([*clear, key.id, sealed])


class SealedRecord(NamedTuple):
    """A row of the `records` table."""

    id: str
    version: int
    revision: int
    partition: str
    subjects: str
    scope: str
    classification: str
    kind: str
    source: str
    owner: str
    team: str | None
    expires_at: int | None
    valid_from: int
    key_id: str
    sealed: bytes

    @property
    def handles(self) -> tuple[str, ...]:
        """Its subjects' handles, sorted."""
        return split_handles(self.subjects)

    @property
    def label(self) -> Label:
        """The columns from `scope` to `team`."""
        return Label._make(self[5:11])

    @property
    def partitions(self) -> tuple[str, ...]:
        """Its subjects' partitions, or else its scope's."""
        return self.handles or (self.partition,)

    def has_expired(self, now: int) -> bool:
        """Whether its expiry has come."""
        return has_expired(self.expires_at, now)

    def open(self, key: Sealer) -> Record:
        """Decrypt it, or raise `VerificationFailed`."""
        # A column that was changed to bytes is dumped as a list, so it fails to verify.
        context = b"record" + orjson.dumps(self[:_CLEAR_COLUMNS], default=list)
        plain = key.open(self.sealed, context)
        if plain[:1] != _FORMAT:
            raise Unavailable(
                f"Memory {self.id} was written by a later release of memwarden. Upgrade this one."
            )
        end = _HEADER_BYTES + int.from_bytes(plain[1:_HEADER_BYTES])
        return Record(
            self.id,
            self.version,
            self.revision,
            self.handles,
            self.label,
            self.expires_at,
            self.valid_from,
            plain[_HEADER_BYTES:end],
            plain[end:],
        )


def partitions_of(records: Iterable[SealedRecord]) -> set[str]:
    """All the partitions that any of these records lies in."""
    found: set[str] = set()
    for record in records:
        found.update(record.partitions)
    return found


def outlasts_expiry(record: Record) -> bool:
    """Whether this is a turn that becomes an episode when its time is up."""
    if record.label.kind != "working" or b'"_episode":' not in record.body:
        return False  # spares most the parsing
    content = record.content.of_type(WorkingContent)
    return content.episode_plan is not None and content.state == "active"
