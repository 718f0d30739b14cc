"""What repeats: procedures mined from tasks that succeeded, and generalisations over people.

A pattern never holds a value. One that spans people is a generalisation, which nobody reads before
a reviewer approves it.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from memwarden.gateway.actions.memories.inheritance import (
    FEWEST_PEOPLE,
    check_generalisation,
    no_wider_than,
)
from memwarden.gateway.actions.memories.marking import mark
from memwarden.gateway.actions.memories.storing import store
from memwarden.gateway.actions.upkeep.rules import sequences
from memwarden.gateway.actions.upkeep.rules.likeness import grouped
from memwarden.gateway.actions.upkeep.run import Candidate, Keys, Run, made_from
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.sealer import Opened
from memwarden.gateway.core.tables import derivation_log
from memwarden.model import Label
from memwarden.redaction import tokens
from memwarden.stores.content import Content
from memwarden.stores.episodic import EpisodicContent
from memwarden.stores.kinds import new_content
from memwarden.stores.semantic import SemanticContent, less_trusted, normalize, normalize_relation

MOST_GATHERED = 200_000  # facts and actions that one run compares across people
MOST_STEPS = 200  # actions of one task
LONGEST_STEP = 300  # characters of one action


class Source(NamedTuple):
    """A memory that a pattern rests on."""

    id: str
    key_id: str
    subjects: tuple[str, ...]


class Task(NamedTuple):
    """A task's actions of one label, and how it ended."""

    label: Label
    steps: list[str]
    actions: list[Source]
    outcome: Source
    succeeded: bool


@dataclass(slots=True, repr=False)
class Gathered:
    """What a run over all subjects keeps from each partition, to compare at its end."""

    tasks: list[Task] = field(default_factory=list)
    claims: dict[tuple[Label, str], list[Source]] = field(default_factory=lambda: defaultdict(list))
    size: int = 0

    def add(self, candidates: Sequence[Candidate]) -> None:
        """Keep the tasks and the facts that are about one person each."""
        if self.size >= MOST_GATHERED:
            return
        about_one = [memory for memory in candidates if len(memory.subjects) == 1]
        for task in _tasks(about_one):
            self.tasks.append(task)
            self.size += len(task.steps)
        for memory in about_one:
            fact = memory.content
            if not isinstance(fact, SemanticContent) or not fact.is_fact or fact.state != "active":
                continue
            claim = f"{normalize_relation(fact.relation)} {normalize(fact.value)}"
            if tokens.OPEN not in claim:
                self.claims[memory.label, claim].append(_source(memory))
                self.size += 1


def mine_procedures(run: Run, candidates: Sequence[Candidate]) -> None:
    """Find skills in tasks with the same subjects. Archived episodes still count."""
    for tasks in grouped(_tasks(candidates), lambda task: (task.label, task.outcome.subjects)):
        _mine(run, "procedures", tasks, 0)


def generalize(run: Run, gathered: Gathered) -> None:
    """Propose the skills and the facts that several people share."""
    for tasks in grouped(gathered.tasks, lambda task: task.label):
        _mine(run, "generalize", tasks, FEWEST_PEOPLE)
    for (label, claim), sources in gathered.claims.items():
        people = _by_person(sources)
        if len(people) < FEWEST_PEOPLE:
            continue
        tally = {}
        for number, theirs in enumerate(people):
            for source in theirs:
                tally[source.id] = [number, True]
        pattern = new_content(label.kind, {"text": f"True of several people: {claim}"})
        pattern.tally = tally
        _propose(run, "generalize", sources, label, pattern)


def _tasks(candidates: Sequence[Candidate]) -> list[Task]:
    episodes = []
    for memory in candidates:
        if memory.label.kind == "episodic" and memory.content.task:
            episodes.append(memory)
    tasks = []
    for events in grouped(episodes, lambda event: (event.subjects, event.content.task)):
        for actions in grouped(filter(_is_step, events), lambda action: action.label):
            task = _task(actions[:MOST_STEPS], events)
            if task is not None:
                tasks.append(task)
    return tasks


def _is_step(event: Candidate) -> bool:
    content = event.content.of_type(EpisodicContent)
    return content.event_type == "action" and len(content.text) <= LONGEST_STEP


def _task(actions: Sequence[Candidate], events: Sequence[Candidate]) -> Task | None:
    """The actions with the last outcome that may judge them, if there is one."""
    label = actions[0].label
    for event in reversed(events):
        outcome = event.content.of_type(EpisodicContent).outcome
        if outcome is not None and _may_judge(event.label, label):
            steps = [sequences.step_of(tokens.bare(action.content.text)) for action in actions]
            return Task(label, steps, list(map(_source, actions)), _source(event), outcome > 0)
    return None


def _may_judge(outcome: Label, actions: Label) -> bool:
    """An outcome counts if it is no less trusted than the actions, and no more restricted."""
    if less_trusted(outcome.source, actions.source):
        return False
    if outcome.scope == "private" and outcome.owner != actions.owner:
        return False
    return no_wider_than(actions, outcome) == actions


def _mine(run: Run, job: str, tasks: Sequence[Task], fewest_people: int) -> None:
    settings = run.services.settings
    procedures = sequences.procedures(
        [task.steps for task in tasks],
        [task.succeeded for task in tasks],
        settings.procedure_min_tasks,
        settings.procedure_success_rate,
    )
    for procedure in procedures:
        sources = []
        tally = {}
        for number, places in procedure.places.items():
            task = tasks[number]
            actions = [task.actions[place] for place in places]
            for source in (*actions, task.outcome):
                sources.append(source)
                tally[source.id] = [number, task.succeeded]
        if len(_by_person(sources)) < fewest_people:
            continue
        steps = list(procedure.steps)
        name = f"From {steps[0]} to {steps[-1]}"
        skill = new_content("procedural", {"name": name, "steps": steps})
        skill.use_composed_text()
        skill.tally = tally
        _propose(run, job, sources, tasks[0].label._replace(kind="procedural"), skill)


def _propose(run: Run, job: str, sources: Sequence[Source], label: Label, pattern: Content) -> None:
    keys = {source.id: source.key_id for source in sources}
    if not derivation_log.is_done(run.services.database, job, keys, reusable=True):
        run.change(job, keys, partial(_store, job, keys, label, pattern))


def _store(
    job: str, keys: Keys, label: Label, pattern: Content, access: Access, sources: list[Opened]
) -> str:
    draft = made_from(access, sources, label, {})
    handles: set[str] = set()
    for source in sources:
        handles.update(source.record.subjects)
    known = access.people.known_values(access.people.with_handles(handles))
    marked = mark(access, "write", pattern.public_fields(), draft.values, known)
    draft.content = draft.content.overlaid_with(pattern.with_fields(marked))
    draft.content.recount_tally()
    check_generalisation(draft)
    store(access, [draft])
    access.stage(lambda tx: derivation_log.record(tx, job, draft.id, keys, reusable=True))
    return draft.id


def _source(memory: Candidate) -> Source:
    return Source(memory.id, memory.opened.key_id, memory.subjects)


def _by_person(sources: Sequence[Source]) -> list[list[Source]]:
    return grouped(sources, lambda source: source.subjects)
