"""`policy`. Whatever is asked about files alone needs no data folder."""

import argparse
import sys
from argparse import ArgumentTypeError
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from memwarden.gateway.doors.cli._support import (
    Arguments,
    Commands,
    Operate,
    WrongCall,
    confirm,
    exit_code,
    given,
    moment,
    open_pipeline,
    operator,
    operator_of,
    read_file,
    report,
    say,
    table,
    tenant_of,
)
from memwarden.model import (
    CLASSIFICATIONS,
    KINDS,
    MEMORY_OPERATIONS,
    OTHER_OPERATIONS,
    SCOPES,
    SOURCES,
    Json,
    Principal,
)

if TYPE_CHECKING:
    from memwarden.policies import Policy

_ATTRIBUTES = {"scope": SCOPES, "classification": CLASSIFICATIONS, "kind": KINDS, "source": SOURCES}
_OUTSIDE_THE_POLICY = {
    "opa": "OPA vetoed it. The policy itself says:",
    "scope": "Membership of the scope refused it, which no rule can widen. The policy itself says:",
    "subject-binding": "The credential is bound to a subject, which no rule can widen. "
    "The policy itself says:",
    "choice": "The person's choices had closed the purpose:",
    "justification": "It gave no justification, and a rule requires one:",
    "credential": "The API key was revoked or had expired, so the policy was not asked.",
    "refused": "The policy allowed it, and then it failed:",
    "built-in": "The policy does not limit the local operator or the gateway's own jobs.",
    "authenticated": "Every valid credential may do this.",
}


def register(commands: Commands) -> None:
    """Add the commands."""
    policy = commands.group(
        "policy", "Check, test, explain, compare and apply policies.", tenant=False
    )
    policy.add("check", check).add_argument("file", metavar="FILE", help="the policy")
    parser = policy.add("test", run_cases)
    parser.add_argument("file", metavar="FILE", help="the policy")
    parser.add_argument("cases", metavar="CASES", help="the test cases")
    parser = policy.add("explain", explain)
    parser.add_argument(
        "--entry", type=int, metavar="INDEX", help="an audit entry, instead of a described request"
    )
    parser.add_argument("--role", action="extend", nargs="+", help="the roles of who asks")
    parser.add_argument(
        "--agent",
        metavar="NAME",
        help="the principal; without --role, it has the roles of its keys",
    )
    parser.add_argument(
        "--tenant",
        type=given,
        metavar="T",
        default=argparse.SUPPRESS,
        help="the tenant of who asks, or of the entry",
    )
    parser.add_argument("--at", type=moment, metavar="TIME", help="when it asks (default: now)")
    parser.add_argument(
        "--choice",
        type=_choice,
        action="append",
        default=[],
        metavar="PURPOSE=yes|no",
        help="what the memory's subject has chosen (default: nothing)",
    )
    _add_request(parser, required=False)
    _add_request(policy.add("who-can", who_can), required=True)
    parser = policy.add("diff", diff)
    parser.add_argument("old", metavar="OLD", help="the policy before")
    parser.add_argument("new", metavar="NEW", help="the policy after")
    parser.add_argument(
        "--fail-on-gain", action="store_true", help="exit with 1 if NEW opens anything"
    )
    parser = policy.add("replay", replay)
    parser.add_argument("file", metavar="FILE", help="the draft")
    parser.add_argument(
        "--days",
        type=float,
        default=7,
        metavar="N",
        help="how far back to read the log (default: 7)",
    )
    applying, rolling_back = (
        policy.add("apply", apply, asks=True),
        policy.add("rollback", rollback, asks=True),
    )
    applying.add_argument("file", metavar="FILE", help="the new policy")
    rolling_back.add_argument(
        "target", type=int, metavar="N", help="a version, from `policy history`"
    )
    policy.add("show", show).add_argument(
        "number", type=int, nargs="?", metavar="N", help="an earlier version"
    )
    policy.add("history", history)
    policy.add("schema", schema, reports=False)


def _add_request(parser: argparse.ArgumentParser, *, required: bool) -> None:
    parser.add_argument(
        "--policy", type=given, metavar="FILE", help="a policy file, instead of the policy in force"
    )
    operations = (*MEMORY_OPERATIONS, *OTHER_OPERATIONS)
    parser.add_argument(
        "--operation", choices=operations, required=required, help="what is asked for"
    )
    for name, values in _ATTRIBUTES.items():
        parser.add_argument(
            f"--{name}", choices=values, help=f"the memory's {name} (default: every one)"
        )


def check(arguments: Arguments) -> int:
    """List a policy's errors and warnings, each with its line, cause and a suggestion."""
    from memwarden import policies

    result = policies.check(read_file(arguments.file), arguments.file)
    report(arguments, result, policies.check_text)
    return exit_code(ok=result["ok"])


def run_cases(arguments: Arguments) -> int:
    """Run test cases against a policy, and name the rules that none reaches."""
    from memwarden import policies

    result = policies.run_cases(_read(arguments.file), read_file(arguments.cases), arguments.cases)
    report(arguments, result, policies.cases_text)
    return exit_code(ok=result["ok"])


def _choice(text: str) -> tuple[str, bool]:
    purpose, _, answer = text.rpartition("=")
    if not purpose or answer not in ("yes", "no"):
        raise ArgumentTypeError("write it like marketing=yes, or marketing=no")
    return purpose, answer == "yes"


def explain(arguments: Arguments) -> None:
    """Give the rule that decides a described request or an audit entry, or the nearest misses."""
    from memwarden import policies

    if arguments.entry is not None:
        _explain_entry(arguments)
        return
    if arguments.operation is None or not (arguments.role or arguments.agent):
        raise WrongCall(
            "Describe a request with --operation and --role or --agent, or name one with --entry."
        )
    memory = _memory_attributes(arguments)
    choices = dict(arguments.choice)
    if arguments.policy:
        policy = _read(arguments.policy)
        roles = frozenset(arguments.role or ())
        principal = Principal(arguments.agent or "", roles, tenant=tenant_of(arguments))
        at = _time(arguments.at)
        result = policies.explain(policy, principal, arguments.operation, memory, at, [choices])
    else:
        with open_pipeline(arguments) as pipeline:
            result = operator_of(pipeline)(
                "POST /v1/policy/explain",
                tenant=tenant_of(arguments),
                operation=arguments.operation,
                at=arguments.at,
                roles=arguments.role,
                agent=arguments.agent,
                choices=choices,
                **memory,
            )
    report(arguments, result, policies.explain_text)


def _explain_entry(arguments: Arguments) -> None:
    for flag in (*_ATTRIBUTES, "role", "agent", "operation", "at", "policy"):
        if getattr(arguments, flag):
            raise WrongCall("An entry has its own request and policy, so --entry goes alone.")
    with operator(arguments) as operate:
        result = operate("GET /v1/audit/{index}/explain", index=arguments.entry)
    report(arguments, result, _entry_text)


def _memory_attributes(arguments: Arguments) -> Json:
    return {name: getattr(arguments, name) for name in _ATTRIBUTES}


def who_can(arguments: Arguments) -> None:
    """List the roles and agents that may do a thing, such as reveal restricted data."""
    from memwarden import policies

    memory = _memory_attributes(arguments)
    if arguments.policy:
        result = policies.who_can(_read(arguments.policy), arguments.operation, memory)
    else:
        with operator(arguments) as operate:
            result = operate("POST /v1/policy/who-can", operation=arguments.operation, **memory)
    report(arguments, result, policies.who_can_text)


def diff(arguments: Arguments) -> int:
    """List every right gained or lost between two policies."""
    from memwarden import policies

    result = policies.diff(_read(arguments.old), _read(arguments.new))
    report(arguments, result, policies.diff_text)
    return int(arguments.fail_on_gain and result["gains"])


def replay(arguments: Arguments) -> None:
    """List the logged requests that a draft would decide differently."""
    from memwarden.policies import replay_text

    text = _read(arguments.file).text
    with operator(arguments) as operate:
        report(
            arguments,
            operate("POST /v1/policy/replay", text=text, days=arguments.days),
            replay_text,
        )


def apply(arguments: Arguments) -> None:
    """Validate a policy, show the diff, and put it in force from the next request on."""
    if arguments.file == "-" and not arguments.yes:
        raise WrongCall(
            "The policy takes up standard input, so nothing can be asked. "
            "Pass --yes, or name a file."
        )
    text = _read(arguments.file).text
    with operator(arguments) as operate:
        _change(arguments, operate, "POST /v1/policy", arguments.file, text=text)


def rollback(arguments: Arguments) -> None:
    """Apply the text of an earlier version, as a new version."""
    number = arguments.target
    with operator(arguments) as operate:
        _change(arguments, operate, "POST /v1/policy/rollback", f"version {number}", version=number)


def show(arguments: Arguments) -> None:
    """Print the policy in force, or an earlier version."""
    with operator(arguments) as operate:
        shown = operate("GET /v1/policy", version=arguments.number)
    report(arguments, shown, shown["text"].removesuffix("\n"))


def history(arguments: Arguments) -> None:
    """List the versions of the policy, newest first."""
    with operator(arguments) as operate:
        result = operate("GET /v1/policy/history")
    rows = [(one["version"], one["applied_at"], one["applied_by"]) for one in result["versions"]]
    report(arguments, result, table(("VERSION", "APPLIED", "BY"), rows))


def schema(arguments: Arguments) -> None:
    """Print the JSON Schema of the policy file, for editors."""
    from memwarden.policies import POLICY_SCHEMA

    sys.stdout.write(POLICY_SCHEMA)


def _change(
    arguments: Arguments, operate: Operate, route: str, name: str, **fields: object
) -> None:
    from memwarden.policies import diff_text

    preview = operate(route, dry_run=True, **fields)
    version = preview["version"]
    if not preview["changed"]:
        report(arguments, preview, f"This policy is in force already, as version {version}.")
        return
    for warning in preview["warnings"]:
        say(f"{name}:{warning['line']}: warning: {warning['cause']}\n    {warning['suggestion']}")
    say(diff_text(preview["diff"]))
    locks_out = preview["locks_out_admins"]
    if locks_out:
        say(
            "Warning: this locks out the last admin. "
            "Only this command line could change the policy again."
        )
    confirm(arguments, f"Replace version {version}?")
    result = operate(
        route, base_version=preview["base_version"], lock_out_admins=locks_out, **fields
    )
    report(arguments, result, f"Version {result['version']} is in force.")


def _read(path: str) -> "Policy":
    from memwarden.policies import Policy

    return Policy.parse(read_file(path), path)


def _time(text: str | None) -> datetime:
    if not text:
        return datetime.now(UTC)
    wrong = WrongCall("--at must be a time with an offset, such as 2026-03-04T09:30:00Z.")
    try:
        at = datetime.fromisoformat(text)
    except ValueError:
        raise wrong from None
    if at.tzinfo is None or not 1970 <= at.year < 9999:
        raise wrong
    return at


def _entry_text(result: Json) -> str:
    from memwarden.policies import explain_text

    verdict = "allowed" if result["allowed"] else "denied"
    lines = [
        f"Entry {result['index']}, {result['timestamp']}: {result['action']} "
        f"by {result['agent_id']} was {verdict} under policy version {result['policy_version']}.",
        result["denied_reason"],
        _OUTSIDE_THE_POLICY.get(result["decided_by"]),
        *map(explain_text, result["checks"]),
    ]
    return "\n".join(filter(None, lines))
