"""`quarantine`."""

from memwarden.errors import NotFound
from memwarden.gateway.doors.cli._officer import add_justification
from memwarden.gateway.doors.cli._support import (
    Arguments,
    Commands,
    confirm,
    moment,
    operator,
    report,
    say,
    table,
)
from memwarden.model import Json

_COLUMNS = ("id", "principal", "since", "until", "state", "memories", "hidden", "placed_by")


def register(commands: Commands) -> None:
    """Add the commands."""
    group = commands.group(
        "quarantine", "Hide all that one principal wrote in a period, and then lift or shred it."
    )
    parser = group.add("place", place)
    parser.add_argument("principal", metavar="PRINCIPAL")
    parser.add_argument("--since", type=moment, metavar="TIME", help="default: from the beginning")
    parser.add_argument("--until", type=moment, metavar="TIME", help="default: later writes too")
    parser.add_argument("--dry-run", action="store_true", help="only count")
    add_justification(parser)
    group.add("list", list_all)
    for parser in (group.add("lift", lift, reports=False), group.add("shred", shred, asks=True)):
        parser.add_argument("id", metavar="ID")
        add_justification(parser)


def place(arguments: Arguments) -> None:
    """Hide what a principal wrote, and what was derived from it."""
    with operator(arguments) as operate:
        placed = operate(
            "POST /v1/quarantines",
            principal=arguments.principal,
            since=arguments.since,
            until=arguments.until,
            dry_run=arguments.dry_run,
            justification=arguments.justification,
        )
    text = f"It would cover {placed['memories']} memories."
    if not arguments.dry_run:
        text = f"Quarantine {placed['id']} {_effect(placed)}."
    report(arguments, placed, text)
    for notice in placed["notices"]:
        say(notice)


def list_all(arguments: Arguments) -> None:
    """List the quarantines in force."""
    with operator(arguments) as operate:
        found = operate("GET /v1/quarantines")
    rows = [[one[name] for name in _COLUMNS] for one in found["quarantines"]]
    header = [name.replace("_", " ").upper() for name in _COLUMNS]
    report(arguments, found, table(header, rows) if rows else "No quarantine is in force.")


def lift(arguments: Arguments) -> None:
    """Show again what a quarantine hid."""
    with operator(arguments) as operate:
        operate(
            "DELETE /v1/quarantines/{id}", id=arguments.id, justification=arguments.justification
        )
    say("Lifted.")


def shred(arguments: Arguments) -> int:
    """Shred what a quarantine hides, and end it."""
    with operator(arguments) as operate:
        in_force = {one["id"]: one for one in operate("GET /v1/quarantines")["quarantines"]}
        if arguments.id not in in_force:
            raise NotFound("There is no quarantine with that id.")
        found = in_force[arguments.id]
        say(f"The quarantine of {found['principal']} {_effect(found)}.")
        confirm(arguments, "Shred all of that?")
        result = operate(
            "POST /v1/quarantines/{id}/shred",
            id=arguments.id,
            justification=arguments.justification,
        )
    report(
        arguments, result, f"Shredded the quarantined versions of {result['shredded']} memories."
    )
    if result["kept"]:
        say(
            f"A legal hold or a restriction keeps {result['kept']}, still hidden. Once it is "
            "lifted, a server shreds them, or this command does."
        )
    return int(result["kept"] > 0)


def _effect(quarantine: Json) -> str:
    edited = quarantine["memories"] - quarantine["hidden"]
    return f"hides {quarantine['hidden']} memories whole, and some versions of {edited} more"
