"""`index`."""

import time
from typing import Any

from memwarden.gateway.doors.cli._support import (
    Arguments,
    Commands,
    confirm,
    open_pipeline,
    operator,
    operator_of,
    report,
    tenant_of,
)


def register(commands: Commands) -> None:
    """Add the commands."""
    index = commands.group("index", "Look after the vector index of large partitions.")
    index.add("status", status)
    index.add("rebuild", rebuild, asks=True)
    index.add("drop", drop, asks=True)


def status(arguments: Arguments) -> None:
    """Show how far the vector index is."""
    with operator(arguments) as operate:
        report(arguments, operate("GET /v1/index"), _described)


def rebuild(arguments: Arguments) -> None:
    """Empty the vector index and fill it again. Searches stay complete meanwhile, but are slow."""
    with open_pipeline(arguments) as pipeline:
        operate = operator_of(pipeline, tenant_of(arguments))
        before = operate("GET /v1/index")
        confirm(arguments, f"{_described(before)} Empty the index and fill it again?")
        result = operate("POST /v1/index/rebuild")
        if result["behind"]:
            pipeline.start_jobs()
        while result["behind"]:
            time.sleep(2)
            result = operate("GET /v1/index")
    report(arguments, result, _described)


def drop(arguments: Arguments) -> None:
    """Empty the vector index and forget it, after the servers have stopped using it."""
    with operator(arguments) as operate:
        before = operate("GET /v1/index")
        confirm(arguments, f"{_described(before)} Drop the index? No memory is lost.")
        operate("DELETE /v1/index")
    report(arguments, {"dropped": True}, "Dropped.")


def _described(result: dict[str, Any]) -> str:
    text = f"Partitions in the index: {result['partitions']}, of which {result['behind']} behind."
    if result["deletes_wait"]:
        return f"{text} Some deletes wait."
    return f"{text} No delete waits."
