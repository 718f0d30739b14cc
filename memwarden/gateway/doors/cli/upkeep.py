"""`upkeep`."""

from collections import Counter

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
)
from memwarden.model import Json

_JOBS = ("procedures", "consolidate", "duplicates", "decay", "compress", "generalize")


def register(commands: Commands) -> None:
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
    upkeep.add("reviews", reviews)
    for name, verdict in (("approve", approve), ("reject", reject)):
        parser = upkeep.add(name, verdict, asks=name == "reject")
        parser.add_argument("id", metavar="ID", help="from `upkeep reviews`")
        parser.add_argument(
            "--seen", help="refuse if it has changed since `upkeep reviews` showed this"
        )


def run(arguments: Arguments) -> int:
    """Run the upkeep jobs now. They archive, and never shred."""
    from memwarden.gateway.pipeline import OPERATOR

    fields: Json = {"jobs": arguments.job, "older_than_days": arguments.older_than_days}
    everyone = arguments.subject is None and not arguments.nobody
    fields |= {"all_subjects": True} if everyone else {"subject": arguments.subject}
    with open_pipeline(
        arguments
    ) as pipeline:  # not `operator`, which would leave out a subject of None
        if not (arguments.dry_run or arguments.yes):
            say(_counts(pipeline.call(OPERATOR, "POST /v1/upkeep", fields | {"dry_run": True})))
            confirm(arguments, "Go on?")
        result = pipeline.call(OPERATOR, "POST /v1/upkeep", fields | {"dry_run": arguments.dry_run})
    report(arguments, result, _counts)
    return 1 if result["model"] and result["model"]["error"] else 0


def restore(arguments: Arguments) -> None:
    """Bring memories back from the archive."""
    with operator(arguments) as operate:
        restored = [operate("POST /v1/memories/{id}/restore", id=one) for one in arguments.ids]
    report(
        arguments,
        {"memories": restored},
        lambda _: "\n".join(f"{one['id']} {one['state']}" for one in restored),
    )


def housekeeping(arguments: Arguments) -> None:
    """Show or set whether a server runs upkeep by itself."""
    with operator(arguments) as operate:
        if arguments.switch is None:
            state = operate("GET /v1/housekeeping")
        else:
            state = operate("POST /v1/housekeeping", enabled=arguments.switch == "on")
    switch = f"on, every {state['every_hours']:g} hours" if state["enabled"] else "off"
    report(
        arguments,
        state,
        lambda _: f"Housekeeping is {switch}. Last run: {state['last_run_at'] or 'never'}.",
    )


def reembed(arguments: Arguments) -> None:
    """Re-embed the memories after a change of embedder. It is safe to stop, and to run again."""
    totals: Counter[str] = Counter()
    with operator(arguments) as operate:
        for page in pages(operate, "POST /v1/upkeep/reembed", dry_run=arguments.dry_run):
            totals.update({name: page[name] for name in ("reembedded", "left")})
            if page["reembedded"] and not arguments.dry_run:
                say(f"{totals['reembedded']} so far")
    result = {"dry_run": arguments.dry_run, "model": page["model"], **totals}
    verb = "Would re-embed" if arguments.dry_run else "Re-embedded"
    left = (
        f" {totals['left']} are restricted, expired or damaged, and were left."
        if totals["left"]
        else ""
    )
    report(
        arguments,
        result,
        lambda _: f"{verb} {totals['reembedded']} memories with {page['model']}.{left}",
    )


def reviews(arguments: Arguments) -> None:
    """List the generalisations and other memories that wait for review."""
    with operator(arguments) as operate:
        waiting = [one for page in pages(operate, "GET /v1/reviews") for one in page["reviews"]]
    rows = [
        (one["id"], one["seen"], one["people"], one["memory"]["scope"], one["memory"]["text"])
        for one in waiting
    ]
    report(
        arguments,
        {"reviews": waiting},
        lambda _: table(("ID", "SEEN", "PEOPLE", "SCOPE", "TEXT"), rows),
    )


def approve(arguments: Arguments) -> None:
    """Make a memory that waits for review readable."""
    with operator(arguments) as operate:
        result = operate("POST /v1/reviews/{id}/approve", id=arguments.id, seen=arguments.seen)
    report(arguments, result, lambda _: "Approved.")


def reject(arguments: Arguments) -> None:
    """Shred a memory that waits for review. Its sources stay."""
    with operator(arguments) as operate:
        confirm(arguments, f"Shred memory {arguments.id}?")
        result = operate("POST /v1/reviews/{id}/reject", id=arguments.id, seen=arguments.seen)
    report(arguments, result, lambda _: "Rejected.")


def _counts(result: Json) -> str:
    lines = [
        table(("JOB", "WOULD CHANGE" if result["dry_run"] else "CHANGED"), result["counts"].items())
    ]
    if result["skipped"]:
        lines.append(
            f"{result['skipped']} steps were refused or overtaken. The audit log has the reasons."
        )
    if result["partitions_too_large"]:
        lines.append(
            f"{result['partitions_too_large']} partitions are left to the vector index, and were skipped."
        )
    if model := result["model"]:
        lines.append(
            f"Model: {model['sent']} episodes sent, {model['waiting']} waiting. {model['error'] or ''}".strip()
        )
    return "\n".join(lines)
