"""A session's item cap and token budget, and the limit of a blackboard.

Eviction destroys nothing. It is a new version that no search or list returns, or that is an episode, so a delete, an
erasure and a legal hold reach the turn as before. Its time to live then shreds it.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from memwarden.errors import Conflict, TooLarge
from memwarden.gateway.actions.memories.candidates import index_of
from memwarden.gateway.actions.memories.counting import counter
from memwarden.gateway.actions.memories.drafts import Draft
from memwarden.gateway.actions.memories.kinds.slots import home_of
from memwarden.gateway.actions.memories.kinds.workspace import Workspace
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.sealer import Opened
from memwarden.model import Json, Label
from memwarden.redaction import tokens
from memwarden.stores.rules import budget
from memwarden.stores.search import Filter, eligible

_ONLY_WORKING = ("key", "layer", "keep_as_episode", "token_count", "_lapses")


class _Entry(NamedTuple):
    position: int
    tokens: int
    stays: bool
    memory: Opened | Draft


@dataclass(slots=True)
class _Group:
    entries: dict[str, _Entry] = field(default_factory=dict)
    last: int = 0


class Working:
    """The sessions and blackboards that one access writes to, each read once."""

    def __init__(self, space: Workspace) -> None:
        self._space, self._access = space, space.access
        self._groups: dict[tuple[str | None, ...], _Group] = {}

    def admit(self, draft: Draft, token_budget: int | None) -> None:
        """Give a working memory its position, and evict the oldest turns until it fits."""
        content, settings = draft.content, self._access.settings
        content.setdefault("token_count", count_tokens(self._access, draft))
        if "session" not in content and "layer" not in content:
            return
        group = self._group(draft)
        group.entries.pop(draft.id, None)
        others = sorted(group.entries.items(), key=lambda pair: (pair[1].position, pair[0]))
        turns = [(key, entry) for key, entry in others if not entry.stays]
        places = settings.working_max_items - (len(others) - len(turns)) - 1
        if places < 0:
            raise Conflict(
                f"A session or a blackboard holds at most {settings.working_max_items} items, and none of these "
                "may be evicted. Forget some, or end the task."
            )
        room = (
            None
            if "layer" in content
            else settings.working_token_budget
            if token_budget is None
            else token_budget
        )
        if room is not None:
            room -= content["token_count"] + sum(entry.tokens for _, entry in others if entry.stays)
            if room < 0:
                raise TooLarge(
                    "This does not fit in the session's token budget, even with every turn evicted."
                )
        for key, entry in turns[
            : budget.how_many_leave([entry.tokens for _, entry in turns], room, places)
        ]:
            del group.entries[key]
            self._space.add(evicted(self._access, self._space.newest(entry.memory)))
        content["position"] = group.last = group.last + 1
        group.entries[draft.id] = _entry(content, draft)

    def _group(self, draft: Draft) -> _Group:
        content, label = draft.content, draft.label
        if "layer" in content:
            name = (*home_of(label, content["subjects"]), "board", content["task"])
        else:
            where = content["subjects"][:1] or home_of(label, ())
            name = (*where, "session", label.owner, content["session"])
        if name not in self._groups:
            self._space.guards.watch(name)
            entries = {
                one.record.id: _entry(one.record.content, one) for one in self._stored(draft)
            }
            self._groups[name] = _Group(
                entries, max((entry.position for entry in entries.values()), default=0)
            )
        return self._groups[name]

    def _stored(self, draft: Draft) -> list[Opened]:
        access, content, on_board = self._access, draft.content, "layer" in draft.content
        home = home_of(draft.label, ())

        def admits(label: Label, subjects: tuple[str, ...], state: str) -> bool:
            if label.kind != "working" or state != "active" or access.people.closed(subjects):
                return False
            if on_board:
                return home_of(label, ()) == home and access.may("read", label, subjects)
            return label.owner == draft.label.owner and (
                access.caller.subject is None or len(subjects) == 1
            )

        if (partition := self._space.partition(draft.label, content["subjects"])) is None:
            return []
        index, name = partition[1].index, "task" if on_board else "session"
        if (large := partition[1].large) is not None:
            index = index_of(
                large.tagged(
                    (name, content[name]), lambda item: getattr(item, name) == content[name]
                )
            )
        items = eligible([index], Filter(admits, access.now, **{name: content[name]}))
        return [
            item.payload for item in items if ("layer" in item.payload.record.content) == on_board
        ]


def count_tokens(access: Access, draft: Draft) -> int:
    """Of the text with its tokens: the count is shown, and must not tell how long their values are."""
    return counter(access)(
        tokens.fill(draft.content["text"], lambda token_type, _: f"{{{{{token_type}_10}}}}")
    )


def evicted(access: Access, draft: Draft) -> Draft:
    if draft.content.get("keep_as_episode") and access.may(
        "write", draft.label._replace(kind="episodic")
    ):
        return as_episode(access, draft)
    draft.content["state"] = "evicted"
    return draft


def as_episode(access: Access, draft: Draft) -> Draft:
    """The same memory, kept. It sheds the time to live, but no `expires_at` that its writer gave, and no retention."""
    draft.label = draft.label._replace(kind="episodic")
    if draft.content.get("_lapses"):
        draft.expires_at = None
    draft.content = {
        name: value for name, value in draft.content.items() if name not in _ONLY_WORKING
    }
    draft.content["state"] = "active"
    draft.apply_retention(access.require_on("write", draft.label), draft.content["created_at"])
    return draft


def _entry(content: Json, memory: Opened | Draft) -> _Entry:
    stays = any(content.get(name) for name in ("key", "layer", "pinned", "authority"))
    return _Entry(content.get("position", 0), content.get("token_count", 0), stays, memory)
