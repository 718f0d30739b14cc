"""Send several statements to PostgreSQL in one round trip, in libpq's pipeline mode.

They run in order, and each sees what was committed when it starts. After one has failed, the rest
are skipped. Each is prepared once for a connection, and values travel as bound parameters.

psycopg converts the values. Its cursors are not used, because for a small statement their
bookkeeping costs more than the statement does.
"""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import count
from typing import Any

import psycopg
from psycopg import generators
from psycopg.adapt import PyFormat, Transformer
from psycopg.errors import error_from_result
from psycopg.pq import ExecStatus
from psycopg.pq.abc import PGresult

MOST_PREPARED = 200

_SUCCESS = (ExecStatus.COMMAND_OK, ExecStatus.TUPLES_OK)


@dataclass(slots=True, repr=False)
class Reply:
    """What a statement gave. It is filled when its batch is sent."""

    rows: list[tuple[Any, ...]] = field(default_factory=list)
    rowcount: int = -1

    def fetchall(self) -> list[tuple[Any, ...]]:
        """The rows, as a driver's cursor gives them."""
        return self.rows


@dataclass(slots=True, repr=False)
class _Statement:
    shape: tuple[str, tuple[int, ...]]  # its SQL, and the types of its values
    values: Sequence[Any]
    formats: Sequence[int] | None
    reply: Reply
    is_new: bool = False  # whether this batch prepares it


class Batch:
    """The statements that wait to be sent on one connection."""

    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self._connection = connection
        self._converter = Transformer(connection)
        self._waiting: list[_Statement] = []
        self._prepared: dict[tuple[str, tuple[int, ...]], bytes] = {}  # names, by shape
        self._numbers = count()

    def start(self) -> None:
        """Drop what the connection's last user left unsent. No transaction may be open."""
        self._waiting = []
        if len(self._prepared) > MOST_PREPARED:
            self._prepared.clear()
            self._connection.execute("DEALLOCATE ALL")

    def add(self, sql: str, values: Sequence[Any] = ()) -> Reply:
        """Let a statement wait for `send`. Its placeholders are `$1`, `$2` and so on."""
        values = list(values)
        for place, value in enumerate(values):
            if type(value) is list and len(value) == 1:
                sql = _for_single_value(sql, place + 1)
                values[place] = value[0]
        converter = self._converter
        dumped = converter.dump_sequence(values, [PyFormat.AUTO] * len(values))
        statement = _Statement((sql, converter.types or ()), dumped, converter.formats, Reply())
        self._waiting.append(statement)
        return statement.reply

    def send(self) -> None:
        """Run the statements that wait, and raise the error of the first that fails."""
        statements = self._waiting
        if not statements:
            return
        self._waiting = []
        try:
            failure = self._connection.wait(self._exchange(statements))
        except BaseException:
            self._connection.pgconn.finish()  # it may hold replies that nobody has read
            raise
        if failure is not None:
            raise error_from_result(failure)

    def _exchange(self, statements: list[_Statement]) -> Generator[Any, Any, PGresult | None]:
        """Write them all, then read every reply. Return the first failure."""
        link = self._connection.pgconn
        link.enter_pipeline_mode()
        for statement in statements:
            self._write(statement)
        link.pipeline_sync()
        yield from generators.send(link)

        failure = None
        for statement in statements:
            if statement.is_new:
                result = yield from self._next_result()
                if result.status not in _SUCCESS:
                    del self._prepared[statement.shape]
                    failure = failure or result
            result = yield from self._next_result()
            if result.status in _SUCCESS:
                self._fill(statement.reply, result)
            else:
                failure = failure or result
        end = yield from self._next_result()
        if end.status != ExecStatus.PIPELINE_SYNC:  # outside a transaction, the commit comes last
            failure = failure or end
            yield from self._next_result()
        link.exit_pipeline_mode()
        return failure

    def _write(self, statement: _Statement) -> None:
        link = self._connection.pgconn
        name = self._prepared.get(statement.shape)
        if name is None:
            name = b"memwarden_%d" % next(self._numbers)
            sql, types = statement.shape
            link.send_prepare(name, sql.encode(), types)
            self._prepared[statement.shape] = name
            statement.is_new = True
        link.send_query_prepared(name, statement.values, statement.formats)

    def _next_result(self) -> Generator[Any, Any, PGresult]:
        results: list[PGresult] = yield from generators.fetch_many(self._connection.pgconn)
        if not results:
            raise psycopg.OperationalError("The connection was lost.")
        return results[0]

    def _fill(self, reply: Reply, result: PGresult) -> None:
        reply.rowcount = result.command_tuples or 0
        if result.ntuples:
            self._converter.set_pgresult(result)
            reply.rows = self._converter.load_rows(0, result.ntuples, tuple)
            self._converter.set_pgresult(None)


@lru_cache(1024)
def _for_single_value(sql: str, number: int) -> str:
    """PostgreSQL keeps its plan for `=`, but plans `= ANY` of a short list anew each time."""
    return sql.replace(f"= ANY(${number})", f"= ${number}")
