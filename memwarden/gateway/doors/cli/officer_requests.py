"""`request`: the register."""

import argparse
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain

from memwarden.errors import Conflict, Invalid
from memwarden.gateway.doors.cli._files import add_read_flags, path_of, read_options
from memwarden.gateway.doors.cli._officer import (
    add_handover,
    add_identifiers,
    add_person,
    erasure_question,
    export_text,
    person_of,
    preview_text,
    print_page,
    receipt_text,
    rectification_text,
)
from memwarden.gateway.doors.cli._people import add_mentions_only, unknown_among
from memwarden.gateway.doors.cli._requests import (
    TYPES,
    Batch,
    choose,
    fulfil_one,
    id_of,
    person_in,
    preview_of,
    request_table,
    who,
)
from memwarden.gateway.doors.cli._support import (
    Arguments,
    Commands,
    Operate,
    WrongCall,
    as_json,
    confirm,
    given,
    operator,
    report,
    say,
)
from memwarden.model import Json

_SUMMARIES = {"access": export_text, "erasure": receipt_text}
_FULFIL_FLAGS = ("subject", "mentions_only", "nothing_held", "others", "leave_out", "full_search")


def register(commands: Commands) -> None:
    """Add the commands."""
    group = commands.group("request", "The register of people's requests, and their deadlines.")

    parser = group.add("add", add)
    parser.add_argument("type", choices=TYPES)
    add_person(parser)
    parser.add_argument("--received", metavar="DATE", help="such as 2026-03-25 (default: today)")
    parser.add_argument("--reference", metavar="TEXT", help="your own case number")

    parser = group.add("import", import_file, asks=True)
    parser.add_argument(
        "file", metavar="FILE", help=".xlsx, CSV, JSON or JSON Lines; - for standard input"
    )
    parser.add_argument(
        "--fulfil", action="store_true", help="also fulfil them, except rectifications"
    )
    parser.add_argument("--type", choices=TYPES, help="of all rows, in a file without that column")
    add_read_flags(parser)

    parser = group.add("list", listing)
    parser.add_argument("--all", action="store_true", help="also the closed ones")
    due = parser.add_mutually_exclusive_group()
    due.add_argument(
        "--due",
        type=int,
        metavar="DAYS",
        help="only those that are late, or due within this many days",
    )
    due.add_argument(
        "--late", action="store_const", const=-1, dest="due", help="only those that are late"
    )

    parser = group.add("extend", extend)
    _add_id_and_reason(parser)
    parser.add_argument("--months", type=int, choices=(1, 2), default=2)

    _add_id_and_reason(group.add("refuse", refuse))
    _add_fulfil_flags(group.add("fulfil", fulfil, asks=True))


def _add_id_and_reason(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="its id, or your reference")
    parser.add_argument("--reason", required=True, metavar="TEXT")


def _add_fulfil_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="its id, or your reference")
    summary = "whose request it is, if it came without their id"
    parser.add_argument("--subject", type=given, metavar="SUBJECT", help=summary)
    add_identifiers(parser)
    add_mentions_only(parser)
    add_handover(parser)
    parser.add_argument("--wrong", metavar="WORDS", help="for a rectification")
    parser.add_argument("--right", metavar="WORDS", help="for a rectification")
    parser.add_argument(
        "--html", action="store_true", help="for an access request: print the export as a page"
    )
    parser.add_argument(
        "--nothing-held", action="store_true", help="close a request that matches nobody"
    )


def add(arguments: Arguments) -> None:
    """Register a request. It is due in one calendar month."""
    person = person_of(arguments)
    with operator(arguments) as operate:
        request = operate(
            "POST /v1/requests",
            type=arguments.type,
            received=arguments.received,
            reference=arguments.reference,
            **person,
        )
    report(arguments, request, request_table([request]))
    if not request["added"]:
        say("It was in the register already.")


def import_file(arguments: Arguments) -> int:
    """Register a file of requests: all of them, or none if a row is bad.
    Doing it twice adds nothing.
    """
    from memwarden.gateway.doors.cli.files import read_requests

    if arguments.file == "-" and arguments.fulfil and not arguments.yes:
        raise WrongCall(
            "The requests take up standard input, so nothing can be asked. "
            "Pass --yes, or name a file."
        )
    path = path_of(arguments.file)
    rows = list(read_requests(path, read_options(arguments), say, arguments.type))
    faults = [f"{row.place}: {row.error}" for row in rows if row.error]
    if faults:
        raise Invalid("\n".join(["Nothing was registered. Correct these rows:", *faults]))
    if not rows:
        raise Invalid("The file holds no requests.")
    with operator(arguments) as operate:
        places = [row.place for row in rows]
        try:
            answer = operate("POST /v1/requests/batch", requests=[row.fields for row in rows])
        except (Invalid, Conflict) as error:
            raise Invalid(f"Nothing was registered. {_with_lines(str(error), places)}") from None
        requests = answer["requests"]
        added = sum(request["added"] for request in requests)
        say(f"{added} requests added; {len(requests) - added} were in the register already.")
        _report_unknown(operate, requests, places)
        if arguments.fulfil:
            return _fulfil_all(arguments, operate, requests)
    report(arguments, {"requests": requests}, request_table(requests))
    return 0


def _report_unknown(operate: Operate, requests: list[Json], places: list[str]) -> None:
    """A typing mistake or a wrong encoding shows as an identifier that nobody has."""
    named = {}
    for place, request in zip(places, requests, strict=True):
        if request["status"] == "open":
            named[place, request["id"]] = [request["subject"] or "", *request["identifiers"]]
    unknown = unknown_among(operate, chain.from_iterable(named.values()))
    for (place, _), identifiers in named.items():
        missed = [one for one in identifiers if one in unknown]
        if missed:
            say(f"{place}: matched no known person, so check the spelling: {'; '.join(missed)}")


def _fulfil_all(arguments: Arguments, operate: Operate, requests: list[Json]) -> int:
    batch = Batch(arguments, operate, requests)
    answers = batch.fulfil()
    left_open = [{"id": key, "cause": cause} for key, cause in batch.left_open.items()]
    print(as_json({"fulfilled": answers, "left_open": left_open}))
    if answers:
        say(request_table([answer["request"] for answer in answers]))
    for answer in answers:
        request = answer["request"]
        result = answer["result"]
        if request["type"] == "access":
            say(f"Export for {request['id']}: {export_text(result)}")
        elif request["type"] == "erasure":
            say(f"Erasure for {request['id']}: {result['headline']}")
    by_id = {request["id"]: request for request in requests}
    for key, cause in batch.left_open.items():
        say(f"Request {key} ({by_id[key]['reference'] or who(by_id[key])}) stays open. {cause}")
    if left_open:
        say("For each of those, run `memwarden request fulfil ID --subject SUBJECT`.")
    left = sum(one["type"] == "rectification" and one["status"] == "open" for one in requests)
    if left:
        command = "memwarden request fulfil ID --wrong WORDS --right WORDS"
        say(f"{left} rectifications need their correction: `{command}`.")
    missed = any(answer["result"]["status"] == "not_found" for answer in answers)
    return int(missed or bool(left_open))


def listing(arguments: Arguments) -> None:
    """List the open requests, earliest deadline first."""
    with operator(arguments) as operate:
        found = operate("GET /v1/requests", all=arguments.all, due_within_days=arguments.due)
    report(arguments, found, request_table(found["requests"]))


def extend(arguments: Arguments) -> None:
    """Extend a request's deadline. Tell the person the reason."""
    with operator(arguments) as operate:
        fields = {"reason": arguments.reason, "months": arguments.months}
        request = operate(
            "POST /v1/requests/{id}/extend", id=id_of(operate, arguments.id), **fields
        )
    report(arguments, request, request_table([request]))


def refuse(arguments: Arguments) -> None:
    """Close a request without doing it. Tell the person the reason."""
    with operator(arguments) as operate:
        request = operate(
            "POST /v1/requests/{id}/refuse",
            id=id_of(operate, arguments.id),
            reason=arguments.reason,
        )
    report(arguments, request, request_table([request]))


def fulfil(arguments: Arguments) -> int:
    """Do what a request asks, and print the receipt, the export or the changes as JSON."""
    if (arguments.wrong is None) != (arguments.right is None):
        raise WrongCall("--wrong and --right go together.")
    fields = {name: getattr(arguments, name) for name in _FULFIL_FLAGS}
    fields["identifiers"] = arguments.identifier
    if arguments.wrong is not None:
        fields["correction"] = {"wrong": arguments.wrong, "right": arguments.right}
    with operator(arguments) as operate, _naming_the_flag():
        request_id = id_of(operate, arguments.id)
        request = operate("GET /v1/requests/{id}", id=request_id)
        if request["status"] == "open" and not arguments.nothing_held:
            fields = choose(arguments, operate, request, fields)
            if not arguments.yes and not arguments.html:
                _ask_first(arguments, operate, request, fields)
        if arguments.html:
            route = "POST /v1/requests/{id}/fulfil"
            print_page(operate(route, id=request_id, format="html", **fields))
            request = operate("GET /v1/requests/{id}", id=request_id)
            missed = request["status"] == "open"
        else:
            answer = fulfil_one(operate, request_id, **fields)
            request = answer["request"]
            _print_result(arguments, request, answer["result"])
            missed = answer["result"]["status"] == "not_found"
    say(request_table([request]))
    if missed:
        say(
            "Nothing matched, so it stays open. "
            "If its spelling is right, close it with --nothing-held."
        )
    return int(missed)


def _print_result(arguments: Arguments, request: Json, result: Json) -> None:
    print(as_json(result))
    summarise = _SUMMARIES.get(request["type"])
    if summarise and request["status"] == "done" and not arguments.nothing_held:
        say(summarise(result))
    if request["type"] == "restriction":
        for notice in result.get("notices", ()):
            say(notice)


@contextmanager
def _naming_the_flag() -> Iterator[None]:
    try:
        yield
    except Conflict as refusal:
        raise Conflict(str(refusal).replace("as the subject", "with --subject")) from None


def _ask_first(arguments: Arguments, operate: Operate, request: Json, fields: Json) -> None:
    subject = person_in(request, fields)["subject"]
    if request["type"] == "erasure":
        preview = preview_of(operate, request, fields)
        say(preview_text(preview))
        confirm(arguments, erasure_question(preview))
    elif request["type"] == "rectification" and subject and "correction" in fields:
        route = "POST /v1/rectifications"
        preview = operate(route, subject=subject, dry_run=True, **fields["correction"])
        say(rectification_text(preview))
        confirm(arguments, "Correct these?")


def _with_lines(message: str, places: list[str]) -> str:
    return re.sub(r"requests\[(\d+)\]", lambda match: places[int(match[1])], message)
