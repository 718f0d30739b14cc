"""One version of a memory, and its sealed form.

Sealed: the record format (1 byte), the length of the content (4), the content as JSON, then the vectors. Every clear
column is associated data, so a row that was swapped or relabelled does not open.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import orjson

from memwarden.errors import Unavailable
from memwarden.model import Json, Label

_FORMAT = b"\x01"


class Sealer(Protocol):
    id: str

    def seal(self, plain: bytes, context: bytes) -> bytes: ...

    def open(self, sealed: bytes, context: bytes) -> bytes: ...


def shared_partition(scope: str, name: str | None) -> str:
    """Where one scope's memories about nobody lie. No subject handle has a colon."""
    return f"{scope}:{name or ''}"


def audience_of(label: Label) -> str:
    return shared_partition(label.scope, label.owner if label.scope == "private" else label.team)


@dataclass(frozen=True, slots=True, repr=False)
class Record:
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
    def content(self) -> Json:
        """A fresh copy on every use."""
        content: Json = orjson.loads(self.body)
        return content

    @property
    def partitions(self) -> tuple[str, ...]:
        return self.subjects or (audience_of(self.label),)

    def seal(self, key: Sealer) -> "SealedRecord":
        clear: list[Any] = [
            self.id,
            self.version,
            self.revision,
            self.partitions[0],
            ",".join(self.subjects),
        ]
        clear += [*self.label, self.expires_at, self.valid_from]
        plain = _FORMAT + len(self.body).to_bytes(4) + self.body + self.vectors
        return SealedRecord._make(
            [*clear, key.id, key.seal(plain, b"record" + orjson.dumps(clear))]
        )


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
        return tuple(self.subjects.split(",")) if self.subjects else ()

    @property
    def label(self) -> Label:
        return Label._make(self[5:11])

    @property
    def partitions(self) -> tuple[str, ...]:
        return self.handles or (self.partition,)

    def open(self, key: Sealer) -> Record:
        plain = key.open(
            self.sealed, b"record" + orjson.dumps(self[:13], default=list)
        )  # bytes must not match
        if plain[:1] != _FORMAT:
            raise Unavailable(
                f"Memory {self.id} was written by a later release of memwarden. Upgrade this one."
            )
        end = 5 + int.from_bytes(plain[1:5])
        return Record(
            *self[:3],
            self.handles,
            self.label,
            self.expires_at,
            self.valid_from,
            plain[5:end],
            plain[end:],
        )
