"""Answers about memories."""

from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from memwarden.model import Category, Classification, Json, Kind, Scope, Source

EventType = Literal["observation", "action", "outcome", "reflection"]
Layer = Literal["goal", "plan", "execution", "knowledge", "hypothesis", "evidence"]


class MemoryVersion(TypedDict):
    """One version of a memory. It is all that a change tells a caller who may not read it."""

    id: str
    version: int


class OptionalContent(TypedDict, total=False):
    """The fields that only some memories have."""

    key: str
    tags: list[str]
    pinned: bool
    role: str
    counters: dict[str, int]
    feedback: float
    # An episode
    event_type: EventType
    participants: list[str]
    outcome: float
    # A fact
    entity: str
    relation: str
    value: str
    confidence: float
    evidence_count: int
    many_valued: bool
    conflicts_with: str
    seen_in: int
    # A skill or a tool call
    name: str
    preconditions: list[str]
    steps: list[str]
    postconditions: list[str]
    parameters: Json
    runs: int
    successes: int
    success_rate: float | None
    tool: str
    error: str
    # Working memory
    layer: Layer
    keep_as_episode: bool
    token_count: int
    attachment: str
    position: int


class CommonContent(TypedDict):
    """The fields that every version of every memory has."""

    version: int
    text: str
    subjects: list[str]
    kind: Kind
    scope: Scope
    team: str | None
    owner: str
    author: str | None  # of this version; None for an edit that release 0.1.0 stored
    classification: Classification
    source: Source
    categories: list[Category]
    importance: float
    state: str
    occurred_at: str
    created_at: str
    updated_at: str
    expires_at: str | None


class UnresolvedToken(TypedDict):
    """A token that stayed as it is. An expired, dropped, erased or invented one is `unknown`."""

    token: str
    reason: Literal["denied", "unknown"]


class Memory(CommonContent, OptionalContent):
    """A memory. Some kinds have more fields than others."""

    id: str
    age_days: float
    session: str | None
    task: str | None
    metadata: Json
    authority: Json | list[Json] | None
    derived_from: list[str]
    purpose: NotRequired[str]
    score: NotRequired[float | None]  # in a search
    trace: NotRequired[dict[str, float]]  # in a search with `trace`
    valid_from: NotRequired[str]  # in a history
    unresolved: NotRequired[list[UnresolvedToken]]  # in a write that stored tokens as mere text
    notices: NotRequired[list[str]]


class StoredBatch(TypedDict):
    """The memories of a batch. `repeated` counts those that an idempotency key had stored."""

    memories: list[Memory]
    repeated: int


class SearchResults(TypedDict):
    """Memories, best first."""

    results: list[Memory]


class Deletion(TypedDict):
    """What a delete would do. `weakened` counts generalisations that go back to review."""

    dependents: int
    weakened: int
    held: bool


class MemoryPage(TypedDict):
    """One page of memories. `damaged` counts the records that did not open."""

    memories: list[Memory]
    next_cursor: str | None
    damaged: NotRequired[int]
    related: NotRequired[dict[str, list[Memory]]]  # beside a memory's versions, if asked for
    deletion: NotRequired[Deletion]


class PromptContext(TypedDict):
    """What to put in a prompt: `text` and `turns`, which together take `tokens`."""

    text: str
    turns: list[Memory]
    memories: list[Memory]
    summary: str
    tokens: int
    answered_by: Literal[Kind, "nothing"]
    turns_left_out: int


class RevealedText(TypedDict):
    """A `text` or a `value`, as was given, with values in place of its tokens."""

    text: NotRequired[str]
    value: NotRequired[Any]
    unresolved: list[UnresolvedToken]


class DetectedSpan(TypedDict):
    """Where a detected value stands in the given text, in code points."""

    start: int
    end: int
    type: str


class RedactedText(TypedDict):
    """A `text` and its `spans`, or a `value`, with tokens in place of its values."""

    text: NotRequired[str]
    spans: NotRequired[list[DetectedSpan]]
    value: NotRequired[Any]


class EndedTask(TypedDict):
    """How many working memories ended, the ids of those kept, and how many were not yours."""

    ended: int
    episodes: list[str]
    left: int


class GraphFact(Memory):
    """A fact, and how many hops it lies from the start."""

    hop: int


class FactGraph(TypedDict):
    """Facts, nearest first."""

    facts: list[GraphFact]
    truncated: bool


class ArgumentPattern(TypedDict):
    """The calls of a tool whose arguments have the same names and types."""

    pattern: Json
    calls: int
    success_rate: float


class ToolError(TypedDict):
    """The calls of a tool that failed in the same way."""

    error: str
    calls: int


class ToolUse(TypedDict):
    """How well one tool has worked."""

    tool: str
    calls: int
    success_rate: float
    arguments: list[ArgumentPattern]
    errors: list[ToolError]


class ToolUses(TypedDict):
    """The tools, most called first."""

    tools: list[ToolUse]


class PlacedMemory(Memory):
    """A memory with its place on the map, from -1 to 1."""

    x: float
    y: float


class MemoryMap(TypedDict):
    """The newest memories. `total` counts all that pass the filters."""

    memories: list[PlacedMemory]
    total: int


class BlackboardChanges(TypedDict):
    """What has changed on a blackboard since the given cursor."""

    changed: list[Memory]
    removed: list[str]
    cursor: str
