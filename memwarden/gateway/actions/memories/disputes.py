"""Flag semantic memories in free text that are about one thing and disagree.

The test is a guess, so both stay searchable until someone settles it. It sees a negation, a number
or a detected value that differs. It does not see "tea" against "coffee": that needs an entity, a
relation and a value.
"""

from collections import defaultdict

import numpy as np

from memwarden.gateway.actions.memories.candidates import index_of
from memwarden.gateway.actions.memories.drafts import Draft
from memwarden.gateway.actions.memories.slots import home_of
from memwarden.gateway.actions.memories.storing import embed
from memwarden.gateway.actions.memories.workspace import Workspace
from memwarden.model import Label
from memwarden.redaction import tokens
from memwarden.stores import semantic
from memwarden.stores.content import Slot
from memwarden.stores.search import Filter, Item, eligible
from memwarden.stores.semantic import SemanticContent

_NEAREST = 5  # how many similar memories each draft is compared with


def flag_disputes(space: Workspace) -> None:
    """Set `conflicts_with` on each draft that disagrees with a stored or an earlier memory."""
    by_home: dict[Slot, list[Draft]] = defaultdict(list)
    for draft in space.drafts:
        content = draft.content
        if isinstance(content, SemanticContent) and content.can_be_disputed:
            by_home[home_of(draft.label, content.subjects)].append(draft)
    for drafts in by_home.values():
        _flag(space, drafts)


def _flag(space: Workspace, drafts: list[Draft]) -> None:
    access = space.access
    embed(access, drafts)
    new_vectors = [_first_chunk(draft.vectors or b"") for draft in drafts]
    stored = _neighbours(space, drafts[0], new_vectors)
    stored_vectors = [item.vectors[0] for item in stored if item.vectors is not None]

    # One row for each stored memory, then one for each draft.
    vectors = np.array([*stored_vectors, *new_vectors], np.float32)
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1)
    for own_row, draft in enumerate(drafts, len(stored)):
        for row in _most_similar(vectors[:own_row], vectors[own_row]):
            if row < len(stored):
                other = Draft.after(stored[row].payload)
            else:
                other = drafts[row - len(stored)]
            readable = access.may("read", other.label, about=other.content.subjects)
            if readable and _disagree(draft, other):
                draft.content.of_type(SemanticContent).conflicts_with = other.id
                break


def _most_similar(candidates: np.ndarray, vector: np.ndarray) -> list[int]:
    cosines = candidates @ vector
    similar = np.flatnonzero(cosines > semantic.SIMILAR_COSINE)
    rows: list[int] = similar[np.argsort(-cosines[similar])].tolist()
    return rows[:_NEAREST]


def _neighbours(space: Workspace, draft: Draft, vectors: list[np.ndarray]) -> list[Item]:
    """The active, readable memories of the draft's kind and scope, about the same people."""
    access = space.access
    subject_ids = draft.content.subjects
    subjects = access.people.find_all(subject_ids).values()
    handles = tuple(sorted(subject.handle for subject in subjects))
    if len(handles) != len(subject_ids):
        return []
    located = space.partition(draft.label, subject_ids)
    if located is None:
        return []
    home = home_of(draft.label)

    def admits(label: Label, about: tuple[str, ...], state: str) -> bool:
        if state != "active" or about != handles:
            return False
        return home_of(label) == home and access.may("read", label, about)

    _, partition = located
    index = partition.index
    if partition.large is not None:
        index = index_of(partition.large.around(vectors, draft.label, access.now))
    items = eligible([index], Filter(admits, access.now))
    return [item for item in items if item.vectors is not None]


def _first_chunk(packed: bytes) -> np.ndarray:
    """The first vector of a record: after the model's name, a zero byte and the dimensions."""
    rest = packed.partition(b"\0")[2]
    dimensions = int.from_bytes(rest[:2])
    return np.frombuffer(rest, np.int8, count=dimensions, offset=2)


def _disagree(one: Draft, other: Draft) -> bool:
    values = _identities(one)
    other_values = _identities(other)
    if values and other_values and values.isdisjoint(other_values):
        return False  # about different people or things, however alike their tokens look
    if semantic.differ(values, other_values):
        return True
    return semantic.disagree(tokens.bare(one.content.text), tokens.bare(other.content.text))


def _identities(draft: Draft) -> set[str]:
    return {draft.values[index].identity for index in tokens.slots(draft.content.text)}
