"""PostgreSQL connections that notice a server which has stopped or hangs.

A fixed timeout cannot tell a slow statement from a dead server. So when a connection has been
silent for a second, a second connection asks the server whether it is still working on that
statement. If it is, the first keeps waiting.
"""

import selectors
import time
from collections.abc import Callable, Generator
from contextlib import closing
from typing import Any

import psycopg
from psycopg import pq
from psycopg.adapt import Buffer, Loader
from psycopg.conninfo import make_conninfo
from sqlalchemy import URL, Engine, create_engine, event, exc

from memwarden.database.batch import Batch
from memwarden.database.outage import Outage
from memwarden.database.places import Places
from memwarden.database.postgres_transaction import PostgresTransaction

CONNECT_SECONDS = 2  # the least that libpq allows
SILENCE_SECONDS = 1
STATEMENT_SECONDS = 600

# For a single socket, `poll` takes one system call where `epoll` takes four. Windows has neither.
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)
_ADDRESS = ("host", "hostaddr", "port", "user", "dbname", "service", "connect_timeout")
_DEFAULTS = {
    "connect_timeout": CONNECT_SECONDS,
    "application_name": "memwarden",
    "keepalives_idle": 10,
}
_SESSION = {
    # Every statement sees what was committed before it.
    "default_transaction_isolation": "read committed",
    "lock_timeout": "5s",
    "idle_in_transaction_session_timeout": "30s",  # a replica that froze releases its row locks
    "tcp_keepalives_idle": "10",  # a replica that vanished releases its job locks
    "tcp_keepalives_interval": "5",
    "tcp_keepalives_count": "3",
    "jit": "off",
}
_SET_UP = (
    "SELECT pg_backend_pid(), (SELECT count(set_config(name, value, false)) "
    "FROM unnest(%s::text[], %s::text[]) AS given(name, value)), "
    "CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', "
    "'on', false) END"
)
_IS_WORKING = "SELECT 1 FROM pg_stat_activity WHERE pid = %s AND state NOT LIKE 'idle%%'"


class NoAnswer(psycopg.OperationalError):
    """The server hangs."""


class _Number(Loader):
    """Sums come back as they do from SQLite, not as decimals."""

    def load(self, data: Buffer) -> int | float:
        """Convert the text of a `numeric` value."""
        text = bytes(data)
        if text.lstrip(b"-").isdigit():
            return int(text)
        return float(text)


class _Connection(psycopg.Connection[Any]):
    """A connection that raises `NoAnswer` instead of waiting for a server that hangs."""

    batch: Batch
    opened_at = 0.0
    backend = 0  # the id of the server process
    is_working: Callable[[int], bool] | None = None

    def wait(self, gen: Any, *arguments: Any, **options: Any) -> Any:
        """Run one exchange with the server. psycopg sends all its I/O through here."""
        return super().wait(self._watched(gen), *arguments, **options)

    def _watched(self, exchange: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        """Pass an exchange through, and time the server's silence.

        psycopg resumes it ten times a second, with a false value if the socket is not ready.
        """
        started = time.monotonic()
        last_heard = started
        presumed_dead = False
        try:
            wanted = next(exchange)
            while True:
                ready = yield wanted
                now = time.monotonic()
                if ready:
                    last_heard = now
                    presumed_dead = False
                elif presumed_dead or now - started > STATEMENT_SECONDS:
                    self.pgconn.finish()
                    raise NoAnswer
                elif now - last_heard > self._silence_allowed():
                    # One more turn follows, in case the answer came while the probe ran.
                    presumed_dead = not (self.is_working and self.is_working(self.backend))
                    last_heard = time.monotonic()
                wanted = exchange.send(ready)
        except StopIteration as end:
            return end.value

    def _silence_allowed(self) -> int:
        if self.is_working is None:  # still being set up, or itself a probe
            return CONNECT_SECONDS
        return SILENCE_SECONDS


class Server:
    """An engine that hands out no dead connection, and fails at once while the server hangs."""

    transaction = PostgresTransaction

    def __init__(self, url: URL, most: int) -> None:
        self.engine: Engine = create_engine(
            url,
            isolation_level="AUTOCOMMIT",
            creator=self._connect_for_pool,
            use_native_hstore=False,
            pool_size=1,  # `Database` keeps the other idle ones
            max_overflow=-1,  # `places` is the limit
            pool_use_lifo=True,
            pool_reset_on_return=None,
        )
        self.dialect = type(self.engine.dialect)(paramstyle="numeric_dollar")  # type: ignore[call-arg]
        _, from_url = self.engine.dialect.create_connect_args(url)
        self._options: dict[str, Any] = {
            **_DEFAULTS,
            **from_url,
            "autocommit": True,
            "client_encoding": "utf8",
            "prepare_threshold": None,  # or psycopg would drop what `Batch` has prepared
        }
        self.places = Places(most)  # one for each connection in use
        self._suspect_before = 0.0
        self.outage = Outage(self._hangs)
        event.listen(self.engine, "checkout", self._check_out)

    def is_down(self) -> bool:
        """Whether it takes no connections at all. One that refuses a password or a name is up."""
        parameters: dict[str, Any] = {name: self._options.get(name) for name in _ADDRESS}
        status = pq.PGconn.ping(make_conninfo(**parameters).encode())
        return status in (pq.Ping.NO_RESPONSE, pq.Ping.REJECT)

    def _connect(self) -> _Connection:
        return _Connection.connect(**self._options)

    def _connect_for_pool(self) -> _Connection:
        try:
            connection = self._connect()
        except psycopg.errors.ConnectionTimeout:
            self.outage.begin()
            raise NoAnswer from None
        # Silence from here on is no outage: a pooler that is full lets a connection in, to wait.
        connection.adapters.register_loader("numeric", _Number)
        cursor = connection.execute(_SET_UP, [list(_SESSION), list(_SESSION.values())])
        connection.backend = cursor.fetchall()[0][0]
        connection.is_working = self._is_working
        connection.batch = Batch(connection)
        connection.opened_at = time.monotonic()
        return connection

    def distrust_pool(self) -> None:
        """After one connection was lost, the others of its age are replaced instead of tried."""
        self._suspect_before = time.monotonic()

    def is_dead(self, connection: _Connection) -> bool:
        """An idle connection has nothing to read, unless the server has closed it."""
        if connection.closed or connection.opened_at < self._suspect_before:
            return True
        with _Selector() as selector:
            selector.register(connection.pgconn.socket, selectors.EVENT_READ)
            return bool(selector.select(0))

    def _check_out(self, connection: _Connection, *_: Any) -> None:
        if self.is_dead(connection):
            raise exc.DisconnectionError

    def _is_working(self, backend: int) -> bool:
        if self.outage.lasts():
            return False
        try:
            with closing(self._connect()) as probe:
                return bool(probe.execute(_IS_WORKING, [backend]).fetchall())
        except psycopg.errors.ConnectionTimeout:
            self.outage.begin()
            return False
        except NoAnswer:
            return True  # the probe got in and waits its turn, as behind a pooler that is full
        except psycopg.OperationalError as error:
            # A server that has no connection to spare is alive.
            return "too many" in str(error) or "slots are reserved" in str(error)

    def _hangs(self) -> bool:
        try:
            self._connect().close()
        except psycopg.Error as error:
            return isinstance(error, psycopg.errors.ConnectionTimeout)
        return False
