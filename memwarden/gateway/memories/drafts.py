"""A version on its way to the disk: embed, seal, vault commit, then the store together with the audit entry."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, field

import orjson

from memwarden.errors import Invalid, MemwardenError, TooLarge, Unavailable
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.fields import check_size
from memwarden.gateway.core.library import Opened
from memwarden.gateway.memories.marking import compact
from memwarden.gateway.memories.requests import FREE_TEXT, KIND_OF
from memwarden.keyvault import Value
from memwarden.model import DAY, Json, Label, new_id
from memwarden.policies import Decision
from memwarden.stores import writing
from memwarden.stores.record import Record

_LONGEST_RETENTION_DAYS = 365_000


@dataclass(slots=True, repr=False)
class Draft:
    """`content` holds marks that point into `values`. Its keys that start with an underscore are never shown."""

    label: Label
    content: Json
    values: list[Value] = field(default_factory=list)
    expires_at: int | None = None
    valid_from: int | None = None  # by default, now
    previous: Opened | None = None
    idempotency: str | None = None
    id: str = field(default_factory=new_id)

    @classmethod
    def after(cls, previous: Opened) -> "Draft":
        """The next version of a memory, the same so far."""
        record = previous.record
        return cls(record.label, record.content, [*previous.values], record.expires_at, None, previous, id=record.id)

    def keep_at_most_until(self, moment: int | None) -> None:
        """Set a hard limit, which no later update can extend."""
        if moment is not None:
            self.content["_retain_until"] = min(moment, self.content.get("_retain_until", moment))

    def apply_retention(self, decision: Decision, written_at: int) -> None:
        if decision.retention_days is not None:
            self.keep_at_most_until(written_at + round(min(decision.retention_days, _LONGEST_RETENTION_DAYS) * DAY))


def check_fields(access: Access, fields: Json, label: Label) -> None:
    """The limits and the rules of shape, for the fields of a write or an update."""
    limit = access.parts.settings.max_text_bytes
    check_size(fields.get("text") or "", limit, "A memory's text")
    if len(orjson.dumps([fields.get(name) for name in FREE_TEXT[1:]])) > limit:
        raise TooLarge(f"A memory's metadata and other fields may take at most {limit} bytes together.")
    for name, kind in KIND_OF.items():
        if fields.get(name) is not None and label.kind != kind:
            raise Invalid(f"`{name}` is a field of {kind} memories. Set `kind` to {kind}, or leave it out.")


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


def store(access: Access, drafts: Sequence[Draft]) -> list[Opened]:
    """Stage the drafts as the newest versions of their memories. Their decisions must have been made."""
    people, library = access.people, access.parts.library
    subjects = people.ensure({subject for draft in drafts for subject in draft.content["subjects"]})
    writing.check_open(people.partitions([subject.handle for subject in subjects.values()]))
    vectors = _vectors(access, drafts)
    records = []
    for draft, vector in zip(drafts, vectors, strict=True):
        handles = tuple(sorted({subjects[subject].handle for subject in draft.content["subjects"]}))
        records.append(_record(access, draft, handles, vector))
    sealed = library.seal(records, people.by_handle)
    discard_unless_committed(access, [row.key_id for row, (_, values) in zip(sealed, records, strict=True) if values])
    additions = [
        writing.Addition(
            row,
            draft.previous.record if draft.previous else None,
            draft.content.get("derived_from") or (),
            draft.idempotency,
            draft.content["state"] == "review",
        )
        for row, draft in zip(sealed, drafts, strict=True)
    ]
    access.relies_on |= {draft.previous.key_id for draft in drafts if draft.previous}
    access.stage(lambda tx: writing.add(tx, additions))
    access.trail.touched(record for record, _ in records)
    return [Opened(record, values, row.key_id) for row, (record, values) in zip(sealed, records, strict=True)]


def discard_unless_committed(access: Access, key_ids: list[str]) -> None:
    """Take the values of a refused write out of the vault again.

    Not after `Unavailable`, when the commit may have got through after all: the job for stray values covers that.
    """

    def discard(kind: type[BaseException] | None, *_: object) -> None:
        if kind is not None and issubclass(kind, MemwardenError) and kind is not Unavailable and not access.committed:
            with contextlib.suppress(Unavailable):
                access.parts.vault.records.destroy(key_ids)

    if key_ids:
        access.held.push(discard)


def _vectors(access: Access, drafts: Sequence[Draft]) -> list[bytes]:
    library = access.parts.library
    vectors: dict[int, bytes] = {}
    for at, draft in enumerate(drafts):
        before = draft.previous.record if draft.previous else None
        if before and before.content["text"] == draft.content["text"] and library.vectors_of(before) is not None:
            vectors[at] = before.vectors
    if fresh := [at for at in range(len(drafts)) if at not in vectors]:
        vectors.update(zip(fresh, library.embed([drafts[at].content["text"] for at in fresh]), strict=True))
    return [vectors[at] for at in range(len(drafts))]


def _record(access: Access, draft: Draft, handles: tuple[str, ...], vectors: bytes) -> tuple[Record, list[Value]]:
    content, values = compact({name: value for name, value in draft.content.items() if value is not None}, draft.values)
    content["updated_at"] = access.now
    limits = [moment for moment in (draft.expires_at, content.get("_retain_until")) if moment is not None]
    valid_from = access.now if draft.valid_from is None else min(draft.valid_from, access.now)
    version = 1
    if draft.previous is not None:
        version, valid_from = draft.previous.record.version + 1, max(valid_from, draft.previous.record.valid_from)
    body = orjson.dumps(content)
    record = Record(draft.id, version, 0, handles, draft.label, min(limits, default=None), valid_from, body, vectors)
    return record, values
