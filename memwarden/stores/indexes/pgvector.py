"""pgvector 0.8 or later: one table a space, with an HNSW index. `halfvec` holds int8 values exactly."""

from collections.abc import Sequence

import numpy as np
from sqlalchemy import MetaData, text

from memwarden.database import Database, Transaction
from memwarden.errors import Unavailable
from memwarden.stores.indexes import Point, Where

_MOST_HNSW_DIMENSIONS = 4000
_COLUMNS = Point._fields[:-1]
_TYPES = {str: "text", int: "bigint"}
_TABLES = text(
    "SELECT tablename::text FROM pg_tables WHERE schemaname = current_schema() AND starts_with(tablename, :prefix)"
)


class Pgvector:
    """Table names are made of hex digits alone, and column names are those of `Point`. Values are bound."""

    def __init__(self, url: str, installation: str) -> None:
        self._database = Database(url, MetaData(info={"name": "pgvector"}))
        self._prefix = f"memwarden_vectors_{installation}_"
        if self._database.path is not None:
            raise Unavailable("pgvector needs PostgreSQL. Set `pgvector_url` to a postgresql:// URL.")

    def close(self) -> None:
        self._database.close()

    def ping(self) -> None:
        self._database.ping()

    def has(self, space: str) -> bool:
        return self._prefix + space in self._tables()

    def create(self, space: str, dimensions: int) -> None:
        table = self._prefix + space
        columns = ", ".join(f"{name} {_TYPES[Point.__annotations__[name]]} NOT NULL" for name in _COLUMNS)
        commands = [
            "CREATE EXTENSION IF NOT EXISTS vector",
            f"CREATE TABLE {table} ({columns}, vector halfvec({dimensions:d}), PRIMARY KEY (partition, key_id, chunk))",
            f"ALTER TABLE {table} ALTER COLUMN vector SET STATISTICS 0",
        ]
        if dimensions <= _MOST_HNSW_DIMENSIONS:
            commands.append(f"CREATE INDEX ON {table} USING hnsw (vector halfvec_cosine_ops)")
        try:
            self._database.write(lambda tx: list(map(tx.command, commands)))
        except Unavailable as error:
            raise Unavailable(
                "Cannot set up pgvector. It needs `CREATE EXTENSION vector` (0.8 or later) by a superuser, and a role "
                f"that may create tables, in the database that `pgvector_url` names. {error}"
            ) from None

    def put(self, space: str, points: Sequence[Point]) -> None:
        values = ", ".join(f":{name}" for name in _COLUMNS)
        add = f"INSERT INTO {self._prefix}{space} VALUES ({values}, CAST(:vector AS halfvec)) ON CONFLICT DO NOTHING"  # noqa: S608
        rows = [point._asdict() | {"vector": str(point.vector.tolist())} for point in points]
        self._database.write(lambda tx: tx.run_many(text(add), rows))

    def nearest(self, space: str, vector: np.ndarray, where: Where, count: int) -> list[str]:
        tests = "".join(f" AND {name} = ANY(:{name})" for name in _COLUMNS if name in where.one_of)
        query = (
            f"SELECT memory_id FROM {self._prefix}{space} WHERE expires_at > :now AND occurred_at >= :oldest{tests} "  # noqa: S608
            "ORDER BY (vector <=> CAST(:vector AS halfvec)) {} LIMIT :count"
        )
        given = {"now": where.now, "oldest": where.oldest, "vector": str(vector.tolist()), "count": count}

        def find(tx: Transaction) -> list[str]:
            tx.command("SET LOCAL hnsw.iterative_scan = relaxed_order; SET LOCAL plan_cache_mode = force_custom_plan")
            found = tx.column(text(query.format("")), **given, **where.one_of)
            if len(found) < count:  # HNSW gives up on a narrow filter; adding 0 makes the scan exact
                found = tx.column(text(query.format("+ 0")), **given, **where.one_of)
            return found

        return self._database.write(find)

    def delete(self, partition: str, key_ids: list[str]) -> None:
        drops = [text(f"DELETE FROM {t} WHERE partition = :one AND key_id = ANY(:keys)") for t in self._tables()]  # noqa: S608
        self._database.write(lambda tx: [tx.run(drop, one=partition, keys=key_ids) for drop in drops])

    def clear(self) -> None:
        if tables := self._tables():
            self._database.write(lambda tx: tx.command(f"DROP TABLE {', '.join(tables)}"))

    def _tables(self) -> list[str]:
        names = self._database.column(_TABLES, prefix=self._prefix)
        return [name for name in names if name.removeprefix(self._prefix).isalnum()]
