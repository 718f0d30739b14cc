"""A framework's own state, such as a LangGraph checkpoint, which must come back exactly.

Invariants:
- An entry is a private record in the state `saved`. So holds, restrictions, retention, exports,
  backups and erasure treat it as any memory, and no search, list, context or upkeep sees it.
- It is sealed, and not redacted. Only the credential that saved it can read it, and only here.
- An erasure of mentions cuts an entry's `strings`. It does not look inside `data`.
- A thread is about one subject. A digest of its name points to its newest entry, so that it can
  be found by its name alone, and the pointer goes with that entry.
"""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from memwarden.database import Transaction
from memwarden.errors import Conflict, Invalid
from memwarden.gateway.actions.memories import shredding
from memwarden.gateway.actions.memories.drafts import Draft
from memwarden.gateway.actions.memories.gathering import everything, select
from memwarden.gateway.actions.memories.idempotency import key_digest
from memwarden.gateway.actions.memories.requests import LongName, Shown
from memwarden.gateway.actions.memories.storing import store
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.fields import Base64, Fields, Name, Request, Time
from memwarden.gateway.core.registry import action
from memwarden.gateway.core.sealer import Opened
from memwarden.model import Classification, Json, Label, Operation
from memwarden.policies import MEMORY
from memwarden.redaction import tokens
from memwarden.stores import reading, writing
from memwarden.stores.kinds import new_content

MOST_ENTRIES = 10_000


class Entry(Fields):
    key: LongName
    strings: list[str] = Field(default_factory=list, fail_fast=True)
    """Its text, in which an erasure finds mentions, and which an export shows."""
    data: Base64 = ""
    """The rest of it, in base64."""
    replace: bool = True
    """False keeps an entry that has this key already."""


class Thread(Request):
    thread: LongName
    subject: Name | None = None
    """Whom the thread is about. It is needed only to begin one."""


class Save(Thread):
    entries: list[Entry] = Field(min_length=1, max_length=MOST_ENTRIES, fail_fast=True)
    classification: Classification = "internal"
    expires_at: Time | None = None


class Load(Thread):
    prefix: Annotated[str, Field(max_length=2048)] = ""
    """Only the entries whose key begins with this."""
    keys_only: bool = False


class Discard(Thread):
    keys: Annotated[list[LongName], Field(fail_fast=True)] | None = None
    """Default: the whole thread."""


@action("POST /v1/states", status=201, slow=True)
def save_state(access: Access, request: Save) -> Json:
    """Keep entries of a framework's thread exactly: sealed, not redacted, and never searched."""
    access.require("write", about=request.subject)
    subject = _subject_of(access, request)
    if subject is None:
        raise Invalid("This thread is new, or has been erased, so it needs a `subject`.")
    access.require_only_about("write", [subject])
    owner = access.caller.principal.name
    label = Label("private", request.classification, "episodic", "user", owner, None)
    decision = access.require_on("write", label, about=[subject], short_term=True)

    stored = _by_key(_entries(access, request, subject))
    drafts = {}
    for entry in request.entries:
        if not entry.replace and (entry.key in stored or entry.key in drafts):
            continue
        draft = _draft(access, request, subject, label, entry)
        if entry.key in stored:
            draft = Draft.after(stored[entry.key]).with_content_of(draft)
        draft.apply_retention(decision, access.now)
        drafts[entry.key] = draft
    if drafts:
        _point_to(access, request, store(access, list(drafts.values()))[-1])
    return {"saved": len(drafts)}


@action("POST /v1/states/list", slow=True)
def load_state(access: Access, request: Load) -> Json:
    """The entries that this credential saved in a thread, in the order of their keys."""
    access.require("read", about=request.subject)
    subject = _subject_of(access, request)
    if subject is not None:
        _refuse_if_closed(access, subject)
    entries: list[Json] = []
    for key, opened in sorted(_by_key(_entries(access, request, subject)).items()):
        if not key.startswith(request.prefix):
            continue
        _decide(access, "read", opened)
        if request.keys_only:
            entries.append({"key": key})
            continue
        access.entry.show([opened.record], values=True)
        content = opened.record.content
        strings = [opened.spelled(marked) for marked in content.metadata["strings"]]
        entries.append({"key": key, "strings": strings, "data": content.saved_data})
    access.entry.result_count = len(entries)
    return {"subject": subject, "entries": entries}


@action("POST /v1/states/delete", slow=True)
def delete_state(access: Access, request: Discard) -> Json:
    """Shred a thread, or some of its entries."""
    access.require("delete", about=request.subject)
    keys = set(request.keys or ())
    to_delete = []
    left = []
    for opened in _entries(access, request, _subject_of(access, request)):
        if request.keys is None or opened.record.content.key in keys:
            _decide(access, "delete", opened)
            to_delete.append(opened.record.id)
        else:
            left.append(opened)
    if to_delete:
        shredding.shred(access, to_delete)
        if left:
            _point_to(access, request, left[-1])
        access.commit()
        access.clear_destroyed_keys()
    return {"deleted": len(to_delete)}


def _decide(access: Access, operation: Operation, opened: Opened) -> None:
    access.require_on(operation, opened.record.label, opened.record.subjects, short_term=True)
    access.relies_on.add(opened.key_id)
    access.entry.touched([opened.record])


def _refuse_if_closed(access: Access, subject: str) -> None:
    """A thread that a choice has closed must not pass for a new, empty one."""
    closed = access.closed_purposes(about=[subject]) - {MEMORY}
    if closed and not access.rights("read", closed).any.allowed:
        label = Label("private", "internal", "episodic", "user", access.caller.principal.name, None)
        access.require_on("read", label, about=[subject], short_term=True)


def _digest(access: Access, request: Thread) -> str:
    caller = access.caller
    name = f"\0thread\0{request.thread}"
    return key_digest(access.vault, caller.principal.name, caller.subject, name)


def _subject_of(access: Access, request: Thread) -> str | None:
    """Whom a thread is about. For one that has no entries, it is whom the caller says."""
    digest = _digest(access, request)
    pointed_to = [found[0] for found in reading.replayed(access.database, {digest}).values()]
    for opened in access.records.current(pointed_to).values():
        content = opened.record.content
        if content.state != "saved":
            break
        if opened.withheld or access.people.closed(opened.record.subjects):
            raise Conflict(
                "This thread's subject is restricted, or is being erased, or its writer is "
                "quarantined."
            )
        if request.subject not in (None, content.subjects[0]):
            raise Conflict("This thread is about someone else. Give each person their own thread.")
        return content.subjects[0]
    return request.subject or access.caller.subject


def _entries(access: Access, request: Thread, subject: str | None) -> list[Opened]:
    """Oldest first."""
    if subject is None:
        return []
    selected = select(
        access,
        Shown(session=_digest(access, request)),
        state="saved",
        subject=subject,
        only_session=True,
    )
    return sorted(everything(selected), key=lambda opened: opened.record.id)


def _by_key(entries: Sequence[Opened]) -> dict[str, Opened]:
    """Where two requests added one key at the same moment, the later entry counts."""
    return {opened.record.content.key or "": opened for opened in entries}


def _draft(access: Access, request: Save, subject: str, label: Label, entry: Entry) -> Draft:
    content = new_content(label.kind, {"text": "The saved state of a conversation"})
    content.subjects = [subject]
    content.state = "saved"
    content.importance = 0
    content.occurred_at = access.now
    content.created_at = access.now
    content.session = _digest(access, request)
    content.task = request.thread
    content.key = entry.key
    content.metadata = {
        "strings": [text.replace(tokens.OPEN, tokens.TYPED_OPEN) for text in entry.strings]
    }
    content.saved_data = entry.data
    return Draft(label, content, expires_at=request.expires_at)


def _point_to(access: Access, request: Thread, entry: Opened) -> None:
    digest = _digest(access, request)

    def point(tx: Transaction) -> None:
        writing.move_repeat(tx, digest, entry.record.id, entry.record.version)

    access.stage(point)
