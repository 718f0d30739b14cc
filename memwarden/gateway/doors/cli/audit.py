"""`audit`."""

import argparse
import sys
from dataclasses import asdict
from datetime import date, timedelta

from memwarden.decoding import Undecodable, decode
from memwarden.errors import VerificationFailed
from memwarden.gateway.doors.cli._support import (
    Arguments,
    Commands,
    WrongCall,
    as_json,
    exit_code,
    given,
    moment,
    open_binary,
    open_pipeline,
    operator,
    read_file,
    report,
    say,
    short_time,
    table,
)
from memwarden.model import MEMORY_OPERATIONS, OTHER_OPERATIONS, Json

_MOST_DAYS = 36_500


def register(commands: Commands) -> None:
    """Add the commands."""
    audit = commands.group("audit", "Read, export and verify the audit log.")

    parser = audit.add("log", log)
    _add_filters(parser)
    parser.add_argument("--limit", type=int, default=50)
    parser.add_argument("--cursor", help="where the page before ended")

    parser = audit.add("export", export, reports=False)
    _add_filters(parser)
    parser.add_argument("--format", choices=("jsonl", "csv"), default="jsonl")
    parser.add_argument(
        "--after", type=given, metavar="ID", help="begin after the entry with this id"
    )
    parser.add_argument("--limit", type=int, help="end after this many entries")

    parser = audit.add("archive", archive, tenant=False)
    parser.add_argument("--older-than-days", type=int, required=True, metavar="DAYS")
    parser.add_argument("--dry-run", action="store_true", help="only count the entries")

    audit.add("checkpoint", checkpoint, tenant=False)
    audit.add("key", key, tenant=False)
    _add_verify_flags(audit.add("verify", verify, tenant=False))

    parser = audit.add("prove", prove)
    parser.add_argument(
        "index", type=int, nargs="?", metavar="INDEX", help="prove that this entry is in the log"
    )
    parser.add_argument(
        "--from-size",
        type=int,
        metavar="N",
        help="prove that the log has only grown since this size",
    )


def _add_filters(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--principal", metavar="NAME")
    parser.add_argument("--subject")
    parser.add_argument("--memory", metavar="ID")
    parser.add_argument(
        "--operation",
        choices=(*MEMORY_OPERATIONS, *OTHER_OPERATIONS, "authenticate"),
        metavar="OPERATION",
    )
    parser.add_argument("--decision", choices=("allowed", "denied"))
    parser.add_argument(
        "--since", type=moment, metavar="TIME", help="from this time, or this day in UTC"
    )
    parser.add_argument(
        "--until", type=_end, metavar="TIME", help="before this time, or through this day in UTC"
    )


def _add_verify_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--checkpoint", type=given, metavar="FILE", help="a checkpoint that was kept elsewhere"
    )
    what = parser.add_mutually_exclusive_group()
    what.add_argument(
        "--indexes", action="store_true", help="also check the indexes by memory and by subject"
    )
    what.add_argument(
        "--export", type=given, metavar="FILE", help="verify this export instead, with no database"
    )
    what.add_argument(
        "--proof", type=given, metavar="FILE", help="verify this output of `audit prove` instead"
    )
    parser.add_argument(
        "--key",
        type=given,
        metavar="VERIFIER_KEY",
        help="with --export or --proof: from `audit key`",
    )


def log(arguments: Arguments) -> None:
    """Show entries, newest first."""
    filters = _filters(arguments)
    with operator(arguments) as operate:
        page = operate("GET /v1/audit", limit=arguments.limit, cursor=arguments.cursor, **filters)
    report(arguments, page, _entry_table)
    if page["next_cursor"] and not arguments.json:
        say(f"There is more: --cursor {page['next_cursor']}")


def export(arguments: Arguments) -> None:
    """Print the log, or chosen entries as CSV.
    The log has one line for each entry, whose bytes are its Merkle leaf.
    """
    with operator(arguments) as operate:
        document = operate(
            "GET /v1/audit/export",
            format=arguments.format,
            after=arguments.after,
            limit=arguments.limit,
            **_filters(arguments),
        )
        sys.stdout.buffer.writelines(document.chunks)


def archive(arguments: Arguments) -> None:
    """Move old entries to `audit_archive`. Filters, proofs and receipts go on reading them."""
    from memwarden.gateway import installation

    if not 0 <= arguments.older_than_days <= _MOST_DAYS:
        raise WrongCall(f"--older-than-days takes 0 to {_MOST_DAYS}.")
    with open_pipeline(arguments) as pipeline:
        result = installation.archive_log(
            pipeline, arguments.older_than_days, dry_run=arguments.dry_run
        )
    report(arguments, result, _archived)


def _archived(result: Json) -> str:
    if not result["moved"]:
        return "Nothing to move. Entries move 256 at a time, once all of them are old enough."
    if result["dry_run"]:
        return f"Would move {result['moved']} entries to {result['place']}."
    return (
        f"Moved {result['moved']} entries to {result['place']}, which now holds the first "
        f"{result['archived']}. The database has no copy of them, nor will later backups."
    )


def checkpoint(arguments: Arguments) -> None:
    """Print a signed checkpoint over all entries so far. Keep it somewhere else."""
    with operator(arguments) as operate:
        result = operate("GET /v1/audit/checkpoint")
    report(arguments, result, result["checkpoint"].removesuffix("\n"))


def key(arguments: Arguments) -> None:
    """Print the public key that verifies checkpoints and receipts."""
    with operator(arguments) as operate:
        result = operate("GET /v1/audit/key")
    report(arguments, result, result["key"])


def verify(arguments: Arguments) -> int:
    """Recompute the log, or an export of it, and say where it was changed. Or check a proof."""
    note = None
    if arguments.checkpoint:
        note = _read_checkpoint(arguments.checkpoint)
    if arguments.proof:
        return _verify_proof(arguments, note)
    if arguments.export:
        result = _verify_export(arguments, note)
    elif arguments.key:
        raise WrongCall(
            "--key goes with --export or --proof. "
            "The log in a data folder is verified with its own key."
        )
    else:
        with operator(arguments) as operate:
            result = operate("POST /v1/audit/verify", checkpoint=note, indexes=arguments.indexes)
    report(arguments, result, _verdict)
    return exit_code(ok=result["ok"])


def prove(arguments: Arguments) -> None:
    """Print an entry's inclusion proof, or a consistency proof from an earlier size, as JSON."""
    if (arguments.index is None) == (arguments.from_size is None):
        raise WrongCall("Give either an entry's INDEX or --from-size.")
    with operator(arguments) as operate:
        if arguments.index is None:
            print(as_json(operate("GET /v1/audit/consistency", old_size=arguments.from_size)))
        else:
            print(as_json(operate("GET /v1/audit/inclusion", index=arguments.index)))


def _end(text: str) -> str:
    """A date includes its day. The gateway explains whatever is neither a date nor a time."""
    try:
        return moment(str(date.fromisoformat(text) + timedelta(days=1)))
    except ValueError:
        return text
    except OverflowError:
        return f"{date.max}T23:59:59Z"


def _filters(arguments: Arguments) -> Json:
    filters = {
        "subject": arguments.subject,
        "operation": arguments.operation,
        "since": arguments.since,
        "until": arguments.until,
        "agent_id": arguments.principal,
        "memory_id": arguments.memory,
    }
    if arguments.decision is not None:
        filters["allowed"] = arguments.decision == "allowed"
    return filters


def _entry_table(page: Json) -> str:
    header = ("INDEX", "TIME", "PRINCIPAL", "OPERATION", "RESULTS", "DECISION", "RULE", "WHY")
    return table(header, map(_row, page["entries"]))


def _row(entry: Json) -> tuple[object, ...]:
    decision = entry["policy_evaluation"]
    return (
        entry["index"],
        short_time(entry["timestamp"]),
        entry["agent_id"],
        entry["operation"],
        entry["result_count"],
        "allowed" if decision["allowed"] else "DENIED",
        decision["policy_id"],
        decision["denied_reason"] or entry["access_justification"],
    )


def _verify_export(arguments: Arguments, note: str | None) -> Json:
    from memwarden.audit import verify_export

    with open_binary(arguments.export) as file:
        try:
            verified = verify_export(file, note, arguments.key)
        except VerificationFailed as failure:
            return {"ok": False, "problem": str(failure)}
    return {"ok": True, **asdict(verified)}


def _verify_proof(arguments: Arguments, note: str | None) -> int:
    from memwarden.gateway.offline import verify_proof

    if not arguments.key:
        raise WrongCall("A proof can only be checked with --key. `memwarden audit key` prints it.")
    try:
        result = {"ok": True, **verify_proof(read_file(arguments.proof), arguments.key, note)}
    except VerificationFailed as failure:
        result = {"ok": False, "problem": str(failure)}
    report(arguments, result, _proven)
    return exit_code(ok=bool(result["ok"]))


def _proven(result: Json) -> str:
    if not result["ok"]:
        return f"The proof does not verify. {result['problem']}"
    size = result["size"]
    if "entry" in result:
        entry = as_json(result["entry"])
        return f"The proof verifies: this entry is in the log of {size} entries.\n{entry}"
    old_size = result["old_size"]
    return f"The proof verifies: the log has only grown from {old_size} to {size} entries."


def _verdict(result: Json) -> str:
    if not result["ok"]:
        return f"The log does not verify. {result['problem']}"
    summary = f"The log verifies: {result['entries']} entries, root {result['root']}."
    return "\n".join([summary, *result["notes"]])


def _read_checkpoint(path: str) -> str:
    try:
        return decode(read_file(path)).text
    except Undecodable:
        raise VerificationFailed(
            f"{path} is not text. Use the output of `memwarden audit checkpoint`."
        ) from None
