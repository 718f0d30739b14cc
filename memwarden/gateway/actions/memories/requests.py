"""The fields of the requests about memories."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, StringConstraints, model_validator

from memwarden.gateway.core.fields import (
    Base64,
    Fields,
    Id,
    LocalTime,
    Name,
    Request,
    Share,
    Text,
    Time,
)
from memwarden.gateway.settings.memory import LARGEST_BATCH
from memwarden.model import CATEGORIES, Category, Classification, Json, Kind, Scope, Source
from memwarden.policies import suggest
from memwarden.stores.episodic import EventType
from memwarden.stores.working import Layer

Subjects = Annotated[list[Name], Field(max_length=100)]
MOST_TEXTS = 200
Texts = Annotated[list[Text], Field(max_length=MOST_TEXTS)]
# A key or a task, which may be a whole path or URL. It is matched whole and literally.
LongName = Annotated[
    str,
    StringConstraints(max_length=2048, pattern=r"^ *[^\x00-\x20\x7f-\x9f][^\x00-\x1f\x7f-\x9f]*$"),
]
IdempotencyKey = Annotated[str, StringConstraints(min_length=1, max_length=512)]
Count = Annotated[int, Field(ge=0, le=2**40)]


def _category(value: object) -> object:
    """The suggestion names a category, and never repeats what was sent."""
    if isinstance(value, str) and value not in CATEGORIES:
        raise ValueError(f"There is no such category. {suggest(value, CATEGORIES)}")
    return value


Categories = Annotated[
    list[Annotated[Category, BeforeValidator(_category)]], Field(max_length=100, fail_fast=True)
]


def _objects(value: object) -> object:
    """Pydantic would report each side of the union by itself."""
    if value is None or isinstance(value, dict):
        return value
    if isinstance(value, list) and all(isinstance(item, dict) for item in value):
        return value
    raise ValueError("must be an object, or a list of objects")


class ContentFields(Fields):
    """What a write and an update both take."""

    team: Name | None = None
    """The team of a memory in team scope. Default: the caller's only team."""
    occurred_at: LocalTime | None = None
    """When it happened, at most five minutes ahead of the gateway's clock. A search by date goes by
    the day at this time's offset. Default: now, in UTC."""
    expires_at: Time | None = None
    """When it becomes unreadable. It is shredded soon after."""
    task: LongName | None = None
    metadata: Json | None = None
    """Any JSON object. Its keys and values are redacted like text."""
    authority: Annotated[
        Json | Annotated[list[Json], Field(fail_fast=True)] | None, BeforeValidator(_objects)
    ] = None
    """Approvals, operation ids and final states, which no summary replaces. Only for source
    `verified_tool`."""
    tags: Texts | None = None
    purpose: Text | None = None
    """Why it is kept. An access export shows it."""
    categories: Categories | None = None
    """Sensitive topics to label it with, besides those that are detected."""
    pinned: bool | None = None
    """Upkeep leaves a pinned memory alone. Retention and erasure do not."""
    event_type: EventType | None = None
    participants: Texts | None = None
    outcome: Annotated[float, Field(ge=-1, le=1)] | None = None
    entity: Text | None = None
    """With `relation` and `value`, a fact. It has one live value: a new one is a new version of the
    same memory."""
    relation: Text | None = None
    value: Text | None = None
    confidence: Share | None = None
    name: Text | None = None
    """A skill's name. Writing it again makes a new version of the same memory."""
    preconditions: Texts | None = None
    steps: Texts | None = None
    postconditions: Texts | None = None
    parameters: Json | None = None
    """A skill's parameters, or the arguments of a tool call."""
    tool: Text | None = None
    """Makes a procedural memory the record of one call of this tool."""
    error: Text | None = None
    """How the tool call failed. Without it, the call succeeded."""
    role: Text | None = None
    """Who speaks in a turn of a conversation."""
    layer: Layer | None = None
    """Puts a working memory on its task's blackboard, in this layer."""
    keep_as_episode: bool | None = None
    """When this turn is evicted, its task ends or its default time is up, it becomes an episode."""


class Write(ContentFields):
    """One memory to store."""

    text: Text | None = None
    """Required, unless it can be composed from a fact, a skill's name or a tool call."""
    subjects: Subjects
    """The people it is about, under your own ids for them. [] says that it is about nobody."""
    kind: Kind = "episodic"
    scope: Scope = "private"
    classification: Classification = "internal"
    source: Source = "user"
    importance: Share = 0.5
    session: Name | None = None
    """The conversation. Its tokens keep their numbers from call to call."""
    derived_from: Annotated[list[Id], Field(max_length=1000)] | None = None
    """The memories that this one was made from. It takes their subjects and restrictions, and goes
    when they go."""
    resolve_tokens: bool = False
    """Let the session's tokens in this write stand for their values."""
    idempotency_key: IdempotencyKey | None = None
    """Repeating a write with the same key stores nothing new."""
    key: LongName | None = None
    """Your own name for it. The same key, kind, scope and subjects make a new version of one
    memory."""
    if_version: Count | None = None
    """Refuse unless the memory with this `key` is at this version. 0 says that there is none
    yet."""
    many_valued: bool | None = None
    """This relation has several values at once, so the fact replaces none."""
    evidence_count: Annotated[int, Field(ge=1, le=2**40)] | None = None
    """How many observations this statement of a fact stands for. Default: 1, or one for each
    source."""
    runs: Count | None = None
    """With `successes`, a skill's record so far. Default: it keeps its record while its steps stay
    the same."""
    successes: Count | None = None
    token_count: Count | None = None
    """A turn's size by your own tokenizer. Default: by the gateway's."""
    attachment: Base64 | None = None
    """A file that belongs to a turn, in base64. It is sealed, and neither redacted nor searched."""
    token_budget: Count | None = None
    """Evict this session's oldest turns until it takes at most this many tokens."""

    @model_validator(mode="after")
    def _can_be_stored(self) -> Self:
        if not (self.text or self.entity or self.relation or self.value or self.name or self.tool):
            raise ValueError("`text` is required")
        if self.if_version is not None and self.key is None:
            raise ValueError("`if_version` needs the `key` whose version it is")
        is_in_session = self.kind == "working" and self.session is not None and not self.layer
        if self.token_budget is not None and not is_in_session:
            raise ValueError(
                "`token_budget` is for a working memory with a `session`, and without a `layer`"
            )
        return self


class Remember(Write, Request):
    """One memory to store."""


class Batch(Request):
    """Memories to store together."""

    memories: list[Write] = Field(min_length=1, max_length=LARGEST_BATCH, fail_fast=True)
    idempotency_key: IdempotencyKey | None = None
    dry_run: bool = False
    """Decide, check and redact every write, and store nothing."""


class Shown(Request):
    """How the tokens in an answer are shown."""

    reveal: bool = False
    """Return values where the policy allows, and tokens elsewhere."""
    session: Name | None = None
    """Number tokens as in this conversation. It also narrows working memory."""


class Get(Shown):
    """One memory to read."""

    id: Id
    subject: Name | None = None
    """Whose session it is. Default: the memory's first subject."""
    as_of: Time | None = None


def _version(value: Any) -> Any:
    """An If-Match header holds the version, quoted or not, or * for any."""
    if not isinstance(value, str):
        return value
    bare = value.strip().removeprefix("W/").strip('"')
    if bare == "*":
        return None
    if bare.isascii() and bare.isdigit() and len(bare) < 19:
        return int(bare)
    return 0  # no version matches


class OneMemory(Request):
    """One memory to change."""

    id: Id
    if_version: Annotated[int | None, BeforeValidator(_version)] = None
    """Refuse unless the memory is still at this version."""


_NEVER_NULL = ("text", "subjects", "scope", "classification", "source", "importance", "occurred_at")
_NO_CHANGE = {*OneMemory.model_fields, "session", "subject", "resolve_tokens"}


class Update(ContentFields, OneMemory):
    """Only the fields that are given change. Null clears one that is optional."""

    text: Text | None = None
    subjects: Subjects | None = None
    scope: Scope | None = None
    classification: Classification | None = None
    source: Source | None = None
    importance: Share | None = None
    session: Name | None = None
    """Read the tokens in this update as that session numbered them. Default: as a plain get numbers
    them."""
    subject: Name | None = None
    """Whose session it is. Default: the memory's first subject."""
    resolve_tokens: bool = True
    """False keeps tokens in this update as plain text."""

    @model_validator(mode="after")
    def _keeps_what_is_required(self) -> Self:
        for name in _NEVER_NULL:
            if name in self.model_fields_set and getattr(self, name) is None:
                raise ValueError(f"`{name}` cannot be null. Leave it out to keep it")
        if self.model_fields_set <= _NO_CHANGE:
            raise ValueError("Give at least one field to change")
        return self


# The fields of an update and of a write that become content. The rest are label, or options.
UPDATED_FIELDS = {*ContentFields.model_fields, "text", "subjects", "importance"}
UPDATED_FIELDS -= {"team", "expires_at"}
_ONLY_WRITTEN = {
    "session",
    "key",
    "many_valued",
    "evidence_count",
    "runs",
    "successes",
    "token_count",
    "attachment",
}
WRITTEN_FIELDS = sorted(UPDATED_FIELDS | _ONLY_WRITTEN)


class Selection(Shown):
    """The filters of a search or a list."""

    subject: Name | None = None
    """Sees the memories about this person, and those about nobody. Null sees only the latter."""
    all_subjects: bool = False
    """Cross subjects instead. It needs the `search_all` operation."""
    kinds: Annotated[list[Kind], Field(min_length=1, max_length=100)] | None = None
    scopes: Annotated[list[Scope], Field(min_length=1, max_length=100)] | None = None
    sources: Annotated[list[Source], Field(min_length=1, max_length=100)] | None = None
    max_age_days: Annotated[float, Field(ge=0, le=4_000_000)] | None = None
    task: LongName | None = None
    metadata: Json | None = None
    categories: Annotated[Categories, Field(min_length=1)] | None = None
    """Only memories on at least one of these sensitive topics."""
    tags: Annotated[Texts, Field(min_length=1)] | None = None
    """Only memories with at least one of these tags."""
    as_of: Time | None = None
    """See each memory as it stood at this time, under today's policy."""
    key: LongName | None = None
    """Only memories with exactly this key."""
    owner: Name | None = None
    """Only memories that this principal wrote. A key or a fact belongs to whoever last wrote a new
    value."""
    only_session: bool = False
    """Let `session` narrow every kind, and not just working memory."""
    only_subject: bool = False
    """Leave out the memories about nobody."""
    state: Literal["active", "archived", "conflict"] = "active"
    """See the archive instead, or the memories that disagree with another and wait for review."""

    @property
    def states(self) -> list[str]:
        """The states that `state` stands for. One side of a conflict is still active."""
        if self.state == "conflict":
            return ["active", "conflict"]
        return [self.state]

    @model_validator(mode="after")
    def _names_a_subject(self) -> Self:
        if not self.all_subjects and "subject" not in self.model_fields_set:
            raise ValueError(
                "`subject` is required: a person's id, or null for memories about nobody"
            )
        if self.all_subjects and self.subject is not None:
            raise ValueError("Give `subject` or `all_subjects`, not both")
        if self.only_session and self.session is None:
            raise ValueError("`only_session` needs a `session`")
        return self


class Listing(Selection):
    """A page of a list."""

    limit: int | None = Field(None, ge=1)
    cursor: Annotated[str, StringConstraints(max_length=100)] | None = None
    order: Literal["written", "occurred"] = "written"
    """Oldest first, by time of writing or by `occurred_at`."""


class Search(Selection):
    """A question, and how to rank its answers."""

    query: Text
    limit: int = Field(10, ge=1)
    min_relevance: Annotated[float, Field(ge=-1, le=1)] | None = None
    """A floor on cosine, which a match on a rare term or a name may pass."""
    token_budget: int | None = Field(None, ge=0)
    """The results' texts take at most this many tokens together."""
    ranking: Literal["relevance", "blended", "rrf"] = "relevance"
    rerank: bool = False
    trace: bool = False
    """Show each signal's part in each score."""
