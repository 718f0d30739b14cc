"""The methods that `Client`, `AsyncClient` and an embedded principal share, each written once.

A method only says which route to call, with which fields, and how to read the answer. An agent's
methods are here, the officer's in `officer_calls` and the admin's in `admin_calls`.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Unpack

from memwarden.client import arguments
from memwarden.client.admin_calls import AdminCalls
from memwarden.client.answers.admin import WhoAmI
from memwarden.client.answers.memories import EndedTask
from memwarden.client.answers.upkeep import MemoryState
from memwarden.client.conversation import opens_conversation
from memwarden.client.memory import Memory
from memwarden.client.officer_calls import OfficerCalls
from memwarden.client.sending import Awaiting, Blocking, Call, method
from memwarden.model import Json

__all__ = ["Awaiting", "Blocking", "Call", "Calls", "Context", "Graph", "Page"]


class Page(NamedTuple):
    """Some memories. `next_cursor` is None on the last page."""

    memories: list[Memory]
    next_cursor: str | None


class Graph(NamedTuple):
    """Memories that are facts, nearest first. It is `truncated` if the limit left some out."""

    facts: list[Memory]
    truncated: bool


@dataclass(frozen=True)
class Context:
    """What to put in a prompt: `text`, a block of recalled data, and `turns`.

    Together they take `tokens`.
    """

    text: str = field(repr=False)
    turns: list[Memory]
    memories: list[Memory]
    summary: str = field(repr=False)
    tokens: int
    answered_by: str
    turns_left_out: int


class Calls(OfficerCalls, AdminCalls):
    """Every method of a client. The policy decides which of them a principal may use."""

    conversation = opens_conversation()

    @method
    def remember(
        self, /, text: str | None = None, **fields: Unpack[arguments.Remember]
    ) -> Call[Memory]:
        """Store a memory. `subjects` has the ids of the people it is about, or is [] for nobody.

        A fact, a skill or a tool call needs no `text`. Writing a fact, a skill or a `key` again
        makes a new version.
        """
        return Call("POST /v1/memories", {"text": text, **fields}, Memory._from_json)

    @method
    def remember_batch(
        self, /, memories: Iterable[Mapping[str, Any]], **fields: Unpack[arguments.RememberBatch]
    ) -> Call[list[Memory]]:
        """Store several memories, each given as the fields of `remember`: all of them, or none."""
        return Call("POST /v1/memories/batch", {"memories": list(memories), **fields}, _read_batch)

    @method
    def recall(self, /, query: str, **fields: Unpack[arguments.Recall]) -> Call[list[Memory]]:
        """Search, best first. `subject` is a person's id, or None for memories about nobody."""
        return Call("POST /v1/search", {"query": query, **fields}, _read_results)

    @method
    def context(self, /, query: str, **fields: Unpack[arguments.BuildContext]) -> Call[Context]:
        """What to put in a prompt, within `token_budget`. It takes the conversation's `session`."""
        return Call("POST /v1/context", {"query": query, **fields}, _read_context)

    @method
    def end_task(self, /, **fields: Unpack[arguments.EndTask]) -> Call[EndedTask]:
        """Shred the working memory of a `task` or a `session`, or keep it as episodes."""
        return Call("POST /v1/tasks/end", {**fields})

    @method
    def list_memories(self, /, **fields: Unpack[arguments.ListMemories]) -> Call[Page]:
        """One page of the memories that pass the filters. For more, pass on its `next_cursor`."""
        return Call("POST /v1/memories/list", {**fields}, _read_page)

    @method
    def get(self, /, id: str, **fields: Unpack[arguments.Get]) -> Call[Memory]:
        """One memory. `reveal=True` gives values where the policy allows."""
        return Call("GET /v1/memories/{id}", {"id": id, **fields}, Memory._from_json)

    @method
    def update(self, /, id: str, **fields: Unpack[arguments.Update]) -> Call[Memory]:
        """Change the given fields. With `if_version`, only if nobody has changed it since."""
        return Call("PATCH /v1/memories/{id}", {"id": id, **fields}, Memory._from_json)

    @method
    def forget(self, /, id: str, **fields: Unpack[arguments.Conditional]) -> Call[None]:
        """Shred a memory, with every version and all that was derived from it."""
        return Call("DELETE /v1/memories/{id}", {"id": id, **fields})

    @method
    def history(self, /, id: str, **fields: Unpack[arguments.History]) -> Call[Page]:
        """One page of a memory's versions, newest first."""
        return Call("GET /v1/memories/{id}/versions", {"id": id, **fields}, _read_page)

    @method
    def rollback(
        self, /, id: str, version: int, **fields: Unpack[arguments.Conditional]
    ) -> Call[Memory]:
        """Make an earlier version's content the newest version."""
        given = {"id": id, "version": version, **fields}
        return Call("POST /v1/memories/{id}/rollback", given, Memory._from_json)

    @method
    def feedback(
        self, /, id: str, score: float, **fields: Unpack[arguments.Conditional]
    ) -> Call[MemoryState]:
        """Say how useful a memory was. Upkeep weighs it."""
        return Call("POST /v1/memories/{id}/feedback", {"id": id, "score": score, **fields})

    @method
    def reveal(self, /, text: str, **fields: Unpack[arguments.Reveal]) -> Call[str]:
        """Put values in place of the tokens that a `session` about a `subject` was given.

        A token without a value stays, unless `strict`. `conversation` tells which, and takes JSON.
        """
        return Call("POST /v1/reveal", {"text": text, **fields}, _read_text)

    @method
    def graph(self, /, **fields: Unpack[arguments.Graph]) -> Call[Graph]:
        """The facts within `depth` hops of an `entity`, or else all facts."""
        return Call("POST /v1/graph", {**fields}, _read_graph)

    @method
    def match_skills(
        self, /, query: str, **fields: Unpack[arguments.MatchSkills]
    ) -> Call[list[Memory]]:
        """The skills for a task, best first, by relevance and by how well each has worked."""
        return Call("POST /v1/skills/match", {"query": query, **fields}, _read_results)

    @method
    def record_run(
        self, /, id: str, success: bool, **fields: Unpack[arguments.Conditional]
    ) -> Call[Memory]:
        """Count one run of a skill towards its success rate."""
        given = {"id": id, "success": success, **fields}
        return Call("POST /v1/memories/{id}/runs", given, Memory._from_json)

    @method
    def whoami(self, /, **fields: Unpack[arguments.Justified]) -> Call[WhoAmI]:
        """This principal, and the operations that it may do."""
        return Call("GET /v1/whoami", {**fields})

    @method
    def call(self, route: str, /, **fields: Any) -> Call[Any]:
        """Any route, as in `call("GET /v1/vault")`. Returns its JSON, or else its text."""
        return Call(route, fields)


def _memories(answers: list[Json]) -> list[Memory]:
    return [Memory._from_json(answer) for answer in answers]


def _read_batch(answer: Json) -> list[Memory]:
    return _memories(answer["memories"])


def _read_results(answer: Json) -> list[Memory]:
    return _memories(answer["results"])


def _read_page(answer: Json) -> Page:
    return Page(_memories(answer["memories"]), answer["next_cursor"])


def _read_graph(answer: Json) -> Graph:
    return Graph(_memories(answer["facts"]), answer["truncated"])


def _read_text(answer: Json) -> str:
    return str(answer["text"])


def _read_context(answer: Json) -> Context:
    return Context(
        text=answer["text"],
        turns=_memories(answer["turns"]),
        memories=_memories(answer["memories"]),
        summary=answer["summary"],
        tokens=answer["tokens"],
        answered_by=answer["answered_by"],
        turns_left_out=answer["turns_left_out"],
    )
