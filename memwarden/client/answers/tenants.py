"""Answers about tenants."""

from typing import Any, Literal

from typing_extensions import TypedDict

from memwarden.client.answers.audit import InclusionProof


class TenantSize(TypedDict):
    """What a tenant holds. `bytes` are those of its sealed records; `keys` are those that work."""

    state: Literal["open", "erasing", "erased"]
    memories: int
    subjects: int
    bytes: int
    keys: int
    holds: int


class Tenant(TenantSize):
    """A tenant, with its audit entries of the last 30 days. A limit that is null is none."""

    name: str
    created_at: str | None
    max_memories: int | None
    requests_per_second: int | None
    accesses: int
    last_access_at: str | None


class TenantList(TypedDict):
    """`default`, and then the other tenants by name."""

    tenants: list[Tenant]


class TenantErasurePreview(TenantSize):
    """What the erasure of a tenant would destroy."""

    dry_run: Literal[True]
    tenant: str


class ErasedOfTenant(TypedDict):
    """How many there were when the erasure was asked for, and what was done to them."""

    count: int
    method: str


class TenantReceipt(TypedDict):
    """The signed receipt of a tenant's erasure."""

    format: int
    id: str
    tenant: str
    status: Literal["erased"]
    headline: str
    requested_at: str
    requested_by: str
    completed_at: str
    stores: dict[str, ErasedOfTenant]
    not_done: list[str]
    root_epoch: int
    log: InclusionProof
    signature: str


class ExportedMemories(TypedDict):
    """A page of rows that `import` reads, and how many were left out for each reason."""

    memories: list[dict[str, Any]]
    left_out: dict[str, int]
    next_cursor: str | None
