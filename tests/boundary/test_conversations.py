import asyncio
import json

import pytest

from memwarden import AsyncClient
from memwarden.errors import Conflict, Denied, Invalid, TooLarge
from memwarden.gateway.core.sealer import RecordSealer
from tests.support.gateway import files_holding

IBAN = "DE89 3704 0044 0532 0130 00"


@pytest.fixture
def where(subject):
    return {"subject": subject, "session": "chat"}


@pytest.fixture
def chat(gateway, where):
    return gateway.support.conversation(**where)


def test_redaction_takes_the_sessions_numbers(gateway, subject, where, chat):
    shown = gateway.support.remember("Mail sarah@example.com", subjects=[subject], session="chat")
    assert shown.text == "Mail {{EMAIL_1}}"
    text = "Send it to tom@example.org, not SARAH@example.com"
    answer = gateway.support.call("POST /v1/redact", text=text, **where)
    assert answer["text"] == "Send it to {{EMAIL_2}}, not {{EMAIL_1}}"
    assert answer["spans"][0] == {"start": 11, "end": 26, "type": "EMAIL"}
    assert chat.reveal(answer["text"]) == text
    later = gateway.support.remember("Ask tom@example.org", subjects=[subject], session="chat")
    assert later.text == "Ask {{EMAIL_2}}"
    assert len(gateway.support.list_memories(subject=subject).memories) == 2


def test_any_json_goes_there_and_back(gateway, chat):
    value = {"to": ["ana@example.com"], "phone": 5551234567, "bo@example.com": None, "count": 3}
    redacted = {"to": ["{{EMAIL_1}}"], "phone": "{{PHONE_1}}", "{{EMAIL_2}}": None, "count": 3}
    assert chat.redact(value) == redacted
    assert chat.reveal(redacted) == value
    assert json.loads(chat.redact(json.dumps(value))) == redacted
    assert gateway.agent.call("POST /v1/redact", value=value) == {"value": redacted}


def test_each_unresolved_token_comes_with_its_reason(gateway, where, chat):
    text = chat.redact(f"Pay {IBAN}, mail ana@example.com") + " {{PHONE_7}} {x_1}"
    assert gateway.support.call("POST /v1/reveal", text=text, **where) == {
        "text": "Pay {{IBAN_1}}, mail ana@example.com {{PHONE_7}} {x_1}",
        "unresolved": [
            {"token": "{{IBAN_1}}", "reason": "denied"},
            {"token": "{{PHONE_7}}", "reason": "unknown"},
        ],
    }
    with pytest.raises(Denied, match="IBAN_1"):
        chat.reveal({"iban": "{{IBAN_1}}"})
    with pytest.raises(Invalid, match="PHONE_7"):
        list(chat.stream(["{{PHO", "NE_7}}"]))
    assert chat.reveal("{phone_7}", strict=False) == "{phone_7}"
    assert chat.unresolved == [{"token": "{{PHONE_7}}", "reason": "unknown"}]


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ('{"first_name": "Jos\\u00e9"}', "José"),
        ("https://shop.example/?to=t%40example.com", "t@example.com"),
        ("<p>Please call Mr. Sean O&#39;Leary today</p>", "Sean O'Leary"),
    ],
)
def test_a_value_is_revealed_without_its_escapes(gateway, subject, chat, source, value):
    memory = gateway.support.remember(source, subjects=[subject], session="chat")
    token = memory.text[memory.text.rindex("{{") : memory.text.rindex("}}") + 2]
    assert value in chat.reveal(f"Hello {token}!")
    assert gateway.support.get(memory.id, reveal=True).text == source


def test_a_value_with_two_lines_keeps_arguments_valid(chat):
    address = "742 Evergreen Terrace\nSpringfield, IL 62704"
    arguments = json.dumps({"to": chat.redact(address)})
    assert "Evergreen" not in arguments
    assert json.loads(chat.reveal(arguments)) == {"to": address}
    assert json.loads(chat.reveal({"arguments": arguments})["arguments"]) == {"to": address}
    assert json.loads("".join(chat.stream(arguments))) == {"to": address}


LOOSE = [r"{{EMAIL\_1}}", "{EMAIL_1}", "{{email_1}}", "%7B%7BEMAIL_1%7D%7D", "{{ EMAIL_1 }}"]


@pytest.mark.parametrize("written", LOOSE)
def test_a_models_spelling_resolves_and_a_users_never(gateway, subject, where, chat, written):
    chat.redact("ana@example.com")
    assert chat.reveal(f"To {written}.") == "To ana@example.com."
    assert "".join(chat.stream([None, *f"To {written}"])) == "To ana@example.com"
    support = gateway.support
    note = support.remember(written, subjects=[subject], session="chat", resolve_tokens=True)
    assert support.get(note.id, reveal=True).text == "ana@example.com"

    typed = support.remember(f"Greet {written}", subjects=[subject])
    assert "ana@" not in chat.reveal(support.get(typed.id, session="chat").text)
    assert "ana@" not in chat.reveal(chat.redact(f"Greet {written}"))
    early = chat.redact(written.replace("1", "2") + " and bo@example.com")
    assert chat.reveal(early, strict=False).count("bo@example.com") == 1


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("Phone Number: 617-555-0142\nSocial Security Number (US): 219-09-4471", "219-09-4471"),
        ("Call 617-555-0142, or try 219-09-4471", "219-09-4471"),
        ("Phone: 617-555-0142\nPassport No (UK): 512345678", "512345678"),
        ("Call 617-555-0142 about account 219-09-4471", "219-09-4471"),
        ('{"mobile": "617-555-0142", "phone": "4111 1111 1111 1111"}', "4111"),
        ('{"mobile": "617-555-0142", "phone": "219-09-4471"}', "219-09-4471"),
    ],
)
def test_where_two_types_fit_the_stricter_wins(chat, text, secret):
    revealed = chat.reveal(chat.redact(text), strict=False)
    assert "617-555-0142" in revealed and secret not in revealed


def test_a_write_says_that_it_stored_a_dead_token(gateway, subject, chat):
    text = chat.redact("Write to ana@example.com")
    fields = {"subjects": [subject], "session": "chat"}
    dead = gateway.support.remember(text, **fields).raw
    assert dead["unresolved"] == [{"token": "{{EMAIL_1}}", "reason": "unknown"}]
    assert "resolve_tokens" in dead["notices"][0]
    assert "unresolved" not in gateway.support.remember(text, resolve_tokens=True, **fields).raw


def test_the_awaitable_client_gives_the_same(gateway, where):
    async def chunks():
        for chunk in ("Hi {{EM", "AIL_1}} {"):
            yield chunk

    async def talk():
        async with AsyncClient(gateway.url, gateway.keys["support"]) as client:
            chat = client.conversation(**where)
            assert await chat.reveal(await chat.redact(["ana@example.com"])) == ["ana@example.com"]
            return [piece async for piece in chat.stream(chunks())]

    assert asyncio.run(talk()) == ["Hi ", "ana@example.com ", "{"]


def test_a_session_needs_its_subject_and_the_right_to_write(gateway, subject, where):
    for fields in ({"session": "chat"}, {"subject": subject}, where | {"value": 1}):
        with pytest.raises(Invalid):
            gateway.agent.call("POST /v1/redact", text="hello", **fields)
    with pytest.raises(Denied):
        gateway.officer.conversation(**where).redact("hello")
    with pytest.raises(TooLarge):
        gateway.agent.conversation(**where).redact(["word " * 50_000] * 5)
    bound = gateway.client("support", name="own", subject=subject)
    chat = bound.conversation(session="chat")
    assert chat.reveal(chat.redact("ana@example.com")) == "ana@example.com"
    with pytest.raises(Denied):
        bound.conversation(subject="someone-else", session="chat").redact("hello")


def test_the_values_are_sealed_and_expire_unless_they_are_sent_again(site):
    chat = site.support.conversation(subject="u1", session="chat")
    chat.redact("ana@example.com")
    chat.redact("bo@example.com")
    assert files_holding(site.folder, "ana@example.com") == []
    site.clock.advance(minutes=40)
    assert chat.redact("ana@example.com") == "{{EMAIL_1}}"
    site.clock.advance(minutes=40)
    assert site.officer.call("POST /v1/retention/sweep")["shredded"] == 2
    assert chat.reveal("{{EMAIL_1}} {{EMAIL_2}}", strict=False) == "ana@example.com {{EMAIL_2}}"
    site.clock.advance(days=2)
    assert chat.redact("bo@example.com") == "{{EMAIL_2}}"
    assert chat.reveal("{{EMAIL_2}}") == "bo@example.com"


def test_the_values_follow_exports_erasures_restrictions_and_the_sessions_end(site):
    chat = site.support.conversation(subject="u1", session="chat")
    both = chat.redact("ana@example.com and bo@example.com")
    assert "ana@example.com" in json.dumps(site.officer.export("u1"))
    site.officer.erase(identifiers=["bo@example.com"])
    assert chat.reveal(both, strict=False) == "ana@example.com and {{EMAIL_2}}"

    restriction = site.officer.place_restriction("u1")
    assert chat.reveal(both, strict=False) == both
    with pytest.raises(Conflict):
        chat.redact("hello")
    site.officer.lift_restriction(restriction["id"])

    assert (
        site.support.end_task(subject="u1", session="chat", keep_as_episodes=True)["episodes"] == []
    )
    assert chat.reveal(both, strict=False) == both
    again = chat.redact("cy@example.com")
    site.officer.erase("u1")
    assert chat.reveal(again, strict=False) == again


def test_a_long_session_opens_only_what_a_call_needs(site, monkeypatch):
    turn = {"subjects": ["u1"], "session": "chat", "kind": "working", "token_budget": 40}
    site.support.remember_batch([turn | {"text": f"n{n}@example.com"} for n in range(30)])
    opened = []
    original = RecordSealer.open

    def counting(sealer, rows, damaged=None):
        opened.extend(rows)
        return original(sealer, rows, damaged)

    chat = site.support.conversation(subject="u1", session="chat")
    site.support.remember("n0@example.com", subjects=["u1"])
    site.support.list_memories(subject="u1")
    monkeypatch.setattr(RecordSealer, "open", counting)
    assert chat.reveal("{{EMAIL_7}}") == "n6@example.com"
    assert len(opened) <= 1
    assert chat.redact("N11@example.com") == "{{EMAIL_12}}"
