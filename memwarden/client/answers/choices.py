"""Answers about a person's choices."""

from typing_extensions import TypedDict


class Choice(TypedDict):
    """One choice. With `by_subject`, it came with a credential that is bound to the person."""

    purpose: str
    allowed: bool
    recorded_at: str
    recorded_by: str
    by_subject: bool


class RecordedChoice(Choice):
    """A choice that was just recorded."""

    subject: str
    notices: list[str]


class LatestChoice(Choice):
    """The choice that holds for a purpose, and those before it, newest first."""

    earlier: list[Choice]


class PurposeState(TypedDict):
    """One of the policy's purposes, and whether it is open for the person."""

    purpose: str
    basis: str | None
    description: str | None
    open: bool


class PersonsChoices(TypedDict):
    """What a person has chosen, and what holds for them."""

    subject: str
    consents: list[LatestChoice]
    purposes: list[PurposeState]
