"""The vocabulary that all packages share. No business rules, no I/O."""

import os
import re
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any, Literal, NamedTuple, get_args

Kind = Literal["episodic", "semantic", "procedural", "working"]
Scope = Literal["private", "team", "organization"]
Classification = Literal["public", "internal", "confidential", "restricted"]
Source = Literal["verified_tool", "user", "model_summary", "external"]
MemoryOperation = Literal[
    "read", "search", "search_all", "write", "update", "delete", "reveal", "generalize"
]
OtherOperation = Literal["erase", "export", "hold", "review", "audit", "audit_detail", "manage"]
Operation = Literal[MemoryOperation, OtherOperation]
AuditLevel = Literal["none", "access", "content"]
PiiAction = Literal["tokenize", "drop", "reject", "keep"]
Category = Literal["health", "religion", "politics", "union", "sexuality", "ethnicity", "criminal"]

KINDS: tuple[Kind, ...] = get_args(Kind)
SCOPES: tuple[Scope, ...] = get_args(Scope)  # narrowest first
CLASSIFICATIONS: tuple[Classification, ...] = get_args(Classification)  # lowest first
SOURCES: tuple[Source, ...] = get_args(Source)  # most trusted first
MEMORY_OPERATIONS: tuple[MemoryOperation, ...] = get_args(MemoryOperation)
OTHER_OPERATIONS: tuple[OtherOperation, ...] = get_args(OtherOperation)
AUDIT_LEVELS: tuple[AuditLevel, ...] = get_args(AuditLevel)  # lowest first
CATEGORIES: tuple[Category, ...] = get_args(Category)  # the sensitive topics

Json = dict[str, Any]
Clock = Callable[[], datetime]

DEFAULT_TENANT = "default"  # whose credentials run the installation
TENANT_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")
TENANT_NAME_RULE = (
    "1 to 64 ASCII letters, digits, `.`, `_` and `-`, starting with a letter or digit"
)

DAY = 86_400_000_000  # stored times are whole microseconds since 1970, UTC
SECOND = 1_000_000
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


def system_clock() -> datetime:
    """The present time, in UTC."""
    return datetime.now(UTC)


def to_micros(moment: datetime) -> int:
    """A time as it is stored."""
    return (moment - _EPOCH) // _MICROSECOND


def from_micros(micros: int) -> datetime:
    """A stored time, in UTC."""
    return _EPOCH + timedelta(microseconds=micros)


@lru_cache(4096)  # the same memories are shown again and again
def rfc3339(micros: int) -> str:
    """A stored time as answers give it."""
    return from_micros(micros).isoformat().replace("+00:00", "Z")


@dataclass(frozen=True, slots=True)
class Principal:
    """Who is asking. It comes from a credential, never from a request field."""

    name: str
    roles: frozenset[str] = frozenset()
    teams: frozenset[str] = frozenset()
    tenant: str = DEFAULT_TENANT  # its name


class Cell(NamedTuple):
    """What a rule can say about a memory. Cells are few, so questions have exact answers."""

    scope: Scope
    classification: Classification
    kind: Kind
    source: Source


class Label(NamedTuple):
    """A memory's clear columns: its cell, and whose private or team scope it lies in."""

    scope: Scope
    classification: Classification
    kind: Kind
    source: Source
    owner: str
    team: str | None

    @property
    def cell(self) -> Cell:
        """The part that the policy sees."""
        return Cell(self.scope, self.classification, self.kind, self.source)


@dataclass(frozen=True, slots=True)
class PiiRule:
    """How one token type is found and treated: an entry of the policy's `pii` section."""

    classification: Classification
    action: PiiAction = "tokenize"
    pattern: str | None = None
    allow: tuple[str, ...] = ()


PiiRules = Mapping[str, PiiRule]

BUILT_IN_PII: PiiRules = {
    **dict.fromkeys(
        ("PERSON", "EMAIL", "PHONE", "ADDRESS", "LOCATION", "BIRTH_DATE", "ACCOUNT", "IP"),
        PiiRule("confidential"),
    ),
    **dict.fromkeys(("CARD", "IBAN", "GOV_ID"), PiiRule("restricted")),
    "SECRET": PiiRule("restricted", "drop"),
}


def tenant_name(tenant_id: str) -> str:
    """A tenant's id is its name. A name that is used again after an erasure gets `#2`, `#3`..."""
    return tenant_id.partition("#")[0]


def new_id() -> str:
    """32 hex digits, of which 72 bits are random. They sort by time, so new rows lie together."""
    return f"{time.time_ns() // 1000:014x}{os.urandom(9).hex()}"
