"""A LangGraph checkpointer on the gateway's saved state.

A checkpoint is one entry, with all of its channels. Each pending write is another. Their keys are
[namespace, checkpoint id] and [namespace, checkpoint id, task id, index].
"""

import json
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import suppress
from datetime import timedelta
from itertools import islice
from typing import Any

from memwarden.client.calls import Calls
from memwarden.errors import Invalid
from memwarden.gateway.integrations._support import Caller, as_name, extra, in_thread
from memwarden.model import Classification, Json, system_clock

with extra("langgraph"):
    from langchain_core.runnables import RunnableConfig
    from langgraph.checkpoint.base import (
        WRITES_IDX_MAP,
        BaseCheckpointSaver,
        ChannelVersions,
        Checkpoint,
        CheckpointMetadata,
        CheckpointTuple,
        get_checkpoint_id,
        get_checkpoint_metadata,
    )
    from langgraph.checkpoint.serde.base import SerializerProtocol

    from memwarden.gateway.integrations._serialized import from_entry, to_entry

Place = tuple[str, str]  # a checkpoint's namespace and id


class MemwardenSaver(BaseCheckpointSaver[int]):
    """A checkpointer whose threads are sealed under a person's key, and go with their erasure.

    `subject` is the person's id, or maps a run's config to it. Once a thread has begun, its id
    is enough, so the function may raise KeyError or return None for a config that has no more.
    State is not redacted: it comes back exactly, and only to the credential that saved it.
    """

    def __init__(
        self,
        memory: Calls,
        *,
        subject: str | Callable[[RunnableConfig], str | None],
        ttl: timedelta | None = None,
        classification: Classification = "internal",
        justification: str | None = None,
        serde: SerializerProtocol | None = None,
    ) -> None:
        super().__init__(serde=serde)
        self._memory = Caller(memory, justification)
        self._subject = subject
        self._ttl = ttl
        self._classification = classification

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        """The checkpoint that the config names, or else the newest of its thread."""
        self._memory.require_blocking()
        return self._get(config)

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        """`get_tuple`, to be awaited."""
        return await in_thread(self._get, config)

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        """Save a checkpoint, and return the config that names it."""
        self._memory.require_blocking()
        return self._put(config, checkpoint, metadata)

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        """`put`, to be awaited."""
        return await in_thread(self._put, config, checkpoint, metadata)

    def put_writes(
        self,
        config: RunnableConfig,
        writes: Sequence[tuple[str, Any]],
        task_id: str,
        task_path: str = "",
    ) -> None:
        """Save what a task wrote after a checkpoint."""
        self._memory.require_blocking()
        self._put_writes(config, writes, task_id, task_path)

    async def aput_writes(
        self,
        config: RunnableConfig,
        writes: Sequence[tuple[str, Any]],
        task_id: str,
        task_path: str = "",
    ) -> None:
        """`put_writes`, to be awaited."""
        await in_thread(self._put_writes, config, writes, task_id, task_path)

    def delete_thread(self, thread_id: str) -> None:
        """Shred a thread."""
        self._memory.require_blocking()
        self._prune([thread_id], "delete")

    async def adelete_thread(self, thread_id: str) -> None:
        """`delete_thread`, to be awaited."""
        await in_thread(self._prune, [thread_id], "delete")

    def prune(self, thread_ids: Sequence[str], *, strategy: str = "keep_latest") -> None:
        """Shred all but each namespace's newest checkpoint and those that it is built on."""
        self._memory.require_blocking()
        self._prune(thread_ids, strategy)

    async def aprune(self, thread_ids: Sequence[str], *, strategy: str = "keep_latest") -> None:
        """`prune`, to be awaited."""
        await in_thread(self._prune, thread_ids, strategy)

    def copy_thread(self, source_thread_id: str, target_thread_id: str) -> None:
        """Copy a thread. The copy is about the same person, unless its id names another."""
        self._memory.require_blocking()
        self._copy(source_thread_id, target_thread_id)

    async def acopy_thread(self, source_thread_id: str, target_thread_id: str) -> None:
        """`copy_thread`, to be awaited."""
        await in_thread(self._copy, source_thread_id, target_thread_id)

    def _thread(self, config: RunnableConfig | None) -> Json:
        """The fields that name a config's thread to the gateway."""
        if config is None or config.get("configurable", {}).get("thread_id") is None:
            raise Invalid("Give a config with a `thread_id`. Threads are not listed across people.")
        thread = _named(config["configurable"]["thread_id"])
        subject = self._subject
        if isinstance(subject, str):
            return thread | {"subject": subject}
        with suppress(KeyError):
            found = subject(config)
            if found is not None:
                thread["subject"] = str(found)
        return thread

    def _load(self, thread: Json, **fields: Any) -> Json:
        answer: Json = self._memory.call("POST /v1/states/list", **thread, **fields)
        return answer

    def _save(self, thread: Json, entries: list[Json]) -> None:
        fields = thread | {"entries": entries, "classification": self._classification}
        if self._ttl is not None:
            fields["expires_at"] = system_clock() + self._ttl
        self._memory.call("POST /v1/states", **fields)

    def _keys(self, thread: Json) -> list[str]:
        return [entry["key"] for entry in self._load(thread, keys_only=True)["entries"]]

    def _entry(self, key: Sequence[str], value: Any) -> Json:
        return {"key": as_name(key), **to_entry(self.serde.dumps_typed(value))}

    def _put(
        self, config: RunnableConfig, checkpoint: Checkpoint, metadata: CheckpointMetadata
    ) -> RunnableConfig:
        place = (_namespace(config), checkpoint["id"])
        value = [checkpoint, get_checkpoint_metadata(config, metadata), get_checkpoint_id(config)]
        self._save(self._thread(config), [self._entry(place, value)])
        return _config(config, place)

    def _put_writes(
        self,
        config: RunnableConfig,
        writes: Sequence[tuple[str, Any]],
        task_id: str,
        task_path: str,
    ) -> None:
        place = (_namespace(config), config["configurable"]["checkpoint_id"])
        entries = []
        for position, (channel, value) in enumerate(writes):
            index = WRITES_IDX_MAP.get(channel, position)
            entry = self._entry([*place, task_id, str(index)], [task_path, channel, value])
            # A task that runs again keeps its first results. An error or an interrupt is replaced.
            entries.append(entry | {"replace": index < 0})
        if entries:
            self._save(self._thread(config), entries)

    def _get(self, config: RunnableConfig) -> CheckpointTuple | None:
        checkpoint_id = get_checkpoint_id(config)
        if checkpoint_id:
            return self._read(config, (_namespace(config), checkpoint_id))
        for place in _places(self._keys(self._thread(config))):
            if place[0] == _namespace(config):
                return self._read(config, place)
        return None

    def _read(self, config: RunnableConfig, place: Place) -> CheckpointTuple | None:
        saved = None
        writes = []
        prefix = as_name(place).removesuffix("]")
        for entry in self._load(self._thread(config), prefix=prefix)["entries"]:
            value = self.serde.loads_typed(from_entry(entry))
            task = json.loads(entry["key"])[2:]
            if task:
                task_path, channel, written = value
                writes.append(((task_path, task[0], int(task[1])), (task[0], channel, written)))
            else:
                saved = value
        if saved is None:
            return None
        checkpoint, metadata, parent_id = saved
        parent = None
        if parent_id:
            parent = _config(config, (place[0], parent_id))
        writes.sort(key=lambda ordered: ordered[0])
        pending = [write for _, write in writes]
        return CheckpointTuple(_config(config, place), checkpoint, metadata, parent, pending)

    def _list(
        self, config: RunnableConfig | None, wanted: Json | None, before: RunnableConfig | None
    ) -> Iterator[CheckpointTuple]:
        keys = self._keys(self._thread(config))
        config = config or {}
        before_id = None
        if before:
            before_id = get_checkpoint_id(before)
        for namespace, checkpoint_id in _places(keys):
            if config["configurable"].get("checkpoint_ns") not in (None, namespace):
                continue
            if get_checkpoint_id(config) not in (None, "", checkpoint_id):
                continue
            if before_id and checkpoint_id >= before_id:
                continue
            found = self._read(config, (namespace, checkpoint_id))
            if found is not None and _has_metadata(found, wanted or {}):
                yield found

    def _prune(self, thread_ids: Sequence[str], strategy: str) -> None:
        if strategy not in ("keep_latest", "delete"):
            raise Invalid("`strategy` is keep_latest or delete.")
        for thread_id in thread_ids:
            thread = _named(thread_id)
            if strategy == "keep_latest":
                keys = self._keys(thread)
                kept = self._needed(thread_id, keys)
                thread["keys"] = [key for key in keys if tuple(json.loads(key)[:2]) not in kept]
            self._memory.call("POST /v1/states/delete", **thread)

    def _needed(self, thread_id: str, keys: list[str]) -> set[Place]:
        """Each namespace's newest checkpoint, and the ancestors that a delta channel replays."""
        config: RunnableConfig = {"configurable": {"thread_id": thread_id}}
        needed = set()
        for namespace, checkpoint_id in dict(reversed(_places(keys))).items():
            found = self._read(config, (namespace, checkpoint_id))
            while found is not None:
                needed.add((namespace, found.checkpoint["id"]))
                has_deltas = found.metadata.get("counters_since_delta_snapshot")
                if not has_deltas or found.parent_config is None:
                    break
                found = self._get(found.parent_config)
        return needed

    def _copy(self, source_id: str, target_id: str) -> None:
        source = self._load(_named(source_id))
        target = {"subject": source["subject"]}
        target |= self._thread({"configurable": {"thread_id": target_id}})
        for entry in source["entries"]:  # one by one, since a request's size is limited
            self._save(target, [entry])

    # These come last, since the name `list` hides the built-in from what follows it.

    async def alist(
        self,
        config: RunnableConfig | None,
        *,
        filter: Json | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> AsyncIterator[CheckpointTuple]:
        """`list`, to be awaited."""
        checkpoints = islice(self._list(config, filter, before), limit)
        while True:
            found = await in_thread(next, checkpoints, None)
            if found is None:
                return
            yield found

    def list(
        self,
        config: RunnableConfig | None,
        *,
        filter: Json | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> Iterator[CheckpointTuple]:
        """A thread's checkpoints, newest first."""
        self._memory.require_blocking()
        return islice(self._list(config, filter, before), limit)


def _named(thread_id: object) -> Json:
    return {"thread": as_name(["langgraph", str(thread_id)])}


def _namespace(config: RunnableConfig) -> str:
    return str(config["configurable"].get("checkpoint_ns") or "")


def _config(config: RunnableConfig, place: Place) -> RunnableConfig:
    thread_id = config["configurable"]["thread_id"]
    names = {"thread_id": thread_id, "checkpoint_ns": place[0], "checkpoint_id": place[1]}
    return {"configurable": names}


def _places(keys: list[str]) -> list[Place]:
    """The checkpoints among a thread's keys, newest first."""
    places = []
    for key in keys:
        namespace, checkpoint_id, *task = json.loads(key)
        if not task:
            places.append((namespace, checkpoint_id))
    return sorted(places, key=lambda place: place[1], reverse=True)


def _has_metadata(found: CheckpointTuple, wanted: Json) -> bool:
    return all(found.metadata.get(name) == value for name, value in wanted.items())
