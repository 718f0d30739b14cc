"""Where a decided and redacted write goes: into a new memory, or a new version of one in its slot.

This is the one place where a write is handed to the steps of its kind that need the store.
"""

from memwarden.errors import Conflict, VersionMismatch
from memwarden.gateway.actions.memories.disputes import flag_disputes
from memwarden.gateway.actions.memories.drafts import Draft
from memwarden.gateway.actions.memories.eviction import WorkingLimits, count_tokens
from memwarden.gateway.actions.memories.fact_merging import merge_fact
from memwarden.gateway.actions.memories.slots import slot_of, words
from memwarden.gateway.actions.memories.workspace import Version, Workspace, succeed
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.sealer import Opened
from memwarden.stores.procedural import ProceduralContent
from memwarden.stores.semantic import SemanticContent
from memwarden.stores.working import WorkingContent


class Placer:
    """Places the writes of one request, in their order, and then stores them together."""

    def __init__(self, access: Access) -> None:
        self._space = Workspace(access)
        self._limits = WorkingLimits(self._space)

    def place(
        self, draft: Draft, *, if_version: int | None = None, token_budget: int | None = None
    ) -> Version:
        """Place one write. Returns the version that answers it."""
        space = self._space
        content = draft.content
        if content.state == "review":  # nobody may read it yet, so it replaces nothing
            return space.add(draft)
        if isinstance(content, SemanticContent) and content.is_fact:
            return merge_fact(space, draft)

        found = self._occupant(draft)
        if if_version is not None:
            _check_version(found, if_version)
        if isinstance(content, ProceduralContent) and content.is_skill:
            _set_runs(draft, found)
        if found is not None:
            draft = succeed(space.access, found, draft)
        if isinstance(content, WorkingContent):
            self._limits.admit(draft, token_budget)
        return space.add(draft)

    def store(self) -> dict[Version, Opened]:
        """Stage all that was placed. Returns every version that `place` named."""
        flag_disputes(self._space)
        return self._space.store()

    def _occupant(self, draft: Draft) -> Draft | None:
        slot = slot_of(draft.label, draft.content, draft.values)
        if slot is None:
            return None
        return next(iter(self._space.find(slot, draft)), None)


def check_place(access: Access, draft: Draft, before: Opened) -> None:
    """Apply the same rules to a change by id.

    Such a change may move a memory into another slot, session or blackboard, or make it longer.
    """
    space = Workspace(access)
    old = Draft.after(before)
    _check_slot_is_free(space, draft, old)

    content = draft.content
    if isinstance(content, ProceduralContent) and content.is_skill:
        if content.runs == old.content.of_type(ProceduralContent).runs:
            content.runs = None
            content.successes = None
            _set_runs(draft, old)
    elif isinstance(content, WorkingContent) and content.state == "active":
        if content.text != old.content.text:
            content.token_count = count_tokens(access, content)
        is_own_session = draft.label.owner == access.caller.principal.name
        if content.is_on_blackboard or is_own_session:
            WorkingLimits(space).admit(draft, None)
            content.position = old.content.position
            space.store()


def _check_version(found: Draft | None, expected: int) -> None:
    current = 0
    if found is not None:
        current = found.version - 1
    if current != expected:
        raise VersionMismatch(
            f"That key is at version {current}, where 0 is absent. Read it again, then retry."
        )


def _check_slot_is_free(space: Workspace, draft: Draft, old: Draft) -> None:
    slot = slot_of(draft.label, draft.content, draft.values)
    if slot is None or slot == slot_of(old.label, old.content, old.values):
        return
    for other in space.find(slot, draft):
        if other.id != draft.id and other.content.state != "conflict":
            raise Conflict(
                "A memory there has this key, skill name, or entity and relation. "
                "Write the value to it."
            )


def _set_runs(draft: Draft, found: Draft | None) -> None:
    """A skill keeps its record while its steps stay the same, unless the write gives one."""
    skill = draft.content.of_type(ProceduralContent)
    counted = skill
    if found is not None and skill.runs is None and _steps(found) == _steps(draft):
        counted = found.content.of_type(ProceduralContent)
    skill.set_runs(counted.runs, counted.successes)


def _steps(draft: Draft) -> list[str | None]:
    steps = draft.content.of_type(ProceduralContent).steps
    return [words(step, draft.values) for step in steps]
