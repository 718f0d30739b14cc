"""`keys`."""

from memwarden.errors import Conflict
from memwarden.gateway.cli._support import Arguments, Commands, confirm, moment, operator, report, say, table


def register(commands: Commands) -> None:
    keys = commands.group("keys", "Issue, list and revoke API keys.")
    parser = keys.add("create", create, asks=True)
    parser.add_argument("name", metavar="NAME", help="the principal")
    parser.add_argument("--role", action="extend", nargs="+", help="the principal's roles")
    parser.add_argument("--team", action="extend", nargs="+", help="the principal's teams")
    parser.add_argument("--subject", help="bind the key to this one subject")
    parser.add_argument("--expires", type=moment, metavar="TIME", help="when the key stops working")
    keys.add("list", list_keys)
    keys.add("revoke", revoke, asks=True).add_argument("id", metavar="ID", help="the key's id, from `keys list`")


def create(arguments: Arguments) -> None:
    """Print a new API key for a principal."""
    fields = {"roles": arguments.role, "teams": arguments.team, "subject": arguments.subject}
    fields |= {"name": arguments.name, "expires_at": arguments.expires}
    with operator(arguments, create=True) as operate:
        try:
            issued = operate("POST /v1/keys", **fields)
        except Conflict as conflict:
            say(str(conflict))
            confirm(arguments, "Replace them?")
            issued = operate("POST /v1/keys", replace=True, **fields)
    report(arguments, issued, lambda _: str(issued["key"]))


def list_keys(arguments: Arguments) -> None:
    """List the API keys, without their secrets."""
    with operator(arguments) as operate:
        listed = operate("GET /v1/keys")
    rows = [
        (k["id"], k["name"], ",".join(k["roles"]), ",".join(k["teams"]), k["bound"], k["expires_at"], k["revoked_at"])
        for k in listed["keys"]
    ]
    report(
        arguments, listed, lambda _: table(("ID", "PRINCIPAL", "ROLES", "TEAMS", "BOUND", "EXPIRES", "REVOKED"), rows)
    )


def revoke(arguments: Arguments) -> None:
    """Revoke an API key. It fails from the next request on."""
    with operator(arguments) as operate:
        confirm(arguments, f"Revoke key {arguments.id}?")
        operate("DELETE /v1/keys/{id}", id=arguments.id)
    report(arguments, {"revoked": [arguments.id]}, lambda _: "Revoked.")
