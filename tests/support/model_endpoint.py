"""An OpenAI-compatible endpoint on loopback that records what it is sent, and says what it
is told.
"""

import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

USAGE = {"prompt_tokens": 9, "completion_tokens": 4, "total_tokens": 13}
_ENVELOPE = {"id": "chatcmpl-1", "created": 1, "model": "small"}


def tool_call(name, **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {
        "content": None,
        "tool_calls": [{"id": "call_1", "type": "function", "function": function}],
    }


def echo(body):
    return {"content": body["messages"][-1]["content"]}


def assistant(body):
    """Looks up the e-mail address that it was given, and then repeats every token that it
    has read.
    """
    read = json.dumps(body["messages"])
    if body["messages"][-1]["role"] == "user" and '"tool"' not in read:
        return tool_call("look_up", email=re.search(r"\{\{EMAIL_\d+\}\}", read)[0])
    return {"content": " | ".join(dict.fromkeys(re.findall(r"\{\{\w+\}\}", read)))}


def chunks_of(message, size):
    """The message as a stream, with each of its texts cut every `size` characters."""

    def cut(text):
        return [text[start : start + size] for start in range(0, len(text), size)]

    deltas = [{"role": "assistant"}]
    for name, text in message.items():
        if isinstance(text, str):
            deltas += [{name: piece} for piece in cut(text)]
    for index, call in enumerate(message.get("tool_calls", ())):
        opening = call | {"index": index, "function": call["function"] | {"arguments": ""}}
        deltas.append({"tool_calls": [opening]})
        for piece in cut(call["function"]["arguments"]):
            deltas.append({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
    choices = [[{"index": 0, "delta": delta, "finish_reason": None}] for delta in deltas]
    choices.append([{"index": 0, "delta": {}, "finish_reason": _reason(message)}])
    envelope = _ENVELOPE | {"object": "chat.completion.chunk"}
    return [
        *(envelope | {"choices": one} for one in choices),
        envelope | {"choices": [], "usage": USAGE},
    ]


def _reason(message):
    return "tool_calls" if "tool_calls" in message else "stop"


class ModelEndpoint(ThreadingHTTPServer):
    """`reply(body)` gives the assistant's message.

    `answer(handler)`, if set, writes the response.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.reset()

    def reset(self):
        self.bodies = []
        self.received = []  # each request line, with its headers and body
        self.reply = echo
        self.answer = None
        self.chunk_size = 3

    def saw(self, *values):
        everything = "\n".join(self.received).lower()
        return [value for value in values if value.lower() in everything]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.received.append(f"{self.requestline}\n{self.headers}")
        self.send(200, {"object": "list", "data": [{"id": "small", "object": "model"}]})

    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.bodies.append(body)
        text = json.dumps(body, ensure_ascii=False)
        server.received.append(f"{self.requestline}\n{self.headers}\n{text}")
        if server.answer is not None:
            server.answer(self)
            return
        message = server.reply(body)
        if body.get("stream"):
            self.stream([*chunks_of(message, server.chunk_size), "[DONE]"])
            return
        choice = {"index": 0, "message": {"role": "assistant", **message}}
        choices = [choice | {"finish_reason": _reason(message)}]
        self.send(
            200, _ENVELOPE | {"object": "chat.completion", "choices": choices, "usage": USAGE}
        )

    def send(self, status, answer, headers=()):
        self._head(status, {"Content-Type": "application/json", **dict(headers)})
        self.wfile.write(json.dumps(answer).encode())

    def stream(self, events):
        self._head(200, {"Content-Type": "text/event-stream"})
        for event in events:
            data = event if isinstance(event, str) else json.dumps(event, ensure_ascii=False)
            self.wfile.write(f"data: {data}\r\n\r\n".encode())

    def _head(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def model_endpoint():
    with ModelEndpoint() as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
