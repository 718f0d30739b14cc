"""What the compliance officer's commands share: naming a person, following an erasure, and showing results."""

import argparse
import time

from memwarden.errors import Unavailable
from memwarden.gateway.cli._support import Arguments, Operate, WrongCall, say, table
from memwarden.model import Json

PROGRESS_SECONDS = 3
NO_MATCH = "Nothing matches. Check the spelling of the subject and the identifiers."
_STUCK_SECONDS = 120


def add_person(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("subject", nargs="?", metavar="SUBJECT", help="your id for the person")
    add_identifiers(parser)


def add_identifiers(parser: argparse.ArgumentParser) -> None:
    summary = "a name, address or number of theirs"
    parser.add_argument("--identifier", action="extend", nargs="+", metavar="V", help=summary)


def add_justification(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--justification", metavar="TEXT", help="why, for the audit log")


def person_of(arguments: Arguments) -> Json:
    if arguments.subject is None and not arguments.identifier:
        raise WrongCall("Name the SUBJECT, or give --identifier for someone who was only ever mentioned.")
    return {"subject": arguments.subject, "identifiers": arguments.identifier}


def table_of(rows: list[Json], columns: tuple[str, ...]) -> str:
    if not rows:
        return "There are none."
    cells = [
        [row[name][:19].replace("T", " ") if name.endswith("_at") else row[name] for name in columns] for row in rows
    ]
    return table([name.removesuffix("_at").replace("_", " ").upper() for name in columns], cells)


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
        return NO_MATCH
    lines = [
        "An erasure would do this:",
        _stores(preview),
        f"Mentions: {preview['mentions'].removeprefix('mentions ')}.",
    ]
    if not preview["subject_found"]:
        lines.append("No subject has that id, or none was given: only mentions would be erased.")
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


def export_text(found: Json) -> str:
    if found["status"] == "not_found":
        return NO_MATCH
    mentions = f"{len(found['mentions'])} mentions" if found["mentions_searched"] else "mentions not searched"
    return f"{len(found['memories'])} memories, {mentions}. {found['to_review']} to review before you hand it over."


def rectification_text(result: Json) -> str:
    if result["status"] == "not_found":
        return "No memory about this person has those words. `memwarden export` shows what they say."
    lines = [f"{'To correct' if result['dry_run'] else 'Corrected'}: {', '.join(result['corrected'])}"]
    if result["in_review"]:
        lines.append(f"Derived from those, so hidden until reviewed: {', '.join(result['in_review'])}")
    if result["readers"]:
        lines.append(f"To be told: {', '.join(reader['principal'] for reader in result['readers'])}.")
    return "\n".join(lines)
