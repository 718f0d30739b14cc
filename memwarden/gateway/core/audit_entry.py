"""What one access leaves in the audit log: a permanent entry, and a detail that erasure reaches.

The detail is sealed. It holds the justification and the query, with patterns and known values
already replaced. The name model is too slow for a search, so it runs when the detail is shown. At
level `content` the detail points to the versions that were returned or written, so their text goes
when they go.
"""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import orjson

from memwarden.audit import Entry, commit_to
from memwarden.database import Transaction
from memwarden.errors import Invalid, MemwardenError
from memwarden.gateway.core.people import matcher
from memwarden.gateway.core.redacting import redact_texts
from memwarden.model import AUDIT_LEVELS, AuditLevel, Cell, Json, Operation, new_id, tenant_name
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
    """Collects what an access decided, touched and showed, and turns it into its audit entry."""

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
    # The memories whose values were revealed. None if no reveal was asked for.
    revealed: dict[str, Decision] | None = None
    shown: dict[str, Record] = field(default_factory=dict)  # by id: whose words the answer holds
    shown_values: bool = False  # with detected values, other than by a reveal
    sent: Json = field(default_factory=dict)  # facts on what has left for a remote embedder
    _words: Json | None = None
    _kinds: set[str] = field(default_factory=set)
    _checks: dict[str, None] = field(default_factory=dict)  # an ordered set

    def check(self, operation: Operation, cell: Cell | None, allowed: bool) -> None:
        """Note what the policy was asked, so that a draft policy can be replayed against it."""
        sign = "+" if allowed else "-"
        check = f"{sign}{operation}"
        if cell is not None:
            check += ":" + "/".join(cell)
        self._checks[check] = None

    def decided(self, operation: Operation, decision: Decision) -> None:
        """Note a decision. The entry names the denial if there is one, else the first decision."""
        self.level = max(self.level, decision.audit_level, key=AUDIT_LEVELS.index)
        if self.decision is None or not decision.allowed:
            self.operation = operation
            self.decision = decision

    def refused(self, error: MemwardenError) -> None:
        """Turn into the entry of an access that ended in this error."""
        if self.decision is not None and self.decision.allowed:
            reason = str(error)
            if isinstance(error, Invalid):
                reason = error.title
            self.decision = Decision(False, "refused", reason)
        self._forget_result()

    def failed(self) -> None:
        """Turn into the entry of an access that was allowed, and came to nothing."""
        self.id = new_id()  # a commit that failed may have got through all the same
        self.decision = Decision(False, "failed", "It failed after text had left for the embedder.")
        self._forget_result()

    def show(self, records: Iterable[Record], *, values: bool = False) -> None:
        """Like `touched`, for memories whose words the caller gets. That makes them a reader."""
        for record in records:
            self.touched([record])
            self.shown[record.id] = record
            self.shown_values |= values

    def touched(self, records: Iterable[Record]) -> None:
        """Note the memories that the access concerns."""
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
        """Prepare the entries and their details, and return the function that appends them."""
        entries = [self._entry(access)]
        if self.revealed is not None and self.operation != "reveal":
            entries.append(_reveal_entry(access, entries[0], self.revealed))

        details: list[SealedNote] = []
        detail = self._detail(access)
        if detail:
            subjects = access.people.with_handles(entries[0].subjects)
            for number, entry in enumerate(entries):
                salt = os.urandom(16)
                entries[number] = replace(entry, commitment=commit_to(salt, orjson.dumps(detail)))
                salted = {**detail, "salt": salt.hex()}
                details.append(access.records.seal_note(salted, entry.id, DETAIL, subjects))

        def append(tx: Transaction) -> None:
            for note in details:
                notes.put(tx, note)
            for entry in entries:
                access.log.append(tx, entry)

        return append

    def redact_words(self, access: "Access") -> Json:
        """The query and the justification as the detail keeps them.

        A search calls this before it embeds: the model empties the processor's caches, which
        doubles the cost.
        """
        if self._words is not None:
            return self._words
        words: Json = {}
        # With no key for the subject, no erasure could reach the query, so it is not kept.
        if self.query and access.people.all_found:
            words["query"] = self.query
        if self.justification:
            words["justification"] = self.justification
        if words:
            known = self._known_values(access)
            texts = redact_texts(
                access.models.detector, list(words.values()), access.policy.pii, known, names=False
            )
            words = dict(zip(words, texts, strict=True))
        self._words = words
        return words

    def _known_values(self, access: "Access") -> list[KnownValues]:
        """What the named subjects are known by, with the ids of those who have no key."""
        people = access.people
        found = people.find_all(people.ids)
        known = people.known_values(found.values())
        keyless = [subject_id for subject_id in people.ids if subject_id not in found]
        if self.secrets or keyless:
            known.append(matcher([*self.secrets, *keyless], strict=True))
        return known

    def _forget_result(self) -> None:
        self.result_count = 0
        self.revealed = None
        self.facts = {}
        self.shown = {}

    def _entry(self, access: "Access") -> Entry:
        assert self.decision is not None and self.operation is not None  # noqa: S101 - checked
        caller = access.caller
        handles = set(self.subjects)
        for subject in access.people.find_all(access.named_subjects()).values():
            handles.add(subject.handle)
        kind = self.kind
        if len(self._kinds) == 1:
            (kind,) = self._kinds
        result_count = self.result_count
        if result_count is None:
            result_count = len(self.memories)
        return Entry(
            id=self.id,
            at=access.now,
            agent_id=caller.principal.name,
            roles=sorted(caller.principal.roles),
            credential=caller.credential,
            operation=self.operation,
            action=self.action,
            memory_type=kind,
            memory_ids=list(self.memories),
            subjects=sorted(handles),
            result_count=result_count,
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
        if access.caller.principal.tenant != tenant_name(access.database.tenant):
            facts["by_tenant"] = access.caller.principal.tenant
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

    def _detail(self, access: "Access") -> Json:
        if self.level == "none":
            return {}
        detail = dict(self.redact_words(access))
        allowed = self.decision is not None and self.decision.allowed
        if self.level == "content" and self.memories and allowed:
            detail["versions"] = self.memories
        return detail


def _reveal_entry(access: "Access", main: Entry, revealed: dict[str, Decision]) -> Entry:
    """A reveal is always an entry of its own, beside that of the read that asked for it."""
    decision = next(iter(revealed.values()), access.rights("reveal").any)
    return replace(
        main,
        id=new_id(),
        operation="reveal",
        policy_id=decision.rule,
        memory_ids=list(revealed),
        result_count=len(revealed),
        checks=(),
        facts=main.facts | {"shown": bool(revealed)},
    )
