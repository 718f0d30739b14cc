"""Qdrant: a collection for each space, on a server or in the client's local mode."""

import copy
import threading
import uuid
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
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
from memwarden.network import may_use_proxy
from memwarden.stores.indexes import Point, Where

TIMEOUT_SECONDS = 3
_POINTS_PER_CALL = 128
_FAILURES = (ApiException, QdrantException, ValueError, OSError)
_INDEXED_COLUMNS = {
    "partition": "keyword",
    "key_id": "keyword",
    "cell": "keyword",
    "audience": "keyword",
    "state": "keyword",
    "task": "keyword",
    "session": "keyword",
    "occurred_at": "integer",
    "expires_at": "integer",
}
_CONFIRMED: dict[str, Any] = {"wait": True, "ordering": models.WriteOrdering.STRONG}


class Qdrant:
    """A `VectorIndex` in Qdrant. A file:/// URL selects the client's local mode."""

    def __init__(self, url: str, api_key: str | None, installation: str) -> None:
        self._prefix = f"memwarden_{installation}_"
        self._local = url.startswith("file:///")
        if not self._local and not url.startswith(("http://", "https://")):
            raise Invalid("`qdrant_url` must start with https://, http:// or file:///.")
        self._client = self._open(url, api_key)
        self._lock: AbstractContextManager[Any] = nullcontext()
        if self._local:  # local mode is not thread-safe
            self._lock = threading.Lock()
        self._outage = Outage(self._still_times_out)

    def for_tenant(self, tag: str) -> "Qdrant":
        """The same connection, with spaces of one tenant's own."""
        view = copy.copy(self)
        view._prefix = f"{self._prefix.removesuffix('_')}t{tag}_"
        return view

    def close(self) -> None:
        """Close the connections."""
        self._outage.close()
        self._client.close()

    def ping(self) -> None:
        """Check that Qdrant answers."""
        self._collections()

    def has(self, space: str) -> bool:
        """Return whether the space has a collection, with all of its indexes."""
        name = self._prefix + space
        return name in self._collections() and not self._missing_indexes(name)

    def create(self, space: str, dimensions: int) -> None:
        """Create the space's collection and its indexes, or what an earlier try left out."""
        name = self._prefix + space
        if name not in self._collections():
            vectors = models.VectorParams(size=dimensions, distance=models.Distance.COSINE)
            with self._guarded_client() as client:
                client.create_collection(name, vectors)
        for column in self._missing_indexes(name):
            schema = models.PayloadSchemaType(_INDEXED_COLUMNS[column])
            with self._guarded_client() as client:
                client.create_payload_index(name, column, schema)

    def put(self, space: str, points: Sequence[Point]) -> None:
        """Add the points, in batches."""
        for start in range(0, len(points), _POINTS_PER_CALL):
            batch = [_qdrant_point(point) for point in points[start : start + _POINTS_PER_CALL]]
            with self._guarded_client() as client:
                result = client.upsert(self._prefix + space, batch, **_CONFIRMED)
            _check_completed(result)

    def nearest(self, space: str, vector: np.ndarray, where: Where, count: int) -> list[str]:
        """Return the memory id of each of the nearest points that pass the filters."""
        must = _match_any(where.one_of)
        must.append(models.FieldCondition(key="expires_at", range=models.Range(gt=where.now)))
        must.append(models.FieldCondition(key="occurred_at", range=models.Range(gte=where.oldest)))
        with self._guarded_client() as client:
            found = client.query_points(
                self._prefix + space,
                vector.astype(float).tolist(),
                query_filter=models.Filter(must=must),
                limit=count,
                with_payload=["memory_id"],
            )
        memory_ids = []
        for point in found.points:
            payload = point.payload or {}
            memory_ids.append(str(payload.get("memory_id")))
        return memory_ids

    def delete(self, partition: str, key_ids: list[str]) -> None:
        """Delete the points of these versions from every space."""
        must = _match_any({"partition": [partition], "key_id": key_ids})
        selector = models.FilterSelector(filter=models.Filter(must=must))
        for name in self._collections():
            with self._guarded_client() as client:
                result = client.delete(name, selector, **_CONFIRMED)
            _check_completed(result)

    def clear(self) -> None:
        """Drop every collection of this installation."""
        for name in self._collections():
            with self._guarded_client() as client:
                client.delete_collection(name)

    def _open(self, url: str, api_key: str | None) -> QdrantClient:
        try:
            if self._local:
                path = url2pathname(urlsplit(url).path)
                return QdrantClient(path=path, force_disable_check_same_thread=True)
            return QdrantClient(
                url=url,
                port=_default_port(url),
                api_key=api_key,
                timeout=TIMEOUT_SECONDS,
                check_compatibility=False,
                trust_env=may_use_proxy(url),
            )
        except (RuntimeError, ValueError, OSError):
            raise Unavailable(
                "Cannot open `qdrant_url`. Check it. A folder serves one process at a time."
            ) from None

    def _missing_indexes(self, name: str) -> list[str]:
        if self._local:  # local mode has none
            return []
        with self._guarded_client() as client:
            present = client.get_collection(name).payload_schema
        return [column for column in _INDEXED_COLUMNS if column not in present]

    def _collections(self) -> list[str]:
        with self._guarded_client() as client:
            collections = client.get_collections().collections
        return [each.name for each in collections if each.name.startswith(self._prefix)]

    @contextmanager
    def _guarded_client(self) -> Iterator[QdrantClient]:
        """Yield the client, and turn its errors into `Unavailable`.

        After a timeout, calls fail at once until Qdrant answers again.
        """
        if self._outage.lasts():
            raise _failure("no answer")
        try:
            with self._lock:
                yield self._client
        except _FAILURES as error:
            if _timed_out(error):
                self._outage.begin()
            cause = getattr(error, "status_code", None) or type(error).__name__
            raise _failure(cause) from None

    def _still_times_out(self) -> bool:
        try:
            self._client.get_collections()
        except _FAILURES as error:
            return _timed_out(error)
        return False


def _default_port(url: str) -> int:
    """The port for a URL that has none."""
    if url.startswith("https:"):
        return 443
    return 6333


def _qdrant_point(point: Point) -> models.PointStruct:
    payload = point._asdict()
    vector = payload.pop("vector").astype(float).tolist()
    point_id = uuid.uuid5(uuid.NAMESPACE_OID, f"{point.partition}/{point.key_id}/{point.chunk}")
    return models.PointStruct(id=str(point_id), vector=vector, payload=payload)


def _match_any(columns: dict[str, list[str]]) -> list[Any]:
    conditions = []
    for name, values in columns.items():
        conditions.append(models.FieldCondition(key=name, match=models.MatchAny(any=values)))
    return conditions


def _check_completed(result: models.UpdateResult) -> None:
    if result.status != models.UpdateStatus.COMPLETED:
        raise _failure("not confirmed")


def _timed_out(error: Exception) -> bool:
    return isinstance(getattr(error, "source", None), httpx.TimeoutException)


def _failure(cause: object) -> Unavailable:
    return Unavailable(
        f"Qdrant failed ({cause}). Check that it runs, and check `qdrant_url` and `qdrant_api_key`."
    )
