"""Memories as a response shows them: marks become numbered tokens, or values where the policy allows a reveal."""

import contextlib
from collections.abc import Container, Sequence
from datetime import datetime
from functools import partial
from typing import Any

from memwarden.gateway.actions.memories.marking import free_text, map_free_text
from memwarden.gateway.actions.memories.sessions import Session
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.sealer import Opened
from memwarden.keyvault import Subject, Value
from memwarden.model import DAY, Json, Label, rfc3339, to_micros
from memwarden.redaction import tokens
from memwarden.redaction.tokens import Numbering

_ALWAYS = ("session", "task", "metadata", "authority", "derived_from")
_TIMES = ("occurred_at", "created_at", "updated_at")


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
        self._access, self._reveal = access, reveal
        self._session_name, self._subject = session, subject
        self.newcomer = newcomer  # the session's subject has no key yet
        self._session: Session | None = None
        self.numbering = Numbering()
        self.newest: dict[
            str, Label
        ] = {}  # for earlier versions that are shown: their memory's label today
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
        typed = [opened for opened in memories if b"{{" in opened.record.body]
        session = (
            self.session if typed or any(opened.values for opened in memories) else self._session
        )
        too_late: set[str] = set()
        for opened in typed:
            for item, _, _ in free_text(opened.record.content):
                too_late |= self.numbering.skip_typed(str(item))
        shown = [
            self._memory(opened, set() if echo or self._reveal else too_late) for opened in memories
        ]
        if session is not None:
            session.save()
        return shown

    def reveals(self, opened: Opened, value: Value, newest: Opened | None = None) -> bool:
        """A value needs the right at its type's classification and the memory's: of that version, and of the newest."""
        access, record = self._access, opened.record
        today = newest.record.label if newest else self.newest.get(record.id, record.label)
        labels = {record.label, _as_type(access, record.label, value), today}
        decisions = {label: access.decide("reveal", label, record.subjects) for label in labels}
        if (
            not all(decision.allowed for decision in decisions.values())
            or access.entry.revealed is None
        ):
            return False
        for label, decision in decisions.items():
            access.entry.check("reveal", label.cell, True)
            access.entry.decided("reveal", decision)
        access.entry.show([record])
        access.entry.revealed[record.id] = decisions[record.label]
        return True

    def _memory(self, opened: Opened, too_late: set[str]) -> Json:
        record, now, bound = opened.record, self._access.now, self._access.caller.subject
        content = record.content
        if too_late or tokens.OPEN.encode() in record.body:
            content = map_free_text(content, partial(self._string, opened, too_late))
        memory = {
            "id": record.id,
            "version": record.version,
            "text": content["text"],
            **dict.fromkeys(_ALWAYS),
        }
        memory |= record.label._asdict()
        memory |= {name: value for name, value in content.items() if not name.startswith("_")}
        memory |= {name: rfc3339(content[name]) for name in _TIMES}
        memory["expires_at"] = None if record.expires_at is None else rfc3339(record.expires_at)
        memory["age_days"] = round((now - content["occurred_at"]) / DAY, 3)
        memory["metadata"], memory["derived_from"] = (
            memory["metadata"] or {},
            memory["derived_from"] or [],
        )
        if bound is not None:
            memory["subjects"] = [subject for subject in memory["subjects"] if subject == bound]
        _flag_expired(memory["authority"], now)
        return memory

    def _string(self, opened: Opened, too_late: set[str], item: str | int) -> str | int:
        if isinstance(item, int):
            return item
        if too_late:  # the session gave this token to a value before it met the typed one, which must not resolve
            item = tokens.TOKEN.sub(
                lambda match: f"{{{{ {match[1]} }}}}" if match[1] in too_late else match[0], item
            )
        if (whole := tokens.MARK.fullmatch(item)) and whole[1] not in (None, tokens.ERASED):
            return self._token(opened, int(whole[2]))
        return tokens.fill(item, lambda _, slot: str(self._token(opened, slot)))

    def _token(self, opened: Opened, slot: int) -> str | int:
        value = opened.values[slot]
        name = self.numbering.name(value.type, value.identity)
        if self._session is not None:
            self._session.shown(name, opened, slot)
        if self._reveal and value.spelling is not None and self.reveals(opened, value):
            return value.spelling
        return f"{{{{{name}}}}}"


def view_for(
    access: Access, session: str | None, subject_id: str | None, *, reveal: bool = False
) -> View:
    """The view for a caller's session about one subject."""
    subject = (
        access.people.find(subject_id) if subject_id is not None and session is not None else None
    )
    newcomer = session is not None and subject_id is not None and subject is None
    return View(access, reveal=reveal, session=session, subject=subject, newcomer=newcomer)


def revealable(access: Access, opened: Opened) -> Opened:
    """Without the values that the caller may not reveal, so that not even their length has any effect."""
    label, subjects = opened.record.label, opened.record.subjects

    def may(value: Value) -> bool:
        return all(
            access.may("reveal", one, subjects) for one in (label, _as_type(access, label, value))
        )

    hidden = [
        value if may(value) else value._replace(spelling=f"{{{{{value.type}_00}}}}")
        for value in opened.values
    ]
    return opened._replace(values=hidden)


def _as_type(access: Access, label: Label, value: Value) -> Label:
    rule = access.policy.pii.get(value.type)
    return label._replace(classification=rule.classification if rule else "restricted")


def plain_tokens(access: Access, opened: Opened) -> str:
    """Show a memory's text with its tokens, numbered by itself."""
    access.entry.show([opened.record])
    text, numbering = opened.record.content["text"], Numbering()
    numbering.skip_typed(text)
    return tokens.fill(
        text, lambda kind, slot: f"{{{{{numbering.name(kind, opened.values[slot].identity)}}}}}"
    )


def _flag_expired(authority: Any, now: int) -> None:
    """An object in `authority` whose `expires_at` has come reads as expired."""
    if isinstance(authority, dict):
        with contextlib.suppress(KeyError, TypeError, ValueError, OverflowError):
            if to_micros(datetime.fromisoformat(authority["expires_at"])) <= now:
                authority["expired"] = True
        authority = list(authority.values())
    for inner in authority if isinstance(authority, list) else ():
        _flag_expired(inner, now)
