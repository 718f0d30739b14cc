"""The threads that run the registered jobs in a serving process."""

import logging
import threading

from memwarden.errors import MemwardenError
from memwarden.gateway.core.parts import Parts
from memwarden.gateway.core.registry import Job, jobs

_log = logging.getLogger(__name__)


def start_jobs(parts: Parts) -> list[threading.Thread]:
    """One thread a job, so that a long sweep holds up nothing else. They end once `parts.stopping` is set."""
    threads = [
        threading.Thread(target=_repeat, args=(parts, job), name=job.run.__name__, daemon=True) for job in jobs()
    ]
    for thread in threads:
        thread.start()
    return threads


def _repeat(parts: Parts, job: Job) -> None:
    last_failure = None
    while not parts.stopping.is_set():
        try:
            job.run(parts)
            last_failure = None
        except Exception as error:  # noqa: BLE001 - a job grants nothing by failing, and must run again
            failure = str(error) if isinstance(error, MemwardenError) else type(error).__name__
            if failure != last_failure:
                _log.error("The job %s failed and will run again: %s", job.run.__name__, failure)
            last_failure = failure
        parts.stopping.wait(job.seconds)
