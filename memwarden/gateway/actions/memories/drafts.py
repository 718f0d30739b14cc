"""A version on its way to the disk, and the checks of its fields."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import orjson

from memwarden.errors import Invalid, TooLarge
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.fields import check_size
from memwarden.gateway.core.sealer import Opened
from memwarden.keyvault import Value
from memwarden.model import DAY, SECOND, Json, Label, new_id
from memwarden.policies import Decision
from memwarden.stores.content import FREE_TEXT, Content, WrittenFor
from memwarden.stores.kinds import check_fields_fit

_LONGEST_RETENTION_DAYS = 365_000
_CLOCK_SKEW = 300 * SECOND


class Predecessor(NamedTuple):
    """The version before a draft."""

    version: int
    valid_from: int


class Origin(NamedTuple):
    """The label and the subject ids of a version from which a draft takes values."""

    label: Label
    about: tuple[str, ...]


@dataclass(slots=True, repr=False)
class Draft:
    """A version that is not stored yet. Its `content` holds marks that point into `values`."""

    label: Label
    content: Content
    values: list[Value] = field(default_factory=list)
    expires_at: int | None = None
    valid_from: int | None = None  # by default, now
    previous: Opened | None = None  # the stored version that it follows
    id: str = field(default_factory=new_id)
    follows: Predecessor | None = None  # instead of `previous`: a draft in the same `store`
    backdated: bool = False  # `valid_from` may lie before that of the version before
    vectors: bytes | None = None  # of the text, if `embed` has made them already
    # The memories whose tokens were resolved in it.
    borrowed_from: set[Origin] = field(default_factory=set)
    basis: int | None = None  # the version that it builds on, or 0; by default, the one before
    written_for: WrittenFor | None = None

    @classmethod
    def after(cls, previous: Opened) -> "Draft":
        """The next version of a memory, the same so far."""
        record = previous.record
        return cls(
            record.label,
            record.content,
            list(previous.values),
            record.expires_at,
            previous=previous,
            id=record.id,
        )

    def next(self) -> "Draft":
        """The version after this one, to be stored together with it."""
        valid_from = self.valid_from or self.content.occurred_at
        earliest = 0
        if not self.backdated:
            earliest = self.since or 0
        return Draft(
            self.label,
            self.content.copy(),
            list(self.values),
            self.expires_at,
            id=self.id,
            follows=Predecessor(self.version, max(valid_from, earliest)),
        )

    def with_content_of(self, new: "Draft") -> "Draft":
        """This version, saying what `new` says. The memory keeps its age, pin and hard limit."""
        basis = None
        if new.id == self.id or new.predecessor is None:
            basis = new.builds_on
        return replace(
            self,
            basis=basis,
            label=new.label,
            content=self.content.replaced_by(new.content),
            values=list(new.values),
            expires_at=new.expires_at,
            valid_from=new.valid_from,
            vectors=None,
        )

    def changed_plainly(self, access: Access, names: Collection[str]) -> None:
        """Note a change that was no convergent edit, so that earlier edits do not undo it."""
        self.content.stamp_plain_change(names, access.now, self.version)

    @property
    def predecessor(self) -> Predecessor | None:
        """The version before this one, stored or not."""
        if self.follows is None and self.previous is not None:
            return Predecessor(self.previous.record.version, self.previous.record.valid_from)
        return self.follows

    @property
    def version(self) -> int:
        """The number that it will be stored under."""
        predecessor = self.predecessor
        if predecessor is None:
            return 1
        return predecessor.version + 1

    @property
    def builds_on(self) -> int:
        """The version whose words it may hold, or 0 if they are all new."""
        if self.basis is None:
            return self.version - 1
        return self.basis

    @property
    def since(self) -> int | None:
        """Since when the version before this one has held."""
        predecessor = self.predecessor
        if predecessor is None:
            return None
        return predecessor.valid_from

    @property
    def ends_at(self) -> int | None:
        """Its own expiry or its hard limit, whichever comes first."""
        limit = self.content.retain_until
        if limit is None:
            return self.expires_at
        if self.expires_at is None:
            return limit
        return min(self.expires_at, limit)

    def keep_at_most_until(self, moment: int | None) -> None:
        """Set a hard limit, which no later update can extend."""
        self.content.keep_at_most_until(moment)

    def apply_retention(self, decision: Decision, written_at: int) -> None:
        """Take the retention period of the rule that allowed the write as a hard limit."""
        self.keep_for(decision.retention_days, written_at)

    def keep_for(self, days: float | None, written_at: int) -> None:
        """Set a hard limit of so many days, if any."""
        if days is not None:
            days = min(days, _LONGEST_RETENTION_DAYS)
            self.keep_at_most_until(written_at + round(days * DAY))


def check_fields(access: Access, fields: Json, label: Label) -> None:
    """Raise unless the fields of a write or an update fit the size limits and the kind."""
    limit = access.settings.max_text_bytes
    check_size(fields.get("text") or "", limit, "A memory's text")
    besides_text = [fields.get(name) for name in FREE_TEXT[1:]]
    if len(orjson.dumps(besides_text)) > limit:
        raise TooLarge(
            f"A memory's metadata and other fields may take at most {limit} bytes together."
        )
    check_fields_fit(label.kind, fields)


def check_past(access: Access, name: str, moment: int | None) -> None:
    """Refuse a time in the future. The later statement wins, so no other could follow this one."""
    if moment is not None and moment > access.now + _CLOCK_SKEW:
        raise Invalid(
            f"`{name}` lies in the future. Check its offset from UTC, and this machine's clock."
        )


def check_authority(draft: Draft) -> None:
    """Refuse `authority` from any source but a verified tool."""
    if draft.content.authority and draft.label.source != "verified_tool":
        raise Invalid("Only a memory whose source is `verified_tool` may carry `authority`.")


def team_for(access: Access, scope: str, team: str | None) -> str | None:
    """The team in a label: in team scope, the one that is given or else the caller's only one."""
    if scope != "team":
        if team is not None:
            raise Invalid("`team` goes with team scope. Set `scope` to team, or leave `team` out.")
        return None
    if team is not None:
        return team
    teams = access.caller.principal.teams
    if len(teams) != 1:
        raise Invalid("Team scope needs `team`: the name of a team that this principal belongs to.")
    return next(iter(teams))
