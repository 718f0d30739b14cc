"""Make the Nth statement, file operation or call to a server fail, below the gateway's own code."""

import errno
import io
import os
import sqlite3
import sqlite3.dbapi2
from contextlib import ExitStack, contextmanager
from functools import partial
from unittest.mock import patch

import httpx
import psycopg
import redis

from memwarden.database.batch import Batch

_FILE_OPERATIONS = (
    (io, "open"),
    *((os, name) for name in ("open", "fsync", "link", "unlink", "mkdir", "listdir")),
)


class Injector:
    def __init__(self, folder):
        self._folder, self._fail_at, self._mode = str(folder), None, None
        self.seen = []  # the operations since `failing` began

    @contextmanager
    def installed(self):
        """Databases that are opened inside this block can be made to fail."""
        injector = self

        class Cursor(sqlite3.Cursor):
            def execute(self, sql, *values):
                return injector._statement(super().execute, sql, *values)

            def executemany(self, sql, *values):
                return injector._statement(super().executemany, sql, *values)

        class Connection(sqlite3.Connection):
            def cursor(self):
                return super().cursor(Cursor)

            def execute(self, *arguments):
                return self.cursor().execute(*arguments)

        with ExitStack() as stack:
            stack.enter_context(
                patch.object(
                    sqlite3.dbapi2, "connect", partial(sqlite3.connect, factory=Connection)
                )
            )
            for module, name in _FILE_OPERATIONS:
                stack.enter_context(
                    patch.object(module, name, partial(self._file, name, getattr(module, name)))
                )
            yield self

    @contextmanager
    def failing(self, at=float("inf"), mode="once"):
        """`once`: only that operation fails. `lasting`: all later ones too.
        `late`: it happens, yet reports failure.
        """
        self.seen, self._fail_at, self._mode = [], at, mode
        try:
            yield
        finally:
            self._fail_at = None

    def _statement(self, run, sql, *values):
        error = sqlite3.OperationalError("disk I/O error")
        error.sqlite_errorname = "SQLITE_IOERR"
        return self._attempt(" ".join(sql.split())[:60], partial(run, sql, *values), error)

    def _file(self, name, run, target=".", *more, **options):
        operation = partial(run, target, *more, **options)
        if name != "fsync" and not str(target).startswith(self._folder):
            return operation()
        return self._attempt(
            f"file {name}", operation, OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        )

    def _attempt(self, name, operation, error):
        if self._fail_at is None:
            return operation()
        at = len(self.seen)
        self.seen.append(name)
        if at == self._fail_at and self._mode == "late":
            operation()
        if at == self._fail_at or (at > self._fail_at and self._mode == "lasting"):
            raise error
        return operation()


class ServerInjector(Injector):
    """Also fails PostgreSQL's round trips, Valkey's commands and posts to one URL."""

    def __init__(self, folder, url):
        super().__init__(folder)
        self._url = url

    @contextmanager
    def installed(self):
        replacements = (
            (Batch, "send", self._on_batch),
            (psycopg.Cursor, "execute", self._on_cursor),
            (redis.Redis, "execute_command", self._on_valkey),
            (redis.client.Pipeline, "execute", self._on_valkey),
            (httpx.HTTPTransport, "handle_request", self._on_receiver),
        )
        with super().installed(), ExitStack() as stack:
            for owner, name, replacement in replacements:
                method = _as_method(replacement, getattr(owner, name))
                stack.enter_context(patch.object(owner, name, method))
            yield self

    def _on_batch(self, run, batch):
        """A round trip goes by its last statement."""
        if not batch._waiting:
            return run()
        sql, _ = batch._waiting[-1].shape
        return self._on_postgresql(run, batch._connection, sql)

    def _on_cursor(self, run, cursor, sql, *_):
        return self._on_postgresql(run, cursor.connection, sql)

    def _on_postgresql(self, run, connection, sql):
        """The connection is lost, and with it the transaction."""
        lost = psycopg.OperationalError("the connection is lost")
        try:
            return self._attempt(" ".join(str(sql).split())[:60], run, lost)
        except psycopg.OperationalError as error:
            if error is lost:
                connection.pgconn.finish()
            raise

    def _on_valkey(self, run, *_):
        return self._attempt("valkey", run, redis.ConnectionError("the connection is lost"))

    def _on_receiver(self, run, _, request):
        if request.url != self._url:
            return run()
        return self._attempt("webhook", run, httpx.ReadError("the connection is lost"))


def _as_method(replacement, original):
    def method(*arguments, **options):
        return replacement(partial(original, *arguments, **options), *arguments)

    return method
