"""The keyword arguments of the client's methods, for editors and type checkers.

They are the HTTP fields, and the gateway alone validates them. One that is left out is not sent.
"""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Literal, NotRequired, Required

from typing_extensions import TypedDict

from memwarden.client.answers.exports import Others
from memwarden.client.answers.memories import EventType, Layer
from memwarden.model import Category, Classification, Kind, Operation, Scope, Source

Time = datetime | str
Object = Mapping[str, Any]
# Not Sequence[str], which would let a single string pass.
Strings = list[str] | tuple[str, ...] | set[str] | frozenset[str]


class Justified(TypedDict, total=False):
    """What every method takes."""

    justification: str | None


class Previewed(Justified, total=False):
    """For a change that can be previewed."""

    dry_run: bool


class Paged(Justified, total=False):
    """For an answer that comes in pages."""

    limit: int
    cursor: str | None


class Conditional(Justified, total=False):
    """For a change to one memory."""

    if_version: int | None


class Content(TypedDict, total=False):
    """What a write and an update both take."""

    scope: Scope
    team: str | None
    classification: Classification
    source: Source
    importance: float
    occurred_at: Time | None
    expires_at: Time | None
    session: str | None
    task: str | None
    resolve_tokens: bool
    metadata: Object | None
    authority: Object | Sequence[Object] | None
    tags: Strings | None
    purpose: str | None
    categories: Sequence[Category] | None
    pinned: bool | None
    role: str | None
    # An episode
    event_type: EventType | None
    participants: Strings | None
    outcome: float | None
    # A fact
    entity: str | None
    relation: str | None
    value: str | None
    confidence: float | None
    # A skill or a tool call
    name: str | None
    preconditions: Strings | None
    steps: Strings | None
    postconditions: Strings | None
    parameters: Object | None
    tool: str | None
    error: str | None
    # Working memory
    layer: Layer | None
    keep_as_episode: bool | None


class Remember(Content, Conditional, total=False):
    """For `remember`."""

    subjects: Required[Strings]
    kind: Kind
    key: str | None
    derived_from: Strings | None
    idempotency_key: str | None
    many_valued: bool | None
    evidence_count: int | None
    runs: int | None
    successes: int | None
    token_count: int | None
    attachment: str | None
    token_budget: int | None


class RememberBatch(Previewed, total=False):
    """For `remember_batch`."""

    idempotency_key: str | None


class Update(Content, Conditional, total=False):
    """For `update`. None clears a field that is optional."""

    text: str
    subjects: Strings
    subject: str | None


class Shown(Justified, total=False):
    """How tokens are shown."""

    reveal: bool
    session: str | None


class Get(Shown, total=False):
    """For `get`."""

    subject: str | None
    as_of: Time | None


class History(Shown, Paged, total=False):
    """For `history`."""

    subject: str | None
    related: Literal["conflict", "all"] | None


class Filters(Shown, total=False):
    """The filters of every call that reads many memories."""

    scopes: Sequence[Scope] | None
    sources: Sequence[Source] | None
    max_age_days: float | None
    metadata: Object | None
    categories: Sequence[Category] | None
    tags: Strings | None
    limit: int


class Selection(Filters, total=False):
    """The filters of a search or a list. Give `subject` or `all_subjects`."""

    subject: str | None
    all_subjects: bool
    kinds: Sequence[Kind] | None
    task: str | None
    as_of: Time | None
    key: str | None
    owner: str | None
    only_session: bool
    only_subject: bool
    state: Literal["active", "archived", "conflict"]


class Recall(Selection, total=False):
    """For `recall`."""

    min_relevance: float | None
    token_budget: int | None
    ranking: Literal["relevance", "blended", "rrf"]
    rerank: bool
    trace: bool


class ListMemories(Selection, total=False):
    """For `list_memories`."""

    cursor: str | None
    order: Literal["written", "occurred"]


class BuildContext(Filters, total=False):
    """For `context`."""

    subject: Required[str | None]
    token_budget: Required[int]
    system_tokens: int
    output_tokens: int
    route: Literal["first", "all"]


class Graph(Filters, total=False):
    """For `graph`."""

    subject: Required[str | None]
    entity: str | None
    partial: bool
    depth: int
    relations: Strings | None
    as_of: Time | None


class MatchSkills(Filters, total=False):
    """For `match_skills`."""

    subject: Required[str | None]
    conditions: Strings | None
    min_success_rate: float | None


class EndTask(Justified, total=False):
    """For `end_task`."""

    subject: Required[str | None]
    task: str | None
    session: str | None
    keep_as_episodes: bool


class Reveal(Justified):
    """For `reveal`."""

    subject: NotRequired[str | None]
    session: str
    strict: NotRequired[bool]


class Person(Justified, total=False):
    """Who is meant, besides the subject."""

    identifiers: Strings
    mentions_only: bool


class Erase(Person, Previewed, total=False):
    """For `erase`."""

    wait: float


class Wait(Justified, total=False):
    """For `receipt`."""

    wait: float


class Export(Person, total=False):
    """For `export`."""

    others: Others | None
    leave_out: Strings
    full_search: bool


class Rectify(Previewed, total=False):
    """For `rectify`."""

    wrong: Required[str]
    right: Required[str]
    memory_ids: Strings | None


class AddRequest(Justified, total=False):
    """For `add_request`. `received` is a date, such as "2026-03-25"."""

    subject: str | None
    identifiers: Strings
    received: str | None
    reference: str | None


class ListRequests(Justified, total=False):
    """For `list_requests`."""

    all: bool
    due_within_days: int | None


class ExtendRequest(Justified, total=False):
    """For `extend_request`."""

    months: int
    extended_months: int | None


class Correction(TypedDict, total=False):
    """What a request for rectification corrects."""

    wrong: Required[str]
    right: Required[str]
    memory_ids: Strings | None


class FulfilRequest(Export, Wait, total=False):
    """For `fulfil_request`."""

    subject: str | None
    correction: Correction | None
    nothing_held: bool


class ReadAudit(Paged, total=False):
    """For `read_audit`."""

    agent_id: str | None
    subject: str | None
    memory_id: str | None
    operation: Literal[Operation, "authenticate"] | None
    allowed: bool | None
    outcome: Literal["allowed", "denied", "failed"] | None
    since: Time | None
    until: Time | None
    index: int | None
    id_ending: str | None
    described: bool


class VerifyAudit(Justified, total=False):
    """For `verify_audit`."""

    checkpoint: str | None
    indexes: bool


class ShowPolicy(Justified, total=False):
    """For `show_policy`."""

    version: int | None


class ApplyPolicy(Previewed, total=False):
    """For `apply_policy`."""

    base_version: int | None
    lock_out_admins: bool


class CheckPolicy(Justified, total=False):
    """For `check_policy`."""

    outline: bool


class OfTenant(Justified, total=False):
    """For the methods on API keys. Only the operator names a tenant."""

    tenant: str | None


class CreateKey(OfTenant, total=False):
    """For `create_key`."""

    roles: Strings | None
    teams: Strings | None
    subject: str | None
    expires_at: Time | None
    replace: bool


class RotateKey(OfTenant, total=False):
    """For `rotate_key`."""

    grace_seconds: int
    expires_at: Time | None
