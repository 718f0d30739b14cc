"""Fulfilling requests, one or a whole file, and showing them."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from memwarden.errors import Conflict, NotFound
from memwarden.gateway.doors.cli._officer import PROGRESS_SECONDS, follow, preview_text, table_of
from memwarden.gateway.doors.cli._people import may_miss_own_memories, offer
from memwarden.gateway.doors.cli._support import Arguments, Operate, confirm, say, with_flags
from memwarden.model import Json

TYPES = ("access", "rectification", "restriction", "erasure")  # many are fulfilled in this order
_ID = re.compile(r"[0-9a-f]{32}")
_COLUMNS = ("id", "type", "who", "reference", "received", "deadline", "status")


def id_of(operate: Operate, typed: str) -> str:
    """The id of the request that has this id or reference. An open one goes before closed ones."""
    typed = typed.strip()
    if _ID.fullmatch(typed):
        with suppress(NotFound):
            return str(operate("GET /v1/requests/{id}", id=typed)["id"])
    found = []
    for request in operate("GET /v1/requests", all=True)["requests"]:
        if (request["reference"] or "").strip().casefold() == typed.casefold() and typed:
            found.append(request)
    if not found:
        raise NotFound("No request has that id or reference. `memwarden request list` shows them.")
    still_open = [request for request in found if request["status"] == "open"]
    if len(still_open) > 1:
        listed = ", ".join(f"{request['id']} ({request['type']})" for request in still_open)
        raise Conflict(f"Several open requests have that reference. Give one's id: {listed}.")
    return str((still_open or found)[0]["id"])


def choose(arguments: Arguments, operate: Operate, request: Json, given: Json) -> Json:
    """The fields of a fulfilment that say who is meant: `given`, and the officer's choice."""
    person = person_in(request, given)
    otherwise = ""
    if request["type"] in ("rectification", "restriction"):
        otherwise = "none of them"
    chosen = offer(arguments, operate, person, otherwise)
    if chosen["subject"] == person["subject"]:
        return given | {"mentions_only": chosen["mentions_only"]}
    added = chosen["identifiers"][len(request["identifiers"]) :]
    return given | {"subject": chosen["subject"], "identifiers": added}


def person_in(request: Json, given: Json) -> Json:
    """Whom a request is about, with what the officer has added to it."""
    return {
        "subject": given.get("subject") or request["subject"],
        "identifiers": [*request["identifiers"], *(given.get("identifiers") or [])],
        "mentions_only": given.get("mentions_only"),
    }


def preview_of(operate: Operate, request: Json, given: Json) -> Json:
    """What this request's erasure would do. It is not among the other requests that it ends."""
    preview: Json = operate("POST /v1/erasures", dry_run=True, **person_in(request, given))
    others = [one for one in preview["open_requests"] if one["id"] != request["id"]]
    return preview | {"open_requests": others}


def fulfil_one(operate: Operate, request_id: str, **fields: object) -> Json:
    """Fulfil a request, and wait for its erasure."""
    answer = operate("POST /v1/requests/{id}/fulfil", id=request_id, wait=0, **fields)
    return _wait_for_erasure(operate, answer)


def _wait_for_erasure(operate: Operate, answer: Json) -> Json:
    if answer["result"]["status"] != "running":
        return answer
    receipt = operate("GET /v1/erasures/{id}", id=answer["result"]["id"], wait=PROGRESS_SECONDS)
    receipt = follow(operate, receipt)
    request = operate("GET /v1/requests/{id}", id=answer["request"]["id"])
    return {"request": request, "result": receipt}


class Batch:
    """Fulfils many requests. One whose person is in doubt stays open, and the others go on."""

    def __init__(self, arguments: Arguments, operate: Operate, requests: list[Json]) -> None:
        self._arguments = arguments
        self._operate = operate
        self._due = {}
        for request in sorted(requests, key=lambda one: TYPES.index(one["type"])):
            if request["status"] == "open" and request["type"] != "rectification":
                self._due[request["id"]] = request
        self._given: dict[str, Json] = {}
        self.left_open: dict[str, str] = {}  # the cause, by the request's id

    def fulfil(self) -> list[Json]:
        """Erasures go last, so that someone who also asked for access gets their export."""
        for request in self._due.values():
            with self._or_leave_open(request):
                given = choose(self._arguments, self._operate, request, {})
                if may_miss_own_memories(self._operate, person_in(request, given)):
                    say(
                        f"Request {request['reference'] or request['id']} reaches only mentions. "
                        "They stand in the memories of a subject who may be the person: "
                        "check with `memwarden find`."
                    )
                self._given[request["id"]] = given
        if not self._arguments.yes:
            self._ask_first()
        answers = []
        for request in self._waiting("access", "restriction"):
            with self._or_leave_open(request):
                given = self._given[request["id"]]
                answers.append(fulfil_one(self._operate, request["id"], **given))
        self._spare_unanswered_access()
        erasures = self._waiting("erasure")
        while erasures:
            begun, erasures = self._begin_together(erasures)
            answers += [_wait_for_erasure(self._operate, answer) for answer in begun]
        return answers

    def _waiting(self, *types: str) -> list[Json]:
        waiting = []
        for request in self._due.values():
            if request["type"] in types and request["id"] not in self.left_open:
                waiting.append(request)
        return waiting

    @contextmanager
    def _or_leave_open(self, request: Json) -> Iterator[None]:
        try:
            yield
        except Conflict as refusal:
            self.left_open[request["id"]] = with_flags(str(refusal))

    def _preview(self, request: Json) -> Json:
        preview = preview_of(self._operate, request, self._given[request["id"]])
        answered_first = {one["id"] for one in self._waiting("access", "restriction")}
        ended = [one for one in preview["open_requests"] if one["id"] not in answered_first]
        return preview | {"open_requests": ended}

    def _ask_first(self) -> None:
        for request in self._waiting("erasure"):
            with self._or_leave_open(request):
                say(f"{who(request)}: {preview_text(self._preview(request))}")
        count = len(self._waiting("erasure"))
        if count:
            confirm(self._arguments, f"Erase these {count} for good?")

    def _spare_unanswered_access(self) -> None:
        """Leave open each erasure that would end an access request which was left open."""
        unanswered = {key for key in self.left_open if self._due[key]["type"] == "access"}
        if not unanswered:
            return
        for request in self._waiting("erasure"):
            with self._or_leave_open(request):
                if any(one["id"] in unanswered for one in self._preview(request)["open_requests"]):
                    raise Conflict("This person also asked for access. Fulfil that first.")

    def _begin_together(self, erasures: list[Json]) -> tuple[list[Json], list[Json]]:
        """Those begun share one sweep. A person's second request waits: the first may close it."""
        begun = []
        later = []
        named: set[str] = set()
        for request in erasures:
            key = request["id"]
            given = self._given[key]
            names = _names(person_in(request, given))
            if not named.isdisjoint(names):
                later.append(request)
            elif self._operate("GET /v1/requests/{id}", id=key)["status"] == "open":
                with self._or_leave_open(request):
                    route = "POST /v1/requests/{id}/fulfil"
                    begun.append(self._operate(route, id=key, wait=0, **given))
                    named |= names
        return begun, later


def _names(person: Json) -> set[str]:
    return {name.casefold() for name in (person["subject"], *person["identifiers"]) if name}


def who(request: Json) -> str | None:
    """The id, or else the identifiers."""
    return request["subject"] or "; ".join(request["identifiers"]) or None


def request_table(requests: list[Json]) -> str:
    """Requests as the register lists them."""
    rows = [one | {"who": who(one), "status": _status(one)} for one in requests]
    return table_of(rows, _COLUMNS)


def _status(request: Json) -> str:
    parts = [request["status"]]
    erasure = request["erasure"]
    if erasure:
        parts.append(f"erasure {erasure['status']}")
        if erasure.get("subject_found") is False and erasure["status"] != "not_found":
            parts.append("mentions only")
    if request["late"]:
        parts.append("LATE")
    return ", ".join(parts)
