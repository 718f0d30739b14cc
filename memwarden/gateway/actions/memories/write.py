"""Write memories: decide, redact, then `store`, which embeds, seals and commits them with their audit entry."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager

import orjson

from memwarden.database import Stale
from memwarden.errors import Conflict, Denied, Invalid, NotFound, TooLarge
from memwarden.gateway.actions.memories.drafts import (
    Draft,
    check_authority,
    check_fields,
    check_past,
    check_shape,
    team_for,
)
from memwarden.gateway.actions.memories.escalation import check_reveal
from memwarden.gateway.actions.memories.idempotency import has_dropped, key_digest, without_dropped
from memwarden.gateway.actions.memories.inheritance import (
    check_generalisation,
    derive,
    written_back,
)
from memwarden.gateway.actions.memories.kinds.guards import queue
from memwarden.gateway.actions.memories.kinds.placing import Placer
from memwarden.gateway.actions.memories.kinds.wording import compose
from memwarden.gateway.actions.memories.marking import compact, mark
from memwarden.gateway.actions.memories.requests import FREE_TEXT, Batch, Content, Remember, Write
from memwarden.gateway.actions.memories.showing import View, view_for
from memwarden.gateway.actions.memories.visibility import fetch_all, why_hidden
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.registry import action
from memwarden.gateway.core.sealer import Opened
from memwarden.model import SECOND, Json, Label
from memwarden.redaction import KnownValues
from memwarden.stores import reading, writing

_IDEMPOTENCY = {"Idempotency-Key": "idempotency_key"}
_CONTENT = {*Content.model_fields, "text", "subjects", "importance", "session"} - {
    "team",
    "expires_at",
}
_CONTENT |= {"key", "many_valued", "evidence_count", "runs", "successes", "token_count"}
_REDACTED = "2:"  # opens the summary of a write from which a value was dropped
_REUSED = "This idempotency key was used for a different write. Use a new key for a new memory."


@action("POST /v1/memories", status=201, headers=_IDEMPOTENCY, slow=True)
def remember(access: Access, request: Remember) -> Json:
    """Store a memory. Personal data in it becomes tokens."""
    return Writer(access).write([request])[0]


@action("POST /v1/memories/batch", status=201, headers=_IDEMPOTENCY, slow=True)
def remember_batch(access: Access, request: Batch) -> Json:
    """Store several memories: all of them, or none. `repeated` counts those that an idempotency key had stored."""
    if len(request.memories) > (most := access.settings.max_batch):
        raise TooLarge(f"A batch may hold at most {most} memories. Split it.")
    writes = request.memories
    if request.idempotency_key is not None:
        keys = (f"{request.idempotency_key}\0{at}" for at in range(len(writes)))
        writes = [
            w.model_copy(update={"idempotency_key": w.idempotency_key or next(keys)})
            for w in writes
        ]
    memories = []
    if request.dry_run:
        Writer(access).rehearse(writes)
    else:
        memories = Writer(access).write(writes)
    return {"memories": memories, "repeated": access.entry.facts.get("repeated", 0)}


class Writer:
    """The writes of one request."""

    def __init__(self, access: Access) -> None:
        self._access = access
        self._views: dict[tuple[str | None, str | None], View] = {}
        self._redacted: dict[
            int, Json
        ] = {}  # by position: the free text of writes that lost a value
        self._seen: dict[str, KnownValues] = defaultdict(
            KnownValues
        )  # by subject: values met earlier in this batch

    def write(self, writes: Sequence[Write]) -> list[Json]:
        access = self._access
        queue(access, filter(None, map(self._contested, writes)))
        digests, answers, drafts = self._prepare(writes)
        placer, versions = Placer(access), {}
        for at, draft in drafts.items():
            with _naming(at, writes):
                versions[at] = placer.place(
                    draft, if_version=writes[at].if_version, token_budget=writes[at].token_budget
                )
        stored = placer.store()
        if first := {digest: at for at in drafts if (digest := digests[at]) is not None}:
            repeats = {
                digest: (*versions[at], self._summary(at, writes[at]))
                for digest, at in first.items()
            }
            access.stage(lambda tx: writing.add_repeats(tx, repeats))
        answers |= {digest: stored[versions[at]] for digest, at in first.items()}
        return self._show(
            writes,
            [answers[key] if key else stored[versions[at]] for at, key in enumerate(digests)],
        )

    def rehearse(self, writes: Sequence[Write]) -> None:
        """Raise what deciding and redacting the writes would raise."""
        self._prepare(writes)
        named = self._access.people.find_all(
            {subject for write in writes for subject in write.subjects}
        )
        writing.check_open(
            self._access.people.partitions([subject.handle for subject in named.values()])
        )
        self._access.entry.facts |= {"dry_run": True}

    def _prepare(
        self, writes: Sequence[Write]
    ) -> tuple[list[str | None], dict[str, Opened], dict[int, Draft]]:
        """Each write's idempotency digest, the answers to those seen before, and by position the new writes."""
        access = self._access
        access.people.find_all({subject for write in writes for subject in write.subjects})
        digests = [self._idempotency(write) for write in writes]
        replayed = reading.replayed(access.database, set(filter(None, digests)))
        answers: dict[str, Opened] = {}
        drafts: dict[int, Draft] = {}
        summaries: dict[str, str | None] = {}
        decided = []
        for at, write in enumerate(
            writes
        ):  # all before any is redacted, so that a refusal is quick
            with _naming(at, writes):
                decided.append(self._decide(write))
        for at, (write, digest, draft) in enumerate(zip(writes, digests, decided, strict=True)):
            with _naming(at, writes):
                if digest in replayed and digest not in answers:
                    memory_id, version, summaries[digest] = replayed[digest]
                    answers[digest] = self._replay(memory_id, version)
                if digest in summaries:
                    self._check_repeat(at, write, draft, summaries[digest], answers.get(digest))
                    access.entry.facts |= {"repeated": access.entry.facts.get("repeated", 0) + 1}
                    continue
                self._redact(at, write, draft, remember_values=len(writes) > 1)
            if digest is not None:
                summaries[digest] = self._summary(at, write)
            drafts[at] = draft
        return digests, answers, drafts

    def _contested(self, write: Write) -> Hashable:
        """What a write may have to share with another at the same moment."""
        if write.kind != "working" and not (write.key or write.entity or write.name):
            return None
        holder = self._access.caller.principal.name if write.scope == "private" else write.scope
        return write.kind, holder, *sorted(write.subjects)

    def _decide(self, write: Write) -> Draft:
        access = self._access
        access.entry.kind = write.kind
        access.require_only_about("write", write.subjects)
        team = team_for(access, write.scope, write.team)
        label = Label(
            write.scope,
            write.classification,
            write.kind,
            write.source,
            access.caller.principal.name,
            team,
        )
        content = {name: value for name in _CONTENT if (value := getattr(write, name)) is not None}
        check_fields(access, content, label)
        check_past(access, "occurred_at", write.occurred_at)
        check_shape(content)
        if write.text is None:
            content |= {"text": compose(content), "_composed": True}
        content = {
            "occurred_at": access.now,
            **dict(sorted(content.items())),
            "created_at": access.now,
        }
        content |= {"subjects": list(dict.fromkeys(write.subjects)), "state": "active"}
        draft = Draft(label, content, expires_at=write.expires_at, valid_from=write.occurred_at)
        if write.kind == "working" and write.expires_at is None:
            draft.expires_at = access.now + access.settings.working_ttl_seconds * SECOND
            draft.content.has_default_ttl = True
        if write.derived_from:
            access.require("write")
            derive(access, draft, fetch_all(access, "read", write.derived_from))
            access.require_only_about("write", draft.content["subjects"])
        access.require_on("write", draft.label)
        check_authority(draft)
        return draft

    def _redact(self, at: int, write: Write, draft: Draft, *, remember_values: bool) -> None:
        access, resolve = self._access, None
        if write.resolve_tokens:
            if write.session is None:
                raise Invalid(
                    "`resolve_tokens` needs the `session` in which the tokens were given."
                )
            if (session := self._view(write).session) is not None:
                resolve = written_back(access, draft, session)
        about = draft.content["subjects"]
        people = access.people.with_handles(
            {h for handles in draft.content.get("_people", {}).values() for h in handles}
        )
        known = access.people.known_values([*access.people.find_all(about).values(), *people])
        known += [self._seen[subject] for subject in about if subject in self._seen]
        draft.content = mark(access, "write", draft.content, draft.values, known, resolve)
        if (
            "_composed" in draft.content
        ):  # again: a field's label finds values that the sentence alone does not
            draft.content, draft.values = compact(
                draft.content | {"text": compose(draft.content)}, draft.values
            )
        if has_dropped(draft.values):
            self._redacted[at] = without_dropped(draft.content, draft.values)
        check_generalisation(draft)
        check_reveal(access, draft.borrowed_from, draft.label)
        # Decided again: a token that was written back may have raised the classification.
        draft.apply_retention(access.require_on("write", draft.label), access.now)
        for subject in about if remember_values else ():
            for value in draft.values:
                if value.spelling is not None:
                    self._seen[subject].add(str(value.spelling), value.type)

    def _replay(self, memory_id: str, version: int) -> Opened:
        """The version that this very write was answered with before."""
        access = self._access
        newest = access.records.current([memory_id]).get(memory_id)
        row = reading.version(access.database, memory_id, version)
        opened = access.records.open([row] if row else [])
        about = {handle for one in (newest, *opened) if one for handle in one.record.subjects}
        if newest is None or not opened or newest.withheld or access.people.closed(about):
            raise Conflict(
                "The memory that this idempotency key stored is restricted, or is being erased."
            )
        if (
            version > 1 or opened[0].record.label.owner != access.caller.principal.name
        ):  # not the caller's words alone
            if why_hidden(access, newest):
                raise Conflict(
                    "The memory that this idempotency key stored has expired, or waits for review."
                )
            access.require_on("read", newest.record.label, newest.record.subjects)
        return opened[0]

    def _idempotency(self, write: Write) -> str | None:
        caller = self._access.caller
        if write.idempotency_key is None:
            return None
        return key_digest(
            self._access.vault, caller.principal.name, caller.subject, write.idempotency_key
        )

    def _check_repeat(
        self, at: int, write: Write, draft: Draft, summary: str | None, stored: Opened | None
    ) -> None:
        """Refuse a different write under a used key. A dropped value makes no difference."""
        if summary in (None, self._summary(at, write)):
            return
        self._redact(at, write, draft, remember_values=False)
        if summary == self._summary(at, write):
            return
        if stored is None or at not in self._redacted or str(summary).startswith(_REDACTED):
            raise Conflict(_REUSED)
        # An older summary covers the dropped value, so the memory itself must decide.
        if self._redacted[at] != without_dropped(stored.record.content, stored.values):
            raise Conflict(_REUSED)

    def _summary(self, at: int, write: Write) -> str:
        """A digest of a write, without the values that the policy dropped from it."""
        fields = {name: getattr(write, name) for name in Write.model_fields}
        if at not in self._redacted:
            return self._digest(write, fields)
        redacted = self._redacted[at]
        fields |= {name: redacted.get(name) for name in FREE_TEXT if name in fields}
        return _REDACTED + self._digest(write, fields)

    def _digest(self, write: Write, fields: Json) -> str:
        """Keyed by the subject, so that no guess at the request can be tested after their erasure."""
        given = {
            name: value
            for name, value in fields.items()
            if value != Write.model_fields[name].default
        }
        request = orjson.dumps(given, option=orjson.OPT_SORT_KEYS)
        subject = self._access.people.find(write.subjects[0]) if write.subjects else None
        if subject is None:
            return self._access.vault.fingerprint("request", request.decode())
        return subject.digest("request", request)

    def _view(self, write: Write) -> View:
        key = (write.session, next(iter(write.subjects), None) if write.session else None)
        if key not in self._views:
            self._views[key] = view_for(self._access, *key)
        return self._views[key]

    def _show(self, writes: Sequence[Write], stored: Sequence[Opened]) -> list[Json]:
        # A subject whom this request has just given a key now has a session of their own.
        self._views = {key: view for key, view in self._views.items() if not view.newcomer}
        places: dict[View, list[int]] = defaultdict(list)
        for at, write in enumerate(writes):
            places[self._view(write)].append(at)
        shown: dict[int, Json] = {}
        own = self._own_words(stored)
        for view, group in places.items():
            answers = view.show([stored[at] for at in group], echo=True, own=own)
            shown.update(zip(group, answers, strict=True))
        self._access.entry.result_count = len({opened.record.id for opened in stored})
        return [shown[at] for at in range(len(writes))]

    def _own_words(self, stored: Sequence[Opened]) -> set[str]:
        """The ids of the memories that this caller began. A later version may hold others' words."""
        name = self._access.caller.principal.name
        records = [opened.record for opened in stored]
        mixed = {one.id for one in records if one.version > 1 or one.label.owner != name}
        return {one.id for one in records} - mixed


@contextmanager
def _naming(at: int, writes: Sequence[Write]) -> Iterator[None]:
    """Let an error say which write of a batch it is about."""
    try:
        yield
    except (Invalid, Denied, NotFound, Conflict) as error:
        if len(writes) == 1 or isinstance(error, Stale):
            raise
        raise type(error)(f"memories[{at}]: {error}") from None
