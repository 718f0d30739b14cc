"""One run of upkeep: whose rights it has, what it looks at, and how each change is made.

Invariants:
- A job plans on `candidates`, which are only memories that the run's caller may read and change.
- Each change is a `step`: an audited access of its own, decided again, and refused if a memory has
  changed meanwhile.
- A run reports ids and counts, and never content. So an admin who may not read memories can start
  one.
"""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import TypeVar

import numpy as np
import orjson

from memwarden.errors import Conflict, Denied, Invalid, NotFound
from memwarden.gateway.actions.memories.drafts import Draft
from memwarden.gateway.actions.memories.inheritance import derive
from memwarden.gateway.actions.memories.marking import map_free_text
from memwarden.gateway.actions.memories.visibility import why_hidden
from memwarden.gateway.core.access import Access, again_if_stale, perform
from memwarden.gateway.core.caller import Caller, built_in
from memwarden.gateway.core.choices import latest
from memwarden.gateway.core.sealer import Opened
from memwarden.gateway.core.services import Services
from memwarden.model import Json, Label, Operation
from memwarden.redaction import tokens
from memwarden.stores.content import Content
from memwarden.stores.kinds import new_content

T = TypeVar("T")
Keys = Mapping[str, str]  # for each memory, the key id of the version that a plan was made on

JOB = built_in("upkeep-job")
MOST_CHANGES_SHOWN = 1000
_NEEDED: tuple[Operation, ...] = ("read", "update", "write")


@dataclass(frozen=True, slots=True, repr=False)
class Candidate:
    """A memory that a job may work on."""

    id: str
    label: Label
    subjects: tuple[str, ...]
    opened: Opened
    content: Content
    vectors: np.ndarray | None  # None if another model embedded it

    @property
    def embedding(self) -> np.ndarray:
        """Its `vectors`, for a job that has left out the candidates without any."""
        if self.vectors is None:
            raise TypeError("This memory has no vectors of the present embedder.")
        return self.vectors

    @property
    def boundary(self) -> Hashable:
        """Memories are combined only if this is equal: their whole label, and their subjects."""
        return self.label, self.subjects

    @property
    def identities(self) -> tuple[str, ...]:
        """What tells the values in its text apart. An erased value is equal to no other."""
        text = self.content.text
        identities = [self.opened.values[slot].identity for slot in tokens.slots(text)]
        if tokens.ERASED_MARK in text:
            identities.append(self.id)
        return tuple(identities)

    def comparable(self, names: Collection[str]) -> Json:
        """Some fields, with each value's identity in place of its mark."""

        def with_identities(item: str | int) -> str | int:
            if isinstance(item, int):
                return item
            marked = item.replace(tokens.ERASED_MARK, self.id)
            return tokens.fill(marked, lambda _, slot: self.opened.values[slot].identity)

        return map_free_text(self.fields(names), with_identities)

    def fields(self, names: Collection[str]) -> Json:
        """Those of the named public fields that it has."""
        present = self.content.public_fields()
        return {name: present[name] for name in names if name in present}

    def fingerprint(self, names: Collection[str]) -> bytes:
        """Equal for two memories if these fields say the same in both."""
        return orjson.dumps(self.comparable(names), option=orjson.OPT_SORT_KEYS)


@dataclass(slots=True, repr=False)
class Run:
    """One run, and what it has done so far."""

    services: Services
    caller: Caller = JOB
    dry_run: bool = False
    justification: str | None = None
    only: frozenset[str] = frozenset()  # the ids to work on, or none for all
    counts: Counter[str] = field(default_factory=Counter)
    changes: list[Json] = field(default_factory=list)
    skipped: int = 0  # steps that were refused, or overtaken by another change
    too_large: set[str] = field(default_factory=set)  # partitions left to an external index
    model: Counter[str] = field(default_factory=Counter)
    model_error: str | None = None
    model_refusal: str | None = None  # of one prompt; the others are still sent
    _would_be_archived: set[str] = field(default_factory=set)

    def candidates(
        self, partition: str, *, once: bool, archived: bool = False, for_others: bool = False
    ) -> list[Candidate]:
        """The memories of a partition that a job may work on, oldest first.

        With `once`, a memory about several people is a candidate only in its first partition.
        What is made `for_others` is about nobody, so no choice would reach it. A person who has
        refused any purpose therefore gives nothing to it.
        """
        access = Access(self.services, self.caller, "upkeep", self.justification)
        if access.people.closed([partition]):
            return []
        if for_others and False in latest(access.people.chosen(partition).history).values():
            return []
        opened = again_if_stale(lambda: access.people.opened(partition))
        if opened.large:
            self.too_large.add(partition)

        @cache
        def may_work_on(label: Label, subjects: tuple[str, ...]) -> bool:
            if len(subjects) > 1 and self.caller.subject is not None:
                return False
            if len(subjects) > 1 and once and subjects[0] != partition:
                return False
            return all(access.may(operation, label, subjects) for operation in _NEEDED)

        found = []
        for item in opened.index.items():
            if archived:
                is_wanted = item.state in ("active", "archived")
            else:
                is_wanted = item.state == "active" and item.id not in self._would_be_archived
            if not is_wanted or not may_work_on(item.label, item.subjects):
                continue
            if self.only and item.id not in self.only:
                continue
            if not why_hidden(access, item.payload):
                content = item.payload.record.content
                found.append(
                    Candidate(
                        item.id, item.label, item.subjects, item.payload, content, item.vectors
                    )
                )
        return sorted(found, key=lambda memory: (memory.content.occurred_at, memory.id))

    def step(self, job: str, keys: Keys, work: Callable[[Access, list[Opened]], T]) -> T | None:
        """Do `work` on the memories, as one audited access. None if nothing was done."""

        def decided(access: Access) -> T:
            # First, so that the entry is an update: upkeep does not count as a use of a memory.
            access.require("update")
            access.entry.facts = {"job": job}
            return work(access, _fetch_unchanged(access, keys))

        if self.services.stopping.is_set():
            return None
        try:
            return perform(
                self.services, lambda: self.caller, "upkeep", decided, self.justification
            )
        except (Conflict, Denied, Invalid, NotFound):  # the audit entry has the reason
            self.skipped += 1
            return None

    def change(
        self,
        job: str,
        keys: Keys,
        work: Callable[[Access, list[Opened]], str | None],
        archives: Collection[str] = (),
    ) -> None:
        """Do and report one step.

        `work` gives the id of the memory that results, "" if none does, or None if it did nothing.
        """
        result: str | None = ""
        if not self.dry_run:
            result = self.step(job, keys, work)
        if result is not None:
            self.report(job, result, keys, archives)

    def report(
        self, job: str, result: str, sources: Iterable[str], archives: Collection[str] = ()
    ) -> None:
        """Count a change, and list it in the answer."""
        self.counts[job] += len(archives) or 1
        if self.dry_run:
            self._would_be_archived.update(archives)
        if len(self.changes) <= MOST_CHANGES_SHOWN:
            self.changes.append(
                {
                    "job": job,
                    "id": result or None,
                    "from": list(sources),
                    "archived": list(archives),
                }
            )


def keys_of(memories: Iterable[Candidate]) -> Keys:
    """What a step needs to tell that these memories are unchanged."""
    return {memory.id: memory.opened.key_id for memory in memories}


def made_from(access: Access, sources: Sequence[Opened], label: Label, fields: Json) -> Draft:
    """A decided draft that inherits from its sources, and goes when they go."""
    originals = [source.record.content for source in sources]
    content = new_content(label.kind, {})
    content.occurred_at = max(original.occurred_at for original in originals)
    content.importance = max(original.importance for original in originals)
    content.subjects = []
    content.state = "active"
    content.created_at = access.now
    content.fresh_at = access.now
    content.made_by_upkeep = True
    draft = Draft(label, content.with_fields(fields), valid_from=content.occurred_at)
    derive(access, draft, sources)
    decision = access.require_on("write", draft.label, about=draft.content.subjects)
    draft.apply_retention(decision, access.now)
    return draft


def _fetch_unchanged(access: Access, keys: Keys) -> list[Opened]:
    """The memories that a plan was made on, if they are the same and the caller may read them."""
    current = access.records.current(keys, set())
    for memory_id, key_id in keys.items():
        opened = current.get(memory_id)
        if opened is None or opened.key_id != key_id or why_hidden(access, opened):
            raise Conflict("A memory changed while upkeep was working on it.")
    subject_ids: set[str] = set()
    for opened in current.values():
        access.require_on("read", opened.record.label, opened.record.subjects)
        subject_ids.update(opened.record.content.subjects)
    if len(access.people.find_all(subject_ids)) < len(subject_ids):
        # Otherwise `store` would give them a new key.
        raise Conflict("A subject was erased while upkeep was working.")
    access.relies_on.update(keys.values())
    access.entry.touched(opened.record for opened in current.values())
    return [current[memory_id] for memory_id in keys]
