"""Flag semantic memories in free text that are about one thing and disagree.

The test is a guess, so both stay searchable until someone settles it. It sees a negation, a number or a detected value
that differs, and not "tea" against "coffee": that needs an entity, a relation and a value.
"""

from collections import defaultdict

import numpy as np

from memwarden.gateway.actions.memories.candidates import index_of
from memwarden.gateway.actions.memories.drafts import Draft, embed
from memwarden.gateway.actions.memories.kinds.slots import Slot, home_of
from memwarden.gateway.actions.memories.kinds.workspace import Workspace
from memwarden.model import Label
from memwarden.redaction import tokens
from memwarden.stores.rules import facts as rules
from memwarden.stores.search import Filter, Item, eligible

_NEAREST = 5


def flag_disputes(space: Workspace) -> None:
    homes: dict[Slot, list[Draft]] = defaultdict(list)
    for draft in space.drafts:
        if (
            draft.label.kind == "semantic"
            and draft.content["state"] == "active"
            and _is_free_text(draft)
        ):
            homes[home_of(draft.label, draft.content["subjects"])].append(draft)
    for drafts in homes.values():
        _flag(space, drafts)


def _flag(space: Workspace, drafts: list[Draft]) -> None:
    access = space.access
    embed(access, drafts)
    ours = [_first_chunk(draft.vectors or b"") for draft in drafts]
    stored = _neighbours(space, drafts[0], ours)
    vectors = np.array(
        [*(item.vectors[0] for item in stored if item.vectors is not None), *ours], np.float32
    )
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1)
    for at, draft in enumerate(drafts, len(stored)):
        cosines = vectors[:at] @ vectors[at]
        near = np.flatnonzero(cosines > rules.SIMILAR)
        for row in near[np.argsort(-cosines[near])][:_NEAREST].tolist():
            other = (
                Draft.after(stored[row].payload) if row < len(stored) else drafts[row - len(stored)]
            )
            if access.may("read", other.label) and _disagree(draft, other):
                draft.content["conflicts_with"] = other.id
                break


def _neighbours(space: Workspace, draft: Draft, vectors: list[np.ndarray]) -> list[Item]:
    access, subjects = space.access, draft.content["subjects"]
    handles = tuple(sorted(subject.handle for subject in access.people.find_all(subjects).values()))
    home = home_of(draft.label, ())

    def admits(label: Label, about: tuple[str, ...], state: str) -> bool:
        return (
            state == "active"
            and about == handles
            and home_of(label, ()) == home
            and access.may("read", label)
        )

    partition = space.partition(draft.label, subjects) if len(handles) == len(subjects) else None
    if partition is None:
        return []
    large = partition[1].large
    index = (
        partition[1].index
        if large is None
        else index_of(large.around(vectors, draft.label, access.now))
    )
    return [
        item for item in eligible([index], Filter(admits, access.now)) if item.vectors is not None
    ]


def _first_chunk(packed: bytes) -> np.ndarray:
    rest = packed.partition(b"\0")[2]
    return np.frombuffer(rest, np.int8, int.from_bytes(rest[:2]), 2)


def _is_free_text(draft: Draft) -> bool:
    return "entity" not in draft.content and "key" not in draft.content


def _disagree(one: Draft, other: Draft) -> bool:
    """Texts that share no detected value are about different people or things, however alike their tokens look."""
    texts = [draft.content["text"] for draft in (one, other)]
    mine, theirs = (
        {d.values[slot].identity for slot in tokens.slots(d.content["text"])} for d in (one, other)
    )
    if mine and theirs and mine.isdisjoint(theirs):
        return False
    return rules.differ(mine, theirs) or rules.disagree(*map(tokens.bare, texts))
