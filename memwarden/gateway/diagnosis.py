"""What `memwarden doctor` checks of an open installation. It reads no memory."""

from collections.abc import Callable, Iterator
from contextlib import closing

from memwarden.audit.destinations import open_destination
from memwarden.errors import Denied, MemwardenError
from memwarden.gateway.core import job_failures
from memwarden.gateway.core.language_advice import current_advice
from memwarden.gateway.core.services import Services
from memwarden.gateway.health import probes
from memwarden.inference import is_pinned
from memwarden.model import Json, rfc3339


def diagnose(services: Services) -> Iterator[Json]:
    """A finding for each database, server and model, and for the background jobs."""
    checks = probes(services) | {
        "audit log": lambda: _check_log(services),
        "deletions": services.outbox.flush,
        "name model": lambda: services.models.detector.warm(),
        "embedder": lambda: services.records.embed(["x"]),
    }
    if services.records.external_index:
        checks["vector index"] = services.records.external_index.index.ping
    for name, check in checks.items():
        yield _attempt(name, check)
    if services.settings.checkpoint_destination is not None:
        yield _checkpoints(services.settings.checkpoint_destination)
    yield from _search(services)
    yield from _jobs(services)
    if services.vault.epochs.rows_behind():
        advice = "A rotation is unfinished. Run `memwarden vault rotate`."
        yield finding("rotation", "warning", advice)


def finding(check: str, result: str, advice: str = "") -> Json:
    """The `result` of one check is `ok`, `warning` or `failed`."""
    return {"check": check, "result": result, "advice": advice}


def _check_log(services: Services) -> None:
    services.log.extend()
    services.log.check_archive()


def _checkpoints(destination: str) -> Json:
    name = "checkpoint_destination"
    try:
        with closing(open_destination(destination)) as opened:
            opened.check()
    except Denied as error:  # credentials that may only write can still ship
        return finding(name, "warning", str(error))
    except MemwardenError as error:
        return finding(name, "failed", str(error))
    return finding(name, "ok")


def _search(services: Services) -> Iterator[Json]:
    """Searches work despite each of these, so they are only warnings."""
    settings = services.settings
    yield _attempt("reranker", services.models.reranker.download, "warning")
    model = settings.embedding_model
    if model is not None and settings.embedding_url is None and not is_pinned(model):
        yield finding(
            "embedder's commit",
            "warning",
            "Another machine may download other weights under this name. Add `@` and a commit to "
            "`embedding_model`, and run `memwarden upkeep reembed`.",
        )
    try:
        advice = current_advice(services.database, services.models, settings, services.now())
    except MemwardenError:
        return  # the checks of the database and of the embedder have said why
    if advice is None:
        yield finding("languages", "ok")
    else:
        yield finding("languages", "warning", advice)


def _jobs(services: Services) -> list[Json]:
    try:
        failing = list(job_failures.current(services))
    except MemwardenError as error:
        return [finding("background jobs", "failed", str(error))]
    findings = []
    for failure in failing:
        result = "warning"
        if failure.failures >= job_failures.KEEPS_FAILING:
            result = "failed"
        advice = (
            f"The job {failure.job} fails ({failure.failures} in a row, last at "
            f"{rfc3339(failure.failed_at)}): {failure.cause}"
        )
        findings.append(finding("background jobs", result, advice))
    return findings or [finding("background jobs", "ok")]


def _attempt(name: str, check: Callable[[], object], if_it_fails: str = "failed") -> Json:
    try:
        check()
    except MemwardenError as error:
        return finding(name, if_it_fails, str(error))
    return finding(name, "ok")
