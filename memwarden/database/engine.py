"""One database: its connections, durable transactions and shared commits.

Driver errors never leave this module. They become `Unavailable` or `Stale`, with no statement or value in the message.
"""

import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from filelock import FileLock, Timeout
from sqlalchemy import (
    URL,
    ClauseElement,
    Engine,
    MetaData,
    create_engine,
    event,
    exc,
    make_url,
    text,
)

from memwarden.database import privileges
from memwarden.database.statements import Compiler, Row, Stale, Transaction
from memwarden.errors import Unavailable

if TYPE_CHECKING:
    from memwarden.database.postgres import Server

T = TypeVar("T")

BUSY_SECONDS = 10
CONNECTIONS = 20
MIGRATION_SECONDS = 600
_RETRYABLE = ("40001", "40P01")  # PostgreSQL: serialization failure, deadlock
# Each connection has a page cache of its own, which any other connection's write empties, so it is kept small.
_PRAGMAS = ("journal_mode=WAL", "synchronous=FULL", "secure_delete=ON", "temp_store=MEMORY", "cache_size=-512")
_PING = text("SELECT 1")
_NOT_SET_UP = "Its role lacks a table or a privilege. Run `memwarden init`, with the owner's URL if it has an owner."
_ADVICE = {
    "NoAnswer": "It does not answer. Check the server and the network.",
    "OperationalError": "Check that it runs, and the host, database, role and password in its URL.",
    "42501": _NOT_SET_UP,
    "42P01": _NOT_SET_UP,
    "55P03": "Something has held a lock for too long. Try again.",
}


@dataclass(slots=True)
class _Work:
    run: Callable[[Transaction], Any]
    result: Any = None
    error: BaseException | None = None
    done: bool = False


class Database:
    """`url` is a path to an SQLite file, or an `sqlite://` or `postgresql://` URL."""

    def __init__(self, url: str | Path, schema: MetaData) -> None:
        self.schema = schema
        self.name: str = schema.info["name"]
        parsed = _parse(url, self.name)
        self._server = None if parsed.drivername == "sqlite" else _server(parsed)
        self.engine = self._server.engine if self._server else _sqlite(parsed)
        self.path = Path(self.engine.url.database or "") if self.engine.name == "sqlite" else None
        self._compiler = Compiler(self.engine.dialect)
        self._driver: Any = self.engine.dialect.loaded_dbapi
        self._waiting: list[_Work] = []
        self._writer = threading.Lock()
        self._idle: list[Any] = []  # SQLite connections: going through the pool costs more than most queries

    def close(self) -> None:
        if self._server:
            self._server.outage.close()
        while self._idle:
            self._idle.pop().close()
        self.engine.dispose()

    def ping(self) -> None:
        self.all(_PING)

    def migrate(self, owner_url: str | None = None, narrower: Mapping[str, str] | None = None) -> None:
        """Bring the tables to this release's revision, once, however many processes start together.

        With `owner_url`, that role owns the tables, and this one may only read and change rows: in the tables that
        `narrower` names, only as far as it says.
        """
        if owner_url is None:
            with self._migrating():
                return
        with closing(Database(owner_url, self.schema)) as owner:
            who = text("SELECT current_user::text, current_database()::text")
            if self.path or owner.path or self.all(who)[0][1] != owner.all(who)[0][1]:
                raise Unavailable(f"The {self.name} database's URL and its owner's must name one PostgreSQL database.")
            role = self.scalar(who)
            with owner._migrating():
                owner.write(lambda tx: privileges.grant(tx, self.schema, role, narrower or {}))

    @contextmanager
    def _migrating(self) -> Iterator[None]:
        from memwarden.database.migrate import upgrade

        deadline = time.monotonic() + MIGRATION_SECONDS
        while time.monotonic() < deadline:
            with self.exclusive(f"{self.name}-migration") as mine:
                if mine:
                    try:
                        upgrade(self)
                    except exc.SQLAlchemyError as error:
                        raise self._translate(error) from None
                    if self._server and self.schema.info.get("holds_keys"):
                        self.write(lambda tx: privileges.keep_out_of_statistics(tx, self.schema))
                    yield
                    return
            time.sleep(0.05)
        raise Unavailable(f"Another process is still migrating the {self.name} database. Start this one after it.")

    def all(self, statement: ClauseElement, /, **parameters: Any) -> list[Row]:
        """The rows of one query."""
        return self.read(lambda tx: tx.all(statement, **parameters))

    def first(self, statement: ClauseElement, /, **parameters: Any) -> Row | None:
        return self.read(lambda tx: tx.first(statement, **parameters))

    def scalar(self, statement: ClauseElement, /, **parameters: Any) -> Any:
        return self.read(lambda tx: tx.scalar(statement, **parameters))

    def column(self, statement: ClauseElement, /, **parameters: Any) -> list[Any]:
        return self.read(lambda tx: tx.column(statement, **parameters))

    def read(self, work: Callable[[Transaction], T]) -> T:
        """Run queries, each of which sees what is committed when it starts."""
        return self._connected(lambda connection: work(Transaction(connection, self._compiler)))

    def write(self, work: Callable[[Transaction], T]) -> T:
        """Run `work` atomically, and return once it is durable.

        On SQLite, callers that arrive during a commit share the next one, so `work` may run on another thread. It
        must not start another write on this database. PostgreSQL groups commits by itself.
        """
        mine = _Work(work)
        if self.path is None:
            self._commit([mine])
        else:
            self._waiting.append(mine)
            with self._writer:
                if not mine.done:
                    self._commit([self._waiting.pop(0) for _ in range(len(self._waiting))])
        if mine.error is not None:
            raise mine.error
        result: T = mine.result
        return result

    @contextmanager
    def exclusive(self, name: str) -> Iterator[bool]:
        """Try for a lock that spans transactions and dies with its process. Yields whether it was free."""
        with ExitStack() as stack:
            try:
                if self.path is None:
                    loan = self._borrow()
                    stack.callback(loan.invalidate)  # closing the connection frees the lock
                    connection: Any = loan.driver_connection
                    query = "SELECT pg_try_advisory_lock(hashtextextended(%s, 0))"
                    free = connection.execute(query, [f"memwarden {name}"]).fetchone()[0]
                else:
                    stack.enter_context(FileLock(self.path.with_name(f".{name}.lock"), blocking=False, mode=0o600))
                    free = True
            except Timeout:
                free = False
            except (self._driver.Error, exc.SQLAlchemyError, OSError) as error:
                raise self._translate(error) from None
            yield free

    def scrub_files(self, *, rebuild: bool = False) -> bool:
        """Clear deleted rows out of SQLite's files, and say whether that worked: a long reader can block it.

        `secure_delete` zeroes a deleted row, but not a stale copy that a page split left behind. `rebuild` rewrites
        the whole file, which clears those too. PostgreSQL has no equivalent; root epochs cover it.
        """
        if self.path is None:
            return False

        def scrub(connection: Any) -> bool:
            if rebuild:
                connection.execute("VACUUM")
            connection.execute("PRAGMA busy_timeout=1000").fetchall()  # writers wait as long as this does
            blocked = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()[0][0]
            connection.execute(f"PRAGMA busy_timeout={BUSY_SECONDS * 1000}").fetchall()
            return not blocked

        with self._writer:
            return self._connected(scrub)

    def _commit(self, batch: list[_Work]) -> None:
        try:
            self._connected(lambda connection: self._transact(connection, batch))
        except BaseException as error:  # noqa: BLE001 - each waiting caller raises it
            for work in batch:
                work.error = work.error or error
        finally:
            for work in batch:
                work.done = True

    def _transact(self, connection: Any, batch: list[_Work]) -> None:
        tx = Transaction(connection, self._compiler)
        connection.execute("BEGIN" if self.path is None else "BEGIN IMMEDIATE")
        try:
            if len(batch) == 1:
                batch[0].result = batch[0].run(tx)
            else:
                for work in batch:
                    self._isolate(connection, tx, work)
            connection.execute("COMMIT")
        except BaseException:
            with suppress(self._driver.Error):  # a connection that is lost has rolled back
                connection.rollback()
            raise

    def _isolate(self, connection: Any, tx: Transaction, work: _Work) -> None:
        """Run one caller's part of a shared commit, so that its failure undoes nobody else's."""
        connection.execute("SAVEPOINT part")
        try:
            work.result = work.run(tx)
        except Exception as error:  # noqa: BLE001 - its own caller raises it
            work.error = self._translate(error) if isinstance(error, self._driver.Error) else error
            connection.execute("ROLLBACK TO part")
        connection.execute("RELEASE part")

    def _borrow(self) -> Any:
        if self._server and self._server.outage.lasts():
            raise self._failure("NoAnswer")
        with suppress(IndexError):
            return self._idle.pop()
        try:
            return self.engine.raw_connection()
        except (self._driver.Error, exc.SQLAlchemyError) as error:
            raise self._translate(error) from None

    def _connected(self, work: Callable[[Any], T]) -> T:
        loan = self._borrow()
        try:
            return work(loan.driver_connection)
        except self._driver.Error as error:
            failure = self._translate(error)
            if isinstance(failure, Unavailable):
                if self._server and loan.driver_connection.closed:
                    self._server.distrust_pool()
                loan.invalidate()
            raise failure from None
        finally:
            if self.path and loan.is_valid and len(self._idle) < CONNECTIONS:
                self._idle.append(loan)
            else:
                loan.close()

    def _translate(self, error: Exception) -> Exception:
        error = getattr(error, "orig", None) or error
        state = getattr(error, "sqlstate", None)
        code = getattr(error, "sqlite_errorname", None) or state or type(error).__name__
        duplicate = code in ("SQLITE_CONSTRAINT_UNIQUE", "SQLITE_CONSTRAINT_PRIMARYKEY", "23505")
        if duplicate or state in _RETRYABLE:
            return Stale()
        return self._failure(code)

    def _failure(self, code: str) -> Unavailable:
        advice = _ADVICE.get(code, "Check that it is reachable and writable, and has free space.")
        return Unavailable(f"The {self.name} database failed ({code}). {advice}")


def _parse(url: str | Path, name: str) -> URL:
    if isinstance(url, Path):
        return URL.create("sqlite", database=str(url))
    try:
        parsed = make_url(url)
    except (exc.ArgumentError, ValueError):
        parsed = None
    if parsed is not None and parsed.get_backend_name() in ("postgresql", "postgres"):
        return parsed.set(drivername="postgresql+psycopg")
    if parsed is not None and parsed.drivername == "sqlite" and parsed.database not in (None, "", ":memory:"):
        return parsed
    raise Unavailable(f"The {name} database URL must start with postgresql:// or name a file with sqlite:///.")


def _server(url: URL) -> "Server":
    try:
        from memwarden.database.postgres import Server
    except ImportError:
        raise Unavailable("PostgreSQL needs the `postgres` extra: install memwarden[postgres].") from None
    return Server(url)


def _sqlite(url: URL) -> Engine:
    pool: dict[str, Any] = {"pool_size": CONNECTIONS, "pool_use_lifo": True, "pool_reset_on_return": None}
    engine = create_engine(
        url, isolation_level="AUTOCOMMIT", connect_args={"timeout": BUSY_SECONDS}, max_overflow=-1, **pool
    )

    @event.listens_for(engine, "do_connect")
    def create_private_file(*_: Any) -> None:
        if not Path(url.database or "").exists():  # closing a descriptor would drop SQLite's locks on the file
            os.close(os.open(url.database or "", os.O_CREAT | os.O_WRONLY, 0o600))

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: Any) -> None:
        for pragma in _PRAGMAS:
            connection.execute(f"PRAGMA {pragma}").fetchall()

    return engine
