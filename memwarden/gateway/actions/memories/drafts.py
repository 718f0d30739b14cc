"""A version on its way to the disk, and `store`, which every new version goes through."""

import contextlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import orjson

from memwarden.errors import Invalid, MemwardenError, TooLarge, Unavailable
from memwarden.gateway.actions.memories import quarantined
from memwarden.gateway.actions.memories.earlier_versions import redact_again
from memwarden.gateway.actions.memories.marking import compact_content
from memwarden.gateway.actions.memories.topics import label_draft
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.fences import refuse_while_erasing
from memwarden.gateway.core.fields import check_size
from memwarden.gateway.core.language_advice import note_languages
from memwarden.gateway.core.sealer import Opened
from memwarden.keyvault import Subject, Value
from memwarden.model import DAY, SECOND, Json, Label, new_id
from memwarden.policies import Decision
from memwarden.stores import writing
from memwarden.stores.content import FREE_TEXT, Content, WrittenFor
from memwarden.stores.kinds import check_fields_fit
from memwarden.stores.record import Record
from memwarden.stores.working import WorkingContent

_LONGEST_RETENTION_DAYS = 365_000
_CLOCK_SKEW = 300 * SECOND


class Predecessor(NamedTuple):
    """The version before a draft."""

    version: int
    valid_from: int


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
    # The labels of the memories whose tokens were resolved in it.
    borrowed_from: set[Label] = field(default_factory=set)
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


def store(access: Access, drafts: Sequence[Draft], *, restricted_too: bool = False) -> list[Opened]:
    """Stage decided, redacted drafts as the newest versions of their memories.

    1. Refuse if a subject is restricted or being erased. The commit checks that again.
    2. Embed the marked texts, and label their topics. A failure thus leaves no new key behind.
    3. Give each new subject a key.
    4. Seal each record under its subjects' keys. Its values are committed to the vault here.
    5. Stage the sealed rows. They become durable with the audit entry, or not at all.

    With `restricted_too`, the caller lifts a subject's restriction inside the transaction.
    """
    people = access.people
    subject_ids: set[str] = set()
    identities: list[str] = []
    for draft in drafts:
        subject_ids.update(draft.content.subjects)
        identities.extend(value.identity for value in draft.values)
    refuse_while_erasing(access, subject_ids)  # 1
    access.will_store(subject_ids, identities)
    if not restricted_too:
        handles = [subject.handle for subject in people.find_all(subject_ids).values()]
        writing.check_open(people.partitions(handles))

    embed(access, drafts)  # 2
    for draft in drafts:
        label_draft(access, draft)
        _plan_episode(access, draft)
    subjects = people.ensure(subject_ids)  # 3

    records: list[tuple[Record, list[Value]]] = []
    predecessors: list[Record | None] = []
    newest: dict[str, Record] = {}
    for draft in drafts:
        before = newest.get(draft.id)
        if draft.previous is not None:
            before = draft.previous.record
            access.relies_on.add(draft.previous.key_id)
        record, values = _record_of(access, draft, subjects, before)
        records.append((record, values))
        predecessors.append(before)
        newest[draft.id] = record
    rows = access.records.seal(records, people.by_handle)  # 4

    stored = []
    additions = []
    for draft, before, (record, values), row in zip(
        drafts, predecessors, records, rows, strict=True
    ):
        stored.append(Opened(record, values, row.key_id))
        in_review = draft.content.state == "review"
        sources = draft.content.derived_from
        additions.append(writing.Addition(row, before, sources, in_review, draft.builds_on))
    discard_unless_committed(access, [opened.key_id for opened in stored if opened.values])
    _redact_earlier_versions(access, drafts)
    access.stage(lambda tx: quarantined.add(access, additions, tx))  # 5
    if any(addition.previous is None for addition in additions):
        access.stage_quota_check()
    note_languages(access, [draft.content.text for draft in drafts])
    access.entry.touched(opened.record for opened in stored)
    return stored


def embed(access: Access, drafts: Sequence[Draft]) -> None:
    """Give the drafts their vectors. A text that has some already is not embedded again."""
    by_text: dict[str, list[Draft]] = {}
    for draft in drafts:
        if draft.vectors is None:
            draft.vectors = _vectors_of_previous(access, draft)
        if draft.vectors is None:
            by_text.setdefault(draft.content.text, []).append(draft)
    if not by_text:
        return
    for text, vectors in zip(by_text, access.embed(list(by_text)), strict=True):
        for draft in by_text[text]:
            draft.vectors = vectors


def discard_unless_committed(access: Access, key_ids: list[str]) -> None:
    """Take the values of a refused write out of the vault again.

    Not after `Unavailable`, when the commit may have got through after all. The job for stray
    values covers that case.
    """

    def discard(error_type: type[BaseException] | None, *_: object) -> None:
        if error_type is None or error_type is Unavailable or access.committed:
            return
        if issubclass(error_type, MemwardenError):
            with contextlib.suppress(Unavailable):
                access.vault.records.destroy(key_ids)

    if key_ids:
        access.held.push(discard)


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


def _plan_episode(access: Access, draft: Draft) -> None:
    """Decide now whether a turn may become an episode: its writer is gone when its time is up."""
    content = draft.content
    if not isinstance(content, WorkingContent):
        return
    if not (content.keep_as_episode and content.has_default_ttl):
        content.episode_plan = None
        return
    if access.caller.built_in and draft.previous is not None:
        return  # the writer's rights count, and not a job's
    label = draft.label._replace(kind="episodic")
    decision = access.decide("write", label, about=content.subjects)
    content.episode_plan = None
    if decision.allowed:
        content.episode_plan = {"retention_days": decision.retention_days}


def _vectors_of_previous(access: Access, draft: Draft) -> bytes | None:
    """The previous version's vectors, if its text and the embedder are still the same."""
    if draft.previous is None:
        return None
    before = draft.previous.record
    if before.content.text != draft.content.text or access.records.vectors_of(before) is None:
        return None
    return before.vectors


def _record_of(
    access: Access, draft: Draft, subjects: Mapping[str, Subject], before: Record | None
) -> tuple[Record, list[Value]]:
    content, values = compact_content(draft.content, draft.values)
    content.updated_at = access.now
    if draft.written_for != "quarantine":  # a copy keeps its author
        content.author = access.caller.principal.name
    content.basis = draft.basis
    content.written_for = draft.written_for
    valid_from = access.now
    if draft.valid_from is not None:
        valid_from = min(draft.valid_from, access.now)
    if before is not None and not draft.backdated:
        valid_from = max(valid_from, before.valid_from)
    handles = {subjects[subject_id].handle for subject_id in content.subjects}
    record = Record(
        id=draft.id,
        version=draft.version,
        revision=0,
        subjects=tuple(sorted(handles)),
        label=draft.label,
        expires_at=draft.ends_at,
        valid_from=valid_from,
        body=content.to_bytes(),
        vectors=draft.vectors or b"",
    )
    return record, values


def _redact_earlier_versions(access: Access, drafts: Sequence[Draft]) -> None:
    for draft in drafts:
        if draft.previous is None:
            continue
        gained = set(draft.content.subjects) - set(draft.previous.record.content.subjects)
        if gained:
            discard_unless_committed(access, redact_again(access, draft.id, gained))
