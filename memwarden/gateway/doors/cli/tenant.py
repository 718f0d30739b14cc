"""`tenant`."""

import argparse
import json
from collections import Counter

from memwarden.gateway.doors.cli._support import (
    Arguments,
    Commands,
    WrongCall,
    confirm,
    given,
    open_pipeline,
    operator,
    operator_of,
    pages,
    report,
    say,
    short_time,
    table,
)
from memwarden.model import Json

_HEADER = (
    "TENANT",
    "STATE",
    "MEMORIES",
    "QUOTA",
    "SUBJECTS",
    "BYTES",
    "KEYS",
    "HOLDS",
    "RATE",
    "ACCESSES, 30 DAYS",
    "LAST ACCESS",
)
_COLUMNS = (
    "name",
    "state",
    "memories",
    "max_memories",
    "subjects",
    "bytes",
    "keys",
    "holds",
    "requests_per_second",
    "accesses",
)
_LIMIT_FLAGS = {"memories": "max_memories", "rate": "requests_per_second"}


def register(commands: Commands) -> None:
    """Add the commands."""
    group = commands.group("tenant", "List, limit, export and erase tenants.", tenant=False)
    group.add("list", listing)
    parser = _naming_a_tenant(group.add("limit", limit))
    for flag, summary in (("--memories", "the most memories"), ("--rate", "requests a second")):
        parser.add_argument(
            flag,
            type=_limit,
            metavar="N",
            default=argparse.SUPPRESS,
            help=f"{summary}; 0 for no limit, or `default` for the setting's",
        )
    parser = _naming_a_tenant(group.add("export", export, reports=False))
    parser.add_argument("--owner", type=given, metavar="NAME", help="only this principal's")
    parser = _naming_a_tenant(group.add("erase", erase, asks=True))
    parser.add_argument("--dry-run", action="store_true", help="only count what would go")


def _naming_a_tenant(parser: argparse.ArgumentParser) -> argparse.ArgumentParser:
    parser.add_argument("name", type=given, metavar="T", help="the tenant")
    return parser


def listing(arguments: Arguments) -> None:
    """List the tenants, with their size and use."""
    with operator(arguments) as operate:
        listed = operate("GET /v1/tenants")
    report(arguments, listed, _table(listed["tenants"]))


def limit(arguments: Arguments) -> None:
    """Set a tenant's quota of memories, its rate of requests, or both."""
    from memwarden.gateway.pipeline import OPERATOR

    limits = {}
    for flag, field in _LIMIT_FLAGS.items():
        if flag in arguments:
            limits[field] = getattr(arguments, flag)
    if not limits:
        raise WrongCall("Give --memories, --rate or both.")
    with open_pipeline(arguments) as pipeline:
        fields = {"tenant": arguments.name, **limits}
        tenant = pipeline.call(OPERATOR, "POST /v1/tenants/limits", fields)
    report(arguments, tenant, _table([tenant]))


def export(arguments: Arguments) -> None:
    """Print a tenant's people and memories in clear, as JSON Lines that `import` reads."""
    by_owner: Counter[str] = Counter()
    left_out: Counter[str] = Counter()
    people = 0
    with open_pipeline(arguments) as pipeline:
        operate = operator_of(pipeline, arguments.name)
        for page in pages(operate, "POST /v1/memories/export", people=True):
            for row in page["memories"]:
                print(json.dumps(row))
                people += 1
            left_out.update(page["left_out"])
        for page in pages(operate, "POST /v1/memories/export", owner=arguments.owner):
            for row in page["memories"]:
                print(json.dumps(row))
                by_owner[row["owner"]] += 1
            left_out.update(page["left_out"])
    say(
        f"Exported {by_owner.total()} memories, and the identifiers and choices of {people} people."
    )
    if len(by_owner) > 1:
        say(
            f"They have {len(by_owner)} owners, and an import writes as one principal. "
            "To keep private memories apart, export and import each with --owner and --as."
        )
    for reason, count in left_out.items():
        say(f"Left out {count}: {reason.replace('_', ' ')}.")


def erase(arguments: Arguments) -> None:
    """Shred all of one tenant, and revoke its keys. With --json, print the signed receipt."""
    with operator(arguments) as operate:
        preview = operate("POST /v1/tenants/erase", tenant=arguments.name, dry_run=True)
        if arguments.dry_run:
            report(arguments, preview, _preview_text)
            return
        if preview["state"] == "open" and not preview["holds"]:
            say(_size(preview))
            confirm(arguments, "Erase this tenant? It cannot be undone.")
        receipt = operate("POST /v1/tenants/erase", tenant=arguments.name)
    report(arguments, receipt, tenant_receipt_text)


def _preview_text(preview: Json) -> str:
    if preview["state"] == "erased":
        return f"The tenant {preview['tenant']} is erased already."
    if preview["holds"]:
        return f"{_size(preview)} An erasure is refused until its legal holds are lifted."
    return _size(preview)


def _size(preview: Json) -> str:
    counts = [f"{name}: {preview[name]}" for name in ("memories", "subjects", "keys", "holds")]
    return f"The tenant {preview['tenant']} has {', '.join(counts)}."


def tenant_receipt_text(receipt: Json) -> str:
    """The receipt of a tenant's erasure, for a terminal."""
    lines = [receipt["headline"]]
    for name, store in receipt["stores"].items():
        lines.append(f"  {name}: {store['count']}, {store['method']}")
    lines.append("Not done:")
    lines.extend(f"  {sentence}" for sentence in receipt["not_done"])
    lines.append(f"`memwarden tenant erase {receipt['tenant']} --json` prints the signed receipt.")
    return "\n".join(lines)


def _table(tenants: list[Json]) -> str:
    rows = []
    for tenant in tenants:
        last = tenant["last_access_at"] and short_time(tenant["last_access_at"])
        rows.append([*(tenant[column] for column in _COLUMNS), last])
    return table(_HEADER, rows)


def _limit(text: str) -> int | None:
    if text == "default":
        return None
    if not (text.isascii() and text.isdigit()):
        raise argparse.ArgumentTypeError("give a whole number, or `default`")
    return int(text)
