"""Where a decided and redacted write goes: into a new memory, or into the next version of the one in its slot."""

from memwarden.errors import Conflict, VersionMismatch
from memwarden.gateway.actions.memories.drafts import Draft
from memwarden.gateway.actions.memories.kinds.disputes import flag_disputes
from memwarden.gateway.actions.memories.kinds.facts import merge_fact
from memwarden.gateway.actions.memories.kinds.slots import slot_of, words
from memwarden.gateway.actions.memories.kinds.working import Working, count_tokens
from memwarden.gateway.actions.memories.kinds.workspace import Version, Workspace, succeed
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.sealer import Opened
from memwarden.stores.rules import skills


class Placer:
    def __init__(self, access: Access) -> None:
        self._space = Workspace(access)
        self._working = Working(self._space)

    def place(
        self, draft: Draft, *, if_version: int | None = None, token_budget: int | None = None
    ) -> Version:
        space = self._space
        if draft.content["state"] == "review":  # nobody may read it yet, so it replaces nothing
            return space.add(draft)
        if "entity" in draft.content:
            return merge_fact(space, draft)
        slot = slot_of(draft.label, draft.content, draft.values)
        found = next(iter(space.find(slot, draft)), None) if slot is not None else None
        if if_version is not None and if_version != (at := found.version - 1 if found else 0):
            raise VersionMismatch(
                f"That key is at version {at}, where 0 is absent. Read it again, then retry."
            )
        if "name" in draft.content:
            _count_runs(draft, found)
        if found is not None:
            draft = succeed(space.access, found, draft)
        if draft.label.kind == "working":
            self._working.admit(draft, token_budget)
        return space.add(draft)

    def store(self) -> dict[Version, Opened]:
        flag_disputes(self._space)
        return self._space.store()


def check_place(access: Access, draft: Draft, before: Opened) -> None:
    """For a change by id, which may move a memory into another slot, session or blackboard, or make it longer."""
    space, was = Workspace(access), Draft.after(before)
    slot = slot_of(draft.label, draft.content, draft.values)
    if slot is not None and slot != slot_of(was.label, was.content, was.values):
        rivals = [
            one
            for one in space.find(slot, draft)
            if one.id != draft.id and one.content["state"] != "conflict"
        ]
        if rivals:
            raise Conflict(
                "A memory there has this key, skill name, or entity and relation. Write the value to it."
            )
    if "name" in draft.content and draft.content.get("runs") == was.content.get("runs"):
        draft.content.pop("runs", None)
        draft.content.pop("successes", None)
        _count_runs(draft, was)
    if draft.label.kind == "working" and draft.content["state"] == "active":
        if draft.content["text"] != was.content["text"]:
            draft.content["token_count"] = count_tokens(access, draft)
        if (
            "layer" in draft.content or draft.label.owner == access.caller.principal.name
        ):  # a session is its owner's
            Working(space).admit(draft, None)
            draft.content["position"] = was.content.get("position")
            space.store()


def _count_runs(draft: Draft, found: Draft | None) -> None:
    """A skill keeps its record for as long as its steps stay the same."""

    def steps(one: Draft) -> list[str | None]:
        return [words(step, one.values) for step in one.content.get("steps", ())]

    keeps = found is not None and "runs" not in draft.content and steps(found) == steps(draft)
    counts = found.content if found is not None and keeps else draft.content
    draft.content |= skills.record(counts.get("runs", 0), counts.get("successes", 0))
