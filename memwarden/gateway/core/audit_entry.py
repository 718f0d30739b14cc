"""What one access leaves in the audit log: an entry that stays for ever, and a sealed detail that erasure reaches.

The detail holds the justification and the query, with patterns and known values already replaced. The name model is
too slow for a search, so it runs when the detail is shown. At level `content` the detail points to the versions that
were returned or written, so their text goes when they go.
"""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import orjson

from memwarden.audit import Entry, commit_to
from memwarden.database import Transaction
from memwarden.errors import Invalid, MemwardenError
from memwarden.gateway.core.people import matcher
from memwarden.gateway.core.redacting import redact_texts
from memwarden.model import AUDIT_LEVELS, AuditLevel, Cell, Json, Operation, new_id
from memwarden.policies import Decision
from memwarden.redaction import KnownValues
from memwarden.stores import notes
from memwarden.stores.notes import SealedNote
from memwarden.stores.record import Record, SealedRecord

if TYPE_CHECKING:
    from memwarden.gateway.core.access import Access

DETAIL = "audit detail"
SAID = ("query", "justification")


@dataclass(slots=True, repr=False)
class AuditEntryBuilder:
    action: str
    justification: str | None
    id: str = field(default_factory=new_id)
    operation: Operation | None = None
    decision: Decision | None = None
    level: AuditLevel = "none"
    query: str | None = None
    kind: str | None = None
    memories: dict[str, int] = field(default_factory=dict)  # id and version
    subjects: set[str] = field(default_factory=set)  # handles
    result_count: int | None = None  # by default, the number of memories
    facts: Json = field(default_factory=dict)  # nothing personal: these stay for ever
    secrets: list[str] = field(default_factory=list)  # identifiers to keep out of the detail
    revealed: dict[str, Decision] | None = None  # the memories whose values were shown; None if no reveal was asked
    shown: dict[str, Record] = field(default_factory=dict)  # by id: what the answer holds words of
    shown_values: bool = False  # with detected values, other than by a reveal
    sent: Json = field(default_factory=dict)  # facts on what has left for a remote embedder
    _words: Json | None = None
    _kinds: set[str] = field(default_factory=set)
    _checks: dict[str, None] = field(default_factory=dict)

    def check(self, operation: Operation, cell: Cell | None, allowed: bool) -> None:
        """Note what the policy was asked, so that a draft policy can be replayed against it."""
        self._checks[f"{'+' if allowed else '-'}{operation}{':' + '/'.join(cell) if cell else ''}"] = None

    def decided(self, operation: Operation, decision: Decision) -> None:
        """The entry names the denial if there is one, else the first decision."""
        self.level = max(self.level, decision.audit_level, key=AUDIT_LEVELS.index)
        if self.decision is None or not decision.allowed:
            self.operation, self.decision = operation, decision

    def refused(self, error: MemwardenError) -> None:
        if self.decision is not None and self.decision.allowed:
            self.decision = Decision(False, "refused", error.title if isinstance(error, Invalid) else str(error))
        self.result_count, self.revealed, self.facts = 0, None, {}
        self.shown = {}

    def failed(self) -> None:
        """Turn into the entry of an access that was allowed, and came to nothing."""
        self.id = new_id()  # a commit that failed may have got through all the same
        self.decision = Decision(False, "failed", "It failed after text had left for the embedder.")
        self.result_count, self.revealed, self.facts = 0, None, {}
        self.shown = {}

    def show(self, records: Iterable[Record], *, values: bool = False) -> None:
        """Like `touched`, for memories whose words the caller gets. That makes them a reader."""
        for record in records:
            self.touched([record])
            self.shown[record.id] = record
            self.shown_values |= values

    def touched(self, records: Iterable[Record]) -> None:
        for record in records:
            self.memories[record.id] = record.version
            self.subjects.update(record.subjects)
            self._kinds.add(record.label.kind)

    def aimed_at(self, row: SealedRecord) -> None:
        """Like `touched`, for a memory that was not opened."""
        self.memories[row.id] = row.version
        self.subjects.update(row.handles)
        self._kinds.add(row.kind)

    def seal(self, access: "Access") -> Callable[[Transaction], None]:
        """Prepare the entries and their details, and return what appends them."""
        entries = [self._entry(access)]
        if self.revealed is not None and self.operation != "reveal":  # a reveal is always an entry of its own
            rule = next(iter(self.revealed.values()), access.rights("reveal").any).rule
            shown = list(self.revealed)
            changes: Json = {"operation": "reveal", "policy_id": rule, "memory_ids": shown, "checks": ()}
            changes["facts"] = entries[0].facts | {"shown": bool(shown)}
            entries.append(replace(entries[0], id=new_id(), result_count=len(shown), **changes))
        details: list[SealedNote] = []
        if detail := self._detail(access):
            subjects = access.people.with_handles(entries[0].subjects)
            for number, entry in enumerate(entries):
                salt = os.urandom(16)
                entries[number] = replace(entry, commitment=commit_to(salt, orjson.dumps(detail)))
                details.append(
                    access.records.seal_note({**detail, "salt": salt.hex()}, entry.id, DETAIL, subjects)
                )

        def append(tx: Transaction) -> None:
            for note in details:
                notes.put(tx, note)
            for entry in entries:
                access.log.append(tx, entry)

        return append

    def _entry(self, access: "Access") -> Entry:
        assert self.decision is not None and self.operation is not None  # noqa: S101 - both callers have checked
        caller = access.caller
        named = access.people.find_all([*access.people.ids, *filter(None, [caller.subject])])
        return Entry(
            id=self.id,
            at=access.now,
            agent_id=caller.principal.name,
            roles=sorted(caller.principal.roles),
            credential=caller.credential,
            operation=self.operation,
            action=self.action,
            memory_type=next(iter(self._kinds)) if len(self._kinds) == 1 else self.kind,
            memory_ids=list(self.memories),
            subjects=sorted(self.subjects | {subject.handle for subject in named.values()}),
            result_count=len(self.memories) if self.result_count is None else self.result_count,
            allowed=self.decision.allowed,
            policy_id=self.decision.rule,
            policy_version=access.policy_version,
            denied_reason=self.decision.reason,
            checks=list(self._checks),
            facts=self._facts(access),
        )

    def _facts(self, access: "Access") -> Json:
        """`shown` is true for all of the entry's memories, false for none, or else their ids."""
        facts = self.facts | self.sent
        if self.justification:
            facts["justified"] = True
        if not self.memories or access.arrival is None:
            return facts
        if 0 < len(self.shown) < len(self.memories):
            facts["shown"] = list(self.shown)
        else:
            facts["shown"] = bool(self.shown)
        if self.shown and self.shown_values:
            facts["shown_values"] = True
        return facts

    def redact_words(self, access: "Access") -> Json:
        """The query and the justification as the detail keeps them.

        A search calls this before it embeds: the model empties the processor's caches, which doubles the cost.
        """
        if self._words is not None:
            return self._words
        people = access.people
        # With no key for the subject, no erasure could reach the query, so it is not kept.
        said = {"query": self.query if people.all_found else None, "justification": self.justification}
        words: Json = {name: text for name, text in said.items() if text}
        if words:
            named = people.find_all(people.ids)
            known: Sequence[KnownValues] = people.known_values(named.values())
            if hidden := [*self.secrets, *(subject_id for subject_id in people.ids if subject_id not in named)]:
                known = [*known, matcher(hidden, strict=True)]
            texts = redact_texts(access.models.detector, list(words.values()), access.policy.pii, known, False)
            words = dict(zip(words, texts, strict=True))
        self._words = words
        return words

    def _detail(self, access: "Access") -> Json:
        if self.level == "none":
            return {}
        detail = dict(self.redact_words(access))
        if self.level == "content" and self.memories and self.decision is not None and self.decision.allowed:
            detail["versions"] = self.memories
        return detail
