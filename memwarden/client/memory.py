"""Memories, as the Python classes return them."""

from dataclasses import dataclass, field, fields
from datetime import datetime
from typing import Any, Self

from memwarden.model import Classification, Json, Kind, Scope, Source

_TIMES = ("occurred_at", "expires_at", "created_at", "updated_at")


@dataclass(frozen=True, kw_only=True)
class Fact:
    """What a semantic memory states about an entity."""

    entity: str = field(repr=False)
    relation: str = field(repr=False)
    value: str = field(repr=False)
    confidence: float | None = None
    evidence_count: int = 1
    many_valued: bool = False
    conflicts_with: str | None = None


@dataclass(frozen=True, kw_only=True)
class Skill:
    """A named procedure, and how well it has worked. One that never ran has no success rate."""

    name: str = field(repr=False)
    preconditions: list[str] = field(default_factory=list, repr=False)
    steps: list[str] = field(default_factory=list, repr=False)
    postconditions: list[str] = field(default_factory=list, repr=False)
    parameters: Json = field(default_factory=dict, repr=False)
    runs: int = 0
    successes: int = 0
    success_rate: float | None = None


@dataclass(frozen=True, kw_only=True)
class Memory:
    """The HTTP fields, with times parsed.

    `raw` is the whole answer, with the fields that only some kinds have.
    """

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
    author: str | None = None

    @property
    def fact(self) -> Fact | None:
        """The fact that this memory states, if it is one."""
        if "entity" not in self.raw:
            return None
        return Fact(**_pick(self.raw, _FACT_FIELDS))

    @property
    def skill(self) -> Skill | None:
        """The skill that this memory holds, if it is one."""
        if "name" not in self.raw:
            return None
        return Skill(**_pick(self.raw, _SKILL_FIELDS))

    @classmethod
    def _from_json(cls, answer: Json) -> Self:
        known = _pick(answer, _MEMORY_FIELDS)
        for name in _TIMES:
            if known.get(name):
                known[name] = datetime.fromisoformat(known[name])
        return cls(**known, raw=answer)


def _field_names(kind: type) -> list[str]:
    return [one.name for one in fields(kind) if one.name != "raw"]


def _pick(answer: Json, names: list[str]) -> Json:
    return {name: answer[name] for name in names if name in answer}


_FACT_FIELDS = _field_names(Fact)
_SKILL_FIELDS = _field_names(Skill)
_MEMORY_FIELDS = _field_names(Memory)
