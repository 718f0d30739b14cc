"""Qdrant: one collection a space, on a server or in the client's local mode."""

import threading
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

import httpx
import numpy as np
from qdrant_client import QdrantClient, models
from qdrant_client.common.client_exceptions import QdrantException
from qdrant_client.http.exceptions import ApiException

from memwarden.database import Outage
from memwarden.errors import Invalid, Unavailable
from memwarden.stores.indexes import Point, Where

TIMEOUT_SECONDS = 3
_POINTS_AT_ONCE = 128
_FAILURES = (ApiException, QdrantException, ValueError, OSError)
_FILTERED = {
    **dict.fromkeys(("partition", "key_id", "cell", "audience", "state", "task", "session"), "keyword"),
    **dict.fromkeys(("occurred_at", "expires_at"), "integer"),
}
_CONFIRMED: dict[str, Any] = {"wait": True, "ordering": models.WriteOrdering.STRONG}


class Qdrant:
    def __init__(self, url: str, api_key: str | None, installation: str) -> None:
        self._prefix, self._local = f"memwarden_{installation}_", url.startswith("file:///")
        if not self._local and not url.startswith(("http://", "https://")):
            raise Invalid("`qdrant_url` must start with https://, http:// or file:///.")
        try:
            if self._local:
                self._client = QdrantClient(path=url2pathname(urlsplit(url).path), force_disable_check_same_thread=True)
            else:
                options: dict[str, Any] = {"timeout": TIMEOUT_SECONDS, "check_compatibility": False, "trust_env": False}
                self._client = QdrantClient(url=url, api_key=api_key, **options)
        except (RuntimeError, ValueError, OSError):
            raise Unavailable("Cannot open `qdrant_url`. Check it. A folder serves one process at a time.") from None
        self._turn = threading.Lock() if self._local else nullcontext()  # local mode is not thread-safe
        self._outage = Outage(self._hangs)

    def close(self) -> None:
        self._outage.close()
        self._client.close()

    def ping(self) -> None:
        self._collections()

    def has(self, space: str) -> bool:
        return self._prefix + space in self._collections()

    def create(self, space: str, dimensions: int) -> None:
        name = self._prefix + space
        with self._calling() as client:
            client.create_collection(name, models.VectorParams(size=dimensions, distance=models.Distance.COSINE))
            for column, kind in () if self._local else _FILTERED.items():
                client.create_payload_index(name, column, models.PayloadSchemaType(kind))

    def put(self, space: str, points: Sequence[Point]) -> None:
        for start in range(0, len(points), _POINTS_AT_ONCE):
            batch = list(map(_structure, points[start : start + _POINTS_AT_ONCE]))
            with self._calling() as client:
                _check(client.upsert(self._prefix + space, batch, **_CONFIRMED))

    def nearest(self, space: str, vector: np.ndarray, where: Where, count: int) -> list[str]:
        must = _one_of(where.one_of)
        must.append(models.FieldCondition(key="expires_at", range=models.Range(gt=where.now)))
        must.append(models.FieldCondition(key="occurred_at", range=models.Range(gte=where.oldest)))
        with self._calling() as client:
            found = client.query_points(
                self._prefix + space,
                vector.astype(float).tolist(),
                query_filter=models.Filter(must=must),
                limit=count,
                with_payload=["memory_id"],
            )
        return [str((point.payload or {}).get("memory_id")) for point in found.points]

    def delete(self, partition: str, key_ids: list[str]) -> None:
        chosen = models.Filter(must=_one_of({"partition": [partition], "key_id": key_ids}))
        for name in self._collections():
            with self._calling() as client:
                _check(client.delete(name, models.FilterSelector(filter=chosen), **_CONFIRMED))

    def clear(self) -> None:
        for name in self._collections():
            with self._calling() as client:
                client.delete_collection(name)

    def _collections(self) -> list[str]:
        with self._calling() as client:
            return [one.name for one in client.get_collections().collections if one.name.startswith(self._prefix)]

    @contextmanager
    def _calling(self) -> Iterator[QdrantClient]:
        if self._outage.lasts():
            raise _failure("no answer")
        try:
            with self._turn:
                yield self._client
        except _FAILURES as error:
            if _timed_out(error):
                self._outage.begin()
            raise _failure(getattr(error, "status_code", None) or type(error).__name__) from None

    def _hangs(self) -> bool:
        try:
            self._client.get_collections()
        except _FAILURES as error:
            return _timed_out(error)
        return False


def _structure(point: Point) -> models.PointStruct:
    payload = point._asdict()
    vector = payload.pop("vector").astype(float).tolist()
    name = uuid.uuid5(uuid.NAMESPACE_OID, f"{point.partition}/{point.key_id}/{point.chunk}")
    return models.PointStruct(id=str(name), vector=vector, payload=payload)


def _one_of(columns: dict[str, list[str]]) -> list[Any]:
    return [models.FieldCondition(key=name, match=models.MatchAny(any=values)) for name, values in columns.items()]


def _check(result: models.UpdateResult) -> None:
    if result.status != models.UpdateStatus.COMPLETED:
        raise _failure("not confirmed")


def _timed_out(error: Exception) -> bool:
    return isinstance(getattr(error, "source", None), httpx.TimeoutException)


def _failure(cause: object) -> Unavailable:
    return Unavailable(f"Qdrant failed ({cause}). Check that it runs, and check `qdrant_url` and `qdrant_api_key`.")
