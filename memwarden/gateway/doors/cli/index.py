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
)


def register(commands: Commands) -> None:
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
        operate = operator_of(pipeline)
        confirm(
            arguments, f"{_described(operate('GET /v1/index'))} Empty the index and fill it again?"
        )
        if (result := operate("POST /v1/index/rebuild"))["behind"]:
            pipeline.start_jobs()
        while result["behind"]:
            time.sleep(2)
            result = operate("GET /v1/index")
    report(arguments, result, _described)


def drop(arguments: Arguments) -> None:
    """Empty the vector index and forget it, after the servers have stopped using it."""
    with operator(arguments) as operate:
        confirm(
            arguments, f"{_described(operate('GET /v1/index'))} Drop the index? No memory is lost."
        )
        operate("DELETE /v1/index")
    report(arguments, {"dropped": True}, lambda _: "Dropped.")


def _described(result: dict[str, Any]) -> str:
    deletes = "Some deletes wait." if result["deletes_wait"] else "No delete waits."
    return f"Partitions in the index: {result['partitions']}, of which {result['behind']} behind. {deletes}"
