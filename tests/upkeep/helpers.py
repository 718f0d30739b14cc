import json
import threading
from contextlib import contextmanager
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

NOTHING = {"procedures": 0, "consolidate": 0, "duplicates": 0, "decay": 0, "compress": 0}


def upkeep(client, *jobs, **fields):
    whose = {} if "all_subjects" in fields else {"subject": "u1"}
    return client.call("POST /v1/upkeep", **({"jobs": jobs} if jobs else {}), **whose | fields)


def write(site, text, days=0, client=None, **fields):
    fields = {"subjects": ["u1"], "occurred_at": site.clock.now - timedelta(days=days), **fields}
    return (client or site.trusted).remember(text, **fields)


def listed(client, subject="u1", **fields):
    return client.list_memories(subject=subject, **fields).memories


def texts(client, subject="u1", **fields):
    return sorted(memory.text for memory in listed(client, subject, **fields))


def facts(client, subject="u1", **fields):
    found = listed(client, subject, kinds=["semantic"], reveal=True, **fields)
    return sorted(
        (one.raw["entity"], one.raw["relation"], one.raw["value"])
        for one in found
        if "entity" in one.raw
    )


def snapshot(site):
    """Every stored record, byte for byte."""
    from memwarden.stores import reading

    return reading.page(site.services.database, ("", 0))


def completion(summary="A summary.", *triples):
    content = {
        "summary": summary,
        "facts": [dict(zip(("entity", "relation", "value"), t, strict=True)) for t in triples],
    }
    return 200, {"choices": [{"message": {"role": "assistant", "content": json.dumps(content)}}]}


@contextmanager
def recording_endpoint():
    """An OpenAI-compatible server on loopback.

    It keeps each request, and answers with `server.reply(body)`.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"])).decode()
            server.requests.append((self.path, self.headers.get("Authorization"), body))
            status, answer = server.reply(json.loads(body))
            if status is None:
                return
            data = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
            try:
                self.send_response(status)
                self.send_header("Content-Length", str(len(data)))
                self.end_headers()
                self.wfile.write(data)
            except ConnectionError:
                pass  # the gateway stopped waiting

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.reply = [], lambda _: completion()
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
