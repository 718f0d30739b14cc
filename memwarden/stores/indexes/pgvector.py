"""pgvector 0.8 or later: a table with an HNSW index for each space.

Vectors are stored as `halfvec`, which holds int8 values exactly.
"""

import copy
from collections.abc import Sequence

import numpy as np
from sqlalchemy import MetaData, text

from memwarden.database import Database, Transaction
from memwarden.errors import Unavailable
from memwarden.stores.indexes import Point, Where

_MAX_HNSW_DIMENSIONS = 4000
_COLUMNS = Point._fields[:-1]  # all but the vector
_SQL_TYPES = {str: "text", int: "bigint"}
_TABLES = text(
    "SELECT tablename::text FROM pg_tables "
    "WHERE schemaname = current_schema() AND starts_with(tablename, :prefix)"
)
_SEARCH_SETTINGS = (
    "SET LOCAL hnsw.iterative_scan = relaxed_order; SET LOCAL plan_cache_mode = force_custom_plan"
)


class Pgvector:
    """A `VectorIndex` in PostgreSQL.

    No user's text reaches a statement: table names vary only in hex digits, column names are those
    of `Point`, and values are bound.
    """

    def __init__(self, url: str, installation: str) -> None:
        self._database = Database(url, MetaData(info={"name": "pgvector"}))
        self._prefix = f"memwarden_vectors_{installation}_"
        if self._database.path is not None:
            raise Unavailable(
                "pgvector needs PostgreSQL. Set `pgvector_url` to a postgresql:// URL."
            )

    def for_tenant(self, tag: str) -> "Pgvector":
        """The same connection, with spaces of one tenant's own."""
        view = copy.copy(self)
        view._prefix = f"{self._prefix.removesuffix('_')}t{tag}_"
        return view

    def close(self) -> None:
        """Close the connections."""
        self._database.close()

    def ping(self) -> None:
        """Check that the database answers."""
        self._database.ping()

    def has(self, space: str) -> bool:
        """Return whether the space has a table."""
        return self._prefix + space in self._tables()

    def create(self, space: str, dimensions: int) -> None:
        """Create the space's table and, if the vectors are short enough for one, its index."""
        table = self._prefix + space
        definitions = []
        for name in _COLUMNS:
            sql_type = _SQL_TYPES[Point.__annotations__[name]]
            definitions.append(f"{name} {sql_type} NOT NULL")
        definitions.append(f"vector halfvec({dimensions:d})")
        definitions.append("PRIMARY KEY (partition, key_id, chunk)")

        def create_table(tx: Transaction) -> None:
            tx.command("CREATE EXTENSION IF NOT EXISTS vector")
            tx.command(f"CREATE TABLE {table} ({', '.join(definitions)})")
            tx.command(f"ALTER TABLE {table} ALTER COLUMN vector SET STATISTICS 0")
            if dimensions <= _MAX_HNSW_DIMENSIONS:
                tx.command(f"CREATE INDEX ON {table} USING hnsw (vector halfvec_cosine_ops)")

        try:
            self._database.write(create_table)
        except Unavailable as error:
            raise Unavailable(
                "Cannot set up pgvector. It needs `CREATE EXTENSION vector` (0.8 or later) by a "
                "superuser, and a role that may create tables, in the database that "
                f"`pgvector_url` names. {error}"
            ) from None

    def put(self, space: str, points: Sequence[Point]) -> None:
        """Insert the points that are not there yet."""
        placeholders = ", ".join(f":{name}" for name in _COLUMNS)
        insert = text(
            f"INSERT INTO {self._prefix}{space} "  # noqa: S608
            f"VALUES ({placeholders}, CAST(:vector AS halfvec)) ON CONFLICT DO NOTHING"
        )
        rows = []
        for point in points:
            row = point._asdict()
            row["vector"] = str(point.vector.tolist())
            rows.append(row)
        self._database.write(lambda tx: tx.run_many(insert, rows))

    def nearest(self, space: str, vector: np.ndarray, where: Where, count: int) -> list[str]:
        """Return the memory id of each of the nearest points that pass the filters."""
        conditions = ["expires_at > :now", "occurred_at >= :oldest"]
        for name in _COLUMNS:
            if name in where.one_of:
                conditions.append(f"{name} = ANY(:{name})")
        table = self._prefix + space
        select = f"SELECT memory_id FROM {table} WHERE {' AND '.join(conditions)}"  # noqa: S608
        distance = "(vector <=> CAST(:vector AS halfvec))"
        approximate = f"{select} ORDER BY {distance} LIMIT :count"
        exact = f"{select} ORDER BY {distance} + 0 LIMIT :count"  # adding 0 rules out the index
        parameters = {
            "now": where.now,
            "oldest": where.oldest,
            "vector": str(vector.tolist()),
            "count": count,
            **where.one_of,
        }

        def find(tx: Transaction) -> list[str]:
            tx.command(_SEARCH_SETTINGS)
            found = tx.column(text(approximate), **parameters)
            if len(found) < count:  # HNSW gives up early on a narrow filter
                found = tx.column(text(exact), **parameters)
            return found

        return self._database.write(find)

    def delete(self, partition: str, key_ids: list[str]) -> None:
        """Delete the points of these versions from every space, in one transaction."""
        tables = self._tables()

        def delete_rows(tx: Transaction) -> None:
            for table in tables:
                statement = text(
                    f"DELETE FROM {table} "  # noqa: S608
                    "WHERE partition = :partition AND key_id = ANY(:key_ids)"
                )
                tx.run(statement, partition=partition, key_ids=key_ids)

        self._database.write(delete_rows)

    def clear(self) -> None:
        """Drop every table of this installation."""
        tables = self._tables()
        if tables:
            self._database.write(lambda tx: tx.command(f"DROP TABLE {', '.join(tables)}"))

    def _tables(self) -> list[str]:
        names = self._database.column(_TABLES, prefix=self._prefix)
        return [name for name in names if name.removeprefix(self._prefix).isalnum()]
