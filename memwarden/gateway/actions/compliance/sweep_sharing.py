"""Other processes share an erasure's sweep of the records.

The process that drives the erasure sweeps from the lowest id upwards. A helper claims a range from
the highest id downwards, searches it, and stores what it found. When the sweep reaches that range,
it takes the findings and skips it. It sweeps any range without findings itself, so a helper that
dies loses only its own time.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import orjson

from memwarden.database import Stale
from memwarden.gateway.actions.compliance import erasure_state, erasure_sweep
from memwarden.gateway.actions.compliance.erasure_state import Erasure
from memwarden.gateway.core.access import Access, as_job
from memwarden.gateway.core.services import Services
from memwarden.gateway.core.tables import sweep_ranges
from memwarden.gateway.core.tables.sweep_ranges import Range
from memwarden.stores import reading

_ABOVE_ALL_IDS = "g"  # they are hexadecimal


def help_to_sweep(services: Services, most_together: int) -> None:
    """Search ranges for the sweep that another process is at, until the two meet."""
    while not services.stopping.is_set():
        jobs = _sweeping(services)[:most_together]
        if not jobs:
            return
        part = _next_range(services, jobs[0])
        if part is None:
            return
        with suppress(Stale):
            services.database.write(partial(sweep_ranges.claim, erasure_id=jobs[0].id, part=part))
            as_job(services, "erasure", "erase", partial(_search, jobs, part))


def _sweeping(services: Services) -> list[Erasure]:
    """The oldest erasure that sweeps the records, and those that sweep together with it."""
    oldest_first = reversed(erasure_state.running(services.database))
    jobs = [job for job in oldest_first if job.step == "sweep" and job.cursor is not None]
    return [job for job in jobs if job.cursor == jobs[0].cursor]


def _next_range(services: Services, job: Erasure) -> Range | None:
    """A page below all that is claimed, if the sweep is still more than a page away from it."""
    below = sweep_ranges.lowest_id(services.database, job.id) or _ABOVE_ALL_IDS
    ids = reading.ids_below(services.database, below, 2 * reading.PAGE)
    if len(ids) < 2 * reading.PAGE or ids[-1] <= job.cursor[0]:
        return None
    return Range(first_id=ids[reading.PAGE - 1], last_id=ids[0])


def _search(jobs: Sequence[Erasure], part: Range, access: Access) -> None:
    access.entry.facts = {"step": "sweep", "shared_by": len(jobs)}
    rows = reading.between(access.database, part.first_id, part.last_id)
    findings = orjson.dumps(erasure_sweep.search_records(access, jobs, rows)).decode()
    access.stage(lambda tx: sweep_ranges.report(tx, jobs[0].id, part, findings))
