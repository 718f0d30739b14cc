"""One run of upkeep: whose rights it has, what it looks at, and how each change is made.

Invariants:
- A job plans on a `Shelf`, which holds only memories that the run's caller may read and change.
- Each change is a `step`: an audited access of its own, decided again, and refused if a memory changed meanwhile.
- A run reports ids and counts, and never content. So an admin, who may not read memories, can start one.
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
from memwarden.gateway.core.sealer import Opened
from memwarden.gateway.core.services import Services
from memwarden.model import Json, Label, Operation
from memwarden.redaction import tokens

T = TypeVar("T")
Keys = Mapping[str, str]  # for each memory, the key id of the version that a plan was made on

JOB = built_in("upkeep-job")
MOST_CHANGES_SHOWN = 1000
_NEEDED: tuple[Operation, ...] = ("read", "update", "write")


@dataclass(frozen=True, slots=True, repr=False)
class Shelved:
    """A memory that a job may work on."""

    id: str
    label: Label
    subjects: tuple[str, ...]
    opened: Opened
    content: Json
    vectors: np.ndarray | None

    @property
    def home(self) -> Hashable:
        """Nothing is combined unless all of this is equal: subjects, scope, owner, team, classification, source."""
        return self.label, self.subjects

    @property
    def order(self) -> tuple[int, str]:
        return self.content["occurred_at"], self.id

    @property
    def is_plain(self) -> bool:
        """An episode or free text, which no key, graph or dispute depends on."""
        special = ("key", "entity", "conflicts_with", "_people")
        return self.label.kind in ("episodic", "semantic") and self.content.keys().isdisjoint(
            special
        )

    @property
    def identities(self) -> tuple[str, ...]:
        """What tells the values in its text apart. An erased value is equal to no other."""
        text = self.content["text"]
        known = tuple(self.opened.values[slot].identity for slot in tokens.slots(text))
        return (*known, self.id) if tokens.ERASED_MARK in text else known

    def comparable(self, names: Iterable[str]) -> Json:
        """Some fields, with each value's fingerprint in place of its mark."""

        def one(item: str | int) -> str | int:
            if isinstance(item, int):
                return item
            return tokens.fill(
                item.replace(tokens.ERASED_MARK, self.id),
                lambda _, at: self.opened.values[at].identity,
            )

        return map_free_text(
            {name: self.content[name] for name in names if self.content.get(name) is not None}, one
        )

    def fingerprint(self, names: Iterable[str]) -> bytes:
        return orjson.dumps(self.comparable(names), option=orjson.OPT_SORT_KEYS)


Shelf = Sequence[Shelved]  # oldest first


@dataclass(slots=True, repr=False)
class Run:
    services: Services
    caller: Caller = JOB
    dry_run: bool = False
    justification: str | None = None
    counts: Counter[str] = field(default_factory=Counter)
    changes: list[Json] = field(default_factory=list)
    skipped: int = 0  # steps that were refused, or overtaken by another change
    too_large: set[str] = field(
        default_factory=set
    )  # partitions that are left to a vector index, and not opened
    model: Counter[str] = field(default_factory=Counter)
    model_error: str | None = None
    _would_be_archived: set[str] = field(default_factory=set)

    def shelf(self, partition: str, *, once: bool, archived: bool = False) -> Shelf:
        """With `once`, a memory about several people is only on the shelf of the first."""
        access = Access(self.services, self.caller, "upkeep", self.justification)
        if access.people.closed([partition]):
            return []
        may = cache(
            lambda label, about: all(access.may(operation, label, about) for operation in _NEEDED)
        )
        shelf, states = [], ("active", "archived") if archived else ("active",)
        opened = again_if_stale(lambda: access.people.opened(partition))
        if opened.large:
            self.too_large.add(partition)
        for item in opened.index.items():
            here = item.state in states and (archived or item.id not in self._would_be_archived)
            mine = len(item.subjects) < 2 or (
                self.caller.subject is None and (not once or item.subjects[0] == partition)
            )
            if (
                here
                and mine
                and may(item.label, item.subjects)
                and not why_hidden(access, item.payload)
            ):
                content = item.payload.record.content
                shelf.append(
                    Shelved(item.id, item.label, item.subjects, item.payload, content, item.vectors)
                )
        return sorted(shelf, key=lambda one: one.order)

    def step(self, job: str, keys: Keys, work: Callable[[Access, list[Opened]], T]) -> T | None:
        """None if nothing was done."""

        def decided(access: Access) -> T:
            access.require(
                "update"
            )  # first, so that the entry is an update: upkeep is no use of a memory
            access.entry.facts = {"job": job}
            found = access.records.current(keys, set())
            if any(
                key not in found or found[key].key_id != keys[key] or why_hidden(access, found[key])
                for key in keys
            ):
                raise Conflict("A memory changed while upkeep was working on it.")
            for one in found.values():
                access.require_on("read", one.record.label, one.record.subjects)
            named = {
                subject for one in found.values() for subject in one.record.content["subjects"]
            }
            if len(access.people.find_all(named)) < len(
                named
            ):  # or `store` would give them a new key
                raise Conflict("A subject was erased while upkeep was working.")
            access.relies_on |= set(keys.values())
            access.entry.touched(one.record for one in found.values())
            return work(access, [found[key] for key in keys])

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
        """Do and report one step, whose `work` gives the id of the memory that results, or "" if there is none."""
        result = "" if self.dry_run else self.step(job, keys, work)
        if result is not None:
            self.report(job, result, keys, archives)

    def report(
        self, job: str, result: str, sources: Iterable[str], archives: Collection[str] = ()
    ) -> None:
        self.counts[job] += len(archives) or 1
        self._would_be_archived.update(archives if self.dry_run else ())
        if len(self.changes) <= MOST_CHANGES_SHOWN:
            self.changes.append(
                {
                    "job": job,
                    "id": result or None,
                    "from": list(sources),
                    "archived": list(archives),
                }
            )


def keys_of(memories: Iterable[Shelved]) -> Keys:
    return {one.id: one.opened.key_id for one in memories}


def made_from(access: Access, sources: Sequence[Opened], label: Label, fields: Json) -> Draft:
    """A decided draft that inherits from its sources, and goes when they go."""
    contents = [source.record.content for source in sources]
    content = {name: max(one[name] for one in contents) for name in ("occurred_at", "importance")}
    content |= {
        "subjects": [],
        "state": "active",
        "created_at": access.now,
        "_fresh_at": access.now,
        "_by_upkeep": True,
    }
    draft = Draft(label, content | fields, valid_from=content["occurred_at"])
    derive(access, draft, sources)
    draft.apply_retention(access.require_on("write", draft.label), access.now)
    return draft
