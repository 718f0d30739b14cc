"""A version on its way to the disk: embed, seal, vault commit, then the store together with the audit entry."""

import contextlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

import orjson

from memwarden.errors import Invalid, MemwardenError, TooLarge, Unavailable
from memwarden.gateway.actions.memories.earlier_versions import redact_again
from memwarden.gateway.actions.memories.marking import compact
from memwarden.gateway.actions.memories.requests import (
    CONVERGENT,
    EXCLUSIVE,
    FREE_TEXT,
    KIND_OF,
    NEEDS,
)
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.fences import refuse_while_erasing
from memwarden.gateway.core.fields import check_size
from memwarden.gateway.core.sealer import Opened
from memwarden.keyvault import Value
from memwarden.model import DAY, SECOND, Json, Label, new_id
from memwarden.policies import Decision
from memwarden.stores import writing
from memwarden.stores.content import Content
from memwarden.stores.kinds import CONTENT_TYPES
from memwarden.stores.record import Record

_LONGEST_RETENTION_DAYS = 365_000
_CLOCK_SKEW = 300 * SECOND


@dataclass(slots=True, repr=False)
class Draft:
    """`content` holds marks that point into `values`. Its keys that start with an underscore are never shown."""

    label: Label
    content: Content
    values: list[Value] = field(default_factory=list)
    expires_at: int | None = None
    valid_from: int | None = None  # by default, now
    previous: Opened | None = None
    id: str = field(default_factory=new_id)
    follows: "tuple[int, int | None] | None" = (
        None  # version and `valid_from` of an earlier draft in the same `store`
    )
    backdated: bool = False  # `valid_from` may lie before that of the version before
    vectors: bytes | None = None  # of the text, if `embed` has made them already
    borrowed_from: set[Label] = field(
        default_factory=set
    )  # the memories whose tokens were written back into it

    def __setattr__(self, name: str, value: object) -> None:  # temporary, for untyped callers
        if name == "content" and type(value) is dict:
            value = CONTENT_TYPES[self.label.kind](value)
        object.__setattr__(self, name, value)

    @classmethod
    def after(cls, previous: Opened) -> "Draft":
        """The next version of a memory, the same so far."""
        record = previous.record
        return cls(
            record.label,
            record.content,
            [*previous.values],
            record.expires_at,
            None,
            previous,
            id=record.id,
        )

    def next(self) -> "Draft":
        """The version after this one, to be stored together with it."""
        since = max(
            self.valid_from or self.content["occurred_at"], 0 if self.backdated else self.since or 0
        )
        content, values = dict(self.content), [*self.values]
        return Draft(
            self.label, content, values, self.expires_at, id=self.id, follows=(self.version, since)
        )

    def with_content_of(self, new: "Draft") -> "Draft":
        """This version, saying what `new` says. The memory keeps its age, its pin and its hard limit."""
        kept = {name: self.content[name] for name in ("pinned",) if name in self.content}
        content = kept | new.content | {"created_at": self.content["created_at"]}
        draft = replace(self, label=new.label, content=content, values=[*new.values], vectors=None)
        draft.expires_at, draft.valid_from = new.expires_at, new.valid_from
        draft.keep_at_most_until(self.content.get("_retain_until"))
        return draft

    def changed_plainly(self, access: Access, names: Collection[str]) -> None:
        """Note a change that was no convergent edit, so that edits made before it do not undo it."""
        if stamps := {name: [access.now, "", ""] for name in CONVERGENT if name in names}:
            self.content["_stamps"] = self.content.get("_stamps", {}) | stamps
        if "tags" in names:
            self.content["_dots"] = [
                [f"v{self.version}"] for _ in self.content.get("tags") or ()
            ] or None

    @property
    def version(self) -> int:
        return 1 + (
            self.follows[0]
            if self.follows
            else self.previous.record.version
            if self.previous
            else 0
        )

    @property
    def since(self) -> int | None:
        """Since when the version before this one has held."""
        return (
            self.follows[1]
            if self.follows
            else self.previous.record.valid_from
            if self.previous
            else None
        )

    @property
    def ends_at(self) -> int | None:
        """Its own expiry or its hard limit, whichever comes first."""
        limits = self.expires_at, self.content.get("_retain_until")
        return min((moment for moment in limits if moment is not None), default=None)

    def keep_at_most_until(self, moment: int | None) -> None:
        """Set a hard limit, which no later update can extend."""
        if moment is not None:
            self.content["_retain_until"] = min(moment, self.content.get("_retain_until", moment))

    def apply_retention(self, decision: Decision, written_at: int) -> None:
        if decision.retention_days is not None:
            self.keep_at_most_until(
                written_at + round(min(decision.retention_days, _LONGEST_RETENTION_DAYS) * DAY)
            )


def check_fields(access: Access, fields: Json, label: Label) -> None:
    """The limits and the rules of shape, for the fields of a write or an update."""
    limit = access.settings.max_text_bytes
    check_size(fields.get("text") or "", limit, "A memory's text")
    if len(orjson.dumps([fields.get(name) for name in FREE_TEXT[1:]])) > limit:
        raise TooLarge(
            f"A memory's metadata and other fields may take at most {limit} bytes together."
        )
    for name, kind in KIND_OF.items():
        if fields.get(name) is not None and label.kind != kind:
            raise Invalid(
                f"`{name}` is a field of {kind} memories. Set `kind` to {kind}, or leave it out."
            )


def check_past(access: Access, name: str, moment: int | None) -> None:
    """The later statement wins, so one from the future would stay fresh, and no other could follow it."""
    if moment is not None and moment > access.now + _CLOCK_SKEW:
        raise Invalid(
            f"`{name}` lies in the future. Check its offset from UTC, and this machine's clock."
        )


def check_shape(content: Json) -> None:
    """The fields that go together, in a whole version."""
    given = {name for name, value in content.items() if value is not None}
    for name, needed in NEEDS.items():
        if name in given and (missing := [f"`{one}`" for one in needed if one not in given]):
            raise Invalid(f"`{name}` needs {' and '.join(missing)} too.")
    for one, other in EXCLUSIVE:
        if one in given and other in given:
            raise Invalid(f"A memory may have `{one}` or `{other}`, but not both.")
    if (content.get("successes") or 0) > (content.get("runs") or 0):
        raise Invalid("`successes` cannot be more than `runs`.")


def check_authority(draft: Draft) -> None:
    if draft.content.get("authority") and draft.label.source != "verified_tool":
        raise Invalid("Only a memory whose source is `verified_tool` may carry `authority`.")


def team_for(access: Access, scope: str, team: str | None) -> str | None:
    teams = access.caller.principal.teams
    if scope != "team" and team is not None:
        raise Invalid("`team` goes with team scope. Set `scope` to team, or leave `team` out.")
    if scope == "team" and team is None and len(teams) != 1:
        raise Invalid("Team scope needs `team`: the name of a team that this principal belongs to.")
    return team or next(iter(teams)) if scope == "team" else None


def store(access: Access, drafts: Sequence[Draft], *, restricted_too: bool = False) -> list[Opened]:
    """Stage the drafts as the newest versions of their memories. Their decisions must have been made.

    With `restricted_too`, the caller lifts a subject's restriction inside the transaction.
    """
    people, library = access.people, access.records
    subject_ids = {subject for draft in drafts for subject in draft.content["subjects"]}
    refuse_while_erasing(access, subject_ids)
    access.will_store(subject_ids, (value.identity for draft in drafts for value in draft.values))
    if not restricted_too:
        known = people.find_all(subject_ids).values()
        writing.check_open(people.partitions([subject.handle for subject in known]))
    embed(access, drafts)  # first, so that an embedder that fails leaves no new key behind
    subjects = people.ensure(subject_ids)
    records: list[tuple[Record, list[Value]]] = []
    before: list[Record | None] = []
    newest: dict[str, Record] = {}
    for draft in drafts:
        handles = tuple(sorted({subjects[subject].handle for subject in draft.content["subjects"]}))
        before.append(draft.previous.record if draft.previous else newest.get(draft.id))
        records.append(_record(access, draft, handles, before[-1]))
        newest[draft.id] = records[-1][0]
    sealed = library.seal(records, people.by_handle)
    discard_unless_committed(
        access, [row.key_id for row, (_, values) in zip(sealed, records, strict=True) if values]
    )
    additions = [
        writing.Addition(
            row,
            previous,
            draft.content.get("derived_from") or (),
            draft.content["state"] == "review",
        )
        for row, previous, draft in zip(sealed, before, drafts, strict=True)
    ]
    access.relies_on |= {draft.previous.key_id for draft in drafts if draft.previous}
    _redact_earlier_versions(access, drafts)
    access.stage(lambda tx: writing.add(tx, additions))
    access.entry.touched(record for record, _ in records)
    return [
        Opened(record, values, row.key_id)
        for row, (record, values) in zip(sealed, records, strict=True)
    ]


def _redact_earlier_versions(access: Access, drafts: Sequence[Draft]) -> None:
    for draft in drafts:
        if draft.previous is None:
            continue
        gained = set(draft.content["subjects"]) - set(draft.previous.record.content["subjects"])
        if gained:
            discard_unless_committed(access, redact_again(access, draft.id, gained))


def discard_unless_committed(access: Access, key_ids: list[str]) -> None:
    """Take the values of a refused write out of the vault again.

    Not after `Unavailable`, when the commit may have got through after all: the job for stray values covers that.
    """

    def discard(kind: type[BaseException] | None, *_: object) -> None:
        if (
            kind is not None
            and issubclass(kind, MemwardenError)
            and kind is not Unavailable
            and not access.committed
        ):
            with contextlib.suppress(Unavailable):
                access.vault.records.destroy(key_ids)

    if key_ids:
        access.held.push(discard)


def embed(access: Access, drafts: Sequence[Draft]) -> None:
    """Give the drafts their vectors. A text that has some already is not embedded again."""
    library = access.records
    for draft in drafts:
        before = draft.previous.record if draft.previous and draft.vectors is None else None
        if (
            before
            and before.content["text"] == draft.content["text"]
            and library.vectors_of(before) is not None
        ):
            draft.vectors = before.vectors
    if texts := list(
        dict.fromkeys(draft.content["text"] for draft in drafts if draft.vectors is None)
    ):
        vectors = dict(zip(texts, library.embed(texts), strict=True))
        for draft in drafts:
            draft.vectors = draft.vectors or vectors[draft.content["text"]]


def _record(
    access: Access, draft: Draft, handles: tuple[str, ...], before: Record | None
) -> tuple[Record, list[Value]]:
    content, values = compact(
        {name: value for name, value in draft.content.items() if value is not None}, draft.values
    )
    content["updated_at"] = access.now
    valid_from = access.now if draft.valid_from is None else min(draft.valid_from, access.now)
    if before is not None and not draft.backdated:
        valid_from = max(valid_from, before.valid_from)
    expires_at, body = draft.ends_at, orjson.dumps(content)
    record = Record(
        draft.id,
        draft.version,
        0,
        handles,
        draft.label,
        expires_at,
        valid_from,
        body,
        draft.vectors or b"",
    )
    return record, values
