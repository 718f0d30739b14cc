"""Get a memory by id, reveal a session's tokens, and redact text without storing it."""

from memwarden.gateway.actions.memories.requests import Get
from memwarden.gateway.actions.memories.showing import view_for
from memwarden.gateway.actions.memories.visibility import fetch, hide
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.fields import Name, Request, check_size
from memwarden.gateway.core.redacting import answer
from memwarden.gateway.core.registry import action
from memwarden.gateway.core.sealer import Opened
from memwarden.model import Json, Operation
from memwarden.redaction import tokens
from memwarden.stores import reading
from memwarden.stores.record import SealedRecord


class Redact(Request):
    text: str


class Reveal(Request):
    text: str
    session: Name
    subject: Name | None


@action("GET /v1/memories/{id}")
def get(access: Access, request: Get) -> Json:
    """One memory, now or as it stood at `as_of`."""
    opened = fetch(access, "read", request.id)
    access.entry.touched([opened.record])
    subject = (
        request.subject
        or access.caller.subject
        or next(iter(opened.record.content["subjects"]), None)
    )
    if request.subject is not None:
        access.require("read", about=request.subject)
    view = view_for(access, request.session, subject, reveal=request.reveal)
    view.newest[request.id] = opened.record.label
    if request.as_of is not None:
        row = reading.as_of(access.database, request.id, request.as_of)
        if not (earlier := readable_versions(access, "read", [row] if row else [])):
            hide(access, "read", "The memory has no readable version at that time.")
        opened = earlier[0]
    access.relies_on.add(opened.key_id)
    return view.show([opened])[0]


def readable_versions(
    access: Access, operation: Operation, rows: list[SealedRecord]
) -> list[Opened]:
    """Earlier versions of memories whose newest one the caller may see. Each must pass on its own label and expiry."""
    rows = [row for row in rows if row.expires_at is None or row.expires_at > access.now]
    rows = [row for row in rows if access.may(operation, row.label, row.handles)]
    closed = access.people.closed({handle for row in rows for handle in row.handles})
    opened = access.records.open([row for row in rows if closed.isdisjoint(row.handles)])
    return [one for one in opened if one.record.content["state"] != "review"]


@action("POST /v1/reveal")
def reveal(access: Access, request: Reveal) -> Json:
    """Put values in place of a session's tokens, such as in a model's final answer, as far as the policy allows."""
    if request.subject is not None:
        access.people.find(request.subject)
    access.require("reveal", about=request.subject)
    check_size(request.text, access.settings.max_text_bytes, "The text")
    view = view_for(access, request.session, request.subject, reveal=True)
    spellings: dict[str, str] = {}
    for token in set(tokens.TOKEN.findall(request.text)):
        for shown, current, value in view.session.places(token) if view.session else ():
            if value.spelling is not None and view.reveals(shown, value, current):
                spellings[token] = str(value.spelling)
                access.relies_on.add(shown.key_id)
                access.entry.touched([shown.record])
                break
    return {"text": tokens.TOKEN.sub(lambda match: spellings.get(match[1], match[0]), request.text)}


@action("POST /v1/redact", slow=True)
def redact(access: Access, request: Redact) -> Json:
    """Show what would be detected in a text. Nothing is stored."""
    access.require("write", "search", "manage", "erase")
    check_size(request.text, access.settings.max_text_bytes, "The text")
    return answer(request.text, access.models.detector.find([request.text], access.policy.pii)[0])
