"""`erase` and `receipt`."""

from memwarden.errors import VerificationFailed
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

_PROGRESS_SECONDS = 3


def register(commands: Commands) -> None:
    parser = commands.add("erase", erase, asks=True)
    parser.add_argument("subject", nargs="?", metavar="SUBJECT", help="your id for the person")
    parser.add_argument(
        "--identifier", action="extend", nargs="+", metavar="V", help="a name, address or number of theirs"
    )
    parser.add_argument("--dry-run", action="store_true", help="only show what would go")
    receipt = commands.group("receipt", "Show and verify erasure receipts.")
    parser = receipt.add("verify", verify)
    parser.add_argument("file", metavar="FILE")
    parser.add_argument("--key", required=True, metavar="VERIFIER_KEY", help="the output of `memwarden audit key`")


def erase(arguments: Arguments) -> int:
    """Erase a person, and print the signed receipt as JSON."""
    if arguments.subject is None and not arguments.identifier:
        raise WrongCall("Name the SUBJECT, or give --identifier for someone who was only ever mentioned.")
    fields = {"subject": arguments.subject, "identifiers": arguments.identifier}
    with operator(arguments) as operate:
        if arguments.dry_run or not arguments.yes:
            preview = operate("POST /v1/erasures", dry_run=True, **fields)
            if arguments.dry_run:
                report(arguments, preview, preview_text)
                return int(preview["status"] == "not_found")
            say(preview_text(preview))
            confirm(arguments, "Erase this for good?")
        receipt = follow(operate, operate("POST /v1/erasures", wait=_PROGRESS_SECONDS, **fields))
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


def _refusal(result: Json) -> str:
    return f"The receipt does not verify. {result['problem']}"


def follow(operate: Operate, receipt: Json) -> Json:
    """Show progress until the erasure no longer runs."""
    while receipt["status"] == "running":
        say("Erasing: step {step}, {swept} of {of} records searched.".format(**receipt["progress"]))
        receipt = operate("GET /v1/erasures/{id}", id=receipt["id"], wait=_PROGRESS_SECONDS)
    return receipt


def preview_text(preview: Json) -> str:
    if preview["status"] == "not_found":
        return "Nothing matches. Check the spelling of the subject and the identifiers."
    lines = ["An erasure would do this:", _stores(preview), f"Mentions: {preview['mentions']}."]
    if preview["shared_with_others"]:
        lines.append(f"{preview['shared_with_others']} of these memories are also about someone else, and go too.")
    if preview["kept"]:
        lines.append(f"{len(preview['kept'])} memories would be kept, and restricted, for a legal hold.")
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
