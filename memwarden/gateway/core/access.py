"""One access: its decisions, its changes and its audit entry.

Invariants:
- `commit` refuses unless a decision allowed the access, and the pipeline answers only after `commit`.
- Changes are staged, and become durable in the same transaction as the entry. Either both exist or neither does.
- A request commits only if no erasure has overtaken it since it arrived: see `arrival`.
- Scope is membership and a binding is absolute: `_barrier` applies before any rule, so a rule can only narrow.
"""

import random
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import ExitStack, suppress
from typing import NoReturn, TypeVar

from memwarden.database import Stale, Transaction
from memwarden.errors import Conflict, Denied, Invalid, MemwardenError, NotFound, Unavailable
from memwarden.gateway.core import outgoing
from memwarden.gateway.core.arrival import LOCK, Arrival, asking_about, mark, storing
from memwarden.gateway.core.audit_entry import AuditEntryBuilder
from memwarden.gateway.core.caller import Caller, built_in
from memwarden.gateway.core.people import People
from memwarden.gateway.core.services import Services
from memwarden.model import MEMORY_OPERATIONS, Cell, Json, Label, Operation, to_micros
from memwarden.policies import Decision, Rights
from memwarden.stores import writing

T = TypeVar("T")

ATTEMPTS = 12
_BUILT_IN = Rights(Decision(True, "built-in"))
_BOUND = Decision(False, "subject-binding", "This credential is bound to one subject, and reaches nothing else.")


class Access:
    def __init__(
        self,
        services: Services,
        caller: Caller,
        action: str,
        justification: str | None = None,
        arrival: Arrival | None = None,
    ) -> None:
        self.services, self.caller = services, caller
        self.arrival = arrival  # None for the gateway's own jobs, which carry erasures out
        self.marks: set[str] = set()  # for an erasure: the words that earlier requests must not have
        self._stores: set[str] = set()
        self.settings = services.settings
        self.models = services.models
        self.database = services.database
        self.records = services.records
        self.vault = services.vault
        self.log = services.log
        self.moment = services.clock()
        self.now = to_micros(self.moment)
        self.policy_version, self.policy = services.policies.current()
        self.people = People(services, self.will_store)
        self.entry = AuditEntryBuilder(action, justification if justification and justification.strip() else None)
        self.relies_on: set[str] = set()  # key ids of the records that must still exist at the commit
        self.held = ExitStack()  # locks and clean-ups that last as long as the access
        self.committed = False
        self._rights: dict[Operation, Rights] = {}
        self._staged: list[Callable[[Transaction], object]] = []
        self._has_outbox = False

    # Deciding

    def rights(self, operation: Operation) -> Rights:
        if self.caller.built_in:
            return _BUILT_IN
        if (rights := self._rights.get(operation)) is None:
            rights = self.policy.rights(self.caller.principal, operation, self.moment)
            if self.services.veto is not None:
                rights = self.services.veto.narrow(rights, self.caller.principal, operation, self.moment)
            self._rights[operation] = rights
        return rights

    def decide(self, operation: Operation, label: Label, subjects: Sequence[str] = ()) -> Decision:
        """The decision on one memory, without recording it. `subjects` are handles."""
        if barrier := self._barrier(label, subjects):
            return barrier
        return self._ask(operation, label.cell)

    def may(self, operation: Operation, label: Label, subjects: Sequence[str] = ()) -> bool:
        return self.decide(operation, label, subjects).allowed

    def has(self, operation: Operation) -> bool:
        """Whether an operation that is not on memories would be allowed."""
        return self._ask(operation).allowed

    def require_on(self, operation: Operation, label: Label, subjects: Sequence[str] = ()) -> Decision:
        """Decide on one memory, record the decision, and raise `Denied` unless it allows."""
        self.entry.check(operation, label.cell, self.rights(operation).decide(label.cell).allowed)
        return self._enforce(operation, self.decide(operation, label, subjects))

    def require(self, *operations: Operation, about: str | None = None) -> Decision:
        """Require one of these operations, on any memory at all. `about` is the one subject that the call concerns.

        A bound credential has the operations that are not on memories only for its own subject.
        """
        operation = next((one for one in operations if self.rights(one).any.allowed), operations[0])
        rights, bound = self.rights(operation), self.caller.subject
        self.entry.check(operation, None, rights.any.allowed)
        crosses = about is not None or operation == "search_all" or operation not in MEMORY_OPERATIONS
        if bound is not None and crosses and about != bound:
            return self._enforce(operation, _BOUND)
        return self._enforce(operation, self._ask(operation))

    def refuse(self, operation: Operation, rule: str, reason: str, error: MemwardenError) -> NoReturn:
        """Raise `error`, and keep a `reason` for the audit entry that the caller does not get."""
        self.entry.decided(operation, Decision(False, rule, reason))
        raise error

    def _enforce(self, operation: Operation, decision: Decision) -> Decision:
        self.entry.decided(operation, decision)
        if not decision.allowed:
            unknown = not self.caller.principal.roles <= set(self.policy.roles)
            raise Denied(f"{decision.reason} One of its roles is not in the policy." if unknown else decision.reason)
        return decision

    def _ask(self, operation: Operation, cell: Cell | None = None) -> Decision:
        return self.rights(operation).for_request(operation, cell, justified=self.entry.justification is not None)

    def _barrier(self, label: Label, subjects: Sequence[str]) -> Decision | None:
        principal = self.caller.principal
        if self.caller.built_in:
            return None
        if label.scope == "private" and label.owner != principal.name:
            return Decision(False, "scope", "A private memory belongs to its writer alone.")
        if label.scope == "team" and label.team not in principal.teams:
            return Decision(False, "scope", "This principal is not a member of that team.")
        if self.caller.subject is not None and subjects:
            bound = self.people.find(self.caller.subject)
            if bound is None or bound.handle not in subjects:
                return _BOUND
        return None

    def require_only_about(self, operation: Operation, subject_ids: Collection[str]) -> None:
        """A bound credential changes only memories about its subject alone."""
        if self.caller.subject is not None and set(subject_ids) != {self.caller.subject}:
            self._enforce(operation, _BOUND)

    # Committing

    def stage(self, change: Callable[[Transaction], object]) -> None:
        """Add a change to the transaction that will hold the audit entry."""
        self._staged.append(change)

    def stage_lasting(self, event: Json | None, change: Callable[[Transaction], Iterable[str] | None]) -> None:
        """Stage a change that a restore must not undo. `event` goes to the ledger; returned keys are destroyed."""
        self._has_outbox = True
        self.stage(lambda tx: self.services.outbox.add(tx, event, change(tx) or ()))

    def will_store(self, subject_ids: Collection[str], identities: Iterable[str] = ()) -> None:
        """Refuse, now and again at the commit, to store what was erased since the arrival."""
        self._stores |= storing(subject_ids, identities)
        self.services.database.read(self._refuse_if_marked)

    def _refuse_if_marked(self, tx: Transaction) -> None:
        if self.arrival is not None and not self.marks:  # two erasures do not refuse each other
            self.arrival.refuse_if_marked(tx, self.services.vault, self._words())

    def _words(self) -> set[str]:
        return self._stores | asking_about([*self.people.ids, *filter(None, [self.caller.subject])])

    def _order_against_erasures(self, tx: Transaction) -> None:
        """The lock puts this commit wholly before an erasure's, or after it. It is taken first."""
        shown = self.entry.shown.values()
        if self.marks:
            tx.lock(LOCK)
            mark(tx, self.services.vault, self.marks)
        elif self.arrival is not None and (shown or self._words()):
            tx.lock(LOCK, shared=True)
            self._refuse_if_marked(tx)
            self.arrival.restart_if_closed(tx, shown)

    def commit(self) -> None:
        if self.entry.decision is None or not self.entry.decision.allowed or self.committed:
            raise Unavailable(f"The action {self.entry.action} ended without a decision that allows it.")
        write_entry = self.entry.seal(self)

        def transaction(tx: Transaction) -> None:
            self._order_against_erasures(tx)
            writing.require(tx, self.relies_on, lock=bool(self._staged))
            for change in self._staged:
                change(tx)
            write_entry(tx)

        self.services.database.write(transaction)
        self.committed = True
        if self._has_outbox:
            try:
                self.services.outbox.flush()
            except Unavailable as error:
                raise Unavailable(
                    f"The change is stored and holds, but its last step waits and will finish by itself. {error}"
                ) from None

    def commit_refusal(self, error: MemwardenError) -> None:
        """Record a refusal, with none of the staged changes. Input that is refused before any decision is no access."""
        if self.entry.decision is not None and not self.committed:
            self.entry.refused(error)
            self.services.database.write(self.entry.seal(self))

    def commit_failure(self) -> None:
        """Record that text has left for a remote embedder, although the access came to nothing."""
        if self.entry.sent and self.entry.decision is not None and not self.committed:
            self.entry.failed()
            with suppress(MemwardenError):  # the caller gets the first failure
                self.services.database.write(self.entry.seal(self))


def perform(
    services: Services,
    caller: Callable[[], Caller],
    action: str,
    work: Callable[[Access], T],
    why: str | None = None,
    arrival: Arrival | None = None,
) -> T:
    """Run `work` as one audited access. It starts again if what it read changed before its commit."""
    for attempt in range(ATTEMPTS):
        access = Access(services, caller(), action, why, arrival)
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
            if attempt == ATTEMPTS // 2:  # a replica whose clock is wrong may have reclaimed them
                services.vault.records.spares.discard()
            time.sleep(random.uniform(0, 0.002 * min(2**attempt, 128)))  # noqa: S311 - spreads retries out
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

    return perform(services, lambda: built_in(f"{name}-job"), name, decided)


def again_if_stale(read: Callable[[], T]) -> T:
    """For reads outside `perform`, or after its commit."""
    for _ in range(ATTEMPTS):
        try:
            return read()
        except Stale:
            continue
    raise Stale
