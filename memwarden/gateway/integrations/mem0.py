"""The methods and result shapes of mem0 2's `Memory`, without mem0.

What it cannot do is an error.
"""

import json
import os
import re
import warnings
from collections.abc import Callable, Coroutine, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import date
from functools import cached_property, partial, update_wrapper
from itertools import islice
from typing import Any, NoReturn, Self, TypeVar

from memwarden.client.calls import Call, Calls
from memwarden.client.http import Client
from memwarden.client.memory import Memory as Stored
from memwarden.errors import Invalid, NotFound, TooLarge
from memwarden.gateway.integrations import _mem0_moving, _moving
from memwarden.gateway.integrations._mem0_arguments import (
    ADVICE,
    WrongArgument,
    checked_count,
    checked_ids,
    checked_messages,
    checked_metadata,
    end_of,
    fields_for,
    names_of_settings,
    refuse,
    subject_for,
    unsupported_message,
)
from memwarden.gateway.integrations._mem0_filters import Filters, Lookup
from memwarden.gateway.integrations._mem0_results import as_added, as_change, as_result
from memwarden.gateway.integrations._support import (
    TOOL_ROLES,
    Caller,
    MissingExtra,
    about,
    all_of,
    holds_tokens,
    in_thread,
    remember_messages,
)
from memwarden.model import Json, Scope

__all__ = ["AsyncMemory", "Memory"]

T = TypeVar("T")

# One numbering of tokens for each user, so that what was read can be written back.
_SESSION = "mem0"
_OUR_ID = re.compile(r"[0-9a-f]{32}")
_MOST_RANKED = 100
_UNSET: Any = object()


class _TooLarge(TooLarge, ValueError):
    """A ValueError too, which code that was written for mem0 catches."""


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


class _Caller(Caller):
    """Whatever the gateway refuses as malformed is a ValueError too."""

    def _send(self, call: Call[T]) -> T:
        try:
            return super()._send(call)
        except TooLarge as error:
            raise _TooLarge(str(error)) from None
        except Invalid as error:
            raise WrongArgument(str(error)) from None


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
        config: Any = None,
    ) -> None:
        self._opened: Any = None
        if memory is not None and not isinstance(memory, Calls):  # mem0's first argument
            config, memory = memory, None
        if config is not None:
            _warn_of_settings(names_of_settings(config))
        if memory is None:
            memory = self._open()
        self._memory = _Caller(memory, justification)
        self._check_client()
        self._shown: Json = {"session": _SESSION, "reveal": reveal}
        self._label: Json = {"scope": scope, "team": team}

    def __getattr__(self, name: str) -> NoReturn:
        raise _NoMethod(unsupported_message(name))

    @classmethod
    def from_config(cls, config_dict: Json, **options: Any) -> Self:
        """As `Memory(**options)`, with one warning that names the settings that do not apply."""
        return cls(config=config_dict, **options)

    def close(self) -> None:
        """Close what the constructor opened. A client that you gave stays open."""
        if self._opened is not None:
            self._opened.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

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
        """Store the text of each message but the system's: all, or none.

        With `infer`, the facts that the gateway extracts from them come first in the results.
        """
        refuse(unsupported, "timestamp", "memory_type", "prompt")
        ids = {"user_id": user_id, "agent_id": agent_id, "run_id": run_id}
        common = self._label | fields_for(ids, metadata, expiration_date)
        writes = []
        for message in checked_messages(messages):
            writes.append(common | _message_fields(message, common["metadata"]))
        if not writes:
            return {"results": []}
        stored = remember_messages(self._memory, writes)
        if infer:
            stored = [*self._extract(stored, common), *stored]
        return {"results": [as_added(self._renumbered(memory)) for memory in stored]}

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
        wanted = Filters(filters)
        where = self._where(wanted)
        if not isinstance(query, str) or not query.strip():
            raise WrongArgument("`query` must be a string that is not blank.")
        is_share = isinstance(threshold, int | float) and 0 <= threshold <= 1
        if threshold is not None and not is_share:
            raise WrongArgument("`threshold` must be a number from 0 to 1.")
        if checked_count(top_k) == 0:
            return {"results": []}
        limit = min(top_k, _MOST_RANKED)
        if wanted.tests:
            limit = _MOST_RANKED
        found = self._memory.recall(
            query, **where, **self._shown, limit=limit, min_relevance=threshold, rerank=rerank
        )
        results = []
        for memory, result in islice(self._passing(iter(found), wanted, where), top_k):
            results.append(result | {"score": memory.score})
        if len(found) == _MOST_RANKED and len(results) < top_k:
            warnings.warn(
                f"Only the best {_MOST_RANKED} matches were looked at, so there may be more. "
                "`get_all` has no such limit.",
                stacklevel=2,
            )
        return {"results": results}

    def get(self, memory_id: str) -> Json | None:
        """One memory, or None."""
        try:
            memory = self._memory.get(self._stored_id(memory_id), **self._shown)
        except NotFound:
            return None
        return as_result(memory, self._shown_id(memory)) | {"score": None}

    def get_all(self, *, filters: Json | None = None, top_k: int = 20, **unsupported: Any) -> Json:
        """The oldest `top_k` of the memories that pass `filters`, which must name an id."""
        refuse(unsupported, "show_expired")
        wanted = Filters(filters)
        where = self._where(wanted)
        passing = self._passing(self._memory.every(**where, **self._shown), wanted, where)
        return {"results": [result for _, result in islice(passing, checked_count(top_k))]}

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
        memory_id = self._stored_id(memory_id)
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
            self._memory.forget(self._stored_id(memory_id))
        except NotFound as error:
            raise _Missing(f"Memory not found. {error}") from None
        return {"message": "Memory deleted successfully!"}

    def delete_all(
        self, user_id: str | None = None, agent_id: str | None = None, run_id: str | None = None
    ) -> Json:
        """Shred what `get_all` finds. It is no erasure: it reaches only what the principal sees."""
        ids = checked_ids(user_id=user_id, agent_id=agent_id, run_id=run_id)
        where = self._where(Filters(ids))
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
        memory_id = self._stored_id(memory_id)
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
            changes.append(as_change(old_text, version, self._shown_id(version)))
            old_text = version.text
        return changes

    def move_in(self, source: Any) -> _moving.MoveReport:
        """Copy every memory of a mem0 `Memory`, with its id, times and history.

        The source is only read. Running it again adds what is missing.
        """
        report = _moving.begin_report(self._memory, self._label["scope"])
        _moving.move(self._memory, _mem0_moving.records_of(source, self._label, report), report)
        return report

    def _check_client(self) -> None:
        self._memory.require_blocking()

    def _open(self) -> Calls:
        url = os.environ.get("MEMWARDEN_URL")
        if url:
            client = Client(url, os.environ.get("MEMWARDEN_API_KEY", ""))
            self._opened = client
            return client
        # Imported only now, since it loads the database libraries.
        try:
            from memwarden.gateway.doors.embedded import Gateway
        except ModuleNotFoundError as error:
            raise MissingExtra(
                "Set MEMWARDEN_URL and MEMWARDEN_API_KEY: "
                "memwarden-client has no gateway of its own."
            ) from error

        gateway = Gateway.open()
        self._opened = gateway
        return gateway.as_principal("mem0", roles=["agent"])

    def _extract(self, messages: list[Stored], common: Json) -> list[Stored]:
        """The facts in these messages. Each gets their metadata, so that a filter finds it."""
        report = self._memory.call(
            "POST /v1/upkeep",
            subject=common["subjects"][0],
            jobs=["consolidate"],
            ids=[message.id for message in messages],
        )
        model = report["model"]
        if report["partitions_too_large"] or (model and model["waiting"]):
            warnings.warn(
                "The messages are stored, but extraction did not finish. Upkeep reports why.",
                stacklevel=3,
            )
        facts = []
        for fact_id in dict.fromkeys(change["id"] for change in report["changes"] if change["id"]):
            fact = self._memory.get(fact_id, **self._shown)
            if common["metadata"] and fact.version == 1:
                labels: Json = {"metadata": common["metadata"], "task": common.get("task")}
                fact = self._memory.update(fact_id, resolve_tokens=False, **labels)
                fact = replace(fact, version=1)  # to the caller, it is new
            facts.append(fact)
        return facts

    @cached_property
    def _principal(self) -> str | None:
        """None for a bound credential, which is never the one that moved a store in."""
        identity = self._memory.whoami()
        if identity["bound"]:
            return None
        return identity["name"]

    def _shown_id(self, memory: Stored) -> str:
        """A moved memory keeps its old id for the principal who moved it, and who can use it."""
        origin = _mem0_moving.origin_of(memory)
        if origin is not None and memory.owner == self._principal:
            return origin.id
        return memory.id

    def _stored_id(self, memory_id: object) -> str:
        given = str(memory_id)
        if _OUR_ID.fullmatch(given):
            return given
        key = _mem0_moving.write_key(given)
        return _moving.ids_of_writes(self._memory, [key]).get(key, given)

    def _where(self, wanted: Filters) -> Json:
        """Without a `user_id`, whoever may cross subjects reaches every user's, as in mem0."""
        where = {"kinds": ["episodic", "semantic", "procedural"], "metadata": wanted.metadata}
        if "user_id" not in wanted.ids and self._memory.may_cross_subjects():
            return where | {"all_subjects": True}
        subject = subject_for(checked_ids(**wanted.ids))
        if wanted.ids.get("user_id") is None:
            return where | {"subject": subject}
        return where | about(subject)

    def _passing(
        self, memories: Iterator[Stored], wanted: Filters, where: Json
    ) -> Iterator[tuple[Stored, Json]]:
        """Those that pass what the gateway could not test, each with its result."""
        lookup = self._lookup(where)
        for memory in memories:
            shown = memory
            if "all_subjects" in where:
                shown = self._renumbered(memory)
            result = as_result(shown, self._shown_id(shown))
            if wanted.passes(result, lookup):
                yield memory, result

    def _lookup(self, where: Json) -> Lookup:
        found: dict[str, set[str]] = {}

        def is_found(result: Json, condition: Json) -> bool:
            name = json.dumps(condition, default=str)
            if name not in found:
                narrower = where | {"metadata": all_of([where["metadata"], condition])}
                found[name] = set(map(self._shown_id, self._memory.every(**narrower)))
            return result["id"] in found[name]

        return is_found

    def _renumbered(self, memory: Stored) -> Stored:
        """With the tokens of its own user, which are those that an update understands."""
        if holds_tokens([memory.text, memory.metadata]):
            with suppress(NotFound):  # this principal may write it, and not read it
                return self._memory.get(memory.id, **self._shown)
        return memory


class _ThreadedMemory(Memory):
    """It runs in a worker thread, where an `AsyncClient` serves too."""

    def _check_client(self) -> None:
        pass


def _awaited(method: Callable[..., T]) -> Callable[..., Coroutine[Any, Any, T]]:
    async def run(self: "AsyncMemory", /, *arguments: Any, **keywords: Any) -> T:
        return await in_thread(partial(method, self._blocking, *arguments, **keywords))

    update_wrapper(run, method)
    return run


class AsyncMemory:
    """`Memory`, with the same arguments, whose methods are awaited."""

    def __init__(self, memory: Calls | None = None, **options: Any) -> None:
        self._blocking = _ThreadedMemory(memory, **options)

    def __getattr__(self, name: str) -> NoReturn:
        raise _NoMethod(unsupported_message(name))

    @classmethod
    def from_config(cls, config_dict: Json, **options: Any) -> Self:
        """As `Memory.from_config`."""
        return cls(config=config_dict, **options)

    def close(self) -> None:
        """Close what the constructor opened."""
        self._blocking.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await in_thread(self.close)

    add = _awaited(Memory.add)
    search = _awaited(Memory.search)
    get = _awaited(Memory.get)
    get_all = _awaited(Memory.get_all)
    update = _awaited(Memory.update)
    delete = _awaited(Memory.delete)
    delete_all = _awaited(Memory.delete_all)
    history = _awaited(Memory.history)
    move_in = _awaited(Memory.move_in)


def _warn_of_settings(names: list[str]) -> None:
    if names:
        warnings.warn(
            f"These settings of mem0 do not apply, and are not used: {', '.join(names)}. Models "
            "and stores are settings of the gateway. `move_in` copies what mem0 has stored.",
            stacklevel=3,
        )


def _message_fields(message: Json, metadata: Json) -> Json:
    metadata = metadata | {"role": message["role"]}
    if message.get("name"):
        metadata["actor_id"] = message["name"]
    fields = {"text": message["content"], "metadata": metadata}
    if message["role"] != "user":
        fields["source"] = "model_summary"
        if message["role"] in TOOL_ROLES:
            fields["source"] = "external"
        if holds_tokens(message["content"]):
            fields |= {"session": _SESSION, "resolve_tokens": True}
    return fields
