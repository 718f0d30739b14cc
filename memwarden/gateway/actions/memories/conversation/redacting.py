"""Redact strings under a session's numbering, and keep their values for a later reveal.

1. Look each string up among the session's findings, so that a resent history costs no detection
   and keeps its tokens.
2. Detect the values in the new strings. The session is not locked while the model runs. What was
   found before stays found, also when the application has cut the history that gave it away.
3. Keep typed tokens from resolving, and give each new value its token.
4. Keep the values that are new, or will soon expire.

The values are kept as one working memory that holds nothing else, and that no search or list
returns. So they are sealed, expire, and are held, exported and erased as any memory is.
"""

import hashlib
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from memwarden.client.written_tokens import exact, name_of, space_out, tokens_in
from memwarden.errors import TooLarge
from memwarden.gateway.actions.memories.conversation.finding import (
    Finding,
    Repeats,
    Said,
    Spellings,
    find_values,
    longest_first,
)
from memwarden.gateway.actions.memories.drafts import Draft
from memwarden.gateway.actions.memories.marking import value_of
from memwarden.gateway.actions.memories.sessions import Session
from memwarden.gateway.actions.memories.storing import store
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.fences import refuse_while_erasing
from memwarden.gateway.core.fields import check_size
from memwarden.gateway.core.sealer import Opened
from memwarden.keyvault import Subject, Value
from memwarden.model import SECOND, Label
from memwarden.policies import Decision
from memwarden.redaction import tokens
from memwarden.redaction.escapes import unescaped
from memwarden.stores import writing
from memwarden.stores.kinds import new_content

NEW_TEXTS_AT_ONCE = 4  # times `max_text_bytes`
_OTHER_FINDINGS_KEPT = 1000  # besides those of the latest request
_OWN_DIGITS = 24  # of a digest, those that cover the string itself. The rest cover its question
_QUESTION_DIGITS = 12
_LONGEST_ANSWER = 200  # a reply this short is read together with the question before it
_PURPOSE = "Values from a conversation, kept for a short time to put them back into its replies"


class Named(NamedTuple):
    """A finding with its token. A session stores it as a list."""

    start: int
    end: int
    token: str
    is_json_number: bool


class Redacted(NamedTuple):
    """The strings with tokens, where those stand, and the values that the caller sent."""

    items: list[str | int]
    findings: list[list[Named]]
    values: dict[str, str]  # by token
    typed: set[str]  # the tokens that the caller typed, which are just text
    session: Session


def admit(access: Access, subject_id: str | None) -> tuple[Subject | None, Decision]:
    """Decide that the caller may keep values about the subject, who gets a key if need be."""
    subject_ids = [] if subject_id is None else [subject_id]
    access.people.find_all(subject_ids)  # so that a refusal's audit entry names them too
    access.require_only_about("write", subject_ids)
    decision = access.require_on("write", _label(access), about=subject_ids)
    if subject_id is None:
        return None, decision
    refuse_while_erasing(access, subject_ids)
    subject = access.people.ensure(subject_ids)[subject_id]
    writing.check_open(access.people.partitions([subject.handle]))
    return subject, decision


class Redactor:
    """Redacts the strings of one request. The numbers in comments are the steps listed above."""

    def __init__(self, access: Access, subject_id: str | None, session_name: str) -> None:
        self._access = access
        self._subject_id = subject_id
        self._session_name = session_name
        self._subject, self._decision = admit(access, subject_id)
        self._spellings: dict[str, str | int] = {}  # by token, as first sent
        self._tokens: dict[str, str] = {}  # by spelling
        self._spelled = Spellings()
        self._dropped: dict[str, str] = {}

    def redact(self, strings: Sequence[Said], *, recalled: str = "") -> Redacted:
        """Stage what the session must keep. A `recalled` block, if given, is the last item."""
        strings = list(strings)
        digests = self._digests(strings)
        before = Session(self._access, self._session_name, self._subject, to_read=True)
        named: dict[int, list[Named]] = {}
        for index, digest in enumerate(digests):  # 1
            if digest in before.findings:
                named[index] = list(map(Named._make, before.findings[digest]))
                self._note(strings[index], named[index])
        new = [index for index in range(len(strings)) if index not in named]
        found = self._detect(strings, new)  # 2
        self._add_earlier_findings(strings, digests, found, before)
        if recalled:
            found[len(strings)] = []
            strings.append(Said(recalled, by_model=True))
        found = self._with_repeats(strings, found, before)

        session = Session(self._access, self._session_name, self._subject)
        typed, clashing = _skip_typed(session, strings)  # 3
        for index, findings in found.items():
            named[index] = [self._name(session, strings[index], one) for one in findings]
        in_order = [named[index] for index in range(len(strings))]
        self._keep_values(session)  # 4
        _remember(session, dict(zip(digests, in_order, strict=False)))
        session.save()

        self._access.entry.facts |= {"strings": len(digests), "new_strings": len(new)}
        items = []
        for said, its_tokens in zip(strings, in_order, strict=True):
            items.append(with_tokens(said, its_tokens, clashing))
        values = {token: _plain(token, spelling) for token, spelling in self._spellings.items()}
        return Redacted(items, in_order, values, typed, session)

    def _digests(self, strings: Sequence[Said]) -> list[str]:
        """Each covers all that could change a finding: the policy, identifiers and the question."""
        access = self._access
        grounds = str(access.policy_version)
        key = access.vault.fingerprint("findings", grounds)
        if self._subject is not None:
            profile = access.vault.subjects.profile(self._subject)
            if profile is not None:
                grounds += repr(profile.identifiers)
            key = self._subject.digest("findings", grounds.encode())
        keyed = hashlib.blake2b(key=bytes.fromhex(key), digest_size=_OWN_DIGITS // 2)

        digests = []
        previous_message = ""
        for said in strings:
            digest = keyed.copy()
            digest.update(repr(said[1:]).encode() + str(said.item).encode())
            own = digest.hexdigest()
            if said.label == "content":
                digests.append(own + previous_message[:_QUESTION_DIGITS])
                previous_message = own
            else:
                digests.append(own)
        return digests

    def _detect(self, strings: list[Said], new: list[int]) -> dict[int, list[Finding]]:
        if not new:
            return {}
        access = self._access
        check_sizes(access, [strings[index] for index in new])
        read = sorted({*new, *_questions_before(strings, new)})
        known = []
        if self._subject is not None:
            known = access.people.known_values([self._subject])
        found = find_values(access, [strings[index] for index in read], known)
        by_index = dict(zip(read, found, strict=True))
        return {index: by_index[index] for index in new}

    def _add_earlier_findings(
        self,
        strings: list[Said],
        digests: list[str],
        found: dict[int, list[Finding]],
        before: Session,
    ) -> None:
        """Add what was found in the same strings when they followed another message."""
        earlier: dict[str, list[Any]] = {}
        for digest, stored in before.findings.items():
            if stored:
                earlier[digest[:_OWN_DIGITS]] = stored
        for index, detected in found.items():
            named = list(map(Named._make, earlier.get(digests[index][:_OWN_DIGITS], ())))
            if not named:
                continue
            self._note(strings[index], named)
            findings = []
            for start, end, token, is_json_number in named:
                findings.append(Finding(start, end, tokens.type_of(token), is_json_number))
            found[index] = longest_first(str(strings[index].item), findings + detected)

    def _with_repeats(
        self, strings: list[Said], found: dict[int, list[Finding]], before: Session
    ) -> dict[int, list[Finding]]:
        types = {}
        for token, spelling in self._spellings.items():
            types[_plain(token, spelling)] = tokens.type_of(token)
        for index, findings in found.items():
            for finding in findings:
                spelling = str(self._spelled.at(strings[index], finding.start, finding.end))
                types.setdefault(unescaped(finding.type, spelling), finding.type)
        if any(strings[index].by_model for index in found):
            for token in before.revealed:
                for place in before.places(token):
                    if place.value.spelling is not None:
                        types.setdefault(_plain(token, place.value.spelling), place.value.type)
                        break

        repeats = Repeats(types, self._subject_id)
        return {index: repeats.add_to(strings[index], found[index]) for index in found}

    def _note(self, said: Said, named: Sequence[Named]) -> None:
        for start, end, token, _ in named:
            spelling = self._spelled.at(said, start, end)
            self._spellings.setdefault(token, spelling)
            self._tokens.setdefault(str(spelling), token)

    def _name(self, session: Session, said: Said, finding: Finding) -> Named:
        spelling = self._spelled.at(said, finding.start, finding.end)
        token = self._tokens.get(str(spelling))
        if token is None or tokens.type_of(token) != finding.type:
            value = self._value(finding.type, spelling)
            token = session.numbering.name(value.type, value.identity)
        named = Named(finding.start, finding.end, token, finding.is_json_number)
        self._note(said, [named])
        return named

    def _value(self, token_type: str, spelling: str | int) -> Value:
        return value_of(self._access, "write", token_type, spelling, self._dropped)

    def _keep_values(self, session: Session) -> None:
        access = self._access
        lifetime = access.settings.working_ttl_seconds * SECOND
        due = {}
        session.open_kept(self._spellings)
        for token, spelling in self._spellings.items():
            if not session.is_kept(token, until=access.now + lifetime // 2):
                due[token] = self._value(tokens.type_of(token), spelling)
        if not due:
            return
        holder = self._store(list(due.values()), access.now + lifetime)
        for slot, token in enumerate(due):
            session.kept(token, holder, slot)

    def _store(self, values: list[Value], expires_at: int) -> Opened:
        access = self._access
        marks = [tokens.mark(value.type, slot) for slot, value in enumerate(values)]
        fields = {"text": "; ".join(marks), "session": self._session_name, "purpose": _PURPOSE}
        content = new_content("working", {"occurred_at": access.now, "importance": 0.0, **fields})
        content.created_at = access.now
        content.subjects = [] if self._subject_id is None else [self._subject_id]
        content.state = "conversation"
        draft = Draft(_label(access), content, values, expires_at)
        draft.apply_retention(self._decision, access.now)
        return store(access, [draft])[0]


def check_sizes(access: Access, strings: Sequence[Said]) -> None:
    """Raise `TooLarge` for more text than one request may have detected."""
    limit = access.settings.max_text_bytes
    total = 0
    for said in strings:
        check_size(str(said.item), limit, "A text")
        total += len(str(said.item))
    if total > NEW_TEXTS_AT_ONCE * limit:
        raise TooLarge(
            f"One request may bring at most {NEW_TEXTS_AT_ONCE * limit} characters of new text. "
            "Send less at a time, or raise `max_text_bytes`."
        )


def _label(access: Access) -> Label:
    return Label(
        scope="private",
        classification="internal",
        kind="working",
        source="user",
        owner=access.caller.principal.name,
        team=None,
    )


def _questions_before(strings: Sequence[Said], new: Sequence[int]) -> list[int]:
    """Only "What is your PIN?" tells what the next message is."""
    wanted = set(new)
    questions = []
    previous = None
    for index, said in enumerate(strings):
        if said.label != "content":
            continue
        may_answer = not said.by_model and len(str(said.item)) <= _LONGEST_ANSWER
        if index in wanted and may_answer and previous is not None:
            questions.append(previous)
        previous = index if "?" in str(said.item) else None
    return questions


def _skip_typed(session: Session, strings: Sequence[Said]) -> tuple[set[str], set[str]]:
    """The names of the typed tokens that the session will never give, and of those that it has."""
    typed: set[str] = set()
    clashing: set[str] = set()
    for said in strings:
        text = str(said.item)
        if said.by_model:  # a token from some other session must not get a meaning here
            session.numbering.skip_typed(text)
            continue
        written = tokens_in(text)
        if written:
            typed.update(map(name_of, written))
            clashing |= session.skip_typed(text)
    return typed & session.numbering.typed, clashing


def _remember(session: Session, latest: dict[str, list[Named]]) -> None:
    others = [digest for digest in session.findings if digest not in latest]
    findings: dict[str, list[Any]] = {}
    for digest in others[-_OTHER_FINDINGS_KEPT:]:
        findings[digest] = session.findings[digest]
    for digest, named in latest.items():
        findings[digest] = list(map(list, named))
    session.findings = findings


def with_tokens(said: Said, named: Sequence[Named], clashing: Collection[str] = ()) -> str | int:
    """A string with its tokens. Typed ones whose names are `clashing` get spaces."""
    if said.by_model:
        clashing = ()
    if not named and not (clashing and isinstance(said.item, str)):
        return said.item
    text = str(said.item)
    parts = []
    done = 0
    for start, end, token, is_json_number in named:
        parts.append(space_out(text[done:start], clashing))
        if is_json_number:
            parts.append(f'"{exact(token)}"')
        else:
            parts.append(exact(token))
        done = end
    parts.append(space_out(text[done:], clashing))
    return "".join(parts)


def _plain(token: str, spelling: str | int) -> str:
    return unescaped(tokens.type_of(token), str(spelling))
