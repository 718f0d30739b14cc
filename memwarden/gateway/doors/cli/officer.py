"""`export`, `rectify`, `hold`, `restriction` and `retention`."""

from memwarden.gateway.doors.cli._officer import (
    NO_MATCH,
    add_handover,
    add_justification,
    add_person,
    export_text,
    person_of,
    print_page,
    rectification_text,
    table_of,
)
from memwarden.gateway.doors.cli._people import add_mentions_only, offer, offer_subject
from memwarden.gateway.doors.cli._support import (
    Arguments,
    Commands,
    as_json,
    confirm,
    operator,
    report,
    say,
)
from memwarden.model import Json


def register(commands: Commands) -> None:
    """Add the commands."""
    parser = commands.add("export", export)
    add_person(parser)
    add_mentions_only(parser)
    add_handover(parser)
    add_justification(parser)
    parser.add_argument("--html", action="store_true", help="print a page for the person to read")

    parser = commands.add("rectify", rectify, asks=True)
    parser.add_argument("subject", metavar="SUBJECT")
    parser.add_argument("--wrong", required=True, metavar="WORDS")
    parser.add_argument("--right", required=True, metavar="WORDS")
    parser.add_argument(
        "--memory", action="extend", nargs="+", metavar="ID", help="correct only these memories"
    )
    parser.add_argument("--dry-run", action="store_true", help="only show what would change")
    add_justification(parser)

    hold = commands.group(
        "hold", "Legal holds, which stop a person's memories from being shredded."
    )
    parser = hold.add("place", place_hold)
    parser.add_argument("subject", metavar="SUBJECT")
    parser.add_argument("--reason", required=True, metavar="TEXT")
    hold.add("list", list_holds)
    hold.add("lift", lift_hold, reports=False, asks=True).add_argument("id", metavar="ID")

    restriction = commands.group(
        "restriction", "Keep a person's memories, but hide them from agents."
    )
    restriction.add("place", place_restriction).add_argument("subject", metavar="SUBJECT")
    restriction.add("list", list_restrictions)
    restriction.add("lift", lift_restriction, reports=False).add_argument("id", metavar="ID")

    retention = commands.group(
        "retention", "Shred what has expired, and apply a new policy to old memories."
    )
    for name, run in (("sweep", sweep), ("apply", apply)):
        parser = retention.add(name, run, asks=True)
        parser.add_argument("--dry-run", action="store_true", help="only count")


def export(arguments: Arguments) -> int:
    """Print all that is held on a person as JSON, with its values revealed."""
    person = person_of(arguments) | {"mentions_only": arguments.mentions_only}
    with operator(arguments) as operate:
        fields = offer(arguments, operate, person)
        fields |= {"others": arguments.others, "leave_out": arguments.leave_out}
        fields["full_search"] = arguments.full_search
        form = "json"
        if arguments.html:
            form = "html"
        found = operate(
            "POST /v1/exports", format=form, justification=arguments.justification, **fields
        )
    if arguments.html:
        print_page(found)
        if found.not_found:
            say(NO_MATCH)
        return int(found.not_found)
    print(as_json(found))
    say(export_text(found))
    return int(found["status"] == "not_found")


def rectify(arguments: Arguments) -> int:
    """Replace wrong words in a person's memories, and in what was derived from them."""
    fields = {
        "wrong": arguments.wrong,
        "right": arguments.right,
        "justification": arguments.justification,
    }
    with operator(arguments) as operate:
        fields["subject"] = offer_subject(arguments, operate)
        result = operate(
            "POST /v1/rectifications", dry_run=True, memory_ids=arguments.memory, **fields
        )
        if not arguments.dry_run and result["status"] != "not_found":
            if not arguments.yes:
                say(rectification_text(result))
            confirm(arguments, "Correct these?")
            result = operate("POST /v1/rectifications", memory_ids=arguments.memory, **fields)
    report(arguments, result, rectification_text)
    return int(result["status"] == "not_found")


def place_hold(arguments: Arguments) -> None:
    """Keep all memories about a person, whatever else asks for their end."""
    with operator(arguments) as operate:
        subject = offer_subject(arguments, operate)
        hold = operate("POST /v1/holds", subject=subject, reason=arguments.reason)
    report(
        arguments,
        hold,
        f"Hold {hold['id']} keeps {hold['memories']} memories, and any written later.",
    )
    for notice in hold["notices"]:
        say(notice)


def list_holds(arguments: Arguments) -> None:
    """List the holds in force."""
    with operator(arguments) as operate:
        holds = operate("GET /v1/holds")
    report(
        arguments,
        holds,
        table_of(holds["holds"], ("id", "subject", "placed_at", "placed_by", "reason")),
    )


def lift_hold(arguments: Arguments) -> None:
    """Lift a hold. Erasures that waited for it go on at once."""
    question = "What has expired or waits for erasure will then be shredded. Lift this hold?"
    with operator(arguments) as operate:
        for hold in operate("GET /v1/holds")["holds"]:
            if hold["id"] == arguments.id:
                say(table_of([hold], ("id", "subject", "reason")))
                confirm(arguments, question)
        operate("DELETE /v1/holds/{id}", id=arguments.id)
    say("The hold is lifted.")


def place_restriction(arguments: Arguments) -> None:
    """Keep a person's memories, but let no agent read, change or add to them."""
    with operator(arguments) as operate:
        placed = operate("POST /v1/restrictions", subject=offer_subject(arguments, operate))
    report(
        arguments,
        placed,
        f"Restriction {placed['id']} hides {placed['memories']} memories.",
    )
    for notice in placed["notices"]:
        say(notice)


def list_restrictions(arguments: Arguments) -> None:
    """List the restrictions in force."""
    with operator(arguments) as operate:
        found = operate("GET /v1/restrictions")
    report(
        arguments,
        found,
        table_of(found["restrictions"], ("id", "subject", "placed_at", "placed_by")),
    )


def lift_restriction(arguments: Arguments) -> None:
    """Lift a restriction. Tell the person first."""
    with operator(arguments) as operate:
        operate("DELETE /v1/restrictions/{id}", id=arguments.id)
    say("The restriction is lifted.")


def sweep(arguments: Arguments) -> None:
    """Shred the memories that have expired. A server also does this by itself."""
    with operator(arguments) as operate:
        result = operate("POST /v1/retention/sweep", dry_run=True)
        if not arguments.dry_run:
            if result["shredded"]:
                confirm(arguments, f"Shred {result['shredded']} expired memories?")
            result = operate("POST /v1/retention/sweep")
    verb = "Shredded"
    if result["dry_run"]:
        verb = "Would shred"
    text = f"{verb} {result['shredded']}. Holds and restrictions keep {result['held']}."
    report(arguments, result, text)


def apply(arguments: Arguments) -> None:
    """Give old memories the expiry that the present policy would have given them.
    It only ever shortens.
    """
    with operator(arguments) as operate:
        result = operate("POST /v1/retention/apply")
        if not arguments.dry_run and result["shortened"]:
            if not arguments.yes:
                say(_applied(result))
            confirm(arguments, "This cannot be undone. Apply it?")
            result = operate("POST /v1/retention/apply", policy_version=result["policy_version"])
    report(arguments, result, _applied)


def _applied(result: Json) -> str:
    verb = "has shortened"
    if result["dry_run"]:
        verb = "would shorten"
    return (
        f"Policy {result['policy_version']} {verb} the life of "
        f"{result['shortened']} memories, of which {result['expire_at_once']} expire at once. "
        f"{result['restricted']} restricted ones stay as they are."
    )
