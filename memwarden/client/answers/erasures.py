"""Answers about erasure and retention."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict

from memwarden.client.answers.audit import InclusionProof
from memwarden.client.answers.people import ErasureState, Person, Reader

RequestType = Literal["erasure", "access", "rectification", "restriction"]


class StoreCount(TypedDict):
    """How many things an erasure removes from one store, and how."""

    count: int
    method: str


class KeptMemory(TypedDict):
    """A memory that an erasure does not remove, and why."""

    memory_id: str
    reason: str


class ErasureProgress(TypedDict):
    """How far a running erasure has come."""

    step: str
    swept: int
    of: int


class Recipient(TypedDict):
    """A system that is told of an erasure by a webhook."""

    name: str
    status: Literal["confirmed", "waiting", "given_up"]
    confirmed_at: str | None


class Receipt(ErasureState):
    """The signed receipt of an erasure: what was done, and what was not.

    A receipt that release 0.1.0 signed lacks the fields from `headline` to `left`.
    """

    format: int
    headline: NotRequired[str]
    reference: NotRequired[str | None]
    twins: NotRequired[int]
    unmatched: NotRequired[list[int]]
    ordinary_left: NotRequired[int]
    left: NotRequired[list[KeptMemory]]
    requested_at: str
    requested_by: str
    completed_at: str | None
    subject_found: bool
    stores: dict[str, StoreCount]
    mentions: str
    kept: list[KeptMemory]
    readers: list[Reader]
    recipients: NotRequired[list[Recipient]]
    not_done: list[str]
    root_epoch: int | None
    log: InclusionProof | None
    progress: NotRequired[ErasureProgress]
    signature: str


class Spelling(TypedDict):
    """A spelling, and how many memories hold it."""

    value: str
    memories: int


class SuggestedIdentifier(Spelling):
    """A value in the person's memories that may be theirs."""

    type: str


class NamespacedItems(TypedDict):
    """The ids of the LangGraph items that have the person's id in their namespace."""

    erased: list[str]
    left: list[str]


class EndingRequest(TypedDict):
    """An open request that the erasure would end."""

    id: str
    type: RequestType
    received: str
    deadline: str
    reference: str | None


class ErasurePreview(TypedDict):
    """What an erasure would do. The `close` and `ordinary` spellings would not be cut."""

    dry_run: bool
    status: Literal["preview", "not_found"]
    subject_found: bool
    stores: dict[str, StoreCount]
    shared_with_others: int
    mentions: str
    identifiers: list[str] | None
    mentioned_in: list[str]
    matched: list[Spelling]
    close: list[Spelling]
    ordinary: list[Spelling]
    namespaced: NamespacedItems
    kept: list[KeptMemory]
    suggested_identifiers: list[SuggestedIdentifier]
    open_requests: list[EndingRequest]
    people: list[Person]
    twins: list[str]
    unmatched: list[str]
    notices: list[str]


class ErasureSummary(ErasureState):
    """An erasure in a list. `holds` has the ids of the legal holds that it waits for."""

    requested_at: str
    requested_by: str
    completed_at: str | None
    subject_found: bool
    reference: str | None
    request: str | None
    holds: list[str]
    memories: int
    mentions: int


class ErasurePage(TypedDict):
    """One page of erasures, newest first."""

    erasures: list[ErasureSummary]
    next_cursor: str | None


class RetentionSweep(TypedDict):
    """How many expired memories were shredded, and how many a hold or restriction keeps."""

    dry_run: bool
    shredded: int
    held: int


class AppliedRetention(TypedDict):
    """How many memories today's policy gives an earlier expiry."""

    dry_run: bool
    policy_version: int
    shortened: int
    expire_at_once: int
    restricted: int
