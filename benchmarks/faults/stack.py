"""What replicas have around them in production, all on loopback.

PostgreSQL with its three databases and roles, Valkey, a model's endpoint that records what it is
sent, and a receiver of webhooks.
"""

import base64
import secrets
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import orjson
from standardwebhooks import Webhook

from benchmarks.faults.forked import ALL_ROLES
from memwarden.errors import Unavailable
from memwarden.gateway.pipeline import OPERATOR, Pipeline
from tests.backends.stack import Database, valkey, with_roles, without_owners
from tests.support.model_endpoint import model_endpoint

REPLY = "noted: "


class Receiver(ThreadingHTTPServer):
    """Keeps each webhook whose signature verifies, unless it is one of those that it refuses."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Delivery)
        self.url = f"http://127.0.0.1:{self.server_port}/"
        self.secret = "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()
        self.refuses_every = None
        self.attempts = 0
        self.confirmed = []  # the id, type, tenant and subject of each

    def events(self):
        """Each confirmed (type, tenant, subject). One may come twice, but only under one id."""
        ids = {}
        for message_id, *event in self.confirmed:
            ids.setdefault(tuple(event), set()).add(message_id)
        return ids

    def handle_error(self, *_):
        pass  # a sender was killed. What is not confirmed must come again


class _Delivery(BaseHTTPRequestHandler):
    def do_POST(self):
        receiver = self.server
        body = self.rfile.read(int(self.headers["Content-Length"]))
        event = Webhook(receiver.secret).verify(body, dict(self.headers))
        receiver.attempts += 1
        if receiver.refuses_every and receiver.attempts % receiver.refuses_every == 0:
            self.send_response(503)
        else:
            data = event["data"]
            message_id = self.headers["webhook-id"]
            receiver.confirmed.append((message_id, event["type"], data["tenant"], data["subject"]))
            self.send_response(204)
        self.end_headers()

    def log_message(self, *_):
        pass


class Stack:
    """The servers run until the `with` block ends."""

    def __init__(self, folder):
        self.folder = folder

    def __enter__(self):
        with ExitStack() as servers:
            self.valkey = servers.enter_context(valkey(self.folder))
            self.postgres = servers.enter_context(Database())
            self.model = servers.enter_context(model_endpoint())
            self.model.reply = _repeat_last_line
            self.model.handle_error = lambda *_: None  # a replica was killed while it sent
            self.receiver = servers.enter_context(Receiver())
            threading.Thread(target=self.receiver.serve_forever, args=(0.05,), daemon=True).start()
            servers.callback(self.receiver.shutdown)
            self._servers = servers.pop_all()
        return self

    def __exit__(self, *_):
        self._servers.close()

    def install(self, folder):
        """Make an installation in new databases. Gives a replica's settings, and an admin's key."""
        webhook = {"url": self.receiver.url, "secret": self.receiver.secret, "tenants": ["*"]}
        settings = with_roles(self.postgres) | {
            "redis_url": self.valkey.url,
            "proxy_url": self.model.url,
            "webhooks": {"crm": webhook},
            "working_ttl_seconds": 86_400,  # nothing expires in a run
        }
        with Pipeline(folder, create=True, **settings) as pipeline:
            fields = {"name": "admin", "roles": list(ALL_ROLES)}
            key = pipeline.call(OPERATOR, "POST /v1/keys", fields)["key"]
        return without_owners(settings), key


def issue_key(admin, tenant, name):
    """A key with every role. The first in a tenant makes the tenant."""
    fields = {"name": name, "roles": list(ALL_ROLES), "teams": ["desk"], "tenant": tenant}
    return admin.call("POST /v1/keys", **fields)["key"]


def chat(http, url, key, subject, text, *, stream=False):
    """One turn through the proxy, which recalls and stores. Gives the reply."""
    headers = {
        "Authorization": f"Bearer {key}",
        "Memwarden-Subject": subject,
        "Memwarden-Session": "proxy",
        "Memwarden-Memory": "recall, store",
    }
    body = {"model": "small", "stream": stream, "messages": [{"role": "user", "content": text}]}
    try:
        response = http.post(f"{url}/openai/v1/chat/completions", headers=headers, json=body)
    except httpx.TransportError:
        raise Unavailable("The proxy did not answer.") from None
    if response.status_code == 503:
        raise Unavailable(response.text)
    assert response.status_code == 200, response.text
    if stream:
        return _streamed_text(response.text)
    return response.json()["choices"][0]["message"]["content"]


def _streamed_text(events):
    text = ""
    for line in events.splitlines():
        data = line.removeprefix("data: ")
        if data == "[DONE]":
            return text
        if data == line:
            continue
        chunk = orjson.loads(data)
        if "error" in chunk:
            raise Unavailable(data)
        for choice in chunk["choices"]:
            text += choice["delta"].get("content") or ""
    raise AssertionError("a stream ended without its last event")


def _repeat_last_line(body):
    return {"content": REPLY + body["messages"][-1]["content"].splitlines()[-1]}
