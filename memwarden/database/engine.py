"""One database: its connections, durable transactions and group commit.

Driver errors never leave this module. They become `Unavailable` or `Stale`, with no statement or
value in the message.

Connections come from SQLAlchemy's pool. Idle ones wait in a list in front of it,
because a trip through the pool for each query added 13% to the CPU time of a whole get on SQLite
(measured as `statements` describes).
"""

import copy
import hashlib
import re
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from filelock import FileLock, Timeout
from sqlalchemy import (
    URL,
    ClauseElement,
    MetaData,
    exc,
    make_url,
    text,
)

from memwarden.database import privileges, sqlite
from memwarden.database.statements import Compiler, Row, Stale, Transaction
from memwarden.errors import Unavailable
from memwarden.model import DEFAULT_TENANT

if TYPE_CHECKING:
    from memwarden.database.postgres import Server

T = TypeVar("T")

MIGRATION_SECONDS = 600
_PLACE_SECONDS = 3  # how long a call waits while all connections are in use

_DUPLICATE_KEY = ("SQLITE_CONSTRAINT_UNIQUE", "SQLITE_CONSTRAINT_PRIMARYKEY", "23505")
_RETRYABLE = ("40001", "40P01")  # PostgreSQL: serialization failure, deadlock
_SEVERAL_HOSTS = re.compile(
    r"(?P<start>postgres[\w+]*://(?:[^/]*@)?)(?P<hosts>[^/?@]*,[^/?@]*)"
    r"(?P<path>/[^?@]*)(?:\?(?P<query>.*))?"
)
_PING = text("SELECT 1")
_CURRENT_ROLE = text("SELECT current_user::text")
_CURRENT_DATABASE = text("SELECT current_database()::text")
_TRY_LOCK = "SELECT pg_try_advisory_lock(hashtextextended(%s, 0))"
_NOT_SET_UP = (
    "Its role lacks a table or a privilege. "
    "Run `memwarden init`, or the `move` that failed, with the owner's URL if it has an owner."
)
_ADVICE = {
    "NoAnswer": "It does not answer. Check the server and the network.",
    "OperationalError": "Check that it runs, and the host, database, role and password in its URL.",
    "TimeoutError": "All connections are in use. Try again, or raise `database_max_connections`.",
    "42501": _NOT_SET_UP,
    "42P01": _NOT_SET_UP,
    "55P03": "Something has held a lock for too long. Try again.",
}


class Pool(NamedTuple):
    """How many PostgreSQL connections a process keeps when idle, and opens at most."""

    kept: int = 8
    most: int = 32


@dataclass(slots=True)
class _Work:
    """One caller's part of a commit, and its outcome."""

    run: Callable[[Transaction], Any]
    tenant: str
    result: Any = None
    error: BaseException | None = None
    done: bool = False


class Database:
    """A database, given as the path of an SQLite file or an `sqlite://` or `postgresql://` URL.

    It reaches one tenant's rows: those of `default`, unless it comes from `for_tenant`.
    """

    def __init__(self, url: str | Path, schema: MetaData, pool: Pool | None = None) -> None:
        self.schema = schema
        self.tenant = DEFAULT_TENANT
        self.name: str = schema.info["name"]
        self.path: Path | None = None  # only SQLite has one
        self._server: Server | None = None  # only PostgreSQL has one
        parsed = _parse_url(url, self.name)
        if parsed.drivername == "sqlite":
            self.engine = sqlite.open_engine(parsed)
            self.path = Path(parsed.database or "")
            self._compiler = Compiler(self.engine.dialect, schema)
            self._most_idle = sqlite.KEPT_CONNECTIONS
        else:
            pool = pool or Pool()
            self._server = _postgresql_server(parsed, pool.most)
            self.engine = self._server.engine
            self._compiler = Compiler(self._server.dialect, schema)
            self._most_idle = min(pool.kept, pool.most) - 1  # the pool itself keeps one
        self._driver: Any = self.engine.dialect.loaded_dbapi
        self._waiting: list[_Work] = []
        self._writer = threading.Lock()
        self._idle: list[Any] = []

    def for_tenant(self, tenant: str) -> "Database":
        """The same database and connections, reaching only this tenant's rows and locks."""
        view = copy.copy(self)
        view.tenant = tenant
        return view

    def close(self) -> None:
        """Close every connection that is not in use."""
        if self._server:
            self._server.outage.close()
        while self._idle:
            self._idle.pop().close()
        self.engine.dispose()

    def ping(self) -> None:
        """Raise `Unavailable` unless the database answers."""
        self.all(_PING)

    def is_down(self) -> bool:
        """Whether it lies on a server that takes no connections now."""
        return self._server is not None and self._server.is_down()

    def migrate(
        self, owner_url: str | None = None, narrower: Mapping[str, str] | None = None
    ) -> None:
        """Bring the tables to this release's revision, once, however many processes start.

        With `owner_url`, that role owns the tables, and this one may only read and change rows.
        `narrower` gives it fewer privileges on the tables that it names.
        """
        if owner_url is None:
            with self._migration_lock():
                self._upgrade()
            return
        with closing(Database(owner_url, self.schema)) as owner:
            if not self._is_same_postgresql_database(owner):
                raise Unavailable(
                    f"The {self.name} database's URL and its owner's must name one "
                    "PostgreSQL database."
                )
            role = self.scalar(_CURRENT_ROLE)
            with owner._migration_lock():
                owner._upgrade()
                owner.write(lambda tx: privileges.grant(tx, self.schema, role, narrower or {}))

    def _is_same_postgresql_database(self, other: "Database") -> bool:
        if self.path or other.path:
            return False
        return bool(self.scalar(_CURRENT_DATABASE) == other.scalar(_CURRENT_DATABASE))

    @contextmanager
    def exclusive_waiting(self, name: str, seconds: float, refusal: str) -> Iterator[None]:
        """Wait for `exclusive`. When the time is up, raise `Unavailable` with `refusal`."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            with self.exclusive(name) as acquired:
                if acquired:
                    yield
                    return
            time.sleep(0.05)
        raise Unavailable(refusal)

    def _migration_lock(self) -> AbstractContextManager[None]:
        refusal = (
            f"Another process is still migrating the {self.name} database. Start this one after it."
        )
        return self.exclusive_waiting(f"{self.name}-migration", MIGRATION_SECONDS, refusal)

    def _upgrade(self) -> None:
        from memwarden.database.migrate import upgrade

        try:
            upgrade(self)
        except exc.SQLAlchemyError as error:
            raise self._translate(error) from None
        if self._server and self.schema.info.get("holds_keys"):
            self.write(lambda tx: privileges.keep_out_of_statistics(tx, self.schema))

    def all(self, statement: ClauseElement, /, **parameters: Any) -> list[Row]:
        """Run one query and return its rows."""
        return self.read(lambda tx: tx.all(statement, **parameters))

    def first(self, statement: ClauseElement, /, **parameters: Any) -> Row | None:
        """Run one query and return its first row, or None."""
        return self.read(lambda tx: tx.first(statement, **parameters))

    def scalar(self, statement: ClauseElement, /, **parameters: Any) -> Any:
        """Run one query and return the first column of its first row, or None."""
        return self.read(lambda tx: tx.scalar(statement, **parameters))

    def column(self, statement: ClauseElement, /, **parameters: Any) -> list[Any]:
        """Run one query and return the first column of each row."""
        return self.read(lambda tx: tx.column(statement, **parameters))

    def read(self, work: Callable[[Transaction], T]) -> T:
        """Run queries, each of which sees what is committed when it starts."""

        def settled(connection: Any) -> T:
            tx = self._lend(connection, self.tenant)
            result = work(tx)
            tx.settle()
            return result

        return self._connected(settled)

    def write(self, work: Callable[[Transaction], T]) -> T:
        """Run `work` atomically, and return once it is durable.

        On SQLite, callers that arrive during a commit share the next one, so `work` may run on
        another thread. It must not start another write on this database. PostgreSQL groups
        commits by itself.
        """
        mine = _Work(work, self.tenant)
        if self.path is None:
            self._commit([mine])
        else:
            self._group_commit(mine)
        if mine.error is not None:
            raise mine.error
        result: T = mine.result
        return result

    @contextmanager
    def exclusive(self, name: str) -> Iterator[bool]:
        """Try for a lock that spans transactions and dies with its process.

        Yields whether it was acquired.
        """
        with ExitStack() as stack:
            try:
                acquired = self._try_lock(name, stack)
            except Timeout:
                acquired = False
            except (self._driver.Error, exc.SQLAlchemyError, OSError) as error:
                raise self._translate(error) from None
            yield acquired

    def _try_lock(self, name: str, stack: ExitStack) -> bool:
        """Take a file lock or an advisory lock, which lasts until `stack` closes."""
        file_name = f".{name}.lock"
        if self.tenant != DEFAULT_TENANT:
            name += "-" + hashlib.sha256(self.tenant.encode()).hexdigest()[:32]
            file_name = f".locks/{name}.lock"
        if self.path is not None:
            lock_file = self.path.parent / file_name
            stack.enter_context(FileLock(lock_file, blocking=False, mode=0o600))
            return True
        pooled = self._check_out()
        stack.callback(self._free_place)
        stack.callback(pooled.invalidate)  # closing the connection frees the lock
        cursor = pooled.driver_connection.execute(_TRY_LOCK, [f"memwarden {name}"])
        return bool(cursor.fetchone()[0])

    def scrub_files(self, *, rebuild: bool = False) -> bool:
        """Clear deleted rows out of SQLite's files. Return False if a long reader blocked it.

        `secure_delete` zeroes a deleted row, but not a stale copy that a page split left behind.
        `rebuild` rewrites the whole file, which clears those too. PostgreSQL has no equivalent;
        root epochs cover it.
        """
        if self.path is None:
            return False
        with self._writer:
            return self._connected(lambda connection: sqlite.scrub(connection, rebuild=rebuild))

    def _group_commit(self, mine: _Work) -> None:
        """Join the queue. Whoever gets the writer's lock commits all the work that waits in it."""
        self._waiting.append(mine)
        with self._writer:
            if mine.done:
                return
            batch = self._waiting[:]
            del self._waiting[: len(batch)]  # other threads may have appended since the copy
            self._commit(batch)

    def _commit(self, batch: list[_Work]) -> None:
        try:
            self._connected(lambda connection: self._transact(connection, batch))
        except BaseException as error:  # noqa: BLE001 - each waiting caller raises it
            for work in batch:
                work.error = work.error or error
        finally:
            for work in batch:
                work.done = True

    def _lend(self, connection: Any, tenant: str) -> Transaction:
        if self._server:
            return self._server.transaction(connection, self._compiler, tenant)
        return Transaction(connection, self._compiler, tenant)

    def _transact(self, connection: Any, batch: list[_Work]) -> None:
        tx = self._lend(connection, batch[0].tenant)
        tx.begin()
        try:
            if len(batch) == 1:
                batch[0].result = batch[0].run(tx)
            else:
                for work in batch:
                    self._run_in_savepoint(connection, work)
            tx.commit()
        except BaseException:
            with suppress(self._driver.Error):  # a connection that is lost has rolled back
                connection.rollback()
            raise

    def _run_in_savepoint(self, connection: Any, work: _Work) -> None:
        """Run one caller's part of a group commit, so that its failure undoes nobody else's."""
        connection.execute("SAVEPOINT part")
        try:
            work.result = work.run(self._lend(connection, work.tenant))
        except Exception as error:  # noqa: BLE001 - its own caller raises it
            work.error = error
            if isinstance(error, self._driver.Error):
                work.error = self._translate(error)
            connection.execute("ROLLBACK TO part")
        connection.execute("RELEASE part")

    def _check_out(self) -> Any:
        if self._server:
            if self._server.outage.lasts():
                raise self._failure("NoAnswer")
            if not self._server.places.acquire(timeout=_PLACE_SECONDS):
                raise self._failure("TimeoutError")
        try:
            return self._take_idle() or self.engine.raw_connection()
        except BaseException as error:
            self._free_place()
            if isinstance(error, self._driver.Error | exc.SQLAlchemyError):
                raise self._translate(error) from None
            raise

    def _take_idle(self) -> Any:
        while True:
            try:
                pooled = self._idle.pop()
            except IndexError:
                return None
            if not (self._server and self._server.is_dead(pooled.dbapi_connection)):
                return pooled
            pooled.invalidate()

    def _check_in(self, pooled: Any) -> None:
        try:
            if pooled.is_valid and len(self._idle) < self._most_idle:
                self._idle.append(pooled)
            else:
                pooled.close()
        finally:
            self._free_place()

    def _free_place(self) -> None:
        if self._server:
            self._server.places.release()

    def _connected(self, work: Callable[[Any], T]) -> T:
        """Call `work` with a driver connection. A connection that fails is not used again."""
        pooled = self._check_out()
        try:
            return work(pooled.dbapi_connection)
        except self._driver.Error as error:
            failure = self._translate(error)
            if isinstance(failure, Unavailable):
                if self._server and pooled.driver_connection.closed:
                    self._server.distrust_pool()
                pooled.invalidate()
            raise failure from None
        finally:
            self._check_in(pooled)

    def _translate(self, error: Exception) -> Exception:
        error = getattr(error, "orig", None) or error
        state = getattr(error, "sqlstate", None)
        code = getattr(error, "sqlite_errorname", None) or state or type(error).__name__
        if code in _DUPLICATE_KEY or state in _RETRYABLE:
            return Stale()
        return self._failure(code)

    def _failure(self, code: str) -> Unavailable:
        advice = _ADVICE.get(code, "Check that it is reachable and writable, and has free space.")
        return Unavailable(f"The {self.name} database failed ({code}). {advice}")


def _parse_url(url: str | Path, name: str) -> URL:
    if isinstance(url, Path):
        return URL.create("sqlite", database=str(url))
    unusable = Unavailable(
        f"The {name} database URL must start with postgresql:// or name a file with sqlite:///."
    )
    try:
        parsed = make_url(_hosts_as_parameters(url))
    except (exc.ArgumentError, ValueError):
        raise unusable from None
    if parsed.get_backend_name() in ("postgresql", "postgres"):
        return parsed.set(drivername="postgresql+psycopg")
    if parsed.drivername == "sqlite" and parsed.database not in (None, "", ":memory:"):
        return parsed
    raise unusable


def _hosts_as_parameters(url: str) -> str:
    """Spell libpq's `host:port,host:port` as SQLAlchemy reads it, and ask for the primary."""
    match = _SEVERAL_HOSTS.fullmatch(url)
    if match is None:
        return url
    parameters = [f"host={host}" for host in match["hosts"].split(",")]
    if match["query"]:
        parameters.append(match["query"])
    if "target_session_attrs=" not in url:
        parameters.append("target_session_attrs=read-write")
    return f"{match['start']}{match['path']}?{'&'.join(parameters)}"


def _postgresql_server(url: URL, most: int) -> "Server":
    try:
        from memwarden.database.postgres import Server
    except ImportError:
        raise Unavailable(
            "PostgreSQL needs the `postgres` extra: install memwarden[postgres]."
        ) from None
    return Server(url, most)
