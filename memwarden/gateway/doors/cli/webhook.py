"""`webhook`."""

from memwarden.gateway.doors.cli._support import Arguments, Commands, operator, report, table
from memwarden.model import Json

_COLUMNS = ("name", "waiting", "waiting_since", "given_up", "failure")


def register(commands: Commands) -> None:
    """Add the commands."""
    group = commands.group("webhook", "The other systems that are told of erasures and the like.")
    group.add("list", list_all)
    group.add("deliver", deliver)


def list_all(arguments: Arguments) -> None:
    """List the receivers, with what each has not confirmed."""
    with operator(arguments) as operate:
        report(arguments, operate("GET /v1/webhooks"), _text)


def deliver(arguments: Arguments) -> int:
    """Try now to deliver all that waits. Exits with 1 if any still does."""
    with operator(arguments) as operate:
        status = operate("POST /v1/webhooks/deliver")
    report(arguments, status, _text)
    return int(any(receiver["waiting"] for receiver in status["webhooks"]))


def _text(status: Json) -> str:
    rows = []
    for receiver in status["webhooks"]:
        rows.append([receiver[name] for name in _COLUMNS])
    if not rows:
        return "The setting `webhooks` names no receiver for this tenant."
    return table([name.replace("_", " ").upper() for name in _COLUMNS], rows)
