"""Write memories. A single write is a batch of one, and a batch is stored whole or not at all.

1. Decide every write: build its draft, inherit from its sources, and ask the policy.
2. Answer a repeated idempotency key with what it stored before.
3. Redact each new draft and label its topics. Decide again, as either may have changed its label.
4. Place each draft: it becomes a new memory, or the next version of the one in its slot.
5. Embed, seal and stage the drafts, in `storing.store`.
6. Show what was stored, with tokens.

The pipeline then commits what was staged, in one transaction with the audit entry.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from memwarden.database import Stale
from memwarden.errors import Conflict, Denied, Invalid, NotFound, TooLarge
from memwarden.gateway.actions.memories import idempotency, quarantined
from memwarden.gateway.actions.memories.drafts import (
    Draft,
    check_authority,
    check_fields,
    check_past,
    team_for,
)
from memwarden.gateway.actions.memories.escalation import check_reveal
from memwarden.gateway.actions.memories.inheritance import (
    check_generalisation,
    derive,
    session_resolver,
)
from memwarden.gateway.actions.memories.marking import (
    Resolver,
    compact_content,
    map_free_text,
    mark,
)
from memwarden.gateway.actions.memories.placing import Placer
from memwarden.gateway.actions.memories.requests import WRITTEN_FIELDS, Batch, Remember, Write
from memwarden.gateway.actions.memories.sessions import Session
from memwarden.gateway.actions.memories.showing import View, view_for
from memwarden.gateway.actions.memories.topics import label_and_decide
from memwarden.gateway.actions.memories.visibility import fetch_all
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.registry import action
from memwarden.gateway.core.sealer import Opened
from memwarden.model import SECOND, Json, Label
from memwarden.redaction import KnownValues
from memwarden.stores import reading, writing
from memwarden.stores.content import Content
from memwarden.stores.kinds import new_content

_IDEMPOTENCY = {"Idempotency-Key": "idempotency_key"}


@action("POST /v1/memories", status=201, headers=_IDEMPOTENCY, slow=True)
def remember(access: Access, request: Remember) -> Json:
    """Store a memory. Personal data in it becomes tokens."""
    return Writer(access, [request]).write()[0]


@action("POST /v1/memories/batch", status=201, headers=_IDEMPOTENCY, slow=True)
def remember_batch(access: Access, request: Batch) -> Json:
    """Store several memories: all of them, or none.

    `repeated` counts those that an idempotency key had stored.
    """
    most = access.settings.max_batch
    if len(request.memories) > most:
        raise TooLarge(f"A batch may hold at most {most} memories. Split it.")
    writer = Writer(access, idempotency.with_batch_key(request.memories, request.idempotency_key))
    memories = []
    if request.dry_run:
        writer.dry_run()
    else:
        memories = writer.write()
    return {"memories": memories, "repeated": access.entry.facts.get("repeated", 0)}


@dataclass(slots=True, repr=False)
class _Pending:
    """One write on its way through the steps."""

    position: int
    write: Write
    draft: Draft
    key_digest: str | None
    is_repeat: bool = False
    # Its free text less the values that the policy dropped, if it dropped any.
    without_dropped: Json | None = None


class Writer:
    """The writes of one request. The numbers in comments are the steps listed above."""

    def __init__(
        self, access: Access, writes: Sequence[Write], known: Sequence[KnownValues] = ()
    ) -> None:
        """`known` are values to hide beside those that are known of the subjects."""
        self._access = access
        self._known = known
        self._writes = writes
        self._subject_ids: set[str] = set()
        for write in writes:
            self._subject_ids.update(write.subjects)
        self._views: dict[tuple[str | None, str | None], View] = {}  # by session and subject
        self._answers: dict[str, Opened] = {}  # by the digest of an idempotency key
        self._values_in_batch: dict[str, KnownValues] = defaultdict(KnownValues)  # by subject

    def write(self) -> list[Json]:
        """Stage the writes, and return the answer to each."""
        batch = self._prepare()  # 1 to 3
        self._access.locks.take(filter(None, map(self._lock_name, self._writes)))
        stored = self._store(batch)  # 4 and 5
        answers = self._show(stored)  # 6
        quarantined.stage_notices(self._access, answers)
        return answers

    def dry_run(self) -> None:
        """Raise what deciding and redacting the writes would raise, and stage nothing."""
        self._prepare()
        people = self._access.people
        handles = [subject.handle for subject in people.find_all(self._subject_ids).values()]
        writing.check_open(people.partitions(handles))
        self._access.entry.facts |= {"dry_run": True}

    def _lock_name(self, write: Write) -> str | None:
        """Writes that could want the same slot get the same name, and take turns."""
        if write.kind != "working" and not (write.key or write.entity or write.name):
            return None
        holder: str = write.scope
        if write.scope == "private":
            holder = self._access.caller.principal.name
        return "\0".join([write.kind, holder, *sorted(write.subjects)])

    def _prepare(self) -> list[_Pending]:
        access = self._access
        access.people.find_all(self._subject_ids)
        digests = [idempotency.digest_of(access, write) for write in self._writes]
        earlier = reading.replayed(access.database, set(filter(None, digests)))

        batch = []
        for position, write in enumerate(self._writes):  # 1, first, so that a refusal is quick
            with self._naming_errors(position):
                batch.append(_Pending(position, write, _decide(access, write), digests[position]))

        summaries: dict[str, str | None] = {}
        for pending in batch:
            digest = pending.key_digest
            with self._naming_errors(pending.position):
                if digest in earlier and digest not in self._answers:  # 2
                    memory_id, version, summaries[digest] = earlier[digest]
                    self._answers[digest] = idempotency.replay(access, memory_id, version)
                if digest in summaries:
                    self._check_repeat(pending, summaries[digest], self._answers.get(digest))
                    pending.is_repeat = True
                    access.entry.facts |= {"repeated": access.entry.facts.get("repeated", 0) + 1}
                    continue
                self._redact(pending)  # 3
            if len(batch) > 1:
                self._learn_values(pending.draft)
            if digest is not None:
                summaries[digest] = self._summary(pending)
        return batch

    def _redact(self, pending: _Pending) -> None:
        access = self._access
        draft = pending.draft
        resolve = self._resolver(pending)
        known = self._known_values(draft.content)
        fields = draft.content.public_fields()
        if pending.write.resolve_tokens:
            fields = map_free_text(fields, self._session(pending.write).with_exact_tokens)
        marked = mark(access, "write", fields, draft.values, known, resolve)
        draft.content = draft.content.with_fields(marked)
        if draft.content.text_is_composed:
            # Compose it again: a field's label finds values that the sentence alone does not.
            draft.content.use_composed_text()
            draft.content, draft.values = compact_content(draft.content, draft.values)
        if idempotency.has_dropped(draft.values):
            pending.without_dropped = idempotency.without_dropped(draft.content, draft.values)

        check_generalisation(draft)
        label_and_decide(access, draft)
        check_reveal(access, draft.borrowed_from, draft)
        decision = access.require_on("write", draft.label, about=draft.content.subjects)
        draft.apply_retention(decision, access.now)

    def _resolver(self, pending: _Pending) -> Resolver | None:
        if not pending.write.resolve_tokens:
            return None
        return session_resolver(self._access, pending.draft, self._session(pending.write))

    def _session(self, write: Write) -> Session:
        session = self._view(write).session
        if session is None:
            raise Invalid("`resolve_tokens` needs the `session` in which the tokens were given.")
        return session

    def _known_values(self, content: Content) -> list[KnownValues]:
        """What is known of its subjects, or of the people behind a generalisation."""
        people = self._access.people
        handles: set[str] = set()
        for source_handles in (content.source_subjects or {}).values():
            handles.update(source_handles)
        behind = people.with_handles(handles)
        known = people.known_values([*people.find_all(content.subjects).values(), *behind])
        for subject_id in content.subjects:
            if subject_id in self._values_in_batch:
                known.append(self._values_in_batch[subject_id])
        return [*known, *self._known]

    def _learn_values(self, draft: Draft) -> None:
        """A value that one write shows is also redacted in the later writes about its subjects."""
        for subject_id in draft.content.subjects:
            for value in draft.values:
                if value.spelling is not None:
                    self._values_in_batch[subject_id].add(str(value.spelling), value.type)

    def _check_repeat(self, pending: _Pending, summary: str | None, stored: Opened | None) -> None:
        """Refuse a different write under a used key. A dropped value makes no difference."""
        if summary is None or summary == self._summary(pending):
            return
        self._redact(pending)
        if summary == self._summary(pending):
            return
        if not idempotency.matches_older_summary(summary, stored, pending.without_dropped):
            raise Conflict(
                "This idempotency key was used for a different write. "
                "Use a new key for a new memory."
            )

    def _summary(self, pending: _Pending) -> str:
        return idempotency.summary_of(self._access, pending.write, pending.without_dropped)

    def _store(self, batch: Sequence[_Pending]) -> list[Opened]:
        """Stage the new writes, and return the version that answers each write of the batch."""
        new = [pending for pending in batch if not pending.is_repeat]
        placer = Placer(self._access)
        versions = {}
        for pending in new:  # 4
            write = pending.write
            with self._naming_errors(pending.position):
                versions[pending.position] = placer.place(
                    pending.draft, if_version=write.if_version, token_budget=write.token_budget
                )
        stored = placer.store()  # 5

        repeats = {}
        for pending in new:
            if pending.key_digest is not None:
                memory_id, version = versions[pending.position]
                repeats[pending.key_digest] = (memory_id, version, self._summary(pending))
                self._answers[pending.key_digest] = stored[memory_id, version]
        if repeats:
            self._access.stage(lambda tx: writing.add_repeats(tx, repeats))

        answers = []
        for pending in batch:
            if pending.key_digest is None:
                answers.append(stored[versions[pending.position]])
            else:
                answers.append(self._answers[pending.key_digest])
        return answers

    def _show(self, stored: Sequence[Opened]) -> list[Json]:
        # A subject whom this request has just given a key now has a session of their own.
        self._views = {key: view for key, view in self._views.items() if not view.newcomer}
        positions_by_view: dict[View, list[int]] = defaultdict(list)
        for position, write in enumerate(self._writes):
            positions_by_view[self._view(write)].append(position)

        own = self._only_callers_words(stored)
        shown: dict[int, Json] = {}
        for view, positions in positions_by_view.items():
            memories = [stored[position] for position in positions]
            shown.update(zip(positions, view.show(memories, echo=True, own=own), strict=True))
        self._access.entry.result_count = len({opened.record.id for opened in stored})
        return [shown[position] for position in range(len(stored))]

    def _only_callers_words(self, stored: Sequence[Opened]) -> set[str]:
        ids = set()
        mixed = set()
        for opened in stored:
            ids.add(opened.record.id)
            if idempotency.may_hold_others_words(self._access, opened.record):
                mixed.add(opened.record.id)
        return ids - mixed

    def _view(self, write: Write) -> View:
        subject_id = None
        if write.session and write.subjects:
            subject_id = write.subjects[0]
        key = (write.session, subject_id)
        if key not in self._views:
            self._views[key] = view_for(self._access, write.session, subject_id)
        return self._views[key]

    @contextmanager
    def _naming_errors(self, position: int) -> Iterator[None]:
        """Let an error say which write of a batch it is about."""
        try:
            yield
        except (Invalid, Denied, NotFound, Conflict) as error:
            if len(self._writes) == 1 or isinstance(error, Stale):
                raise
            raise type(error)(f"memories[{position}]: {error}") from None


def _decide(access: Access, write: Write) -> Draft:
    """The draft of a write that the policy allows. It is not redacted yet."""
    access.entry.kind = write.kind
    access.require_only_about("write", write.subjects)
    label = Label(
        scope=write.scope,
        classification=write.classification,
        kind=write.kind,
        source=write.source,
        owner=access.caller.principal.name,
        team=team_for(access, write.scope, write.team),
    )
    content = _content_of(access, write, label)
    draft = Draft(label, content, expires_at=write.expires_at, valid_from=write.occurred_at)
    if content.is_temporary and write.expires_at is None:
        draft.expires_at = access.now + access.settings.working_ttl_seconds * SECOND
        content.has_default_ttl = True
    if write.derived_from:
        access.require("write")
        derive(access, draft, fetch_all(access, "read", write.derived_from))
        access.require_only_about("write", draft.content.subjects)
    access.require_on("write", draft.label, about=draft.content.subjects)
    check_authority(draft)
    return draft


def _content_of(access: Access, write: Write, label: Label) -> Content:
    fields = {name: getattr(write, name) for name in WRITTEN_FIELDS}
    check_fields(access, fields, label)
    check_past(access, "occurred_at", write.occurred_at)
    if write.occurred_at is None:
        del fields["occurred_at"]

    content = new_content(write.kind, {"occurred_at": access.now})
    if write.text is None:
        fields["text"] = new_content(write.kind, fields).compose_text()
        content.text_is_composed = True
    content = content.with_fields(fields)
    if write.occurred_at is not None:
        content.utc_offset = write.occurred_at.utc_offset or None
    content.check_shape()
    content.created_at = access.now
    content.subjects = list(dict.fromkeys(write.subjects))
    content.state = "active"
    return content
