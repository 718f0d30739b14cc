"""`erase` and `receipt`."""

import argparse
import sys
import time

from memwarden.errors import Unavailable, VerificationFailed
from memwarden.gateway.cli._support import (
    Arguments,
    Commands,
    Operate,
    WrongCall,
    as_json,
    confirm,
    operator,
    read_file,
    report,
    say,
    table,
)
from memwarden.model import Json

PROGRESS_SECONDS = 3
_STUCK_SECONDS = 120


def register(commands: Commands) -> None:
    parser = commands.add("erase", erase, asks=True)
    parser.add_argument("subject", nargs="?", metavar="SUBJECT", help="your id for the person")
    add_identifiers(parser)
    add_justification(parser)
    parser.add_argument("--dry-run", action="store_true", help="only show what would go")
    receipt = commands.group("receipt", "Show and verify erasure receipts.")
    parser = receipt.add("verify", verify)
    parser.add_argument("file", metavar="FILE")
    parser.add_argument("--key", required=True, metavar="VERIFIER_KEY", help="the output of `memwarden audit key`")
    parser = receipt.add("show", show)
    parser.add_argument("id", metavar="ID")
    parser.add_argument("--html", action="store_true", help="print a page to read and print")
    receipt.add("list", listing).add_argument("--all", action="store_true", help="also final and not_found ones")


def add_identifiers(parser: argparse.ArgumentParser) -> None:
    summary = "a name, address or number of theirs"
    parser.add_argument("--identifier", action="extend", nargs="+", metavar="V", help=summary)


def add_justification(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--justification", metavar="TEXT", help="why, for the audit log")


def erase(arguments: Arguments) -> int:
    """Erase a person, and print the signed receipt as JSON."""
    if arguments.subject is None and not arguments.identifier:
        raise WrongCall("Name the SUBJECT, or give --identifier for someone who was only ever mentioned.")
    fields = {"subject": arguments.subject, "identifiers": arguments.identifier}
    fields["justification"] = arguments.justification
    with operator(arguments) as operate:
        if arguments.dry_run or not arguments.yes:
            preview = operate("POST /v1/erasures", dry_run=True, **fields)
            if arguments.dry_run:
                report(arguments, preview, preview_text)
                return int(preview["status"] == "not_found")
            say(preview_text(preview))
            confirm(arguments, "Erase this for good?")
        receipt = follow(operate, operate("POST /v1/erasures", wait=PROGRESS_SECONDS, **fields))
    print(as_json(receipt))
    say(receipt_text(receipt))
    return int(receipt["status"] == "not_found")


def verify(arguments: Arguments) -> int:
    """Check a receipt's signature and its proof in the log. It needs no data folder."""
    from memwarden.gateway.offline import verify_receipt

    try:
        receipt = verify_receipt(read_file(arguments.file), arguments.key)
    except VerificationFailed as failure:
        report(arguments, {"ok": False, "problem": str(failure)}, _refusal)
        return 1
    result = {"ok": True, "id": receipt["id"], "status": receipt["status"]}
    report(arguments, result, lambda _: f"The receipt verifies.\n{receipt_text(receipt)}")
    return 0


def show(arguments: Arguments) -> None:
    """Show an erasure's receipt as it stands now. With --json, it is the signed receipt."""
    with operator(arguments) as operate:
        if arguments.html:
            sys.stdout.buffer.writelines(operate("GET /v1/erasures/{id}", id=arguments.id, format="html").chunks)
        else:
            receipt = operate("GET /v1/erasures/{id}", id=arguments.id, wait=PROGRESS_SECONDS)
            report(arguments, follow(operate, receipt), receipt_text)


def listing(arguments: Arguments) -> None:
    """List the erasures that are not yet final."""
    with operator(arguments) as operate:
        page = operate("GET /v1/erasures", all=arguments.all)
        erasures = page["erasures"]
        while page["next_cursor"]:
            page = operate("GET /v1/erasures", all=arguments.all, cursor=page["next_cursor"])
            erasures += page["erasures"]
    columns = ("id", "status", "requested_at", "requested_by", "memories", "mentions")
    report(arguments, {"erasures": erasures}, lambda _: table_of(erasures, columns))


def table_of(rows: list[Json], columns: tuple[str, ...]) -> str:
    if not rows:
        return "There are none."
    cells = [
        [row[name][:19].replace("T", " ") if name.endswith("_at") else row[name] for name in columns] for row in rows
    ]
    return table([name.removesuffix("_at").replace("_", " ").upper() for name in columns], cells)


def _refusal(result: Json) -> str:
    return f"The receipt does not verify. {result['problem']}"


def follow(operate: Operate, receipt: Json) -> Json:
    """Show progress until the erasure no longer runs."""
    moved_at, progress = time.monotonic(), None
    while receipt["status"] == "running":
        if receipt["progress"] != progress:
            moved_at, progress = time.monotonic(), receipt["progress"]
        elif time.monotonic() - moved_at > _STUCK_SECONDS:
            raise Unavailable(
                f"The erasure is recorded, but makes no progress. `memwarden receipt show {receipt['id']}` goes on."
            )
        time.sleep(0.2)  # a failing erasure answers at once
        say("Erasing: step {step}, {swept} of {of} records searched.".format(**receipt["progress"]))
        receipt = operate("GET /v1/erasures/{id}", id=receipt["id"], wait=PROGRESS_SECONDS)
    return receipt


def preview_text(preview: Json) -> str:
    if preview["status"] == "not_found":
        return "Nothing matches. Check the spelling of the subject and the identifiers."
    lines = [
        "An erasure would do this:",
        _stores(preview),
        f"Mentions: {preview['mentions'].removeprefix('mentions ')}.",
    ]
    if preview["identifiers"]:
        lines.append(f"Identifiers: {'; '.join(preview['identifiers'])}")
    if preview["shared_with_others"]:
        lines.append(f"{preview['shared_with_others']} of these memories are also about someone else, and go too.")
    if preview["kept"]:
        lines.append(f"{len(preview['kept'])} memories would be kept, and restricted, for a legal hold.")
    if matched := preview["matched"]:
        lines.append("These words would be cut. Check that none is another person:")
        lines.append(table(("MEMORIES", "VALUE"), [(one["memories"], one["value"]) for one in matched]))
    if suggested := preview["suggested_identifiers"]:
        lines.append("These values stand in their memories. Pass those that are the person's own as --identifier:")
        lines.append(table(("TYPE", "MEMORIES", "VALUE"), [(s["type"], s["memories"], s["value"]) for s in suggested]))
    return "\n".join(lines)


def receipt_text(receipt: Json) -> str:
    lines = [f"Erasure {receipt['id']}: {receipt['status']}.", _stores(receipt)]
    if receipt["kept"]:
        lines.append(f"Kept for a legal hold: {len(receipt['kept'])} memories.")
    if receipt["readers"]:
        lines.append(f"To be told: {', '.join(reader['principal'] for reader in receipt['readers'])}.")
    return "\n".join([*lines, "Not done:", *(f"  - {statement}" for statement in receipt["not_done"])])


def _stores(receipt: Json) -> str:
    rows = [(name, store["count"], store["method"]) for name, store in receipt["stores"].items() if store["count"]]
    return table(("STORE", "COUNT", "METHOD"), rows) if rows else "No memories."
