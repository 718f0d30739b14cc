"""What repeats: procedures mined from tasks that succeeded, and generalisations over several people.

A pattern never holds a value. One that spans people is a generalisation: nobody reads it before a reviewer approves.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from memwarden.gateway.actions.memories import derivation_log
from memwarden.gateway.actions.memories.drafts import store
from memwarden.gateway.actions.memories.inheritance import (
    FEWEST_PEOPLE,
    check_generalisation,
    no_wider_than,
    tallied,
)
from memwarden.gateway.actions.memories.kinds.wording import compose
from memwarden.gateway.actions.memories.marking import mark
from memwarden.gateway.actions.upkeep.rules import sequences
from memwarden.gateway.actions.upkeep.rules.likeness import grouped
from memwarden.gateway.actions.upkeep.run import Keys, Run, Shelf, made_from
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.sealer import Opened
from memwarden.model import SOURCES, Json, Label
from memwarden.redaction import tokens
from memwarden.stores.rules.facts import normal, normal_relation

MOST_GATHERED = 200_000  # facts and actions that one run compares across people
MOST_STEPS, LONGEST_STEP = 200, 300  # actions of one task, and characters of one action


class Source(NamedTuple):
    id: str
    key_id: str
    subjects: tuple[str, ...]


class Task(NamedTuple):
    label: Label
    steps: list[str]
    actions: list[Source]
    outcome: Source
    succeeded: bool


@dataclass(slots=True, repr=False)
class Gathered:
    """What a run over all subjects keeps from each shelf, to compare at its end."""

    tasks: list[Task] = field(default_factory=list)
    claims: dict[tuple[Label, str], list[Source]] = field(default_factory=lambda: defaultdict(list))
    size: int = 0

    def add(self, shelf: Shelf) -> None:
        shelf = (
            [one for one in shelf if len(one.subjects) == 1] if self.size < MOST_GATHERED else []
        )
        for task in _tasks(shelf):
            self.tasks.append(task)
            self.size += len(task.steps)
        for one in shelf:
            if "entity" in one.content and one.content["state"] == "active":
                claim = f"{normal_relation(one.content['relation'])} {normal(one.content['value'])}"
                if tokens.OPEN not in claim:
                    self.claims[one.label, claim].append(
                        Source(one.id, one.opened.key_id, one.subjects)
                    )
                    self.size += 1


def mine_procedures(run: Run, shelf: Shelf) -> None:
    """`shelf` includes the archive: a task still counts after its episodes have faded."""
    for tasks in grouped(_tasks(shelf), lambda task: (task.label, task.outcome.subjects)):
        _mine(run, "procedures", tasks, 0)


def generalize(run: Run, gathered: Gathered) -> None:
    for tasks in grouped(gathered.tasks, lambda task: task.label):
        _mine(run, "generalize", tasks, FEWEST_PEOPLE)
    for (label, claim), sources in gathered.claims.items():
        if _people(sources) >= FEWEST_PEOPLE:
            tally = {
                one.id: [number, True]
                for number, group in enumerate(_by_person(sources))
                for one in group
            }
            _propose(
                run,
                "generalize",
                sources,
                label,
                {"text": f"True of several people: {claim}", "_tally": tally},
            )


def _tasks(shelf: Shelf) -> list[Task]:
    """A task's actions of one label, and its last outcome, if that is no less trusted and no more restricted."""
    episodes = (one for one in shelf if one.label.kind == "episodic" and one.content.get("task"))
    tasks = []
    for events in grouped(episodes, lambda one: (one.subjects, one.content["task"])):
        actions = [one for one in events if one.content.get("event_type") == "action"]
        for own in grouped(
            (one for one in actions if len(one.content["text"]) <= LONGEST_STEP),
            lambda one: one.label,
        ):
            label, own = own[0].label, own[:MOST_STEPS]
            ends = [
                one for one in events if "outcome" in one.content and _may_judge(one.label, label)
            ]
            if ends:
                steps = [sequences.step_of(tokens.bare(one.content["text"])) for one in own]
                *sources, end = (
                    Source(one.id, one.opened.key_id, one.subjects) for one in (*own, ends[-1])
                )
                tasks.append(Task(label, steps, sources, end, ends[-1].content["outcome"] > 0))
    return tasks


def _may_judge(outcome: Label, actions: Label) -> bool:
    trusted = SOURCES.index(outcome.source) <= SOURCES.index(actions.source)
    same_reader = outcome.scope != "private" or outcome.owner == actions.owner
    return trusted and same_reader and no_wider_than(actions, outcome) == actions


def _mine(run: Run, job: str, tasks: Sequence[Task], fewest_people: int) -> None:
    settings = run.services.settings
    steps, succeeded = [task.steps for task in tasks], [task.succeeded for task in tasks]
    for pattern in sequences.procedures(
        steps, succeeded, settings.procedure_min_tasks, settings.procedure_success_rate
    ):
        used = [
            (source, number)
            for number, places in pattern.places.items()
            for source in (*(tasks[number].actions[at] for at in places), tasks[number].outcome)
        ]
        sources = [source for source, _ in used]
        if _people(sources) >= fewest_people:
            fields: Json = {
                "name": f"From {pattern.steps[0]} to {pattern.steps[-1]}",
                "steps": list(pattern.steps),
            }
            fields |= {"text": compose(fields), "_composed": True}
            fields["_tally"] = {source.id: [number, succeeded[number]] for source, number in used}
            _propose(run, job, sources, tasks[0].label._replace(kind="procedural"), fields)


def _propose(run: Run, job: str, sources: Sequence[Source], label: Label, fields: Json) -> None:
    keys = {one.id: one.key_id for one in sources}
    if not derivation_log.is_done(run.services.database, job, keys, reusable=True):
        run.change(job, keys, partial(_store, job, keys, label, fields))


def _store(
    job: str, keys: Keys, label: Label, fields: Json, access: Access, sources: list[Opened]
) -> str:
    draft = made_from(access, sources, label, {})
    people = access.people.with_handles(
        {handle for one in sources for handle in one.record.subjects}
    )
    draft.content |= mark(access, "write", fields, draft.values, access.people.known_values(people))
    draft.content |= tallied(draft.content)
    check_generalisation(draft)
    store(access, [draft])
    access.stage(lambda tx: derivation_log.record(tx, job, draft.id, keys, reusable=True))
    return draft.id


def _by_person(sources: Sequence[Source]) -> list[list[Source]]:
    return grouped(sources, lambda one: one.subjects)


def _people(sources: Sequence[Source]) -> int:
    return len(_by_person(sources))
