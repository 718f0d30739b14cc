"""Redact and reveal text or any JSON."""

from typing import Any, Self

import orjson
from pydantic import model_validator

from memwarden.errors import Invalid
from memwarden.gateway.actions.memories.conversation.finding import Said, find_values
from memwarden.gateway.actions.memories.conversation.redacting import (
    Named,
    Redactor,
    check_sizes,
    with_tokens,
)
from memwarden.gateway.actions.memories.conversation.revealing import Revealer
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.fields import Name, Request, check_size
from memwarden.gateway.core.redacting import answer
from memwarden.gateway.core.registry import action
from memwarden.model import Json
from memwarden.redaction import canonical, tokens


class _TextOrValue(Request):
    text: str | None = None
    value: Any = None
    """Any JSON, in place of `text`. The answer then has `value`."""
    subject: Name | None = None
    """Whom the session is about, or null for nobody. A bound credential needs none."""

    @model_validator(mode="after")
    def _has_one(self) -> Self:
        if (self.text is None) != ("value" in self.model_fields_set):
            raise ValueError("Give either `text` or `value`")
        return self


class Redact(_TextOrValue):
    """What a model is about to read, or a text to try the detector on."""

    session: Name | None = None
    """Number the tokens as this conversation does, and keep their values for it."""


class Reveal(_TextOrValue):
    """What has tokens, and the session that gave them."""

    session: Name
    strict: bool = False
    """Refuse, in place of an answer with anything `unresolved`."""


@action("POST /v1/redact", slow=True)
def redact(access: Access, request: Redact) -> Json:
    """Put tokens in place of personal data.

    With a `session`, the values are kept for a reveal. Without one nothing is stored, and the
    tokens must never be revealed: in a session, the same names stand for other values.
    """
    if request.session is not None:
        return _redact_in_session(access, request, request.session)
    if request.subject is not None:
        raise Invalid("`subject` says whose `session` it is. Give both, or neither.")
    access.require("write", "search", "manage", "erase")
    if request.text is None:
        return {"value": _redact_alone(access, request.value)}
    check_size(request.text, access.settings.max_text_bytes, "The text")
    (spans,) = access.models.detector.find([request.text], access.policy.pii)
    return answer(request.text, spans)


@action("POST /v1/reveal")
def reveal(access: Access, request: Reveal) -> Json:
    """Put values in place of a session's tokens, as far as the policy allows.

    Use it on a model's answer or a tool's arguments. `unresolved` lists the tokens that stay.
    """
    revealer = Revealer(access, _subject_of(access, request), request.session)
    limit = access.settings.max_text_bytes
    if request.text is None:
        check_size(orjson.dumps(request.value).decode(), limit, "The value")
        revealed = {"value": tokens.map_strings(request.value, revealer.fill)}
    else:
        check_size(request.text, limit, "The text")
        revealed = {"text": str(revealer.fill(request.text))}
    if request.strict:
        revealer.require_all()
    return revealed | {"unresolved": revealer.unresolved}


def _subject_of(access: Access, request: _TextOrValue) -> str | None:
    if "subject" in request.model_fields_set:
        return request.subject
    if access.caller.subject is None:
        raise Invalid("`subject` is required: whom the `session` is about, or null for nobody.")
    return access.caller.subject


def _redact_in_session(access: Access, request: Redact, session: str) -> Json:
    redactor = Redactor(access, _subject_of(access, request), session)
    if request.text is None:
        items = iter(redactor.redact(_strings_of(request.value)).items)
        return {"value": tokens.map_strings(request.value, lambda _: next(items))}
    redacted = redactor.redact([Said(request.text)])
    spans = []
    for start, end, token, _ in redacted.findings[0]:
        spans.append({"start": start, "end": end, "type": tokens.type_of(token)})
    return {"text": redacted.items[0], "spans": spans}


def _redact_alone(access: Access, value: Any) -> Any:
    strings = _strings_of(value)
    check_sizes(access, strings)
    numbering = tokens.Numbering()
    for said in strings:
        numbering.skip_typed(str(said.item))
    items = []
    for said, findings in zip(strings, find_values(access, strings, ()), strict=True):
        named = []
        for start, end, kind, is_json_number in findings:
            token = numbering.name(kind, canonical(kind, str(said.item)[start:end]))
            named.append(Named(start, end, token, is_json_number))
        items.append(with_tokens(said, named))
    in_order = iter(items)
    return tokens.map_strings(value, lambda _: next(in_order))


def _strings_of(value: Any) -> list[Said]:
    return [Said(*string) for string in tokens.strings(value)]
