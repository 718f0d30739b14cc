"""`erase` and `receipt`."""

import sys

from memwarden.errors import VerificationFailed
from memwarden.gateway.doors.cli._officer import (
    PROGRESS_SECONDS,
    add_justification,
    add_person,
    erasure_question,
    follow,
    person_of,
    preview_text,
    receipt_text,
    table_of,
)
from memwarden.gateway.doors.cli._people import add_mentions_only, offer
from memwarden.gateway.doors.cli._support import (
    Arguments,
    Commands,
    as_json,
    confirm,
    operator,
    pages,
    read_file,
    report,
    say,
)
from memwarden.gateway.doors.cli.tenant import tenant_receipt_text
from memwarden.model import Json


def register(commands: Commands) -> None:
    """Add the commands."""
    parser = commands.add("erase", erase, asks=True)
    add_person(parser)
    add_mentions_only(parser)
    add_justification(parser)
    parser.add_argument("--dry-run", action="store_true", help="only show what would go")
    receipt = commands.group("receipt", "Show and verify erasure receipts.")
    parser = receipt.add("verify", verify, tenant=False)
    parser.add_argument("file", metavar="FILE")
    parser.add_argument(
        "--key", required=True, metavar="VERIFIER_KEY", help="the output of `memwarden audit key`"
    )
    parser = receipt.add("show", show)
    parser.add_argument("id", metavar="ID")
    parser.add_argument("--html", action="store_true", help="print a page to read and print")
    parser = receipt.add("list", listing)
    parser.add_argument("--all", action="store_true", help="also final and not_found ones")


def erase(arguments: Arguments) -> int:
    """Erase a person, and print the signed receipt as JSON."""
    person = person_of(arguments) | {"mentions_only": arguments.mentions_only}
    with operator(arguments) as operate:
        fields = offer(arguments, operate, person) | {"justification": arguments.justification}
        if arguments.dry_run or not arguments.yes:
            preview = operate("POST /v1/erasures", dry_run=True, **fields)
            if arguments.dry_run:
                report(arguments, preview, preview_text)
                return int(preview["status"] == "not_found")
            say(preview_text(preview))
            confirm(arguments, erasure_question(preview))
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
    as_text = receipt_text
    if "tenant" in receipt:
        as_text = tenant_receipt_text
    report(arguments, result, f"The receipt verifies.\n{as_text(receipt)}")
    return 0


def show(arguments: Arguments) -> None:
    """Show an erasure's receipt as it stands now. With --json, it is the signed receipt."""
    with operator(arguments) as operate:
        if arguments.html:
            page = operate("GET /v1/erasures/{id}", id=arguments.id, format="html")
            sys.stdout.buffer.writelines(page.chunks)
        else:
            receipt = operate("GET /v1/erasures/{id}", id=arguments.id, wait=PROGRESS_SECONDS)
            report(arguments, follow(operate, receipt), receipt_text)


def listing(arguments: Arguments) -> None:
    """List the erasures that are not yet final."""
    erasures = []
    with operator(arguments) as operate:
        for page in pages(operate, "GET /v1/erasures", all=arguments.all):
            erasures += page["erasures"]
    columns = ("id", "status", "requested_at", "requested_by", "memories", "mentions")
    report(arguments, {"erasures": erasures}, table_of(erasures, columns))


def _refusal(result: Json) -> str:
    return f"The receipt does not verify. {result['problem']}"
