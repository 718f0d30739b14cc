"""`store`, which every new version goes through."""

import contextlib
from collections.abc import Mapping, Sequence

from memwarden.errors import MemwardenError, Unavailable
from memwarden.gateway.actions.memories import quarantined
from memwarden.gateway.actions.memories.drafts import Draft
from memwarden.gateway.actions.memories.earlier_versions import redact_again
from memwarden.gateway.actions.memories.marking import compact_content
from memwarden.gateway.actions.memories.topics import label_draft
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.fences import refuse_while_erasing
from memwarden.gateway.core.language_advice import note_languages
from memwarden.gateway.core.sealer import Opened
from memwarden.keyvault import Subject, Value
from memwarden.stores import writing
from memwarden.stores.record import Record
from memwarden.stores.working import WorkingContent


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
