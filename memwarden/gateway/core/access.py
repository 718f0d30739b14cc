"""One access: its decisions, its changes and its audit entry.

Invariants:
- `commit` refuses unless a decision allowed the access, and the pipeline answers only after it.
- An action reads the database and cannot write to it. It stages its changes, which become durable
  in the same transaction as the audit entry. Either both exist or neither does.
- All that it hands out is bound to one tenant, and reaches no other's data.
- A request commits only if no erasure has overtaken it since it arrived: see `arrival`.
- Scope and a credential's binding apply before any rule, so a rule can only narrow them.
- A person's opt-out of memory binds every caller, the gateway's own jobs too.
"""

import random
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import ExitStack, suppress
from typing import NoReturn, TypeVar

from memwarden import pacing
from memwarden.database import Reader, Stale, Transaction
from memwarden.errors import Conflict, Denied, Invalid, MemwardenError, NotFound, Unavailable
from memwarden.gateway.core import outgoing, tenants
from memwarden.gateway.core.arrival import LOCK, Arrival, asking_about, mark, storing
from memwarden.gateway.core.audit_entry import AuditEntryBuilder
from memwarden.gateway.core.caller import Caller, built_in
from memwarden.gateway.core.choices import latest
from memwarden.gateway.core.locks import Locks
from memwarden.gateway.core.people import People
from memwarden.gateway.core.services import Services
from memwarden.model import (
    DEFAULT_TENANT,
    MEMORY_OPERATIONS,
    Category,
    Cell,
    Json,
    Label,
    Operation,
    tenant_name,
    to_micros,
)
from memwarden.policies import MEMORY, OPTED_OUT, Decision, Rights, opted_out
from memwarden.stores import writing

T = TypeVar("T")

ATTEMPTS = 12
_PATIENT_ATTEMPTS = 2  # those that let their locks go while a model runs
_NONE_CLOSED: frozenset[str] = frozenset()
_BUILT_IN = Rights(Decision(True, "built-in"))
_BOUND = Decision(
    False, "subject-binding", "This credential is bound to one subject, and reaches nothing else."
)
_OTHER_TENANT = Decision(
    False,
    "scope",
    "This concerns the whole installation, so it needs a credential of the tenant `default`.",
)


class Access:
    """All that an action is handed: who asks, what they may do, and the ways to storage."""

    def __init__(
        self,
        services: Services,
        caller: Caller,
        action: str,
        justification: str | None = None,
        arrival: Arrival | None = None,
    ) -> None:
        if justification is not None and not justification.strip():
            justification = None
        self._services = services
        self.caller = caller
        self.arrival = arrival  # None for the gateway's own jobs, which carry erasures out
        self.moment = services.clock()
        self.now = to_micros(self.moment)
        self.policy_version, self.policy = services.policies.current()
        self.entry = AuditEntryBuilder(action, justification)

        self.settings = services.settings
        self.models = services.models
        self.policies = services.policies
        self.database: Reader = services.database
        self.records = services.records
        self.vault = services.vault
        self.log = services.log
        self.people = People(services, self.will_store)

        self.marks: set[str] = set()  # for an erasure: the words that earlier requests lose
        self.relies_on: set[str] = set()  # key ids of the records that must exist at the commit
        self.topics_by_text: dict[str, list[Category]] = {}  # what a second model has found
        self.held = ExitStack()  # clean-ups that run when the access ends
        self.locks = Locks(services.tenant)
        self.held.callback(self.locks.release)
        self.committed = False
        self.wrote_into_quarantine = False
        self._stored_words: set[str] = set()
        self._rights: dict[tuple[Operation, frozenset[str]], Rights] = {}
        self._closed: dict[str, frozenset[str]] = {}  # purposes, by handle
        self._vectors: dict[str, bytes] = {}  # by text
        self._staged: list[Callable[[Transaction], object]] = []
        self._has_outbox = False

    @property
    def verifier_key(self) -> str:
        """The public key that checks this installation's checkpoints and receipts."""
        return self._services.signer.verifier_key

    def job_services(self) -> Services:
        """What jobs run on, for an action that starts a job or waits for one.

        The action must have its decision already. Each step of the job is an access of its own.
        """
        decision = self.entry.decision
        if decision is None or not decision.allowed:
            raise Unavailable(f"The action {self.entry.action} ran a job before its decision.")
        pacing.run_to_end()
        return self._services

    def embed(self, marked_texts: Sequence[str]) -> list[bytes]:
        """The vectors of each text. One access embeds no text twice."""
        new = [text for text in dict.fromkeys(marked_texts) if text not in self._vectors]
        if new:
            with self.locks.let_go():
                self._vectors.update(zip(new, self.records.embed(new), strict=True))
        return [self._vectors[text] for text in marked_texts]

    # Deciding

    def rights(self, operation: Operation, closed: frozenset[str] = _NONE_CLOSED) -> Rights:
        """Where the policy, less what OPA vetoes, lets the caller do this operation.

        `closed` are the purposes that are closed for the memories in question.
        """
        if self.caller.built_in:
            return _BUILT_IN
        if (operation, closed) not in self._rights:
            principal = self.caller.principal
            rights = self.policy.rights(principal, operation, self.moment, closed)
            if self._services.veto is not None:
                rights = self._services.veto.narrow(rights, principal, operation, self.moment)
            self._rights[operation, closed] = rights
        return self._rights[operation, closed]

    def closed_purposes(
        self, subjects: Sequence[str] = (), about: Collection[str] = ()
    ) -> frozenset[str]:
        """The purposes that are closed for any of some people, given by handle or by id."""
        closed = _NONE_CLOSED
        handles = list(subjects)
        if about:
            found = self.people.find_all(about)
            handles.extend(subject.handle for subject in found.values())
            if found.keys() != set(about):  # someone without a key has made no choice
                closed = self.policy.closed_for([{}])
        for handle in handles:
            if handle not in self._closed:
                choices = latest(self.people.chosen(handle).history)
                self._closed[handle] = self.policy.closed_for([choices])
            closed |= self._closed[handle]
        return closed

    def decide(
        self,
        operation: Operation,
        label: Label,
        subjects: Sequence[str] = (),
        *,
        about: Collection[str] = (),
        short_term: bool = False,
    ) -> Decision:
        """The decision on one memory, without recording it.

        Say whom it is about, or their choices do not count: `subjects` takes the handles of a
        stored memory, and `about` the ids of a draft. What is `short_term` is, like working
        memory, not stopped by the opt-out of memory.
        """
        barrier = self._barrier(label, subjects)
        if barrier is not None:
            return barrier
        closed = self._closed_on(subjects, about, short_term)
        if self.caller.built_in and opted_out(closed, operation, label.kind):
            return OPTED_OUT
        return self._ask_policy(operation, label.cell, closed)

    def may(
        self,
        operation: Operation,
        label: Label,
        subjects: Sequence[str] = (),
        *,
        about: Collection[str] = (),
    ) -> bool:
        """Whether `decide` allows."""
        return self.decide(operation, label, subjects, about=about).allowed

    def has(self, operation: Operation) -> bool:
        """Whether an operation that is not on memories would be allowed."""
        return self._ask_policy(operation).allowed

    def require_on(
        self,
        operation: Operation,
        label: Label,
        subjects: Sequence[str] = (),
        *,
        about: Collection[str] = (),
        short_term: bool = False,
    ) -> Decision:
        """Decide on one memory, record the decision, and raise `Denied` unless it allows."""
        closed = self._closed_on(subjects, about, short_term)
        policy_allows = self.rights(operation, closed).decide(label.cell).allowed
        self.entry.check(operation, label.cell, policy_allows)
        decision = self.decide(operation, label, subjects, about=about, short_term=short_term)
        return self._enforce(operation, decision)

    def require(self, *operations: Operation, about: str | None = None) -> Decision:
        """Require one of these operations, on any memory at all.

        `about` is the one subject that the call concerns. A bound credential has the operations
        that are not on memories only for its own subject.
        """
        operation = self._first_allowed(operations)
        self.entry.check(operation, None, self.rights(operation).any.allowed)
        stays_in_binding = operation in MEMORY_OPERATIONS and operation != "search_all"
        if about is not None or not stays_in_binding:
            bound = self.caller.subject
            if bound is not None and about != bound:
                return self._enforce(operation, _BOUND)
        return self._enforce(operation, self._ask_policy(operation))

    def require_default_tenant(self) -> None:
        """What affects every tenant needs a credential of `default`, whatever the rules say."""
        if self.caller.principal.tenant != DEFAULT_TENANT:
            self._enforce("manage", _OTHER_TENANT)

    def require_only_about(self, operation: Operation, subject_ids: Collection[str]) -> None:
        """A bound credential changes only memories about its subject alone."""
        if self.caller.subject is not None and set(subject_ids) != {self.caller.subject}:
            self._enforce(operation, _BOUND)

    def refuse(
        self, operation: Operation, rule: str, reason: str, error: MemwardenError
    ) -> NoReturn:
        """Raise `error`, and keep a `reason` for the audit entry that the caller does not get."""
        self.entry.decided(operation, Decision(False, rule, reason))
        raise error

    def _first_allowed(self, operations: Sequence[Operation]) -> Operation:
        for operation in operations:
            if self.rights(operation).any.allowed:
                return operation
        return operations[0]

    def _enforce(self, operation: Operation, decision: Decision) -> Decision:
        self.entry.decided(operation, decision)
        if decision.allowed:
            return decision
        if not self.caller.principal.roles <= set(self.policy.roles):
            raise Denied(f"{decision.reason} One of its roles is not in the policy.")
        raise Denied(decision.reason)

    def _closed_on(
        self, subjects: Sequence[str], about: Collection[str], short_term: bool
    ) -> frozenset[str]:
        closed = self.closed_purposes(subjects, about)
        if short_term:
            return closed - {MEMORY}
        return closed

    def _ask_policy(
        self, operation: Operation, cell: Cell | None = None, closed: frozenset[str] = _NONE_CLOSED
    ) -> Decision:
        justified = self.entry.justification is not None
        return self.rights(operation, closed).for_request(operation, cell, justified=justified)

    def _barrier(self, label: Label, subjects: Sequence[str]) -> Decision | None:
        """The denial that no rule can lift, if there is one."""
        if self.caller.built_in:
            return None
        principal = self.caller.principal
        if label.scope == "private" and label.owner != principal.name:
            return Decision(False, "scope", "A private memory belongs to its writer alone.")
        if label.scope == "team" and label.team not in principal.teams:
            return Decision(False, "scope", "This principal is not a member of that team.")
        if self.caller.subject is not None and subjects:
            bound = self.people.find(self.caller.subject)
            if bound is None or bound.handle not in subjects:
                return _BOUND
        return None

    # Committing

    def stage(self, change: Callable[[Transaction], object]) -> None:
        """Add a change to the transaction that will hold the audit entry."""
        self._staged.append(change)

    def stage_lasting(
        self, event: Json | None, change: Callable[[Transaction], Iterable[str] | None]
    ) -> None:
        """Stage a change that a restore must not undo.

        `event` goes to the ledger. The keys whose ids `change` returns are destroyed.
        """

        def change_and_queue(tx: Transaction) -> None:
            key_ids = change(tx) or ()
            self._services.outbox.add(tx, event, key_ids)

        self._has_outbox = True
        self.stage(change_and_queue)

    def stage_quota_check(self) -> None:
        """After staging new memories: refuse a request that takes its tenant past its quota."""
        if self.arrival is not None:
            self.stage(lambda tx: tenants.check_quota(tx, self.settings))

    def will_store(self, subject_ids: Collection[str], identities: Iterable[str] = ()) -> None:
        """Refuse, now and again at the commit, to store what was erased since the arrival."""
        self._stored_words |= storing(subject_ids, identities)
        self._services.database.read(self._refuse_if_marked)

    def commit(self) -> None:
        """Make the staged changes and the audit entry durable, in one transaction."""
        decision = self.entry.decision
        if decision is None or not decision.allowed or self.committed:
            raise Unavailable(
                f"The action {self.entry.action} ended without a decision that allows it."
            )
        write_entry = self._sealed_entry()

        def transaction(tx: Transaction) -> None:
            tenants.require_open(tx)
            self._order_against_erasures(tx)
            writing.require(tx, self.relies_on, lock=bool(self._staged))
            tx.settle()  # every check above has passed before anything changes
            for change in self._staged:
                change(tx)
            write_entry(tx)

        self._services.database.write(transaction)
        self.committed = True
        self._count_revealed()
        if self._has_outbox:
            self._flush_outbox()

    def clear_destroyed_keys(self) -> None:
        """After a commit that destroyed keys, clear them out of the vault's files."""
        self._services.outbox.clear_files()

    def commit_refusal(self, error: MemwardenError) -> None:
        """Record a refusal, with none of the staged changes.

        Input that is refused before any decision is no access, and leaves no entry.
        """
        if self.entry.decision is not None and not self.committed:
            if not self.entry.decision.allowed and self.entry.decision.rule != "not-found":
                self._services.add_to_total("denials", 1)
            self.entry.refused(error)
            self._services.database.write(self._sealed_entry())

    def commit_failure(self) -> None:
        """Record that text has left for a remote embedder, although the access came to nothing."""
        if self.entry.sent and self.entry.decision is not None and not self.committed:
            self.entry.failed()
            with suppress(MemwardenError):  # the caller gets the first failure
                self._services.database.write(self._sealed_entry())

    def _sealed_entry(self) -> Callable[[Transaction], object]:
        pacing.run_to_end()  # a caller cannot escape the log by hanging up
        return self.entry.seal(self)

    def _count_revealed(self) -> None:
        """An export shows values too. A framework's saved state only returns to its writer."""
        ids = set(self.entry.revealed or ())
        if self.entry.shown_values and self.entry.operation != "read":
            ids.update(self.entry.shown)
        if ids:
            self._services.add_to_total("revealed_memories", len(ids))

    def _flush_outbox(self) -> None:
        try:
            self._services.outbox.flush()
        except Unavailable as error:
            raise Unavailable(
                "The change is stored and holds, but its last step waits and will finish by "
                f"itself. {error}"
            ) from None

    def _order_against_erasures(self, tx: Transaction) -> None:
        """The lock puts this commit wholly before an erasure's, or after it. It is taken first."""
        shown = self.entry.shown.values()
        if self.marks:
            tx.lock(LOCK)
            mark(tx, self.vault, self.marks)
        elif self.arrival is not None and (shown or self._words()):
            tx.queue_lock(LOCK, shared=True)
            self._refuse_if_marked(tx)
            self.arrival.restart_if_closed(tx, shown)

    def _refuse_if_marked(self, tx: Transaction) -> None:
        if self.arrival is not None and not self.marks:  # two erasures do not refuse each other
            self.arrival.refuse_if_marked(tx, self.vault, self._words())

    def _words(self) -> set[str]:
        return self._stored_words | asking_about(self.named_subjects())

    def named_subjects(self) -> list[str]:
        """The id of every subject that the request or its credential names."""
        if self.caller.subject:
            return [*self.people.ids, self.caller.subject]
        return self.people.ids


def perform(
    services: Services,
    caller: Callable[[], Caller],
    action: str,
    work: Callable[[Access], T],
    why: str | None = None,
    arrival: Arrival | None = None,
) -> T:
    """Run `work` as one audited access. It starts again if what it read changes meanwhile."""
    for attempt in range(ATTEMPTS):
        access = Access(services, caller(), action, why, arrival)
        access.locks.is_insistent = attempt >= _PATIENT_ATTEMPTS
        try:
            with access.held, outgoing.noted_in(access.entry.sent):
                result = work(access)
                if not access.committed:
                    access.commit()
            return result
        except Stale:
            if access.committed:
                raise
            access.commit_failure()
            if attempt == ATTEMPTS // 2:
                # A replica whose clock is wrong may have reclaimed this one's spare secrets.
                services.vault.records.spares.discard()
            _back_off(attempt)
        except (Denied, NotFound, Conflict, Invalid) as error:
            access.commit_refusal(error)
            raise
        except Exception:
            access.commit_failure()
            raise
    raise Stale


def as_job(services: Services, name: str, operation: Operation, work: Callable[[Access], T]) -> T:
    """Run one audited step of one of the gateway's own jobs."""

    def decided(access: Access) -> T:
        access.require(operation)
        return work(access)

    caller = built_in(f"{name}-job", tenant_name(services.tenant))
    return perform(services, lambda: caller, name, decided)


def again_if_stale(read: Callable[[], T]) -> T:
    """Repeat a read outside `perform`, or after its commit, until nothing changes under it."""
    for _ in range(ATTEMPTS):
        try:
            return read()
        except Stale:
            continue
    raise Stale


def _back_off(attempt: int) -> None:
    longest = 0.002 * min(2**attempt, 128)
    time.sleep(random.uniform(0, longest))  # noqa: S311 - it only spreads retries out
