"""The methods that `Client`, `AsyncClient` and an embedded principal share, each written once.

A method only says which route to call, with which fields, and how to read the answer. Keyword names are the HTTP
fields, and the gateway alone validates them.
"""

import functools
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Concatenate, Generic, NamedTuple, ParamSpec, Self, TypeVar, overload

from memwarden.client.memory import Memory
from memwarden.model import Json

P = ParamSpec("P")
T = TypeVar("T")


class Call(NamedTuple, Generic[T]):
    route: str
    fields: Json
    read: Callable[[Any], T]


class Page(NamedTuple):
    memories: list[Memory]
    next_cursor: str | None


@dataclass(frozen=True)
class Context:
    """What to put in a prompt: `text`, a block of recalled data, and `turns`. Together they take `tokens`."""

    text: str = field(repr=False)
    turns: list[Memory]
    memories: list[Memory]
    summary: str = field(repr=False)
    tokens: int
    answered_by: str
    turns_left_out: int


class Blocking:
    def _send(self, call: Call[T]) -> T:
        raise NotImplementedError


class Awaiting:
    async def _send(self, call: Call[T]) -> T:
        raise NotImplementedError


class method(Generic[P, T]):
    """Turns a function that describes a call into a method that makes it: blocking or awaitable, as its class is."""

    def __init__(self, describe: Callable[Concatenate[Any, P], Call[T]]) -> None:
        self._describe = describe
        self.__doc__ = describe.__doc__

    @overload
    def __get__(self, instance: Awaiting, owner: type) -> Callable[P, Awaitable[T]]: ...
    @overload
    def __get__(self, instance: Blocking, owner: type) -> Callable[P, T]: ...
    @overload
    def __get__(self, instance: None, owner: type) -> Self: ...
    def __get__(self, instance: Any, owner: type) -> Any:
        if instance is None:
            return self._describe

        def send(self_: Any, /, *arguments: P.args, **keywords: P.kwargs) -> Any:
            route, fields, read = self._describe(self_, *arguments, **keywords)
            return self_._send(Call(route, _plain(fields), read))

        return functools.update_wrapper(send, self._describe).__get__(instance)


def _plain(value: Any, depth: int = 0) -> Any:
    """Times as RFC 3339, and tuples and sets as lists. What is too deep is left for the gateway to refuse."""
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, Mapping) and depth < 250:
        return {key: _plain(inner, depth + 1) for key, inner in value.items()}
    if isinstance(value, list | tuple | set | frozenset) and depth < 250:
        return [_plain(inner, depth + 1) for inner in value]
    return value


def _memories(name: str) -> Callable[[Json], list[Memory]]:
    return lambda answer: [Memory._from_json(one) for one in answer[name]]


def _page(answer: Json) -> Page:
    return Page(_memories("memories")(answer), answer["next_cursor"])


def _context(answer: Json) -> Context:
    plain = {
        name: answer[name]
        for name in ("text", "summary", "tokens", "answered_by", "turns_left_out")
    }
    return Context(
        turns=_memories("turns")(answer), memories=_memories("memories")(answer), **plain
    )


def _same(answer: Any) -> Any:
    return answer


class Calls:
    @method
    def remember(self, /, text: str | None = None, **fields: Any) -> Call[Memory]:
        """Store a memory. `subjects` is required: the ids of the people it is about, or [] for nobody.

        A fact, a skill or a tool call needs no `text`. Writing a fact, a skill or a `key` again makes a new version.
        """
        return Call("POST /v1/memories", {"text": text, **fields}, Memory._from_json)

    @method
    def remember_batch(
        self, /, memories: Iterable[Mapping[str, Any]], **fields: Any
    ) -> Call[list[Memory]]:
        """Store several memories, each given as the fields of `remember`: all of them, or none."""
        return Call(
            "POST /v1/memories/batch", {"memories": [*memories], **fields}, _memories("memories")
        )

    @method
    def recall(self, /, query: str, **fields: Any) -> Call[list[Memory]]:
        """Search, best first. `subject` is required: a person's id, or None for memories about nobody."""
        return Call("POST /v1/search", {"query": query, **fields}, _memories("results"))

    @method
    def context(self, /, query: str, **fields: Any) -> Call[Context]:
        """What to put in a prompt. It needs `subject` and `token_budget`, and takes the conversation's `session`."""
        return Call("POST /v1/context", {"query": query, **fields}, _context)

    @method
    def end_task(self, /, **fields: Any) -> Call[Json]:
        """Shred the working memory of a `task` or a `session` about a `subject`, or keep it as episodes."""
        return Call("POST /v1/tasks/end", fields, _same)

    @method
    def list_memories(self, /, **fields: Any) -> Call[Page]:
        """One page of the memories that pass the filters of a search. Pass its `next_cursor` as `cursor` for more."""
        return Call("POST /v1/memories/list", fields, _page)

    @method
    def get(self, /, id: str, **fields: Any) -> Call[Memory]:
        """One memory. `reveal=True` gives values where the policy allows."""
        return Call("GET /v1/memories/{id}", {"id": id, **fields}, Memory._from_json)

    @method
    def update(self, /, id: str, **fields: Any) -> Call[Memory]:
        """Change the given fields. With `if_version`, only if nobody else has changed the memory since."""
        return Call("PATCH /v1/memories/{id}", {"id": id, **fields}, Memory._from_json)

    @method
    def forget(self, /, id: str, **fields: Any) -> Call[None]:
        """Shred a memory, with every version and all that was derived from it."""
        return Call("DELETE /v1/memories/{id}", {"id": id, **fields}, _same)

    @method
    def history(self, /, id: str, **fields: Any) -> Call[Page]:
        """One page of a memory's versions, newest first."""
        return Call("GET /v1/memories/{id}/versions", {"id": id, **fields}, _page)

    @method
    def rollback(self, /, id: str, version: int, **fields: Any) -> Call[Memory]:
        """Make an earlier version's content the newest version."""
        return Call(
            "POST /v1/memories/{id}/rollback",
            {"id": id, "version": version, **fields},
            Memory._from_json,
        )

    @method
    def feedback(self, /, id: str, score: float, **fields: Any) -> Call[Any]:
        """Say how useful a memory was. Upkeep weighs it."""
        return Call("POST /v1/memories/{id}/feedback", {"id": id, "score": score, **fields}, _same)

    @method
    def reveal(self, /, text: str, **fields: Any) -> Call[str]:
        """Put values in place of the tokens that a `session` about a `subject` was given."""
        return Call("POST /v1/reveal", {"text": text, **fields}, lambda answer: str(answer["text"]))

    @method
    def erase(self, /, subject: str | None = None, **fields: Any) -> Call[Json]:
        """Erase a person, and return the signed receipt."""
        return Call("POST /v1/erasures", {"subject": subject, **fields}, _same)

    @method
    def call(self, route: str, /, **fields: Any) -> Call[Any]:
        """Any other route, as in `call("DELETE /v1/holds/{id}", id=hold_id)`. Returns its JSON, or else its text."""
        return Call(route, fields, _same)
