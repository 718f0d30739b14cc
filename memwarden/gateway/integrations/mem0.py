"""The methods and result shapes of mem0 2's `Memory`, without mem0.

What it cannot do is an error.
"""

import hashlib
import json
import os
from contextlib import suppress
from datetime import date, datetime, timedelta
from itertools import islice
from typing import Any, NoReturn, Self

from memwarden.client.calls import Calls
from memwarden.client.http import Client
from memwarden.client.memory import Memory as Stored
from memwarden.errors import Invalid, NotFound
from memwarden.gateway.integrations._mem0_arguments import (
    ADVICE,
    NO_USER,
    WrongArgument,
    checked_count,
    checked_ids,
    checked_messages,
    checked_metadata,
    end_of,
    refuse,
    split_filters,
    subject_for,
    unsupported_message,
)
from memwarden.gateway.integrations._support import Caller, about, as_name, holds_tokens
from memwarden.model import Json, Scope

__all__ = ["Memory"]

# One numbering of tokens for each user, so that what was read can be written back.
_SESSION = "mem0"
_FORMAT = "mem0/1"
_PROMOTED = ("agent_id", "run_id", "actor_id", "role", "attributed_to")
_UNSET: Any = object()


class _Missing(NotFound, ValueError):
    """A ValueError too, which code that was written for mem0 catches."""


class _NoMethod(Invalid, AttributeError):
    """An AttributeError too, so that `hasattr` is false."""


class _NoClass(Invalid, ImportError):
    """An ImportError, since an import would hide the message of an AttributeError."""


def __getattr__(name: str) -> NoReturn:
    if name in ADVICE:
        raise _NoClass(unsupported_message(name))
    raise _NoMethod(unsupported_message(name))


class Memory:
    """mem0's `Memory` on a gateway. The subject is the `user_id`, or else the run or the agent.

    With `reveal`, values come back as the policy allows. Without `memory`, it uses the gateway at
    MEMWARDEN_URL as MEMWARDEN_API_KEY, or else opens the data folder as the principal `mem0` in
    the role `agent`.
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
        if memory is None:
            memory = self._open()
        self._memory = Caller(memory, justification)
        self._memory.require_blocking()
        self._shown: Json = {"session": _SESSION, "reveal": reveal}
        self._label: Json = {"scope": scope, "team": team}

    def __getattr__(self, name: str) -> NoReturn:
        raise _NoMethod(unsupported_message(name))

    @classmethod
    def from_config(cls, config_dict: Json) -> Self:
        """Takes only an empty configuration."""
        if config_dict:
            raise WrongArgument(
                "Models and stores are settings of the gateway. "
                "Call `Memory()` or `Memory(client)`."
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
        """Store each message but the system's, as mem0 does with `infer=False`: all, or none."""
        refuse(unsupported | {"infer": infer}, "infer", "timestamp", "memory_type", "prompt")
        ids = checked_ids(user_id=user_id, agent_id=agent_id, run_id=run_id)
        common = {**self._label, "subjects": [subject_for(ids)]}
        common["expires_at"] = end_of(expiration_date)
        ids.pop("user_id", None)
        if ids:  # `metadata` can be filtered but may be redacted; `task` comes back exactly
            common["task"] = as_name([_FORMAT, ids.get("agent_id"), ids.get("run_id")])

        writes = []
        for message in checked_messages(messages):
            writes.append(common | _message_fields(message, checked_metadata(metadata) | ids))
        if not writes:
            return {"results": []}
        stored = self._memory.remember_batch(writes)
        return {"results": [_added(self._renumbered(memory)) for memory in stored]}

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
        """The best matches among the memories that pass `filters`, which must name an id."""
        refuse(unsupported, "explain", "reference_date", "show_expired")
        where = self._where(filters)
        if not isinstance(query, str) or not query.strip():
            raise WrongArgument("`query` must be a string that is not blank.")
        is_share = isinstance(threshold, int | float) and 0 <= threshold <= 1
        if threshold is not None and not is_share:
            raise WrongArgument("`threshold` must be a number from 0 to 1.")
        if checked_count(top_k) == 0:
            return {"results": []}
        found = self._memory.recall(
            query, **where, **self._shown, limit=top_k, min_relevance=threshold, rerank=rerank
        )
        return {"results": [self._result(one, where) | {"score": one.score} for one in found]}

    def get(self, memory_id: str) -> Json | None:
        """One memory, or None."""
        try:
            memory = self._memory.get(memory_id, **self._shown)
        except NotFound:
            return None
        return _as_result(memory) | {"score": None}

    def get_all(self, *, filters: Json | None = None, top_k: int = 20, **unsupported: Any) -> Json:
        """The oldest `top_k` of the memories that pass `filters`, which must name an id."""
        refuse(unsupported, "show_expired")
        where = self._where(filters)
        found = list(islice(self._memory.every(**where, **self._shown), checked_count(top_k)))
        return {"results": [self._result(memory, where) for memory in found]}

    def update(
        self,
        memory_id: str,
        text: str | None = None,
        metadata: Json | None = None,
        expiration_date: date | str | None = _UNSET,
        data: str | None = None,
    ) -> Json:
        """Change a memory. `metadata` is merged in. `data` is mem0's earlier name for `text`."""
        if text is not None and data is not None:
            raise WrongArgument("Give `text` or `data`, not both.")
        changes: Json = {}
        if text is not None:
            changes["text"] = text
        if data is not None:
            changes["text"] = data
        if expiration_date is not _UNSET:
            changes["expires_at"] = end_of(expiration_date)
        if not changes and metadata is None:
            raise WrongArgument("Give at least one of `text`, `metadata` and `expiration_date`.")
        try:
            if metadata is not None:
                before = self._memory.get(memory_id, session=_SESSION)
                changes["metadata"] = before.metadata | checked_metadata(metadata)
                changes["if_version"] = before.version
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
        """Shred what `get_all` finds. It is no erasure: it reaches only what the principal sees."""
        where = self._where(checked_ids(user_id=user_id, agent_id=agent_id, run_id=run_id))
        memory_ids = [memory.id for memory in self._memory.every(**where)]
        for memory_id in memory_ids:
            with suppress(NotFound):  # it was derived from one that has just gone
                self._memory.forget(memory_id)
        if user_id is not None or "all_subjects" in where:
            return {"message": "Memories deleted successfully!"}
        narrower = "`user_id`"
        if run_id is None:
            narrower += " or `run_id`"
        message = f"Memories deleted, except any that were added with a {narrower}: name that too."
        return {"message": message}

    def history(self, memory_id: str) -> list[Json]:
        """A memory's changes, oldest first. A deleted memory has none."""
        try:
            page = self._memory.history(memory_id, **self._shown)
            versions = list(page.memories)
            while page.next_cursor is not None:
                page = self._memory.history(memory_id, **self._shown, cursor=page.next_cursor)
                versions += page.memories
        except NotFound:
            return []
        changes = []
        old_text = None
        for version in reversed(versions):
            changes.append(_as_change(old_text, version))
            old_text = version.text
        return changes

    def _open(self) -> Calls:
        url = os.environ.get("MEMWARDEN_URL")
        if url:
            client = Client(url, os.environ.get("MEMWARDEN_API_KEY", ""))
            self._opened = client
            return client
        # Imported only now, since it loads the database libraries.
        from memwarden.gateway.doors.embedded import Gateway

        gateway = Gateway.open()
        self._opened = gateway
        return gateway.as_principal("mem0", roles=["agent"])

    def _where(self, filters: Json | None) -> Json:
        """Without a `user_id`, whoever may cross subjects reaches every user's, as in mem0."""
        ids, where = split_filters(filters)
        if "user_id" not in ids and self._memory.may_cross_subjects():
            return where | {"all_subjects": True}
        subject = subject_for(checked_ids(**ids))
        if ids.get("user_id") is None:
            return where | {"subject": subject}
        return where | about(subject)

    def _renumbered(self, memory: Stored) -> Stored:
        """With the tokens of its own user, which are those that an update understands."""
        if holds_tokens([memory.text, memory.metadata]):
            with suppress(NotFound):  # this principal may write it, and not read it
                return self._memory.get(memory.id, **self._shown)
        return memory

    def _result(self, memory: Stored, where: Json) -> Json:
        if "all_subjects" in where:
            memory = self._renumbered(memory)
        return _as_result(memory)


def _message_fields(message: Json, metadata: Json) -> Json:
    metadata = metadata | {"role": message["role"]}
    if message.get("name"):
        metadata["actor_id"] = message["name"]
    fields = {"text": message["content"], "metadata": metadata}
    if message["role"] != "user":
        fields["source"] = "model_summary"
        if holds_tokens(message["content"]):
            fields |= {"session": _SESSION, "resolve_tokens": True}
    return fields


def _added(memory: Stored) -> Json:
    return {"id": memory.id, "memory": memory.text, "event": "ADD", **_speaker(memory)}


def _as_result(memory: Stored) -> Json:
    metadata = dict(memory.metadata)
    promoted = {}
    for name in _PROMOTED:
        if name in metadata:
            promoted[name] = metadata.pop(name)
    if memory.task and memory.task.startswith(f'["{_FORMAT}",'):
        _, agent_id, run_id = json.loads(memory.task)
        if agent_id:
            promoted["agent_id"] = agent_id
        if run_id:
            promoted["run_id"] = run_id
    if memory.subjects and not memory.subjects[0].startswith(NO_USER):
        promoted["user_id"] = memory.subjects[0]
    if memory.expires_at is not None:
        last_moment = memory.expires_at - timedelta(microseconds=1)
        promoted["expiration_date"] = last_moment.date().isoformat()
    return {
        "id": memory.id,
        "memory": memory.text,
        "hash": hashlib.md5(memory.text.encode(), usedforsecurity=False).hexdigest(),
        "metadata": metadata or None,
        **_times(memory),
        **promoted,
    }


def _as_change(old_text: str | None, new: Stored) -> Json:
    return {
        "id": f"{new.id}.{new.version}",
        "memory_id": new.id,
        "old_memory": old_text,
        "new_memory": new.text,
        "event": "ADD" if new.version == 1 else "UPDATE",
        **_times(new),
        "is_deleted": False,
        **_speaker(new),
    }


def _speaker(memory: Stored) -> Json:
    return {"actor_id": memory.metadata.get("actor_id"), "role": memory.metadata.get("role")}


def _times(memory: Stored) -> Json:
    return {"created_at": _iso(memory.created_at), "updated_at": _iso(memory.updated_at)}


def _iso(moment: datetime | None) -> str | None:
    if moment is None:
        return None
    return moment.isoformat()
