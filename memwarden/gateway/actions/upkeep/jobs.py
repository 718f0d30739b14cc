"""Run the upkeep jobs: on request, or on a schedule once an admin has turned housekeeping on."""

from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Annotated, Literal, Self, get_args

from pydantic import Field, model_validator
from sqlalchemy import BigInteger, Column, Table, select, update

from memwarden.database import MEMORY, Database, insert_new
from memwarden.gateway.actions.upkeep import patterns, tidying
from memwarden.gateway.actions.upkeep.archive import manages
from memwarden.gateway.actions.upkeep.chat import Chat
from memwarden.gateway.actions.upkeep.consolidation import consolidate
from memwarden.gateway.actions.upkeep.run import JOB, MOST_CHANGES_SHOWN, Run
from memwarden.gateway.core.access import Access, as_job
from memwarden.gateway.core.fields import Name, Request
from memwarden.gateway.core.registry import action, job
from memwarden.gateway.core.services import Services
from memwarden.model import SECOND, Json, rfc3339
from memwarden.stores import partitions

# In the order in which they run: learn from episodes before they are archived.
JobName = Literal["procedures", "consolidate", "duplicates", "decay", "compress", "generalize"]
JOBS: tuple[JobName, ...] = get_args(JobName)

HOUSEKEEPING = Table(
    "housekeeping",
    MEMORY,
    Column("id", BigInteger, primary_key=True, autoincrement=False),  # there is one row
    Column("enabled", BigInteger, nullable=False),
    Column("last_run_at", BigInteger),
)


class Upkeep(Request):
    subject: Name | None = None
    """Work on the memories about this person. Null: on those about nobody."""
    all_subjects: bool = False
    """Work on all instead. It needs `manage` or `search_all`."""
    jobs: Annotated[list[JobName], Field(min_length=1, max_length=100)] | None = None
    """Default: all. `generalize` works only across subjects."""
    older_than_days: Annotated[float, Field(ge=0, le=100_000)] | None = None
    """The age from which episodes go into a summary. Default: the setting `compress_after_days`."""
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
    enabled: bool


@action("POST /v1/upkeep", slow=True)
def run_upkeep(access: Access, request: Upkeep) -> Json:
    """Learn from memories, then merge, archive and compress them. The answer holds ids and counts, and no content.

    With `manage` it works on all memories, and otherwise on those that the caller may read and update.
    """
    subject = access.people.find(request.subject) if request.subject is not None else None
    if everything := manages(access):
        access.require("manage")
    else:
        access.require("update", about=request.subject)
        access.require_only_about("update", [request.subject] if request.subject else [])
        if request.all_subjects:
            access.require("search_all")
    jobs = [
        name
        for name in JOBS
        if name in (request.jobs or JOBS) and (request.all_subjects or name != "generalize")
    ]
    chat = Chat.named_by(access.settings)
    access.entry.facts = {"jobs": jobs, "dry_run": request.dry_run}
    access.commit()
    run = Run(
        access.services,
        JOB if everything else access.caller,
        request.dry_run,
        access.entry.justification,
    )
    places: Iterable[str] = [subject.handle] if subject else []
    if request.subject is None:  # only the partitions about nobody have a colon
        places = (key for key in _partitions(access.database) if request.all_subjects or ":" in key)
    _work(run, places, jobs, chat, request.older_than_days, once=request.all_subjects)
    return _answer(run, jobs) | {"model": _model(run) if chat else None}


@action("GET /v1/housekeeping")
def housekeeping(access: Access, request: Request) -> Json:
    """Whether upkeep runs by itself, and when it last did."""
    access.require("manage")
    return _shown(access.services, *_state(access.database))


@action("POST /v1/housekeeping")
def switch_housekeeping(access: Access, request: Switch) -> Json:
    """Turn the scheduled runs of all upkeep jobs on or off. They are off in a new installation."""
    access.require("manage")
    if request.enabled:
        Chat.named_by(access.settings)  # a wrong setting shows now, and not in a log at night
    access.entry.facts = {"enabled": request.enabled}
    access.stage(lambda tx: tx.run(insert_new(HOUSEKEEPING), id=1, enabled=0, last_run_at=None))
    access.stage(lambda tx: tx.run(update(HOUSEKEEPING).values(enabled=int(request.enabled))))
    return _shown(access.services, request.enabled, _state(access.database)[1])


@job(seconds=60)
def keep_house(services: Services) -> None:
    """One replica runs it, once in each period. A run that is cut short is not recorded, so the next one finishes."""

    def wanted() -> bool:
        enabled, last = _state(services.database)
        due = (
            last is None
            or services.now() - last >= services.settings.housekeeping_hours * 3600 * SECOND
        )
        return enabled and due and not services.stopping.is_set()

    def record(access: Access) -> None:
        access.entry.facts = {
            "counts": dict(run.counts),
            "skipped": run.skipped,
            "model": _model(run),
        }
        access.stage(lambda tx: tx.run(update(HOUSEKEEPING).values(last_run_at=access.now)))

    if wanted():
        with services.database.exclusive("housekeeping") as mine:
            if mine and wanted():
                run, chat = Run(services), Chat.named_by(services.settings)
                _work(
                    run, _partitions(services.database), JOBS, chat, None, once=True, wanted=wanted
                )
                if wanted():
                    as_job(services, "housekeeping", "manage", record)


def _work(
    run: Run,
    places: Iterable[str],
    jobs: Collection[str],
    chat: Chat | None,
    older_than_days: float | None,
    *,
    once: bool,
    wanted: Callable[[], bool] = lambda: True,
) -> None:
    gathered = patterns.Gathered()
    days = run.services.settings.compress_after_days if older_than_days is None else older_than_days
    for place in places:
        if run.services.stopping.is_set() or not wanted():
            return
        if "procedures" in jobs:
            patterns.mine_procedures(run, run.shelf(place, once=once, archived=True))
        if "consolidate" in jobs:
            consolidate(run, run.shelf(place, once=once), chat)
        if "duplicates" in jobs:
            tidying.merge_duplicates(run, run.shelf(place, once=once))
        if "decay" in jobs:
            tidying.decay(run, run.shelf(place, once=once))
        if "compress" in jobs:
            tidying.compress(run, run.shelf(place, once=once), days)
        if "generalize" in jobs:
            gathered.add(run.shelf(place, once=once, archived=True))
    patterns.generalize(run, gathered)


def _partitions(database: Database) -> Iterator[str]:
    after = ""
    while page := partitions.page(database, after):
        yield from (partition.id for partition in page)
        after = page[-1].id


def _answer(run: Run, jobs: Iterable[str]) -> Json:
    return {
        "dry_run": run.dry_run,
        "counts": {name: run.counts[name] for name in jobs},
        "skipped": run.skipped,
        "partitions_too_large": len(run.too_large),
        "changes": run.changes[:MOST_CHANGES_SHOWN],
        "more_changes": len(run.changes) > MOST_CHANGES_SHOWN,
    }


def _model(run: Run) -> Json:
    return {name: run.model[name] for name in ("sent", "waiting", "bad_replies")} | {
        "error": run.model_error
    }


def _state(database: Database) -> tuple[bool, int | None]:
    row = database.first(select(HOUSEKEEPING.c.enabled, HOUSEKEEPING.c.last_run_at))
    return (bool(row[0]), row[1]) if row else (False, None)


def _shown(services: Services, enabled: bool, last: int | None) -> Json:
    hours = services.settings.housekeeping_hours
    return {
        "enabled": enabled,
        "every_hours": hours,
        "last_run_at": None if last is None else rfc3339(last),
    }
