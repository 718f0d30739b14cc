"""Memories as a response shows them, and the place where the caller is recorded as their reader.

Marks become numbered tokens, or values where the policy allows a reveal.
"""

import contextlib
import re
from collections.abc import Container, Sequence
from datetime import datetime
from functools import partial
from typing import Any

from memwarden.client import written_tokens
from memwarden.gateway.actions.memories.marking import free_text, map_free_text, whole_mark_slot
from memwarden.gateway.actions.memories.sessions import Session
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.sealer import Opened
from memwarden.keyvault import Subject, Value
from memwarden.model import DAY, Json, Label, rfc3339, to_micros
from memwarden.redaction import tokens
from memwarden.redaction.tokens import Numbering
from memwarden.stores.record import Record

_MARK_BYTES = tokens.OPEN.encode()
_MAY_HOLD_TOKEN = re.compile(rb"(?:_|%5[Ff])[0-9]+[ \\]*(?:\}|%7[Dd])")
_STORED_AS_TEXT = (
    "The tokens under `unresolved` were stored as plain text, and will never be revealed. To store "
    "their values, write again with `resolve_tokens` and the `session` that gave them."
)


class View:
    """The tokens of one response. With a `session`, their numbers also hold across responses."""

    def __init__(
        self,
        access: Access,
        *,
        reveal: bool = False,
        session: str | None = None,
        subject: Subject | None = None,
        newcomer: bool = False,
    ) -> None:
        self._access = access
        self._reveal = reveal
        self._session_name = session
        self._subject = subject
        self._session: Session | None = None
        self.newcomer = newcomer  # the session's subject has no key yet
        self.numbering = Numbering()
        self.newest: dict[str, Label] = {}  # today's label, where an earlier version is shown
        if reveal:
            access.require("reveal")
            access.entry.revealed = access.entry.revealed or {}

    @property
    def session(self) -> Session | None:
        """Opened on first use, so that a response without tokens does not pay for it."""
        if self._session is None and self._session_name is not None:
            self._session = Session(
                self._access, self._session_name, self._subject, newcomer=self.newcomer
            )
            self.numbering = self._session.numbering
        return self._session

    def show(
        self, memories: Sequence[Opened], *, echo: bool = False, own: Container[str] = ()
    ) -> list[Json]:
        """Call it once for a view. With `echo`, it answers a write or a change.

        The caller becomes a reader of each memory, except of those `own` ids that hold nothing
        but what this very request said.
        """
        records = [opened.record for opened in memories]
        self._access.entry.touched(records)
        self._access.entry.show(record for record in records if record.id not in own)

        with_typed_tokens = [record for record in records if _MAY_HOLD_TOKEN.search(record.body)]
        session = self._session
        if with_typed_tokens or any(opened.values for opened in memories):
            session = self.session
        if session is not None:
            session.has_at_hand(memories)
        clashing: set[str] = set()
        for record in with_typed_tokens:
            clashing |= skip_typed_tokens(session or self.numbering, record)
        if echo or self._reveal:
            clashing.clear()

        shown = [self._memory(opened, clashing) for opened in memories]
        if echo and with_typed_tokens:
            for record, memory in zip(records, shown, strict=True):
                memory |= _dead_tokens(self._access, record)
        if session is not None:
            session.save()
        return shown

    def reveals(self, opened: Opened, value: Value, newest: Opened | None = None) -> bool:
        """Decide whether a value is revealed, and record it if so.

        That needs the right on this version, on the newest one, and at the type's classification.
        """
        access = self._access
        record = opened.record
        today = self.newest.get(record.id, record.label)
        if newest is not None:
            today = newest.record.label
        decisions = {}
        for label in {record.label, label_of_type(access, record.label, value), today}:
            decisions[label] = access.decide("reveal", label, record.subjects)
            if not decisions[label].allowed:
                return False
        if access.entry.revealed is None:
            return False

        for label, decision in decisions.items():
            access.entry.check("reveal", label.cell, True)
            access.entry.decided("reveal", decision)
        access.entry.show([record])
        access.entry.revealed[record.id] = decisions[record.label]
        return True

    def _memory(self, opened: Opened, clashing: set[str]) -> Json:
        record = opened.record
        content = record.content
        now = self._access.now
        fields = content.public_fields()
        if clashing or _MARK_BYTES in record.body:
            fields = map_free_text(fields, partial(self._string, opened, clashing))
        memory: Json = {
            "id": record.id,
            "version": record.version,
            "text": "",
            "session": None,
            "task": None,
            "metadata": {},
            "authority": None,
            "derived_from": [],
            **record.label._asdict(),
            **fields,
        }
        memory["categories"] = content.all_categories
        memory["author"] = record.author_of(content)
        memory["occurred_at"] = rfc3339(content.occurred_at)
        memory["created_at"] = rfc3339(content.created_at)
        memory["updated_at"] = rfc3339(content.updated_at)
        memory["expires_at"] = None if record.expires_at is None else rfc3339(record.expires_at)
        memory["age_days"] = round((now - content.occurred_at) / DAY, 3)
        bound = self._access.caller.subject
        if bound is not None:
            memory["subjects"] = [subject for subject in content.subjects if subject == bound]
        _flag_expired(memory["authority"], now)
        return memory

    def _string(self, opened: Opened, clashing: set[str], item: str | int) -> str | int:
        if isinstance(item, int):
            return item
        if clashing:
            item = written_tokens.space_out(item, clashing)
        slot = whole_mark_slot(item)
        if slot is not None:  # a revealed number stays a number
            return self._token(opened, slot)
        return tokens.fill(item, lambda _, slot: str(self._token(opened, slot)))

    def _token(self, opened: Opened, slot: int) -> str | int:
        value = opened.values[slot]
        name = self.numbering.name(value.type, value.identity)
        if self._session is not None:
            self._session.shown(name, opened, slot)
        if self._reveal and value.spelling is not None and self.reveals(opened, value):
            return value.spelling
        return "{{" + name + "}}"


def view_for(
    access: Access, session: str | None, subject_id: str | None, *, reveal: bool = False
) -> View:
    """The view for a caller's session about one subject."""
    if session is None or subject_id is None:
        return View(access, reveal=reveal, session=session)
    subject = access.people.find(subject_id)
    return View(access, reveal=reveal, session=session, subject=subject, newcomer=subject is None)


def first_subject(record: Record) -> str | None:
    """Whose session a memory is shown in, unless the request says."""
    return next(iter(record.content.subjects), None)


def skip_typed_tokens(numbering: Numbering | Session, record: Record) -> set[str]:
    """Keep the tokens that a memory holds as text from being given. Returns those already given."""
    clashing: set[str] = set()
    for item, _, _ in free_text(record.content.public_fields()):
        clashing |= numbering.skip_typed(str(item))
    return clashing


def revealable(access: Access, opened: Opened) -> Opened:
    """Without the values that the caller may not reveal, so that not even their length counts."""
    label = opened.record.label
    subjects = opened.record.subjects
    values = []
    for value in opened.values:
        type_label = label_of_type(access, label, value)
        if access.may("reveal", label, subjects) and access.may("reveal", type_label, subjects):
            values.append(value)
        else:
            values.append(value._replace(spelling="{{" + value.type + "_00}}"))
    return opened._replace(values=values)


def plain_tokens(access: Access, opened: Opened) -> str:
    """Show a memory's text with its tokens, numbered by itself."""
    access.entry.show([opened.record])
    text = opened.record.content.text
    numbering = Numbering()
    numbering.skip_typed(text)

    def token(token_type: str, slot: int) -> str:
        return "{{" + numbering.name(token_type, opened.values[slot].identity) + "}}"

    return tokens.fill(text, token)


def _dead_tokens(access: Access, record: Record) -> Json:
    """What the answer to a write says of the tokens that it stored as mere text."""
    names = {}
    for item, _, _ in free_text(record.content.public_fields()):
        for written in written_tokens.tokens_in(str(item)):
            name = written_tokens.meant_name(written, access.policy.pii, ())
            if name is not None:
                names[name] = {"token": written_tokens.exact(name), "reason": "unknown"}
    if not names:
        return {}
    return {"unresolved": list(names.values()), "notices": [_STORED_AS_TEXT]}


def label_of_type(access: Access, label: Label, value: Value) -> Label:
    """The label at the classification that the policy gives the value's type."""
    rule = access.policy.pii.get(value.type)
    if rule is None:
        return label._replace(classification="restricted")
    return label._replace(classification=rule.classification)


def _flag_expired(authority: Any, now: int) -> None:
    """An object in `authority` whose `expires_at` has come reads as expired."""
    if isinstance(authority, dict):
        with contextlib.suppress(KeyError, TypeError, ValueError, OverflowError):
            if to_micros(datetime.fromisoformat(authority["expires_at"])) <= now:
                authority["expired"] = True
        authority = list(authority.values())
    if isinstance(authority, list):
        for inner in authority:
            _flag_expired(inner, now)
