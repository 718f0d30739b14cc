"""What the officer's commands share: naming a person, following an erasure, showing results."""

import argparse
import sys
import time
from typing import Any

from memwarden.errors import Unavailable
from memwarden.gateway.doors.cli._people import people_table, twins_text
from memwarden.gateway.doors.cli._support import (
    Arguments,
    Operate,
    WrongCall,
    say,
    short_time,
    table,
)
from memwarden.model import Json

PROGRESS_SECONDS = 3
NO_MATCH = "Nothing matches. Check the spelling of the subject and the identifiers."
_STUCK_SECONDS = 120


def add_person(parser: argparse.ArgumentParser) -> None:
    """Add SUBJECT and --identifier."""
    parser.add_argument("subject", nargs="?", metavar="SUBJECT", help="your id for the person")
    add_identifiers(parser)


def add_identifiers(parser: argparse.ArgumentParser) -> None:
    """Add --identifier."""
    summary = "a name, address or number of theirs"
    parser.add_argument("--identifier", action="extend", nargs="+", metavar="V", help=summary)


def add_justification(parser: argparse.ArgumentParser) -> None:
    """Add --justification."""
    parser.add_argument("--justification", metavar="TEXT", help="why, for the audit log")


def add_handover(parser: argparse.ArgumentParser) -> None:
    """Add the officer's choices for an export."""
    summary = "what to do with other people's details (default: mask with --html, else keep)"
    parser.add_argument("--others", choices=("mask", "omit", "keep"), help=summary)
    summary = "memories to leave out of the export"
    parser.add_argument("--leave-out", action="extend", nargs="+", metavar="ID", help=summary)
    summary = "read every memory in search of mentions, even in a large store"
    parser.add_argument("--full-search", action="store_true", help=summary)


def print_page(page: Any) -> None:
    """The page goes to the person, and its notices to the officer."""
    sys.stdout.buffer.writelines(page.chunks)
    for notice in page.notices:
        say(notice)


def person_of(arguments: Arguments) -> Json:
    """The fields that name the person, from the arguments of `add_person`."""
    if arguments.subject is None and not arguments.identifier:
        raise WrongCall("Name the SUBJECT, or give their name or e-mail address with --identifier.")
    return {"subject": arguments.subject, "identifiers": arguments.identifier}


def table_of(rows: list[Json], columns: tuple[str, ...]) -> str:
    """These fields of each row, as a table."""
    if not rows:
        return "There are none."
    header = [name.removesuffix("_at").replace("_", " ").upper() for name in columns]
    cells = []
    for row in rows:
        cells.append([_cell(row, name) for name in columns])
    return table(header, cells)


def _cell(row: Json, name: str) -> object:
    if name.endswith("_at"):
        return short_time(row[name])
    return row[name]


def follow(operate: Operate, receipt: Json) -> Json:
    """Show progress until the erasure no longer runs."""
    progress = None
    progressed_at = time.monotonic()
    while receipt["status"] == "running":
        if receipt["progress"] != progress:
            progress = receipt["progress"]
            progressed_at = time.monotonic()
        elif time.monotonic() - progressed_at > _STUCK_SECONDS:
            raise Unavailable(
                "The erasure is recorded, but makes no progress. "
                f"`memwarden receipt show {receipt['id']}` goes on."
            )
        time.sleep(0.2)  # a failing erasure answers at once
        say("Erasing: step {step}, {swept} of {of} records searched.".format(**receipt["progress"]))
        receipt = operate("GET /v1/erasures/{id}", id=receipt["id"], wait=PROGRESS_SECONDS)
    return receipt


def preview_text(preview: Json) -> str:
    """What an erasure would do, and what it would leave."""
    if preview["status"] == "not_found":
        return "\n".join([NO_MATCH, *_words_left(preview), *_people_left(preview)])
    lines = [
        *_requests_ended(preview),
        "An erasure would do this:",
        _stores(preview),
        f"Mentions: {preview['mentions'].removeprefix('mentions ')}.",
    ]
    if not preview["subject_found"]:
        lines.append("No subject has that id, or none was given: only mentions would be erased.")
    if preview["identifiers"]:
        lines.append(f"Identifiers: {'; '.join(preview['identifiers'])}")
    kept = len(preview["kept"])
    if kept:
        lines.append(f"{kept} memories would be kept, and restricted, for a legal hold.")
    shared = preview["shared_with_others"]
    if shared:
        lines.append(f"{shared} of their memories are also about someone else, and are not spared.")
    if preview["matched"]:
        lines.append("These words would be cut. Check that none is another person:")
        lines.append(table_of(preview["matched"], ("memories", "value")))
    lines += preview["notices"]
    lines += _words_left(preview)
    if preview["suggested_identifiers"]:
        lines.append(
            "These values stand in their memories. "
            "Pass those that are the person's own as --identifier:"
        )
        lines.append(table_of(preview["suggested_identifiers"], ("type", "memories", "value")))
    lines += _people_left(preview)
    return "\n".join(lines)


def erasure_question(preview: Json) -> str:
    """What to ask after showing a preview."""
    if preview["subject_found"]:
        return "Erase this for good?"
    return "Erase only these mentions, for good?"


def _requests_ended(preview: Json) -> list[str]:
    requests = preview["open_requests"]
    if not requests:
        return []
    warning = "This person has other open requests, which the erasure closes:"
    if any(request["type"] == "access" for request in requests):
        warning = "This person also asked for access. Fulfil that first, or the erasure closes it:"
    return [warning, table_of(requests, ("id", "type", "reference", "received", "deadline"))]


def _words_left(preview: Json) -> list[str]:
    lines = []
    headings = {
        "close": "These spellings are close to a name",
        "ordinary": "These registered identifiers are ordinary words or places",
    }
    for name, heading in headings.items():
        if preview[name]:
            lines.append(f"{heading}, and stay. To cut one, pass it as --identifier:")
            lines.append(table_of(preview[name], ("memories", "value")))
    if preview["unmatched"]:
        lines.append(f"Matched nothing, so check the spelling: {'; '.join(preview['unmatched'])}")
    left = preview["namespaced"]["left"]
    if left:
        lines.append(f"These items have the id in their namespace, and stay: {', '.join(left)}")
    return lines


def _people_left(preview: Json) -> list[str]:
    lines = []
    if preview["people"]:
        lines.append("These people match, and are not erased. If one is meant, give their id:")
        lines.append(people_table(preview["people"]))
    if preview["twins"]:
        lines.append(twins_text(preview["twins"]))
    return lines


def receipt_text(receipt: Json) -> str:
    """A summary of a receipt."""
    lines = []
    if receipt.get("headline"):  # older receipts have none
        lines.append(receipt["headline"])
    lines.append(f"Erasure {receipt['id']}: {receipt['status']}.")
    lines.append(_stores(receipt))
    if receipt.get("reference"):
        lines.append(f"Reference: {receipt['reference']}")
    if receipt["kept"]:
        lines.append(f"Kept for a legal hold: {len(receipt['kept'])} memories.")
    if receipt["readers"]:
        lines.append(_readers_text(receipt["readers"]))
    for recipient in receipt.get("recipients", ()):
        lines.append(f"Message to {recipient['name']}: {recipient['status'].replace('_', ' ')}.")
    lines.append("Not done:")
    for statement in receipt["not_done"]:
        lines.append(f"  - {statement}")
    return "\n".join(lines)


def _readers_text(readers: list[Json]) -> str:
    names = ", ".join(reader["principal"] for reader in readers)
    return f"To be told: {names}."


def _stores(receipt: Json) -> str:
    rows = []
    for name, store in receipt["stores"].items():
        if store["count"]:
            rows.append((name, store["count"], store["method"]))
    if not rows and receipt["kept"]:
        return "No memories go until the legal hold is lifted."
    if not rows:
        return "No memories."
    return table(("STORE", "COUNT", "METHOD"), rows)


def export_text(found: Json) -> str:
    """A summary of an export."""
    if found["status"] == "not_found":
        return NO_MATCH
    mentions = "mentions not searched"
    if found["mentions_searched"]:
        mentions = f"{len(found['mentions'])} mentions"
    counts = f"{len(found['memories'])} memories, {mentions}."
    return "\n".join([counts, *found["notices"]])


def rectification_text(result: Json) -> str:
    """What a rectification changed, or would change."""
    if result["status"] == "not_found" and not result["changes"]:
        return (
            "No memory about this person has those words. `memwarden export` shows what they say."
        )
    corrected = ", ".join(result["corrected"]) or "no memories"
    if result["dry_run"]:
        lines = [f"To correct: {corrected}"]
    else:
        lines = [f"Corrected: {corrected}"]
    for change in result["changes"]:
        before = change["before"]
        if change["applied"]:
            lines.append(f"  {before}  ->  {change['after']}")
        else:
            lines.append(f"  Stays, unless you give the whole word or address as --wrong: {before}")
    for change in result["identifiers"]:
        lines.append(f"Registered identifier: {change['before']}  ->  {change['after']}")
    in_review = ", ".join(result["in_review"])
    if in_review:
        lines.append(f"Derived from those, so hidden until reviewed: {in_review}")
    if result["readers"]:
        lines.append(_readers_text(result["readers"]))
    return "\n".join(lines)
