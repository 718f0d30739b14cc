"""`index`. Each tenant has its own part of the index. Without --tenant, these act on them all."""

import time
from typing import TYPE_CHECKING, Any

from memwarden.gateway.doors.cli._support import (
    Arguments,
    Commands,
    Operate,
    confirm,
    open_pipeline,
    operator_of,
    report,
)

if TYPE_CHECKING:
    from memwarden.gateway.pipeline import Pipeline


def register(commands: Commands) -> None:
    """Add the commands."""
    index = commands.group("index", "Look after the vector index of large partitions.")
    index.add("status", status).set_defaults(in_one_tenant=False)
    index.add("rebuild", rebuild, asks=True).set_defaults(in_one_tenant=False)
    index.add("drop", drop, asks=True).set_defaults(in_one_tenant=False)


def status(arguments: Arguments) -> None:
    """Show how far the vector index is."""
    with open_pipeline(arguments) as pipeline:
        report(arguments, _total(_operators(pipeline, arguments)), _described)


def rebuild(arguments: Arguments) -> None:
    """Empty the vector index and fill it again. Searches stay complete meanwhile, but are slow."""
    with open_pipeline(arguments) as pipeline:
        operators = _operators(pipeline, arguments)
        confirm(arguments, f"{_described(_total(operators))} Empty the index and fill it again?")
        for operate in operators:
            behind = operate("POST /v1/index/rebuild")["behind"]
            if behind:
                pipeline.start_jobs()
            while behind:
                time.sleep(2)
                behind = operate("GET /v1/index")["behind"]
        report(arguments, _total(operators), _described)


def drop(arguments: Arguments) -> None:
    """Empty the vector index and forget it, after the servers have stopped using it."""
    with open_pipeline(arguments) as pipeline:
        operators = _operators(pipeline, arguments)
        confirm(arguments, f"{_described(_total(operators))} Drop the index? No memory is lost.")
        for operate in operators:
            operate("DELETE /v1/index")
    report(arguments, {"dropped": True}, "Dropped.")


def _operators(pipeline: "Pipeline", arguments: Arguments) -> list[Operate]:
    if "tenant" in arguments:
        return [operator_of(pipeline, arguments.tenant)]
    return [operator_of(pipeline, name) for name in pipeline.tenant_names()]


def _total(operators: list[Operate]) -> dict[str, Any]:
    total: dict[str, Any] = {"partitions": 0, "behind": 0, "deletes_wait": False}
    for operate in operators:
        part = operate("GET /v1/index")
        total["partitions"] += part["partitions"]
        total["behind"] += part["behind"]
        total["deletes_wait"] |= part["deletes_wait"]
    return total


def _described(result: dict[str, Any]) -> str:
    text = f"Partitions in the index: {result['partitions']}, of which {result['behind']} behind."
    if result["deletes_wait"]:
        return f"{text} Some deletes wait."
    return f"{text} No delete waits."
