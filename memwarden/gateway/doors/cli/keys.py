"""`keys`."""

import argparse
import re

from memwarden.errors import Conflict
from memwarden.gateway.doors.cli._support import (
    Arguments,
    Commands,
    confirm,
    moment,
    open_pipeline,
    operator,
    operator_of,
    report,
    say,
    table,
    tenant_of,
)
from memwarden.model import Json

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def register(commands: Commands) -> None:
    """Add the commands."""
    keys = commands.group("keys", "Issue, list, rotate and revoke API keys.")
    parser = keys.add("create", create, asks=True)
    parser.add_argument("name", metavar="NAME", help="the principal")
    parser.add_argument("--role", action="extend", nargs="+", help="the principal's roles")
    parser.add_argument("--team", action="extend", nargs="+", help="the principal's teams")
    parser.add_argument("--subject", help="bind the key to this one subject")
    parser.add_argument("--expires", type=moment, metavar="TIME", help="when the key stops working")
    keys.add("list", list_keys)
    parser = keys.add("rotate", rotate, asks=True)
    parser.add_argument(
        "id", type=_without_secret, metavar="ID", help="the key's id, from `keys list`"
    )
    parser.add_argument(
        "--grace", type=_duration, default=0, help="how long the old key still works: 30m, 12h, 7d"
    )
    parser.add_argument(
        "--expires", type=moment, metavar="TIME", help="when the new key stops working"
    )
    summary = "a key or its id, or a principal's name for all of its keys"
    parser = keys.add("revoke", revoke, asks=True)
    parser.add_argument("which", type=_without_secret, metavar="ID|NAME", help=summary)


def create(arguments: Arguments) -> None:
    """Print a new API key for a principal."""
    fields = {
        "name": arguments.name,
        "roles": arguments.role,
        "teams": arguments.team,
        "subject": arguments.subject,
        "expires_at": arguments.expires,
        "tenant": tenant_of(arguments),
    }
    with open_pipeline(arguments, create=True) as pipeline:
        operate = operator_of(pipeline)  # in `default`, since the tenant may not exist yet
        try:
            issued = operate("POST /v1/keys", **fields)
        except Conflict as conflict:
            if "`replace`" not in str(conflict):
                raise
            say(str(conflict))
            confirm(arguments, "Replace them?")
            issued = operate("POST /v1/keys", replace=True, **fields)
    if not issued["roles"]:
        say(
            "This principal has no role, so it may do only what a rule allows to its name. "
            "Give it one with --role."
        )
    report(arguments, issued, issued["key"])


def list_keys(arguments: Arguments) -> None:
    """List the API keys, without their secrets."""
    with operator(arguments) as operate:
        report(arguments, operate("GET /v1/keys"), _table)


def rotate(arguments: Arguments) -> None:
    """Print a new API key that replaces an old one."""
    when = "at once"
    if arguments.grace:
        when = f"in {arguments.grace} seconds"
    with operator(arguments) as operate:
        for key in operate("GET /v1/keys")["keys"]:
            if key["id"] == arguments.id:
                say(_table({"keys": [key]}))
                confirm(arguments, f"Replace this key? It stops working {when}.")
        issued = operate(
            "POST /v1/keys/{id}/rotate",
            id=arguments.id,
            grace_seconds=arguments.grace,
            expires_at=arguments.expires,
        )
    report(arguments, issued, issued["key"])


def revoke(arguments: Arguments) -> None:
    """Revoke an API key, or all of a principal's. They fail from the next request on."""
    with operator(arguments) as operate:
        result = operate("POST /v1/keys/revoke", id_or_name=arguments.which, dry_run=True)
        if result["keys"]:
            say(_table(result))
            if len(result["keys"]) == 1:
                confirm(arguments, "Revoke this key?")
            else:
                confirm(arguments, "Revoke these keys?")
            result = operate("POST /v1/keys/revoke", id_or_name=arguments.which)
    ids = [key["id"] for key in result["keys"]]
    text = "Revoked already."
    if ids:
        text = f"Revoked {', '.join(ids)}."
    report(arguments, {"revoked": ids}, text)


def _table(listed: Json) -> str:
    header = ("ID", "PRINCIPAL", "ROLES", "TEAMS", "BOUND", "STATUS", "EXPIRES", "LAST USED")
    return table(header, map(_row, listed["keys"]))


def _row(key: Json) -> tuple[object, ...]:
    return (
        key["id"],
        key["name"],
        ",".join(key["roles"]) or None,
        ",".join(key["teams"]) or None,
        "yes" if key["bound"] else "no",
        key["status"],
        key["expires_at"],
        key["last_used_at"],
    )


def _without_secret(text: str) -> str:
    """The id in a whole key: whoever finds a leaked key has the key at hand, and not its id."""
    whole_key = re.fullmatch(r"mw_([0-9a-f]{16})_[0-9a-f]+", text)
    if whole_key:
        return whole_key[1]
    return text


def _duration(text: str) -> int:
    match = re.fullmatch(r"([0-9]{1,9})([smhd])", text)
    if match is None:
        raise argparse.ArgumentTypeError("give a number and a unit, such as 90s, 30m, 12h or 7d")
    return int(match[1]) * _SECONDS[match[2]]
