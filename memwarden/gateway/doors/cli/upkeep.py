"""`upkeep`."""

from memwarden.gateway.doors.cli import _redetect
from memwarden.gateway.doors.cli._support import (
    Arguments,
    Commands,
    confirm,
    open_pipeline,
    operator,
    pages,
    report,
    say,
    table,
    tenant_of,
)
from memwarden.model import Json

_JOBS = ("procedures", "consolidate", "duplicates", "decay", "compress", "generalize")


def register(commands: Commands) -> None:
    """Add the commands."""
    upkeep = commands.group("upkeep", "Learn from memories, tidy them, and review generalisations.")
    parser = upkeep.add("run", run, asks=True)
    whose = parser.add_mutually_exclusive_group()
    whose.add_argument(
        "--subject", help="only the memories about this person (default: all memories)"
    )
    whose.add_argument("--nobody", action="store_true", help="only the memories about nobody")
    parser.add_argument("--job", action="extend", nargs="+", choices=_JOBS, help="only these jobs")
    parser.add_argument(
        "--older-than-days", type=float, metavar="N", help="summarise episodes from this age on"
    )
    parser.add_argument("--dry-run", action="store_true", help="show what would change")
    upkeep.add("restore", restore).add_argument(
        "ids", metavar="ID", nargs="+", help="an archived memory"
    )
    upkeep.add("housekeeping", housekeeping).add_argument(
        "switch", nargs="?", choices=("on", "off"), help="default: show"
    )
    upkeep.add("reembed", reembed).add_argument("--dry-run", action="store_true", help="only count")
    _redetect.add_to(upkeep)
    upkeep.add("reviews", reviews)
    for name, verdict in (("approve", approve), ("reject", reject)):
        parser = upkeep.add(name, verdict, asks=name == "reject")
        parser.add_argument("id", metavar="ID", help="from `upkeep reviews`")
        parser.add_argument(
            "--seen", help="refuse if it has changed since `upkeep reviews` showed this"
        )


def run(arguments: Arguments) -> int:
    """Run the upkeep jobs now. They archive, and never shred."""
    from memwarden.gateway.pipeline import operator_in

    caller = operator_in(tenant_of(arguments))
    fields: Json = {"jobs": arguments.job, "older_than_days": arguments.older_than_days}
    if arguments.subject is None and not arguments.nobody:
        fields["all_subjects"] = True
    else:
        fields["subject"] = arguments.subject
    # Not `operator`, which would leave out a subject of None.
    with open_pipeline(arguments) as pipeline:
        if not (arguments.dry_run or arguments.yes):
            say(_counts(pipeline.call(caller, "POST /v1/upkeep", fields | {"dry_run": True})))
            confirm(arguments, "Go on?")
        result = pipeline.call(caller, "POST /v1/upkeep", fields | {"dry_run": arguments.dry_run})
    report(arguments, result, _counts)
    if result["model"] and result["model"]["error"]:
        return 1
    return 0


def restore(arguments: Arguments) -> None:
    """Bring memories back from the archive."""
    restored = []
    lines = []
    with operator(arguments) as operate:
        for memory_id in arguments.ids:
            memory = operate("POST /v1/memories/{id}/restore", id=memory_id)
            restored.append(memory)
            lines.append(f"{memory['id']} {memory['state']}")
    report(arguments, {"memories": restored}, "\n".join(lines))


def housekeeping(arguments: Arguments) -> None:
    """Show or set whether a server runs upkeep by itself."""
    with operator(arguments) as operate:
        if arguments.switch is None:
            state = operate("GET /v1/housekeeping")
        else:
            state = operate("POST /v1/housekeeping", enabled=arguments.switch == "on")
    switch = "off"
    if state["enabled"]:
        switch = f"on, every {state['every_hours']:g} hours"
    last_run = state["last_run_at"] or "never"
    report(arguments, state, f"Housekeeping is {switch}. Last run: {last_run}.")


def reembed(arguments: Arguments) -> None:
    """Re-embed the memories after a change of embedder. It is safe to stop, and to run again."""
    done = 0
    left = 0
    with operator(arguments) as operate:
        for page in pages(operate, "POST /v1/upkeep/reembed", dry_run=arguments.dry_run):
            done += page["reembedded"]
            left += page["left"]
            if page["reembedded"] and not arguments.dry_run:
                say(f"{done} so far")
    verb = "Re-embedded"
    if arguments.dry_run:
        verb = "Would re-embed"
    text = f"{verb} {done} memories with {page['model']}."
    if left:
        text += f" {left} are restricted, expired or damaged, and were left."
    result = {
        "dry_run": arguments.dry_run,
        "model": page["model"],
        "reembedded": done,
        "left": left,
    }
    report(arguments, result, text)


def reviews(arguments: Arguments) -> None:
    """List the generalisations and other memories that wait for review."""
    waiting = []
    with operator(arguments) as operate:
        for page in pages(operate, "GET /v1/reviews"):
            waiting += page["reviews"]
    rows = []
    for review in waiting:
        memory = review["memory"]
        rows.append(
            (review["id"], review["seen"], review["people"], memory["scope"], memory["text"])
        )
    report(arguments, {"reviews": waiting}, table(("ID", "SEEN", "PEOPLE", "SCOPE", "TEXT"), rows))


def approve(arguments: Arguments) -> None:
    """Make a memory that waits for review readable."""
    with operator(arguments) as operate:
        result = operate("POST /v1/reviews/{id}/approve", id=arguments.id, seen=arguments.seen)
    report(arguments, result, "Approved.")


def reject(arguments: Arguments) -> None:
    """Shred a memory that waits for review. Its sources stay."""
    with operator(arguments) as operate:
        confirm(arguments, f"Shred memory {arguments.id}?")
        result = operate("POST /v1/reviews/{id}/reject", id=arguments.id, seen=arguments.seen)
    report(arguments, result, "Rejected.")


def _counts(result: Json) -> str:
    heading = "CHANGED"
    if result["dry_run"]:
        heading = "WOULD CHANGE"
    lines = [table(("JOB", heading), result["counts"].items())]
    skipped = result["skipped"]
    if skipped:
        lines.append(f"{skipped} steps were refused or overtaken. The audit log has the reasons.")
    too_large = result["partitions_too_large"]
    if too_large:
        lines.append(f"{too_large} partitions are left to the vector index, and were skipped.")
    model = result["model"]
    if model:
        line = f"Model: {model['sent']} episodes sent, {model['waiting']} waiting."
        if model["error"]:
            line += f" {model['error']}"
        lines.append(line)
    return "\n".join(lines)
