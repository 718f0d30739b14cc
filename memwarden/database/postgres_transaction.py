"""A transaction on PostgreSQL. What needs no answer yet travels with the next statement."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from sqlalchemy import ClauseElement

from memwarden.database.batch import Batch, Reply
from memwarden.database.statements import Compiler, Row, Transaction
from memwarden.model import DEFAULT_TENANT

_ROWS_A_TRIP = 1000
_LOCK = "SELECT pg_advisory_xact_lock(hashtextextended($1, 0))"
_LOCK_SHARED = "SELECT pg_advisory_xact_lock_shared(hashtextextended($1, 0))"


class PostgresTransaction(Transaction):
    """See `Transaction` for what each method promises."""

    is_postgresql = True

    def __init__(self, connection: Any, compiler: Compiler, tenant: str) -> None:
        super().__init__(connection, compiler, tenant)
        self._batch: Batch = connection.batch
        self._batch.start()
        self._asked: list[tuple[Callable[[list[Row]], object], Reply]] = []

    def begin(self) -> None:
        """Start the transaction with its first statement."""
        self._batch.add("BEGIN")

    def commit(self) -> None:
        """Send the commit behind what is queued, but only once every `then` has passed."""
        if self._asked:
            self.settle()
        self._batch.add("COMMIT")
        self._batch.send()

    def queue(self, statement: ClauseElement, /, **parameters: Any) -> None:
        """Add a statement to the next round trip."""
        self._add(statement, parameters)

    def ask(
        self, statement: ClauseElement, then: Callable[[list[Row]], object], /, **parameters: Any
    ) -> None:
        """Add a query to the next round trip."""
        self._asked.append((then, self._add(statement, parameters)))

    def settle(self) -> None:
        """Make the round trip, and hand out the rows that were asked for."""
        self._batch.send()
        while self._asked:
            self._batch.send()  # a `then` may have asked for more
            then, reply = self._asked.pop(0)
            then(reply.rows)

    def run_many(self, statement: ClauseElement, rows: Iterable[Mapping[str, Any]]) -> None:
        """Run a statement for each set of parameters, many to a round trip."""
        for number, row in enumerate(rows, 1):
            self._add(statement, row)
            if number % _ROWS_A_TRIP == 0:
                self.settle()
        self.settle()

    def command(self, sql: str) -> None:
        """Run SQL without parameters, after what is queued."""
        self.settle()
        super().command(sql)

    def queue_lock(self, name: str, *, shared: bool = False, across_tenants: bool = False) -> None:
        """Add an advisory lock to the next round trip."""
        if self.tenant != DEFAULT_TENANT and not across_tenants:
            name = f"{name} of {self.tenant}"
        if shared:
            self._batch.add(_LOCK_SHARED, [name])
        else:
            self._batch.add(_LOCK, [name])

    def _execute(self, statement: ClauseElement, parameters: Mapping[str, Any]) -> Reply:
        reply = self._add(statement, parameters)
        self.settle()
        return reply

    def _add(self, statement: ClauseElement, parameters: Mapping[str, Any]) -> Reply:
        compiled = self._compiler(statement)
        return self._batch.add(compiled.sql, compiled.bind(parameters, self.tenant))
