"""The accesses behind one call through the proxy. Each is decided and audited by itself.

recall (if asked) > redact > the model > reveal (for a token that the caller did not send)
> store (if asked)
"""

from typing import Any

import orjson

from memwarden.errors import Invalid
from memwarden.gateway.actions.memories.context.building import Context, context
from memwarden.gateway.actions.memories.conversation import chat_request
from memwarden.gateway.actions.memories.conversation.finding import Said
from memwarden.gateway.actions.memories.conversation.redacting import Redactor, admit
from memwarden.gateway.actions.memories.conversation.revealing import Revealer
from memwarden.gateway.actions.memories.requests import Write
from memwarden.gateway.actions.memories.search import MAX_QUERY_BYTES
from memwarden.gateway.actions.memories.write import Writer
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.fields import Name, Request
from memwarden.gateway.core.registry import proxy_step
from memwarden.keyvault import Subject
from memwarden.model import Json, Label, Source
from memwarden.policies import MEMORY, OPTED_OUT
from memwarden.redaction import KnownValues, tokens

_REVEALED_KEPT = 50
_RECALLED_OF_A_KIND = 20
_SOURCES: dict[str, Source] = {"user": "user", "assistant": "model_summary"}


class Chat(Request):
    """A Chat Completions request, with what its headers say."""

    subject: Name | None
    session: Name | None
    body: Json


class Outgoing(Chat):
    """A request that is about to leave for the model."""

    recalled: str
    will_store: bool


class Answered(Chat):
    """A request, and the text of the model's reply, with its tokens."""

    reply: str
    hidden: dict[str, str]  # by token, the values that the request's redaction found


class Tokens(Request):
    """Tokens of a reply whose values the caller did not send."""

    subject: Name
    session: Name
    tokens: list[str]


@proxy_step("proxy: models", is_rate_limited=True)
def proxy_models(access: Access, request: Request) -> None:
    """Whoever may talk to the models may list them."""
    access.require("write")


@proxy_step("proxy: recall", is_rate_limited=True)
def proxy_recall(access: Access, request: Chat) -> str:
    """The memories that bear on the user's latest message, as a block for the prompt."""
    subject_id = _subject_of(access, request)
    access.people.find(subject_id)
    access.require("search", about=subject_id)
    messages = chat_request.check_messages(request.body)
    question = chat_request.text_of(chat_request.last_user_message(messages) or {})
    if not question.strip():
        return ""
    subject, _ = admit(access, subject_id)
    wanted = Context(
        subject=subject_id,
        session=_session_of(request, subject),
        query=question.encode()[-MAX_QUERY_BYTES:].decode(errors="ignore"),
        token_budget=access.settings.proxy_recall_tokens,
        route="all",
        limit=min(_RECALLED_OF_A_KIND, access.settings.max_results),
    )
    block: str = context(access, wanted)["text"]
    access.entry.facts |= {"for_model": _upstream(access)}
    return block


@proxy_step("proxy: redact", is_rate_limited=True)
def proxy_redact(access: Access, request: Outgoing) -> Json:
    """The request as the model gets it, and what the proxy needs to read the reply."""
    subject_id = _subject_of(access, request)
    chat_request.check_messages(request.body)
    strings: list[Said] = []

    def collect(said: Said) -> str | int:
        strings.append(said)
        return said.item

    passes = access.settings.proxy_pass_uninspected
    chat_request.ChatMapper(collect, pass_uninspected=passes).request(request.body)
    if request.will_store and not _has_opted_out(access, subject_id):
        # refuse now, and not once the model has answered
        access.people.find(subject_id)
        for source in _SOURCES.values():
            access.require_on("write", _turn_label(access, source), about=[subject_id])

    subject, _ = admit(access, subject_id)
    session_name = _session_of(request, subject)
    redacted = Redactor(access, subject_id, session_name).redact(strings, recalled=request.recalled)
    items = iter(redacted.items)
    mapper = chat_request.ChatMapper(lambda _: next(items), pass_uninspected=passes)
    body = mapper.request(request.body)
    question = chat_request.last_user_message(body["messages"])
    if request.recalled and question is not None:
        chat_request.put_first(str(next(items)), question)

    access.entry.facts |= {"sent_to_model": _upstream(access)}
    return {
        "body": body,
        "subject": subject_id,
        "session": session_name,
        "values": redacted.values,
        "types": set(access.policy.pii),
        "typed": redacted.typed,
        "is_given": redacted.session.numbering.is_given,
        "typed_late": redacted.session.typed_late,
    }


@proxy_step("proxy: reveal")
def proxy_reveal(access: Access, request: Tokens) -> Json:
    """`values` by token, and for each of the other tokens, in `reasons`, why it has none."""
    revealer = Revealer(access, request.subject, request.session)
    values = {}
    for token in request.tokens:
        value = revealer.value_of(token)
        if value is not None:
            values[token] = str(value)
    # The reply comes back as history, where the detector alone might miss these.
    session = revealer.session
    if values:
        earlier = [token for token in session.revealed if token not in values]
        session.revealed = [*earlier[-_REVEALED_KEPT:], *values]
        session.save()
    reasons = {left["token"]: left["reason"] for left in revealer.unresolved}
    return {"values": values, "reasons": reasons}


@proxy_step("proxy: store")
def proxy_store(access: Access, request: Answered) -> str | None:
    """Store what the user has said since the model last spoke, and the reply, as episodes.

    A turn's idempotency key covers the conversation up to it, so a retry stores nothing twice.
    A person who has opted out of memory still gets their reply: this returns why it was not stored.
    """
    subject_id = _subject_of(access, request)
    access.people.find(subject_id)
    access.require("write", about=subject_id)
    subject, _ = admit(access, subject_id)
    assert subject is not None  # noqa: S101 - it has an id
    if _has_opted_out(access, subject_id):
        return OPTED_OUT.reason
    session = _session_of(request, subject)
    turns = [message for message in request.body["messages"] if message["role"] in _SOURCES]
    first_new = len(turns)
    while first_new and turns[first_new - 1]["role"] == "user":
        first_new -= 1
    turns.append({"role": "assistant", "content": request.reply})

    writes = []
    for position in range(first_new, len(turns)):
        role = turns[position]["role"]
        text = chat_request.text_of(turns[position])
        if text.strip():
            so_far = orjson.dumps([session, turns[: position + 1]])
            write = Write(
                text=text,
                subjects=[subject_id],
                source=_SOURCES[role],
                role=role,
                session=session,
                resolve_tokens=role == "assistant",
                idempotency_key=subject.digest("turn", so_far),
            )
            writes.append(write)
    if writes:
        Writer(access, writes, [_hidden_in(writes, request.hidden)]).write()
    return None


def _hidden_in(writes: list[Write], hidden: dict[str, str]) -> KnownValues:
    """Only the history may have given a value away, and a turn is stored without it."""
    texts = "\n".join(write.text or "" for write in writes)
    known = KnownValues()
    for token, spelling in hidden.items():
        if spelling in texts:
            known.add(spelling, tokens.type_of(token))
    return known


def _has_opted_out(access: Access, subject_id: str) -> bool:
    return MEMORY in access.closed_purposes(about=[subject_id])


def _subject_of(access: Access, request: Chat) -> str:
    subject_id = request.subject or access.caller.subject
    if subject_id is None:
        raise Invalid(
            "Say whom this conversation is about, in the header `Memwarden-Subject`. "
            "Without it, no erasure could reach what the proxy keeps."
        )
    return subject_id


def _session_of(request: Chat, subject: Subject | None) -> str:
    """Without a header, a conversation is known by the user's first message."""
    if request.session is not None:
        return request.session
    assert subject is not None  # noqa: S101 - the proxy always has one
    opening: Any = None
    for message in request.body["messages"]:
        if message["role"] == "user":
            opening = chat_request.text_of(message)
            break
    return "chat-" + subject.digest("opening", orjson.dumps(opening))[:16]


def _turn_label(access: Access, source: Source) -> Label:
    owner = access.caller.principal.name
    return Label(
        scope="private",
        classification="internal",
        kind="episodic",
        source=source,
        owner=owner,
        team=None,
    )


def _upstream(access: Access) -> str:
    """The host, which the settings name.

    The model's name is the caller's text, so it is left out.
    """
    return (access.settings.proxy_url or "//").split("/")[2]
