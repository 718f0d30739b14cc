"""`request`: the register."""

import re
import sys

from memwarden.errors import Invalid
from memwarden.gateway.cli._files import add_read_flags, path_of, read_options
from memwarden.gateway.cli._officer import (
    PROGRESS_SECONDS,
    add_identifiers,
    add_person,
    export_text,
    follow,
    person_of,
    preview_text,
    receipt_text,
    rectification_text,
    table_of,
)
from memwarden.gateway.cli._support import (
    Arguments,
    Commands,
    Operate,
    WrongCall,
    as_json,
    confirm,
    operator,
    report,
    say,
)
from memwarden.model import Json

_TYPES = ("access", "rectification", "restriction", "erasure")  # in the order in which many are fulfilled
_SUMMARIES = {"access": export_text, "erasure": receipt_text}
_COLUMNS = ("id", "type", "who", "reference", "received", "deadline", "status")


def register(commands: Commands) -> None:
    group = commands.group("request", "The register of people's requests, and their deadlines.")
    parser = group.add("add", add)
    parser.add_argument("type", choices=_TYPES)
    add_person(parser)
    parser.add_argument("--received", metavar="DATE", help="such as 2026-03-25 (default: today)")
    parser.add_argument("--reference", metavar="TEXT", help="your own case number")
    parser = group.add("import", import_file, asks=True)
    parser.add_argument("file", metavar="FILE", help=".xlsx, CSV, JSON or JSON Lines; - for standard input")
    parser.add_argument("--fulfil", action="store_true", help="also fulfil them, except rectifications")
    parser.add_argument("--type", choices=_TYPES, help="of all rows, in a file without that column")
    add_read_flags(parser)
    parser = group.add("list", listing)
    parser.add_argument("--all", action="store_true", help="also the closed ones")
    due = parser.add_mutually_exclusive_group()
    due.add_argument("--due", type=int, metavar="DAYS", help="only those that are late, or due within this many days")
    due.add_argument("--late", action="store_const", const=-1, dest="due", help="only those that are late")
    extending, refusing = group.add("extend", extend), group.add("refuse", refuse)
    for parser in (extending, refusing):
        parser.add_argument("id", metavar="ID")
        parser.add_argument("--reason", required=True, metavar="TEXT")
    extending.add_argument("--months", type=int, choices=(1, 2), default=2)
    parser = group.add("fulfil", fulfil, asks=True)
    parser.add_argument("id", metavar="ID")
    add_identifiers(parser)
    parser.add_argument("--wrong", metavar="WORDS", help="for a rectification")
    parser.add_argument("--right", metavar="WORDS", help="for a rectification")
    parser.add_argument("--html", action="store_true", help="for an access request: print the export as a page")
    parser.add_argument("--nothing-held", action="store_true", help="close a request that matches nobody")


def add(arguments: Arguments) -> None:
    """Register a request. It is due in one calendar month."""
    fields = person_of(arguments) | {name: getattr(arguments, name) for name in ("type", "received", "reference")}
    with operator(arguments) as operate:
        request = operate("POST /v1/requests", **fields)
    report(arguments, request, lambda _: _table([request]))
    if not request["added"]:
        say("It was in the register already.")


def import_file(arguments: Arguments) -> int:
    """Register a file of requests: all of them, or none if a row is bad. Doing it twice adds nothing."""
    from memwarden.gateway.files import read_requests

    if arguments.file == "-" and arguments.fulfil and not arguments.yes:
        raise WrongCall("The requests take up standard input, so nothing can be asked. Pass --yes, or name a file.")
    rows = list(read_requests(path_of(arguments.file), read_options(arguments), say, arguments.type))
    if bad := [f"{row.place}: {row.error}" for row in rows if row.error]:
        raise Invalid("\n".join(["Nothing was registered. Correct these rows:", *bad]))
    if not rows:
        raise Invalid("The file holds no requests.")
    with operator(arguments) as operate:
        try:
            requests = operate("POST /v1/requests/batch", requests=[row.fields for row in rows])["requests"]
        except Invalid as error:
            raise Invalid(f"Nothing was registered. {_with_lines(str(error), [row.place for row in rows])}") from None
        added = sum(request["added"] for request in requests)
        say(f"{added} requests added; {len(requests) - added} were in the register already.")
        if not arguments.fulfil:
            report(arguments, {"requests": requests}, lambda _: _table(requests))
            return 0
        answers = _fulfil_all(arguments, operate, requests)
    print(as_json({"fulfilled": answers}))
    say(_table([answer["request"] for answer in answers]))
    for request, result in ((answer["request"], answer["result"]) for answer in answers):
        if request["type"] == "access":
            say(f"Export for {request['id']}: {export_text(result)}")
    if left := sum(one["type"] == "rectification" and one["status"] == "open" for one in requests):
        say(f"{left} rectifications need their correction: `memwarden request fulfil ID --wrong WORDS --right WORDS`.")
    return int(any(answer["result"]["status"] == "not_found" for answer in answers))


def listing(arguments: Arguments) -> None:
    """List the open requests, earliest deadline first."""
    with operator(arguments) as operate:
        found = operate("GET /v1/requests", all=arguments.all, due_within_days=arguments.due)
    report(arguments, found, lambda _: _table(found["requests"]))


def extend(arguments: Arguments) -> None:
    """Extend a request's deadline. Tell the person the reason."""
    with operator(arguments) as operate:
        fields = {"id": arguments.id, "reason": arguments.reason, "months": arguments.months}
        request = operate("POST /v1/requests/{id}/extend", **fields)
    report(arguments, request, lambda _: _table([request]))


def refuse(arguments: Arguments) -> None:
    """Close a request without doing it. Tell the person the reason."""
    with operator(arguments) as operate:
        request = operate("POST /v1/requests/{id}/refuse", id=arguments.id, reason=arguments.reason)
    report(arguments, request, lambda _: _table([request]))


def fulfil(arguments: Arguments) -> int:
    """Do what a request asks, and print the result as JSON: the receipt, the export, or what changed."""
    if (arguments.wrong is None) != (arguments.right is None):
        raise WrongCall("--wrong and --right go together.")
    correction = None if arguments.wrong is None else {"wrong": arguments.wrong, "right": arguments.right}
    fields = {"identifiers": arguments.identifier, "correction": correction, "nothing_held": arguments.nothing_held}
    with operator(arguments) as operate:
        if arguments.html:
            page = operate("POST /v1/requests/{id}/fulfil", id=arguments.id, format="html", **fields)
            sys.stdout.buffer.writelines(page.chunks)
            request = operate("GET /v1/requests/{id}", id=arguments.id)
            missed = request["status"] == "open"
        else:
            request = operate("GET /v1/requests/{id}", id=arguments.id)
            if request["status"] == "open" and not arguments.yes and not arguments.nothing_held:
                _ask_first(arguments, operate, request, correction)
            answer = _fulfil(operate, arguments.id, **fields)
            print(as_json(answer["result"]))
            request, missed = answer["request"], answer["result"]["status"] == "not_found"
            if request["status"] == "done" and (summary := _SUMMARIES.get(request["type"])):
                say(summary(answer["result"]))
    say(_table([request]))
    if missed:
        say("Nothing matched, so it stays open. If its spelling is right, close it with --nothing-held.")
    return int(missed)


def _ask_first(arguments: Arguments, operate: Operate, request: Json, correction: Json | None) -> None:
    if request["type"] == "erasure":
        say(_preview(operate, request, arguments.identifier or []))
        others = [one for one in operate("GET /v1/requests")["requests"] if one["type"] == "access"]
        if first := [one for one in others if _names(one) & _names(request)]:
            say(f"This person also asked for access. Fulfil that first, or the erasure closes it:\n{_table(first)}")
        confirm(arguments, "Erase this for good?")
    elif request["type"] == "rectification" and correction:
        preview = operate("POST /v1/rectifications", subject=request["subject"], dry_run=True, **correction)
        say(rectification_text(preview))
        confirm(arguments, "Correct these?")


def _preview(operate: Operate, request: Json, more: list[str]) -> str:
    fields = {"subject": request["subject"], "identifiers": [*request["identifiers"], *more]}
    return preview_text(operate("POST /v1/erasures", dry_run=True, **fields))


def _fulfil(operate: Operate, request_id: str, **fields: object) -> Json:
    return _ended(operate, operate("POST /v1/requests/{id}/fulfil", id=request_id, wait=0, **fields))


def _ended(operate: Operate, answer: Json) -> Json:
    if answer["result"]["status"] != "running":
        return answer
    receipt = follow(operate, operate("GET /v1/erasures/{id}", id=answer["result"]["id"], wait=PROGRESS_SECONDS))
    return {"request": operate("GET /v1/requests/{id}", id=answer["request"]["id"]), "result": receipt}


def _fulfil_all(arguments: Arguments, operate: Operate, requests: list[Json]) -> list[Json]:
    """Erasures go last, so that someone who also asked for access gets their export."""
    due = {one["id"]: one for one in requests if one["status"] == "open" and one["type"] != "rectification"}
    erasures = [one for one in due.values() if one["type"] == "erasure"]
    others = [one for one in due.values() if one["type"] != "erasure"]
    if erasures and not arguments.yes:
        for request in erasures:
            say(f"{_who(request)}: {_preview(operate, request, [])}")
        confirm(arguments, f"Erase these {len(erasures)} for good?")
    answers = [_fulfil(operate, one["id"]) for one in sorted(others, key=lambda one: _TYPES.index(one["type"]))]
    while erasures:
        begun, erasures = _begin_together(operate, erasures)
        answers += [_ended(operate, answer) for answer in begun]
    return answers


def _begin_together(operate: Operate, erasures: list[Json]) -> tuple[list[Json], list[Json]]:
    """Those that are begun share one sweep. A second request for a person waits, since the first may close it."""
    begun, later, named = [], [], set[str]()
    for request in erasures:
        if not named.isdisjoint(names := _names(request)):
            later.append(request)
        elif operate("GET /v1/requests/{id}", id=request["id"])["status"] == "open":
            begun.append(operate("POST /v1/requests/{id}/fulfil", id=request["id"], wait=0))
            named |= names
    return begun, later


def _names(request: Json) -> set[str]:
    return {name.casefold() for name in (request["subject"], *request["identifiers"]) if name}


def _with_lines(message: str, places: list[str]) -> str:
    return re.sub(r"requests\[(\d+)\]", lambda match: places[int(match[1])], message)


def _who(request: Json) -> str | None:
    return request["subject"] or "; ".join(request["identifiers"]) or None


def _table(requests: list[Json]) -> str:
    def status(request: Json) -> str:
        erasure = [f"erasure {request['erasure']['status']}"] if request["erasure"] else []
        return ", ".join([request["status"], *erasure, *["LATE"] * request["late"]])

    return table_of([one | {"who": _who(one), "status": status(one)} for one in requests], _COLUMNS)
