import json
import socket
import threading

import httpx
import openai
import pytest

from memwarden.gateway.doors.http.server import serving_in_background
from memwarden.redaction import Detector
from tests.boundary.conftest import UPSTREAM_KEY
from tests.support.gateway import Site
from tests.support.model_endpoint import USAGE, chunks_of, tool_call
from tests.tenants.support import Tenant

IBAN = "DE89 3704 0044 0532 0130 00"
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}


def user(content):
    return {"role": "user", "content": content}


def ask(client, *messages, stream=False, **fields):
    """The reply as a message."""
    messages = [user(one) if isinstance(one, str) else one for one in messages]
    completions = client.chat.completions
    if not stream:
        return completions.create(model="small", messages=messages, **fields).choices[0].message
    with completions.stream(model="small", messages=messages, **fields) as events:
        return events.get_final_completion().choices[0].message


@pytest.mark.parametrize("stream", [False, True])
def test_what_the_caller_sent_comes_back_without_the_right_to_reveal(connect, model, stream):
    text = f"John Smith pays from {IBAN}, password: hunter2!x \u2028 {{"
    assert ask(connect(), text, stream=stream).content == text
    assert model.saw("John", "3704", "hunter2") == []


def test_every_part_of_a_request_is_redacted(gateway, connect, model, subject):
    arguments = json.dumps({"email": "c@example.com", "phone": 5551234567})
    call = {
        "id": "call_1",
        "type": "function",
        "function": {"name": "find", "arguments": arguments},
    }
    schema = {"type": "object", "properties": {"name": {"enum": ["f@example.com"]}}}
    tool = {"name": "find", "description": "Or ask g@example.com", "parameters": schema}
    model.reply = lambda _: {"content": "Done"}
    ask(
        connect(Session="private-session"),
        {"role": "system", "content": f"You help {subject}, a@example.com"},
        user([{"type": "text", "text": "b@example.com"}]) | {"name": "Marisol Okonkwo"},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "call_1", "content": '[{"mail": "d@example.com"}]'},
        tools=[{"type": "function", "function": tool}],
        user=subject,
        seed=5559876543,
        metadata={"id": "e@example.com"},
        extra_body={"top_k": 5, "novel": {"h@example.com": ["i@example.com", True]}},
        extra_headers={"X-Customer": "j@example.com", "OpenAI-Organization": "org-of-caller"},
        extra_query={"k": "k@example.com"},
    )
    hidden = ["example.com", "Marisol", "5551234567", subject, "private-session", "org-of-caller"]
    assert model.saw(*hidden, gateway.keys["agent"]) == []
    assert model.saw(UPSTREAM_KEY, "POST /v1/chat/completions HTTP") != []
    (sent,) = model.bodies
    assert (sent["top_k"], sent["seed"]) == (5, 5559876543)
    assert next(iter(sent["novel"].values()))[1] is True
    assert list(sent["tools"][0]["function"]["parameters"]["properties"]) == ["name"]
    sent_call = sent["messages"][2]["tool_calls"][0]
    assert (sent_call["id"], sent_call["function"]["name"]) == ("call_1", "find")
    assert json.loads(sent_call["function"]["arguments"])["phone"] == "{{PHONE_1}}"
    (entry,) = gateway.entries(subject=subject)
    assert entry["facts"]["sent_to_model"] == model.url.split("/")[2]


@pytest.mark.parametrize("size", [1, 2, 5, 1000])
def test_arguments_and_structured_output_stay_valid(connect, model, size):
    address = "742 Evergreen Terrace\nSpringfield, IL 62704"
    model.chunk_size = size

    def reply(body):
        said = body["messages"][0]["content"]
        return tool_call("ship", to=said) | {"content": json.dumps({"to": said})}

    model.reply = reply
    message = ask(connect(), address, stream=size < 1000, response_format={"type": "json_object"})
    assert json.loads(message.content) == {"to": address}
    assert json.loads(message.tool_calls[0].function.arguments) == {"to": address}


def test_a_resent_history_is_not_detected_or_stored_again(
    gateway, connect, model, subject, monkeypatch
):
    client = connect(Memory="store")
    history = []
    for text in ("I am John Smith, password: hunter2!x", "Mail ana@example.com", "yes", "yes"):
        history.append(user(text))
        history.append({"role": "assistant", "content": ask(client, *history).content})
    read = []
    find = Detector.find

    def recording(detector, texts, *arguments, **options):
        read.extend(texts)
        return find(detector, texts, *arguments, **options)

    monkeypatch.setattr(Detector, "find", recording)
    for _ in range(2):
        ask(client, *history, "Thanks, says John Smith")
    assert read and not any("hunter2" in text or "ana@" in text for text in read)
    for earlier, later in zip(model.bodies, model.bodies[1:], strict=False):
        assert later["messages"][: len(earlier["messages"])] == earlier["messages"]
    assert model.bodies[-1]["messages"][-1] == user("Thanks, says {{PERSON_1}}")
    assert model.saw("John", "hunter2", "ana@") == []
    stored = gateway.agent.list_memories(subject=subject).memories
    assert [memory.source for memory in stored] == ["user", "model_summary"] * 5
    assert stored[2].text == stored[3].text == "Mail {{EMAIL_1}}"


def test_what_only_the_history_gave_away_is_hidden_in_the_stored_turn(connect, model):
    model.reply = lambda _: {"content": "Noted"}
    history = [user("my password is Summer2024!"), {"role": "assistant", "content": "Your PIN?"}]
    ask(connect(Memory="store"), *history, "4821. Summer2024! does not work")
    ask(connect(Memory="recall"), "What does not work?")
    assert "does not work" in model.bodies[-1]["messages"][0]["content"].rpartition("\n\n")[0]
    assert model.saw("Summer2024") == model.saw("4821.") == []


def test_an_escaped_field_name_still_labels_its_value(connect, model):
    ask(connect(), json.dumps({"contraseña": "mariposa", "дата_рождения": "12.05.1985"}))
    assert model.saw("mariposa") == model.saw("12.05.1985") == []


def test_a_name_from_escaped_json_is_stored_as_it_reads(gateway, connect, model, subject):
    model.reply = lambda _: {"content": "It is {{PERSON_1}}"}
    ask(connect(Memory="store"), json.dumps({"full_name": "José Núñez"}))
    assert "It is José Núñez" in str(gateway.officer.call("POST /v1/exports", subject=subject))


def test_a_newly_registered_identifier_is_hidden_in_the_history(gateway, connect, model, subject):
    ask(connect(), "the login is blue otter 77")
    gateway.agent.call("POST /v1/subjects", subject=subject, identifiers=["blue otter 77"])
    model.reset()
    ask(connect(), "the login is blue otter 77")
    assert model.saw("otter") == []


def test_a_value_stays_hidden_when_the_history_is_cut(connect, model):
    model.reply = lambda _: {"content": "Noted"}
    client = connect(Session="window")
    history = [
        user("password: tulipfield"),
        {"role": "assistant", "content": "Noted tulipfield. What is your PIN?"},
        user("4821"),
        {"role": "assistant", "content": "Thanks."},
        user("Bye"),
    ]
    for first in range(3):
        ask(client, *history[first:])
    for first, body in enumerate(model.bodies):
        assert body["messages"] == model.bodies[0]["messages"][first:]
    sent = json.dumps(model.bodies)
    assert "tulipfield" not in sent and "4821" not in sent


def test_a_subject_id_that_is_sent_as_a_number_stays_behind(connect, model):
    ask(connect(Subject="48213"), "Hello", extra_body={"user": 48213})
    assert "48213" not in json.dumps(model.bodies)


@pytest.mark.parametrize("depth", [1, 2])
@pytest.mark.parametrize("name", ["José Núñez", "Иван Петров", "王小明"])
def test_json_in_a_string_of_json_is_read_as_json(connect, model, name, depth):
    def wrapped(person):
        text = json.dumps(person, indent=1)
        for _ in range(depth):
            text = json.dumps({"type": "text", "text": text, "mood": "\U0001f600"})
        return text

    person = {"name": name, "note": "\U0001f600 Hi\nTom Baker"}
    result = {"role": "tool", "tool_call_id": "call_1", "content": wrapped(person)}
    model.reply = lambda _: {"content": "{{PERSON_1}} and {{PERSON_2}}"}
    for _ in range(2):
        assert ask(connect(), result).content == f"{name} and Tom Baker"
        hidden = {"name": "{{PERSON_1}}", "note": "\U0001f600 Hi\n{{PERSON_2}}"}
        assert model.bodies[-1]["messages"][0]["content"] == wrapped(hidden)


def test_a_short_answer_is_hidden_when_the_model_repeats_it(connect, model):
    model.reply = lambda _: {"content": "Noted"}
    asked = [{"role": "assistant", "content": "What is your PIN?"}, "4821"]
    ask(connect(), *asked)
    ask(connect(), *asked, {"role": "assistant", "content": "So, 4821 then."}, "Right")
    assert not any("4821" in json.dumps(body) for body in model.bodies)


@pytest.mark.parametrize("stream", [False, True])
def test_recalled_values_need_reveal(gateway, connect, model, subject, stream):
    gateway.trusted.remember("My mail is ana@example.com", subjects=[subject], scope="team")
    question = "What is my mail?"
    model.reply = lambda _: {"content": "It is {{EMAIL_1}}, not {{EMAIL_9}}"}
    assert ask(connect("support", Memory="recall"), question, stream=stream).content == (
        "It is ana@example.com, not {{EMAIL_9}}"
    )
    assert "My mail is {{EMAIL_1}}" in model.bodies[0]["messages"][0]["content"]

    create = connect(Memory="Recall, store").chat.completions.create
    answer = create(model="small", messages=[user(question)], stream=stream)
    reports = [part.model_extra.get("memwarden") for part in (answer if stream else [answer])]
    assert next(filter(None, reports))["unresolved"] == [
        {"token": "{{EMAIL_1}}", "reason": "denied"},
        {"token": "{{EMAIL_9}}", "reason": "unknown"},
    ]
    for token, reason in (("{{EMAIL_1}}", "policy"), ("{email_9}", "no value")):
        model.reply = lambda _, token=token: tool_call("send", to=token)
        with pytest.raises(openai.APIError, match=reason):
            ask(connect(Memory="recall"), question, stream=stream)
    assert model.saw("ana@") == []


def test_a_typed_token_stays_text(gateway, connect, model, subject):
    gateway.support.remember("Mail ana@example.com", subjects=[subject], session="chat")
    model.reply = lambda body: tool_call("say", text=body["messages"][0]["content"])
    message = ask(connect("support", Session="chat"), "{{EMAIL_1}} {email_1} {{NAME_1}}")
    assert json.loads(message.tool_calls[0].function.arguments) == {
        "text": "{{ EMAIL_1 }} {{ EMAIL_1 }} {{NAME_1}}"
    }


@pytest.mark.parametrize(
    ("options", "message", "status", "cause"),
    [
        ({"Subject": None}, "hi", 422, "Memwarden-Subject"),
        ({"Memory": "remember"}, "hi", 422, "recall"),
        ({"Upstream": "elsewhere"}, "hi", 422, "unknown"),
        ({"key": "mw_wrong"}, "hi", 401, ""),
        ({"role": "admin"}, "hi", 403, ""),
        ({}, user([IMAGE]), 422, "proxy_pass_uninspected"),
        ({}, user("hi") | {"images": ["AAAA"]}, 422, "proxy_pass_uninspected"),
        ({}, {"content": "hi"}, 422, "role"),
        ({}, user("a " * 200_000), 413, "at most"),
    ],
)
def test_a_refused_request_never_leaves(connect, model, options, message, status, cause):
    with pytest.raises(openai.APIStatusError) as refusal:
        ask(connect(**options), message)
    assert refusal.value.status_code == status
    assert cause in refusal.value.body["message"]
    assert model.received == []


def test_a_bound_credential_is_its_own_subject(gateway, connect, model, subject):
    key = gateway.key("agent", name="bound", subject=subject)
    assert ask(connect(key=key, Subject=None), "ana@example.com").content == "ana@example.com"
    with pytest.raises(openai.PermissionDeniedError):
        ask(connect(key=key, Subject="someone-else"), "hi")


def test_two_tenants_share_nothing_under_the_same_names(gateway, connect, model, subject):
    clients = {}
    for tenant in ("north", "south"):
        key = gateway.key("support", name="desk", tenant=tenant)
        clients[tenant] = connect(key=key, Session="chat", Memory="recall, store")
    model.reply = lambda _: {"content": "It is {{EMAIL_1}}"}
    assert ask(clients["north"], "My mail is ana@example.com").content == "It is ana@example.com"
    assert ask(clients["south"], "What is my mail?").content == "It is {{EMAIL_1}}"
    assert model.bodies[-1]["messages"] == [user("What is my mail?")]
    assert gateway.entries(subject=subject) == []

    Tenant(gateway, "south").officer.erase(subject)
    assert ask(clients["north"], "What is my mail?").content == "It is ana@example.com"
    assert "My mail is {{EMAIL_1}}" in model.bodies[-1]["messages"][0]["content"]
    assert model.saw("ana@", "north", "south") == []


def test_a_request_cannot_tell_a_router_to_use_another_upstream(connect, model):
    ask(connect(), "hi", extra_body={"api_base": f"{model.url}/other", "top_k": 5})
    assert model.bodies[-1].keys() == {"model", "messages", "top_k"}


def test_the_upstreams_errors_limits_and_usage_come_through(gateway, connect, model, subject):
    client = connect(Memory="store")
    error = {"error": {"message": f"Slow down, {UPSTREAM_KEY}", "code": "rate_limit_exceeded"}}
    limits = {"retry-after": "7", "x-ratelimit-remaining-tokens": "0"}
    model.answer = lambda handler: handler.send(429, error, limits | {"Set-Cookie": "who=first"})
    with pytest.raises(openai.RateLimitError) as refusal:
        ask(client, "hi", stream=True)
    assert refusal.value.body == error["error"] | {"message": "Slow down, [proxy_api_key]"}
    assert limits.items() <= dict(refusal.value.response.headers).items()

    cut_short = chunks_of({"content": "Hello there"}, 3)[:2]
    for answer, cause in (
        (lambda handler: handler.stream(cut_short), "ended before"),
        (lambda handler: handler.stream([*cut_short, error]), "Slow down"),
        (lambda handler: handler.send(307, {}, {"Location": f"{model.url}/moved"}), "redirects"),
        (lambda handler: handler.send(200, "<html>"), "JSON"),
        (lambda handler: None, "did not answer"),
    ):
        model.answer = answer
        with pytest.raises(openai.APIError, match=cause):
            ask(client, "hi", stream=True)
    assert gateway.agent.list_memories(subject=subject).memories == []
    assert model.saw("moved", "who=first") == []

    model.answer = None
    *_, last = client.chat.completions.create(model="small", messages=[user("hi")], stream=True)
    assert last.usage.model_dump(exclude_none=True) == USAGE
    assert [one.id for one in client.models.list()] == ["small"]


@pytest.mark.parametrize("stream", [False, True])
def test_a_client_that_hangs_up_ends_the_upstream_call(gateway, model, subject, stream):
    reached, ended = threading.Event(), threading.Event()

    def wait_for_the_end(handler):
        if stream:
            handler.stream(chunks_of({"content": "Hello"}, 3)[:2])
        reached.set()
        handler.connection.settimeout(60)
        if handler.connection.recv(1) == b"":
            ended.set()

    model.answer = wait_for_the_end
    body = json.dumps({"messages": [user("hi")], "stream": stream})
    with socket.create_connection(("127.0.0.1", httpx.URL(gateway.url).port)) as connection:
        connection.sendall(
            "POST /openai/v1/chat/completions HTTP/1.1\r\nHost: gateway\r\n"
            f"Authorization: Bearer {gateway.keys['agent']}\r\nMemwarden-Subject: {subject}\r\n"
            f"Content-Length: {len(body)}\r\n\r\n{body}".encode()
        )
        assert reached.wait(60)
    assert ended.wait(30)


def test_an_erasure_while_the_model_answers_is_not_undone(gateway, connect, model, subject):
    def erase_then_answer(_):
        gateway.officer.erase(subject)
        return {"content": "Noted"}

    model.reply = erase_then_answer
    with pytest.raises(openai.ConflictError) as refusal:
        ask(connect(Memory="store"), "I like tea")
    assert refusal.value.response.headers["x-should-retry"] == "false"
    assert gateway.services.vault.subjects.find([subject]) == {}


def test_the_proxy_is_off_until_it_has_a_url(site, url):
    client = openai.OpenAI(base_url=f"{url}/openai/v1", api_key=site.key("agent"))
    with pytest.raises(openai.NotFoundError, match="proxy_url"):
        ask(client, "hi")


def test_a_setting_lets_an_image_pass(tmp_path, model):
    site = Site(tmp_path, proxy_url=model.url + "/", proxy_pass_uninspected=True)
    model.reply = lambda _: {"content": "A cat"}
    with serving_in_background(site.pipeline) as url:
        client = openai.OpenAI(base_url=f"{url}/openai/v1", api_key=site.key("agent", subject="u1"))
        ask(client, user([{"type": "text", "text": "ana@example.com"}, IMAGE]))
    site.close()
    assert model.bodies[0]["messages"] == [user([{"type": "text", "text": "{{EMAIL_1}}"}, IMAGE])]


def test_the_chat_of_someone_who_opted_out_goes_on_without_memory(gateway, connect, model, subject):
    client = connect(Memory="recall, store")
    ask(client, user("I keep a tarantula"))
    gateway.officer.call("POST /v1/consents", subject=subject, purpose="memory", allowed=False)
    stored = gateway.officer.export(subject)["memories"]
    model.reset()
    answer = client.chat.completions.create(model="m", messages=[user("Which pet do I keep?")])
    assert "'memory' is closed" in answer.memwarden["not_stored"]
    assert model.saw("tarantula") == []
    now = gateway.officer.export(subject)["memories"]
    assert [one for one in now if one["kind"] != "working"] == [
        one for one in stored if one["kind"] != "working"
    ]
