"""Get a memory by id, reveal a session's tokens, and redact text without storing it."""

from memwarden.gateway.actions.memories.requests import Get, Shown
from memwarden.gateway.actions.memories.showing import View, first_subject, view_for
from memwarden.gateway.actions.memories.visibility import fetch, hide, readable_versions
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.fields import Name, Request, check_size
from memwarden.gateway.core.redacting import answer
from memwarden.gateway.core.registry import action
from memwarden.model import Json
from memwarden.redaction import tokens
from memwarden.stores import reading
from memwarden.stores.record import Record


class Redact(Request):
    """A text to try the detector on."""

    text: str


class Reveal(Request):
    """A text with tokens, and the session that gave them."""

    text: str
    session: Name
    subject: Name | None


@action("GET /v1/memories/{id}")
def get(access: Access, request: Get) -> Json:
    """One memory, now or as it stood at `as_of`."""
    opened = fetch(access, "read", request.id)
    access.entry.touched([opened.record])
    view = view_of_versions(access, request, request.subject, opened.record)
    if request.as_of is not None:
        row = reading.as_of(access.database, request.id, request.as_of)
        earlier = readable_versions(access, "read", [row])
        if not earlier:
            hide(access, "read", "The memory has no readable version at that time.")
        opened = earlier[0]
    access.relies_on.add(opened.key_id)
    return view.show([opened])[0]


@action("POST /v1/reveal")
def reveal(access: Access, request: Reveal) -> Json:
    """Put values in place of a session's tokens, as far as the policy allows.

    Use it on a model's final answer, for example.
    """
    if request.subject is not None:
        access.people.find(request.subject)  # so that a refusal's audit entry names them too
    access.require("reveal", about=request.subject)
    check_size(request.text, access.settings.max_text_bytes, "The text")
    view = view_for(access, request.session, request.subject, reveal=True)
    spellings = {}
    for token in set(tokens.TOKEN.findall(request.text)):
        spelling = _reveal_token(access, view, token)
        if spelling is not None:
            spellings[token] = spelling
    return {"text": tokens.TOKEN.sub(lambda match: spellings.get(match[1], match[0]), request.text)}


@action("POST /v1/redact", slow=True)
def redact(access: Access, request: Redact) -> Json:
    """Show what would be detected in a text. Nothing is stored."""
    access.require("write", "search", "manage", "erase")
    check_size(request.text, access.settings.max_text_bytes, "The text")
    (spans,) = access.models.detector.find([request.text], access.policy.pii)
    return answer(request.text, spans)


def view_of_versions(
    access: Access, request: Shown, subject_id: str | None, newest: Record
) -> View:
    """The view for any version of a fetched memory. `subject_id` says whose session it is."""
    if subject_id is not None:
        access.require("read", about=subject_id)
    subject_id = subject_id or access.caller.subject or first_subject(newest)
    view = view_for(access, request.session, subject_id, reveal=request.reveal)
    view.newest[newest.id] = newest.label
    return view


def _reveal_token(access: Access, view: View, token: str) -> str | None:
    if view.session is None:
        return None
    for shown, current, value in view.session.places(token):
        if value.spelling is not None and view.reveals(shown, value, current):
            access.relies_on.add(shown.key_id)
            access.entry.touched([shown.record])
            return str(value.spelling)
    return None
