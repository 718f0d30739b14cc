"""The record of processing."""

from typing_extensions import TypedDict

from memwarden.client.answers.policy import AllowedHolder, Cells
from memwarden.model import Category, Classification


class PurposeUse(TypedDict):
    """A purpose, its rules, and how many people have agreed, have refused, and have it open."""

    purpose: str
    basis: str | None
    description: str | None
    rules: list[str]
    agreed: int
    refused: int
    open_for: int


class CategoryCount(TypedDict):
    """How many memories are on a sensitive topic, and how the policy treats it."""

    category: Category
    memories: int
    classification: Classification | None
    action: str


class TokenTypeCount(TypedDict):
    """How many memories hold a type of value. `action` is null if the policy lacks the type."""

    type: str
    memories: int
    classification: Classification
    action: str | None


class SeeingHolder(AllowedHolder):
    """A role or an agent, and the operations by which it may see some memories."""

    operations: list[str]


class RetentionRule(TypedDict):
    """A rule that limits how long what is written under it is kept."""

    rule: str
    days: float
    cells: list[Cells]


class RetentionSummary(TypedDict):
    """The limits on keeping memories, and how many memories have an expiry."""

    rules: list[RetentionRule]
    working_seconds: float
    with_expiry: int
    without_expiry: int
    expired: int
    people_on_hold: int


class ReceivingSystem(TypedDict):
    """Another system to which the gateway sends data."""

    name: str
    host: str | None
    gets: str


class RecordOfProcessing(TypedDict):
    """One tenant's processing. `people` counts those who have a memory or have made a choice."""

    format: int
    made_at: str
    tenant: str
    policy_version: int
    controller: dict[str, str | None]
    people: int
    memories: int
    kinds: dict[str, int]
    classifications: dict[str, int]
    sources: dict[str, int]
    purposes: list[PurposeUse]
    rules_without_purpose: list[str]
    categories: list[CategoryCount]
    token_types: list[TokenTypeCount]
    access: list[SeeingHolder]
    retention: RetentionSummary
    recipients: list[ReceivingSystem]
    notices: list[str]
