"""Run the upkeep jobs: on request, or on a schedule once an admin has turned housekeeping on."""

from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from typing import Annotated, Literal, Self, get_args

from pydantic import Field, model_validator

from memwarden.database import Reader
from memwarden.gateway.actions.memories.selection import all_partitions
from memwarden.gateway.actions.upkeep import patterns, tidying
from memwarden.gateway.actions.upkeep.archive import manages
from memwarden.gateway.actions.upkeep.chat import Chat
from memwarden.gateway.actions.upkeep.consolidation import consolidate
from memwarden.gateway.actions.upkeep.run import JOB, MOST_CHANGES_SHOWN, Run
from memwarden.gateway.core.access import Access, as_job
from memwarden.gateway.core.fields import Id, Name, Request
from memwarden.gateway.core.language_advice import current_advice
from memwarden.gateway.core.registry import action, job
from memwarden.gateway.core.services import Services
from memwarden.gateway.core.tables import housekeeping as table
from memwarden.gateway.core.tables import tenants_with
from memwarden.model import DEFAULT_TENANT, SECOND, Json, rfc3339

# In the order in which they run: learn from episodes before they are archived.
JobName = Literal["procedures", "consolidate", "duplicates", "decay", "compress", "generalize"]
JOBS: tuple[JobName, ...] = get_args(JobName)


class Upkeep(Request):
    """Which jobs to run, and on whose memories."""

    subject: Name | None = None
    """Work on the memories about this person. Null: on those about nobody."""
    all_subjects: bool = False
    """Work on all instead. It needs `manage` or `search_all`."""
    jobs: Annotated[list[JobName], Field(min_length=1, max_length=100)] | None = None
    """Default: all. `generalize` works only across subjects."""
    ids: Annotated[list[Id], Field(min_length=1, max_length=10_000, fail_fast=True)] | None = None
    """Work only on these of the memories."""
    older_than_days: Annotated[float, Field(ge=0, le=100_000)] | None = None
    """The age from which episodes are summarised. Default: the setting `compress_after_days`."""
    dry_run: bool = False
    """Change nothing, and send nothing to a model."""

    @model_validator(mode="after")
    def _names_a_subject(self) -> Self:
        if self.all_subjects == ("subject" in self.model_fields_set):
            raise ValueError(
                "Give either `subject` (a person's id, or null for nobody) or `all_subjects`"
            )
        if "generalize" in (self.jobs or ()) and not self.all_subjects:
            raise ValueError("The job `generalize` compares people, so it needs `all_subjects`")
        return self


class Switch(Request):
    """Whether upkeep is to run on a schedule."""

    enabled: bool


@action("POST /v1/upkeep", slow=True)
def run_upkeep(access: Access, request: Upkeep) -> Json:
    """Learn from memories, then merge, archive and compress them.

    The answer holds ids and counts, and no content. With `manage` it works on all memories, and
    otherwise on those that the caller may read and update.
    """
    partition_ids: Iterable[str] = []
    if request.subject is None:
        partition_ids = _partition_ids(access.database, subjects_too=request.all_subjects)
    else:
        subject = access.people.find(request.subject)
        if subject is not None:
            partition_ids = [subject.handle]
    if manages(access):
        access.require("manage")
        caller = JOB
    else:
        _require_own_rights(access, request)
        caller = access.caller

    jobs = [name for name in JOBS if name in (request.jobs or JOBS)]
    if "generalize" in jobs and not request.all_subjects:
        jobs.remove("generalize")
    chat = Chat.named_by(access.settings)
    access.entry.facts = {"jobs": jobs, "dry_run": request.dry_run}
    access.commit()  # each step of the run has an entry of its own

    run = Run(access.job_services(), caller, request.dry_run, access.entry.justification)
    run.only = frozenset(request.ids or ())
    _work(run, partition_ids, jobs, chat, request.older_than_days, once=request.all_subjects)
    return {
        "dry_run": run.dry_run,
        "counts": {name: run.counts[name] for name in jobs},
        "skipped": run.skipped,
        "partitions_too_large": len(run.too_large),
        "changes": run.changes[:MOST_CHANGES_SHOWN],
        "more_changes": len(run.changes) > MOST_CHANGES_SHOWN,
        "model": _model_report(run) if chat else None,
    }


@action("GET /v1/housekeeping")
def housekeeping(access: Access, request: Request) -> Json:
    """Whether upkeep runs by itself, and when it last did."""
    access.require("manage")
    return _show(access, table.get(access.database))


@action("POST /v1/housekeeping")
def switch_housekeeping(access: Access, request: Switch) -> Json:
    """Turn the scheduled runs of all upkeep jobs on or off. They are off in a new installation."""
    access.require("manage")
    if request.enabled:
        Chat.named_by(access.settings)  # a wrong setting shows now, and not later in a log
    access.entry.facts = {"enabled": request.enabled}
    access.stage(lambda tx: table.switch(tx, enabled=request.enabled))
    return _show(access, table.get(access.database)._replace(enabled=request.enabled))


@job(seconds=60, due=tenants_with.housekeeping)
def keep_house(services: Services) -> None:
    """Run all jobs on one replica, once in each period.

    A run that is cut short is not recorded, so the next one finishes the work.
    """
    is_due = partial(_is_due, services)
    if not is_due():
        return
    with services.database.exclusive("housekeeping") as has_lock:
        if not has_lock or not is_due():
            return
        run = Run(services)
        chat = Chat.named_by(services.settings)
        partition_ids = _partition_ids(services.database, subjects_too=True)
        _work(run, partition_ids, JOBS, chat, None, once=True, go_on=is_due)
        if is_due():
            as_job(services, "housekeeping", "manage", partial(_record_run, run))


def _require_own_rights(access: Access, request: Upkeep) -> None:
    access.require("update", about=request.subject)
    access.require_only_about("update", [request.subject] if request.subject else [])
    if request.all_subjects:
        access.require("search_all")


def _is_due(services: Services) -> bool:
    enabled, last_run_at = table.get(services.database)
    if not enabled or services.stopping.is_set():
        return False
    period = services.settings.housekeeping_hours * 3600 * SECOND
    return last_run_at is None or services.now() - last_run_at >= period


def _record_run(run: Run, access: Access) -> None:
    access.entry.facts = {
        "counts": dict(run.counts),
        "skipped": run.skipped,
        "model": _model_report(run),
    }
    access.stage(lambda tx: table.record_run(tx, access.now))


def _work(
    run: Run,
    partition_ids: Iterable[str],
    jobs: Collection[str],
    chat: Chat | None,
    older_than_days: float | None,
    *,
    once: bool,
    go_on: Callable[[], bool] = lambda: True,
) -> None:
    if older_than_days is None:
        older_than_days = run.services.settings.compress_after_days
    gathered = patterns.Gathered()
    for partition_id in partition_ids:
        if run.services.stopping.is_set() or not go_on():
            return
        candidates = partial(run.candidates, partition_id, once=once)  # read anew for each job
        if "procedures" in jobs:
            patterns.mine_procedures(run, candidates(archived=True))
        if "consolidate" in jobs:
            consolidate(run, candidates(), chat)
        if "duplicates" in jobs:
            tidying.merge_duplicates(run, candidates())
        if "decay" in jobs:
            tidying.decay(run, candidates())
        if "compress" in jobs:
            tidying.compress(run, candidates(), older_than_days)
        if "generalize" in jobs:
            gathered.add(candidates(archived=True, for_others=True))
    patterns.generalize(run, gathered)


def _partition_ids(reader: Reader, *, subjects_too: bool) -> Iterator[str]:
    for partition in all_partitions(reader):
        is_about_nobody = ":" in partition.id
        if subjects_too or is_about_nobody:
            yield partition.id


def _model_report(run: Run) -> Json:
    return {
        "sent": run.model["sent"],
        "waiting": run.model["waiting"],
        "bad_replies": run.model["bad_replies"],
        "error": run.model_error or run.model_refusal,
    }


def _show(access: Access, schedule: table.Schedule) -> Json:
    last_run_at = None
    if schedule.last_run_at is not None:
        last_run_at = rfc3339(schedule.last_run_at)
    advice = None
    if access.caller.principal.tenant == DEFAULT_TENANT:  # it concerns the whole installation
        advice = current_advice(access.database, access.models, access.settings, access.now)
    return {
        "enabled": schedule.enabled,
        "every_hours": access.settings.housekeeping_hours,
        "last_run_at": last_run_at,
        "language_advice": advice,
    }
