"""`find` and `identifiers`."""

from memwarden.gateway.doors.cli._people import found_text
from memwarden.gateway.doors.cli._support import Arguments, Commands, confirm, operator, report
from memwarden.model import Json


def register(commands: Commands) -> None:
    """Add the commands."""
    parser = commands.add("find", find)
    summary = "a name, e-mail address, number or id"
    parser.add_argument("identifiers", nargs="+", metavar="IDENTIFIER", help=summary)
    group = commands.group("identifiers", "The names, addresses and numbers that find a person.")
    group.add("list", listing).add_argument("subject", metavar="SUBJECT")
    for parser in (group.add("add", add), group.add("remove", remove, asks=True)):
        parser.add_argument("subject", metavar="SUBJECT")
        parser.add_argument("identifiers", nargs="+", metavar="IDENTIFIER")
    parser = group.add("correct", correct)
    parser.add_argument("subject", metavar="SUBJECT")
    parser.add_argument("--wrong", required=True, metavar="IDENTIFIER")
    parser.add_argument("--right", required=True, metavar="IDENTIFIER")


def find(arguments: Arguments) -> int:
    """Find a person's id from their name, e-mail address or number."""
    with operator(arguments) as operate:
        found = operate("POST /v1/subjects/find", identifiers=arguments.identifiers)
    report(arguments, found, found_text)
    return int(not found["subjects"])


def listing(arguments: Arguments) -> None:
    """List the identifiers that are registered for a person."""
    with operator(arguments) as operate:
        result = operate("GET /v1/subjects/identifiers", subject=arguments.subject)
    report(arguments, result, _listed)


def add(arguments: Arguments) -> None:
    """Register more identifiers for a person."""
    _change(arguments, add=arguments.identifiers)


def remove(arguments: Arguments) -> None:
    """Remove registered identifiers. The person's memories stay as they are."""
    confirm(arguments, "An erasure will no longer look for these by itself. Remove them?")
    _change(arguments, remove=arguments.identifiers)


def correct(arguments: Arguments) -> None:
    """Replace one registered identifier. `memwarden rectify` also corrects the memories."""
    _change(arguments, remove=[arguments.wrong], add=[arguments.right])


def _change(arguments: Arguments, **fields: list[str]) -> None:
    with operator(arguments) as operate:
        result = operate("POST /v1/subjects/identifiers", subject=arguments.subject, **fields)
    report(arguments, result, _listed)


def _listed(result: Json) -> str:
    return "\n".join(result["identifiers"]) or "There are none."
