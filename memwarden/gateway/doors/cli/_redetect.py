"""`upkeep redetect`."""

from collections import Counter

from memwarden.gateway.doors.cli._support import (
    Arguments,
    Commands,
    confirm,
    operator,
    report,
    say,
    table,
)
from memwarden.model import Json

_ROUTE = "POST /v1/upkeep/redetect"


def add_to(upkeep: Commands) -> None:
    """Add the command."""
    parser = upkeep.add("redetect", redetect, asks=True)
    parser.add_argument("--dry-run", action="store_true", help="only count")
    parser.add_argument(
        "--free",
        nargs="*",
        metavar="TYPE",
        help="also free the values that are no longer detected (default: of every type)",
    )
    parser.add_argument("--after", metavar="ID", help="go on where a run was stopped")


def redetect(arguments: Arguments) -> None:
    """Run today's detector over the stored memories, hide what was missed, and label topics."""
    fields: Json = {"dry_run": arguments.dry_run, "free": arguments.free is not None}
    if arguments.free:
        fields["types"] = [name.upper() for name in arguments.free]
    total: Json = {"dry_run": arguments.dry_run, "checked": 0, "labelled": 0, "left": 0}
    total |= {"not_dropped": 0, "changed": [], "hidden": Counter(), "freed": Counter()}
    with operator(arguments) as operate:
        if not arguments.dry_run:
            confirm(arguments, _question(fields["free"]))
        page = operate(_ROUTE, cursor=arguments.after, **fields)
        while page["next_cursor"] is not None:
            for name in ("checked", "labelled", "left", "not_dropped", "changed"):
                total[name] += page[name]
            total["hidden"].update(page["hidden"])
            total["freed"].update(page["freed"])
            say(f"{total['checked']} checked. To go on from here: --after {page['next_cursor']}")
            page = operate(_ROUTE, cursor=page["next_cursor"], **fields)
    report(arguments, total, _summary)


def _question(frees: bool) -> str:
    question = (
        "A newly found value of a type that the policy drops, such as SECRET, is destroyed, "
        "unless only the model finds it."
    )
    if frees:
        question += " A freed value becomes plain text to all who may read its memory."
    return question + " Go on?"


def _summary(total: Json) -> str:
    verb = "Changed"
    if total["dry_run"]:
        verb = "Would change"
    lines = [
        f"{verb} {len(total['changed'])} of {total['checked']} memories, "
        f"{total['labelled']} of them in their topics or classification."
    ]
    rows = []
    for token_type in sorted(total["hidden"] | total["freed"]):
        rows.append((token_type, total["hidden"][token_type], total["freed"][token_type]))
    if rows:
        lines.append(table(("TYPE", "HIDDEN", "FREED"), rows))
    if total["not_dropped"]:
        lines.append(
            f"Hidden but not dropped, because only the model found them: {total['not_dropped']}. "
            "These values can still be revealed. Delete a memory to destroy its values."
        )
    if total["left"]:
        lines.append(f"{total['left']} are restricted, held, expired or damaged, and were left.")
    return "\n".join(lines)
