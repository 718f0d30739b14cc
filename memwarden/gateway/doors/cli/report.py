"""`report`."""

from memwarden.gateway.doors.cli._officer import print_page
from memwarden.gateway.doors.cli._support import Arguments, Commands, as_json, operator


def register(commands: Commands) -> None:
    """Add the command."""
    commands.add("report", record_of_processing)


def record_of_processing(arguments: Arguments) -> None:
    """Print the record of processing (GDPR article 30) as an HTML page, or as JSON."""
    with operator(arguments) as operate:
        if arguments.json:
            print(as_json(operate("GET /v1/report")))
        else:
            print_page(operate("GET /v1/report", format="html"))
