"""Episodic memory: what happened, and when.

An episode replaces another only through a `key`, so the common rules of `Content` all hold.
"""

from collections.abc import Sequence
from typing import Literal

from memwarden.stores.content import Content, Field

EventType = Literal["observation", "action", "outcome", "reflection"]


class EpisodicContent(Content):
    """One event."""

    __slots__ = ()

    kind = "episodic"
    own_fields = ("event_type", "participants", "outcome")

    event_type = Field[EventType | None]()
    participants = Field[Sequence[str]](default=())
    outcome = Field[float | None]()  # from -1, a failure, to 1, a success
