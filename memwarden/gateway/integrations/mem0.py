"""The methods and result shapes of mem0 2's `Memory`. It needs no mem0. What it cannot do is an error."""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from itertools import islice
from typing import Any, NoReturn, Self

from memwarden.client.calls import Calls
from memwarden.client.http import Client
from memwarden.client.memory import Memory as Stored
from memwarden.errors import Invalid, NotFound
from memwarden.gateway.integrations._support import Caller, about, all_of, as_name, holds_tokens
from memwarden.model import Json, Scope

__all__ = ["Memory"]

_SESSION = (
    "mem0"  # one numbering of tokens for each user, so that what was read can be written back
)
_FORMAT = "mem0/1"
_NO_USER = "mem0:"  # begins the subject of a run or an agent, and so no `user_id`
_IDS = ("user_id", "agent_id", "run_id")
_PROMOTED = ("agent_id", "run_id", "actor_id", "role", "attributed_to")
_OPERATORS = ("eq", "ne", "gt", "gte", "lt", "lte", "in")
_UNSET: Any = object()
_NO_MODEL = "No language model rewrites what is stored: messages are kept as they are, redacted"
_WHY_NOT = {
    **dict.fromkeys(("infer", "prompt", "memory_type"), _NO_MODEL),
    **dict.fromkeys(_IDS, "Give it in `filters`"),
    "limit": "Use `top_k`",
    "show_expired": "An expired memory is shredded",
    "reset": "Use `delete_all` for one id, or an erasure for a person",
    "chat": _NO_MODEL,
    "project": "Use the gateway's settings and policy",
    "AsyncMemory": "Call `Memory` through `asyncio.to_thread`, or use `memwarden.AsyncClient`",
    **dict.fromkeys(
        ("MemoryClient", "AsyncMemoryClient"), "Use `Memory(memwarden.Client(url, key))`"
    ),
}


class _Wrong(Invalid, ValueError):
    """Code that was written for mem0 catches ValueError."""


class _Missing(NotFound, ValueError):
    """Likewise."""


class _NoMethod(Invalid, AttributeError):
    """`hasattr` is false for it."""


class _NoClass(Invalid, ImportError):
    """An import would hide the message of an AttributeError."""


def __getattr__(name: str) -> NoReturn:
    raise (_NoClass if name in _WHY_NOT else _NoMethod)(_unsupported(name))


class Memory:
    """`user_id` is the subject, or else the run or the agent. With `reveal`, values come back as the policy allows.

    Without `memory`, it uses the gateway at MEMWARDEN_URL as MEMWARDEN_API_KEY, or else opens the data folder as the
    principal `mem0` in the role `agent`.
    """

    def __init__(
        self,
        memory: Calls | None = None,
        *,
        reveal: bool = False,
        scope: Scope = "private",
        team: str | None = None,
        justification: str | None = None,
    ) -> None:
        self._opened: Any = None
        self._memory = Caller(self._open() if memory is None else memory, justification).blocking()
        self._shown: Json = {"session": _SESSION, "reveal": reveal}
        self._label: Json = {"scope": scope, "team": team}

    def __getattr__(self, name: str) -> NoReturn:
        raise _NoMethod(_unsupported(name))

    @classmethod
    def from_config(cls, config_dict: Json) -> Self:
        if config_dict:
            raise _Wrong(
                "Models and stores are settings of the gateway. Call `Memory()` or `Memory(client)`."
            )
        return cls()

    def close(self) -> None:
        """Close what the constructor opened. A client that you gave stays open."""
        if self._opened is not None:
            self._opened.close()

    def add(
        self,
        messages: str | Json | list[Json],
        *,
        user_id: str | None = None,
        agent_id: str | None = None,
        run_id: str | None = None,
        metadata: Json | None = None,
        expiration_date: date | str | None = None,
        infer: bool = False,
        **unsupported: Any,
    ) -> Json:
        """Store each message but the system's, as mem0 does with `infer=False`: all of them, or none."""
        _refuse(unsupported | {"infer": infer}, "infer", "timestamp", "memory_type", "prompt")
        ids = _ids(user_id=user_id, agent_id=agent_id, run_id=run_id)
        common = self._label | {"subjects": [_subject(ids)], "expires_at": _end_of(expiration_date)}
        ids.pop("user_id", None)
        if ids:  # `metadata` can be filtered but may be redacted; `task` comes back exactly
            common["task"] = as_name([_FORMAT, ids.get("agent_id"), ids.get("run_id")])
        said, writes = _messages(messages), []
        for message in said:
            speaker = {"role": message["role"]} | (
                {"actor_id": message["name"]} if message.get("name") else {}
            )
            write = common | {
                "text": message["content"],
                "metadata": _own(metadata) | ids | speaker,
            }
            if message["role"] != "user":
                write["source"] = "model_summary"
                if holds_tokens(message["content"]):
                    write |= {"session": _SESSION, "resolve_tokens": True}
            writes.append(write)
        stored = map(self._renumbered, self._memory.remember_batch(writes) if writes else [])
        return {
            "results": [
                {"id": one.id, "memory": one.text, "event": "ADD"}
                | {name: one.metadata.get(name) for name in ("actor_id", "role")}
                for one in stored
            ]
        }

    def search(
        self,
        query: str,
        *,
        top_k: int = 20,
        filters: Json | None = None,
        threshold: float = 0.1,
        rerank: bool = False,
        **unsupported: Any,
    ) -> Json:
        _refuse(unsupported, "explain", "reference_date", "show_expired")
        where = self._where(filters)
        if not isinstance(query, str) or not query.strip():
            raise _Wrong("`query` must be a string that is not blank.")
        if threshold is not None and not (
            isinstance(threshold, int | float) and 0 <= threshold <= 1
        ):
            raise _Wrong("`threshold` must be a number from 0 to 1.")
        ranking = {"limit": _count(top_k), "min_relevance": threshold, "rerank": rerank}
        found = self._memory.recall(query, **where, **self._shown, **ranking) if top_k else []
        return {"results": [self._result(one, where) | {"score": one.score} for one in found]}

    def get(self, memory_id: str) -> Json | None:
        try:
            return _shaped(self._memory.get(memory_id, **self._shown)) | {"score": None}
        except NotFound:
            return None

    def get_all(self, *, filters: Json | None = None, top_k: int = 20, **unsupported: Any) -> Json:
        _refuse(unsupported, "show_expired")
        where = self._where(filters)
        found = list(islice(self._memory.every(**where, **self._shown), _count(top_k)))
        return {"results": [self._result(one, where) for one in found]}

    def update(
        self,
        memory_id: str,
        text: str | None = None,
        metadata: Json | None = None,
        expiration_date: date | str | None = _UNSET,
        data: str | None = None,
    ) -> Json:
        """`metadata` is merged into what is there. `data` is mem0's earlier name for `text`."""
        if text is not None and data is not None:
            raise _Wrong("Give `text` or `data`, not both.")
        changes: Json = (
            {} if text is None and data is None else {"text": data if text is None else text}
        )
        if expiration_date is not _UNSET:
            changes["expires_at"] = _end_of(expiration_date)
        if not changes and metadata is None:
            raise _Wrong("Give at least one of `text`, `metadata` and `expiration_date`.")
        try:
            if metadata is not None:
                before = self._memory.get(memory_id, session=_SESSION)
                changes |= {
                    "metadata": before.metadata | _own(metadata),
                    "if_version": before.version,
                }
            self._memory.update(memory_id, session=_SESSION, **changes)
        except NotFound as error:
            raise _Missing(f"Memory not found. {error}") from None
        return {"message": "Memory updated successfully!"}

    def delete(self, memory_id: str) -> Json:
        """Shred a memory with its history."""
        try:
            self._memory.forget(memory_id)
        except NotFound as error:
            raise _Missing(f"Memory not found. {error}") from None
        return {"message": "Memory deleted successfully!"}

    def delete_all(
        self, user_id: str | None = None, agent_id: str | None = None, run_id: str | None = None
    ) -> Json:
        """Shred what `get_all` finds. This is no erasure: it reaches only what this principal can see."""
        where = self._where(_ids(user_id=user_id, agent_id=agent_id, run_id=run_id))
        for memory_id in [one.id for one in self._memory.every(**where)]:
            with suppress(NotFound):  # it was derived from one that has just gone
                self._memory.forget(memory_id)
        if user_id is None and "all_subjects" not in where:
            narrower = "`user_id`" if run_id is not None else "`user_id` or `run_id`"
            return {
                "message": f"Memories deleted, except any that were added with a {narrower}: name that too."
            }
        return {"message": "Memories deleted successfully!"}

    def history(self, memory_id: str) -> list[Json]:
        """Oldest first. A deleted memory has none."""
        try:
            page = self._memory.history(memory_id, **self._shown)
            versions = list(page.memories)
            while page.next_cursor is not None:
                page = self._memory.history(memory_id, **self._shown, cursor=page.next_cursor)
                versions += page.memories
        except NotFound:
            return []
        versions.reverse()
        return [_change(old, new) for old, new in zip([None, *versions], versions, strict=False)]

    def _open(self) -> Calls:
        if url := os.environ.get("MEMWARDEN_URL"):
            self._opened = client = Client(url, os.environ.get("MEMWARDEN_API_KEY", ""))
            return client
        from memwarden.gateway.doors.embedded import Gateway

        self._opened = gateway = Gateway.open()
        return gateway.as_principal("mem0", roles=["agent"])

    def _where(self, filters: Json | None) -> Json:
        """Without a `user_id`, whoever may cross subjects reaches every user's, as in mem0."""
        ids, where = _selection(filters)
        if (
            "user_id" not in ids
            and "search_all" in self._memory.call("GET /v1/whoami")["operations"]
        ):
            return where | {"all_subjects": True}
        subject = _subject(_ids(**ids))
        return where | (about(subject) if ids.get("user_id") is not None else {"subject": subject})

    def _renumbered(self, memory: Stored) -> Stored:
        """With the tokens of its own user, which are those that an update understands."""
        if holds_tokens([memory.text, memory.metadata]):
            with suppress(NotFound):  # this principal may write it, and not read it
                return self._memory.get(memory.id, **self._shown)
        return memory

    def _result(self, memory: Stored, where: Json) -> Json:
        return _shaped(self._renumbered(memory) if "all_subjects" in where else memory)


def _refuse(given: Json, *unless_off: str) -> None:
    """`unless_off` are arguments of mem0 that ask for nothing when they are None or False."""
    for name, value in given.items():
        if name not in unless_off or not (value is None or value is False):
            raise _Wrong(_unsupported(name))


def _unsupported(name: str) -> str:
    return f"`{name}` is not supported here. {_WHY_NOT.get(name, 'Leave it out')}."


def _count(top_k: object) -> int:
    if type(top_k) is not int or top_k < 0:
        raise _Wrong("`top_k` must be an integer that is not negative.")
    return top_k


def _ids(**given: Any) -> Json:
    ids = {name: value for name, value in given.items() if value is not None}
    if not ids:
        raise _Wrong("Give at least one of `user_id`, `agent_id` and `run_id`.")
    for name, value in ids.items():
        if isinstance(value, Mapping | list) or str(value).strip() in ("", "*"):
            raise _Wrong(f"`{name}` must be one id: not blank, and no operator or wildcard.")
        if name == "user_id" and str(value).strip().startswith(_NO_USER):
            raise _Wrong(
                f"`user_id` cannot begin with {_NO_USER}, which is kept for runs and agents."
            )
    return {name: str(value).strip() for name, value in ids.items()}


def _subject(ids: Json) -> str:
    """Never nobody: what is about nobody comes back in a recall for anybody."""
    if "user_id" in ids:
        return str(ids["user_id"])
    return (
        f"{_NO_USER}run:{ids['run_id']}"
        if "run_id" in ids
        else f"{_NO_USER}agent:{ids['agent_id']}"
    )


def _own(metadata: Json | None) -> Json:
    if not isinstance(metadata, Mapping | None) or not set(_IDS).isdisjoint(metadata or ()):
        raise _Wrong("`metadata` must be a dict, without `user_id`, `agent_id` and `run_id`.")
    return dict(metadata or {})


def _messages(messages: object) -> list[Json]:
    if isinstance(messages, str):
        messages = {"role": "user", "content": messages}
    listed: list[Any] = messages if isinstance(messages, list) else [messages]
    for at, one in enumerate(listed):
        if not (
            isinstance(one, dict)
            and all(isinstance(one.get(name), str) for name in ("role", "content"))
        ):
            raise _Wrong(f"Message {at} must be a dict whose `role` and `content` are strings.")
    return [one for one in listed if one["role"] != "system"]


def _end_of(day: date | str | None) -> datetime | None:
    """mem0 shows a memory until its expiration date has ended in UTC."""
    try:
        last = date.fromisoformat(day) if isinstance(day, str) else day
        return None if last is None else datetime.combine(last, time.max, UTC)
    except (TypeError, ValueError):
        raise _Wrong("`expiration_date` must be a date, or a string such as 2027-03-31.") from None


def _selection(filters: Json | None) -> tuple[Json, Json]:
    """The ids as they were given, and the gateway's filters for all but the subject."""
    conditions = list(_flattened(filters or {}))
    ids = [(name, value) for name, value in conditions if name in _IDS]
    if len(dict(ids)) < len(ids):
        raise _Wrong("`filters` may give each of `user_id`, `agent_id` and `run_id` once.")
    named = _ids(**dict(ids))
    named.pop("user_id", None)
    rest = [*named.items(), *((name, value) for name, value in conditions if name not in _IDS)]
    metadata = all_of([_condition(*one) for one in rest])
    return dict(ids), {"kinds": ["episodic", "semantic", "procedural"], "metadata": metadata}


def _flattened(filters: object) -> Iterator[tuple[str, Any]]:
    if not isinstance(filters, Mapping):
        _bad_filter()
    for name, value in filters.items():
        if name != "AND":
            yield name, value
        else:
            for inner in value if isinstance(value, list) else _bad_filter():
                yield from _flattened(inner)


def _condition(name: str, value: Any) -> Json:
    if name == "OR" and isinstance(value, list):
        return {
            "or": [all_of([_condition(*one) for one in _flattened(choice)]) for choice in value]
        }
    if name in ("OR", "NOT", "user_id", "created_at", "updated_at", "data", "hash") or value == "*":
        _bad_filter()
    if not isinstance(value, Mapping):
        return {name: {"in": value} if isinstance(value, list) else value}
    if (
        not value
        or not value.keys() <= {*_OPERATORS, "nin"}
        or not isinstance(value.get("nin", []), list)
    ):
        _bad_filter()
    excluded = [{name: {"ne": one}} for one in value.get("nin", ())]
    return all_of([*excluded, *({name: {key: one}} for key, one in value.items() if key != "nin")])


def _bad_filter() -> NoReturn:
    raise _Wrong(
        f"This filter is not supported. `filters` takes the ids, metadata with {', '.join(_OPERATORS)} and nin, "
        "and lists under AND and OR. `user_id` cannot stand under OR."
    )


def _times(memory: Stored) -> Json:
    times = {"created_at": memory.created_at, "updated_at": memory.updated_at}
    return {name: moment and moment.isoformat() for name, moment in times.items()}


def _shaped(memory: Stored) -> Json:
    metadata = dict(memory.metadata)
    promoted = {name: metadata.pop(name) for name in _PROMOTED if name in metadata}
    if memory.task and memory.task.startswith(f'["{_FORMAT}",'):
        promoted |= {
            name: one
            for name, one in zip(_IDS[1:], json.loads(memory.task)[1:], strict=True)
            if one
        }
    if memory.subjects and not memory.subjects[0].startswith(_NO_USER):
        promoted["user_id"] = memory.subjects[0]
    if memory.expires_at is not None:
        promoted["expiration_date"] = (
            (memory.expires_at - timedelta(microseconds=1)).date().isoformat()
        )
    digest = hashlib.md5(memory.text.encode(), usedforsecurity=False).hexdigest()
    return {
        "id": memory.id,
        "memory": memory.text,
        "hash": digest,
        "metadata": metadata or None,
    } | (_times(memory) | promoted)


def _change(old: Stored | None, new: Stored) -> Json:
    return {
        "id": f"{new.id}.{new.version}",
        "memory_id": new.id,
        "old_memory": None if old is None else old.text,
        "new_memory": new.text,
        "event": "ADD" if new.version == 1 else "UPDATE",
        **_times(new),
        "is_deleted": False,
        "actor_id": new.metadata.get("actor_id"),
        "role": new.metadata.get("role"),
    }
