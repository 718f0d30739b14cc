"""Answers about the audit log."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict

from memwarden.model import Json


class PolicyEvaluation(TypedDict):
    """The decision on a request, and the rule that made it."""

    allowed: bool
    policy_id: str
    policy_version: int
    denied_reason: str | None


class AuditEntry(TypedDict):
    """One decided request. `subjects` are random handles, and not ids."""

    v: int
    index: int
    previous: str
    id: str
    timestamp: str
    agent_id: str
    operation: str
    action: str
    policy_evaluation: PolicyEvaluation
    roles: list[str]
    credential: str | None
    memory_type: str | None
    memory_ids: list[str]
    subjects: list[str]
    result_count: int
    checks: list[str]
    commitment: str | None
    facts: Json
    query: str | None
    access_justification: str | None
    content: NotRequired[dict[str, str]]  # at the audit level `content`
    outcome: NotRequired[Literal["allowed", "denied", "failed"]]  # these three if `described`
    detail: NotRequired[Literal["none", "hidden", "kept", "shredded"]]
    people: NotRequired[list[str | None]]


class AuditPage(TypedDict):
    """One page of entries, newest first."""

    entries: list[AuditEntry]
    next_cursor: str | None


class ActivityPeriod(TypedDict):
    """How many requests were allowed and denied in one period."""

    start: str
    allowed: int
    denied: int
    failed: NotRequired[int]  # of the denied


class AuditActivity(TypedDict):
    """The periods that have an entry, oldest first."""

    periods: list[ActivityPeriod]
    complete: NotRequired[bool]  # false: what takes reading the entries covers only the newest


class SignedCheckpoint(TypedDict):
    """A signed note over all entries so far."""

    checkpoint: str


class VerifierKey(TypedDict):
    """The public key that verifies checkpoints and receipts."""

    key: str


class VerifiedLog(TypedDict):
    """The result of a verification. If it is not `ok`, it has only a `problem`."""

    ok: bool
    problem: NotRequired[str]
    origin: NotRequired[str | None]
    checkpoints: NotRequired[int]
    entries: NotRequired[int]
    signed: NotRequired[int]
    root: NotRequired[str]
    notes: NotRequired[list[str]]


class InclusionProof(TypedDict):
    """An RFC 6962 proof that an entry is in the log."""

    index: int
    size: int
    leaf: str
    leaf_hash: str
    root: str
    proof: list[str]
    checkpoint: str | None


class ConsistencyProof(TypedDict):
    """An RFC 6962 proof that the log at one size is the beginning of the log at another."""

    old_size: int
    new_size: int
    old_root: str
    new_root: str
    proof: list[str]
    checkpoint: str | None
