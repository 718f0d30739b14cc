"""A session's item cap and token budget, and the limit of a blackboard.

Eviction destroys nothing. It makes a new version, which is an episode or which no search or list
returns. So a delete, an erasure and a legal hold reach the turn as before, and its time to live
then shreds it.
"""

from dataclasses import dataclass
from typing import NamedTuple

from memwarden.errors import Conflict, TooLarge
from memwarden.gateway.actions.memories.candidates import index_of
from memwarden.gateway.actions.memories.counting import counter
from memwarden.gateway.actions.memories.drafts import Draft
from memwarden.gateway.actions.memories.slots import home_of
from memwarden.gateway.actions.memories.workspace import Workspace
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.sealer import Opened
from memwarden.model import Label
from memwarden.redaction import tokens
from memwarden.stores.content import Slot
from memwarden.stores.search import Filter, eligible
from memwarden.stores.working import WorkingContent, count_to_evict


class _Entry(NamedTuple):
    position: int
    id: str
    tokens: int
    can_be_evicted: bool
    memory: Opened | Draft


@dataclass(slots=True)
class _Group:
    """One session or blackboard."""

    entries: dict[str, _Entry]
    last_position: int


class WorkingLimits:
    """Holds the sessions and blackboards that one access writes to within their limits."""

    def __init__(self, space: Workspace) -> None:
        self._space = space
        self._access = space.access
        self._groups: dict[Slot, _Group] = {}

    def admit(self, draft: Draft, token_budget: int | None) -> None:
        """Give a working memory its position, and evict the oldest turns until it fits."""
        content = draft.content.of_type(WorkingContent)
        if content.token_count is None:
            content.token_count = count_tokens(self._access, content)
        if content.session is None and not content.is_on_blackboard:
            return

        if content.is_on_blackboard:
            token_budget = None
        elif token_budget is None:
            token_budget = self._access.settings.working_token_budget
        group = self._group(draft.label, content)
        group.entries.pop(draft.id, None)
        self._make_room(group, content.token_count or 0, token_budget)

        group.last_position += 1
        content.position = group.last_position
        group.entries[draft.id] = _entry(draft.id, content, draft)

    def _make_room(self, group: _Group, token_count: int, token_budget: int | None) -> None:
        """Evict turns, oldest first, until one more entry of this size fits."""
        entries = sorted(group.entries.values())
        turns = [entry for entry in entries if entry.can_be_evicted]
        staying = [entry for entry in entries if not entry.can_be_evicted]

        max_items = self._access.settings.working_max_items
        items_left = max_items - len(staying) - 1
        if items_left < 0:
            raise Conflict(
                f"A session or a blackboard holds at most {max_items} items, and none of these "
                "may be evicted. Forget some, or end the task."
            )
        tokens_left = None
        if token_budget is not None:
            tokens_left = token_budget - token_count - sum(entry.tokens for entry in staying)
            if tokens_left < 0:
                raise TooLarge(
                    "This does not fit in the session's token budget, even with every turn evicted."
                )

        leaving = count_to_evict([turn.tokens for turn in turns], tokens_left, items_left)
        for turn in turns[:leaving]:
            del group.entries[turn.id]
            self._space.add(_evicted(self._access, self._space.newest(turn.memory)))

    def _group(self, label: Label, content: WorkingContent) -> _Group:
        """The session or blackboard of a memory. Each is read once."""
        name: Slot
        if content.is_on_blackboard:
            name = (*home_of(label, content.subjects), "board", content.task)
        else:
            where = content.subjects[:1] or home_of(label)
            name = (*where, "session", label.owner, content.session)
        if name not in self._groups:
            self._space.guards.watch(name)
            self._groups[name] = self._read_group(label, content)
        return self._groups[name]

    def _read_group(self, label: Label, content: WorkingContent) -> _Group:
        group = _Group({}, 0)
        for opened in self._candidates(label, content):
            stored = opened.record.content.of_type(WorkingContent)
            if stored.is_on_blackboard == content.is_on_blackboard:
                entry = _entry(opened.record.id, stored, opened)
                group.entries[entry.id] = entry
                group.last_position = max(group.last_position, entry.position)
        return group

    def _candidates(self, label: Label, content: WorkingContent) -> list[Opened]:
        """The active working memories of the same task, on a blackboard, or else session."""
        access = self._access
        located = self._space.partition(label, content.subjects)
        if located is None:
            return []
        home = home_of(label)
        on_blackboard = content.is_on_blackboard

        def admits(other: Label, subjects: tuple[str, ...], state: str) -> bool:
            if other.kind != label.kind or state != "active" or access.people.closed(subjects):
                return False
            if on_blackboard:
                return home_of(other) == home and access.may("read", other, subjects)
            if other.owner != label.owner:
                return False
            return access.caller.subject is None or len(subjects) == 1

        if on_blackboard:
            tag = ("task", content.task)
            wanted = Filter(admits, access.now, task=content.task)
        else:
            tag = ("session", content.session)
            wanted = Filter(admits, access.now, session=content.session)

        _, partition = located
        index = partition.index
        if partition.large is not None:
            field, name = tag
            index = index_of(partition.large.tagged(tag, lambda item: getattr(item, field) == name))
        return [item.payload for item in eligible([index], wanted)]


def count_tokens(access: Access, content: WorkingContent) -> int:
    """The size of a text with its tokens. It is shown, so it must not tell a value's length."""
    text = tokens.fill(content.text, lambda token_type, _: f"{{{{{token_type}_10}}}}")
    return counter(access)(text)


def as_episode(access: Access, draft: Draft) -> Draft:
    """Turn a working memory into an episode.

    It loses the default time to live, but keeps any expiry that its writer gave, and its retention.
    """
    content = draft.content.of_type(WorkingContent)
    if content.has_default_ttl:
        draft.expires_at = None
    draft.label = draft.label._replace(kind="episodic")
    draft.content = content.as_episode()
    decision = access.require_on("write", draft.label, about=content.subjects)
    draft.apply_retention(decision, content.created_at)
    return draft


def _evicted(access: Access, draft: Draft) -> Draft:
    content = draft.content.of_type(WorkingContent)
    label = draft.label._replace(kind="episodic")
    if content.keep_as_episode and access.may("write", label, about=content.subjects):
        return as_episode(access, draft)
    content.state = "evicted"
    return draft


def _entry(memory_id: str, content: WorkingContent, memory: Opened | Draft) -> _Entry:
    position = content.position or 0
    return _Entry(position, memory_id, content.token_count or 0, content.can_be_evicted, memory)
