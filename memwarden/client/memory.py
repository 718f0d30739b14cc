"""A memory, as the Python classes return it."""

from dataclasses import dataclass, field, fields
from datetime import datetime
from typing import Any, Self

from memwarden.model import Classification, Json, Kind, Scope, Source

_TIMES = ("occurred_at", "expires_at", "created_at", "updated_at")


@dataclass(frozen=True, kw_only=True)
class Memory:
    """The HTTP fields, with times parsed. `raw` is the whole answer, with the fields that only some kinds have."""

    id: str
    version: int
    text: str = field(default="", repr=False)
    subjects: list[str] = field(default_factory=list, repr=False)
    kind: Kind = "episodic"
    scope: Scope = "private"
    team: str | None = None
    owner: str = ""
    classification: Classification = "internal"
    source: Source = "user"
    occurred_at: datetime | None = None
    expires_at: datetime | None = None
    created_at: datetime | None = None
    updated_at: datetime | None = None
    age_days: float = 0.0
    session: str | None = field(default=None, repr=False)
    task: str | None = field(default=None, repr=False)
    importance: float = 0.5
    metadata: Json = field(default_factory=dict, repr=False)
    authority: Any = field(default=None, repr=False)
    derived_from: list[str] = field(default_factory=list)
    key: str | None = field(default=None, repr=False)
    state: str = "active"
    score: float | None = None
    raw: Json = field(default_factory=dict, repr=False, compare=False)

    @classmethod
    def _from_json(cls, answer: Json) -> Self:
        known = {name: answer[name] for name in _NAMES if name in answer}
        times: Json = {
            name: datetime.fromisoformat(known[name]) for name in _TIMES if known.get(name)
        }
        return cls(**known | times, raw=answer)


_NAMES = [one.name for one in fields(Memory) if one.name != "raw"]
