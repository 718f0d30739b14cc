"""The answers about quarantines and webhooks."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict


class Quarantine(TypedDict):
    """A quarantine. A dry run has no `id` and no `hidden`."""

    id: str | None
    principal: str
    since: str | None
    until: str | None
    placed_by: str
    placed_at: str
    state: Literal["preview", "placing", "in_force", "lifting", "shredding"]
    memories: int  # that have a version in it
    hidden: int | None  # of those, how many are hidden whole; the others show another version
    notices: NotRequired[list[str]]


class QuarantineList(TypedDict):
    """The quarantines in force."""

    quarantines: list[Quarantine]


class ShreddedQuarantine(TypedDict):
    """How many memories lost their quarantined versions, and how many must keep them for now."""

    id: str
    shredded: int
    kept: int


class WebhookReceiver(TypedDict):
    """A system that is told, and what it has not confirmed."""

    name: str
    events: list[str]  # none if the settings no longer name it
    waiting: int
    waiting_since: str | None
    given_up: int
    failure: str | None


class WebhookList(TypedDict):
    """One tenant's receivers."""

    webhooks: list[WebhookReceiver]
