"""Input past each limit, sent to a server whose address space is capped.

It must be refused, and cost little.

Run `python -m benchmarks.faults.limits`.
"""

import json
import resource
import sys
import tempfile
from pathlib import Path

import httpx

from benchmarks.faults.forked import Forked, issue_keys

HEADROOM_MB = 512  # the cap is this much above what the warm server has mapped
MIB = 1024 * 1024
MANY = 900_000  # of the million values that a request may hold
NEARLY_ALL = 15 * MIB  # of the 16 MiB that a request may take


def _write(**fields):
    return "/v1/memories", json.dumps(
        {"text": "a note", "subjects": ["u1"], **fields}, separators=(",", ":")
    )


def _post(path, **fields):
    return path, json.dumps(fields, separators=(",", ":"))


def _search(**fields):
    return _post("/v1/search", **{"query": "a note", "subject": "u1", **fields})


def _raw(field, value):
    return "/v1/memories", f'{{"text":"a note","subjects":[],"{field}":{value}}}'


def _words(size):
    return "Ann met Bob. " * (size // 13 + 1)


def _batch(memories):
    return _post("/v1/memories/batch", memories=memories)


def _keys(count):
    return dict.fromkeys(map("k{:x}".format, range(count)), 0)


_ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60)
)

# Each makes a path and a body.
CASES = {
    "a body of 17 MiB": lambda: _write(text="a" * 17 * MIB),
    "an endless chunked body": lambda: ("/v1/memories", (b" " * MIB for _ in range(64))),
    "text, one byte too long": lambda: _write(text=_words(MIB)[: 256 * 1024 + 1]),
    "text of 15 MiB": lambda: _write(text=_words(NEARLY_ALL)),
    "text that is too long in bytes only": lambda: _write(text="\N{GRINNING FACE}" * 70_000),
    "a fact's value of 15 MiB": lambda: _write(
        kind="semantic", entity="a", relation="b", value=_words(NEARLY_ALL)
    ),
    "metadata with 900,000 keys": lambda: _write(metadata=_keys(MANY)),
    "metadata with 900,000 numbers": lambda: _write(metadata={"n": [0] * MANY}),
    "metadata with 7 million numbers": lambda: _write(metadata={"n": [0] * 7_000_000}),
    "5 million empty objects": lambda: _raw("metadata", '{"n":[' + "{}," * 5_000_000 + "{}]}"),
    "nesting 33 deep": lambda: _raw("metadata", '{"a":' * 32 + "1" + "}" * 32),
    "nesting 400,000 deep": lambda: _raw("metadata", "[" * 400_000 + "]" * 400_000),
    "a number of 15 million digits": lambda: _raw("importance", "9" * NEARLY_ALL),
    "900,000 unknown fields": lambda: _write(**_keys(MANY)),
    "900,000 subjects": lambda: _write(subjects=["a"] * MANY),
    "a subject id of 15 MiB": lambda: _write(subjects=["a" * NEARLY_ALL]),
    "900,000 tags": lambda: _write(tags=["a"] * MANY),
    "900,000 wrong items in authority": lambda: _write(authority=[0] * MANY),
    "a justification of 15 MiB": lambda: _write(justification=_words(NEARLY_ALL)),
    "a batch of 1,001": lambda: _batch([{"text": "a note", "subjects": []}] * 1001),
    "a batch of 200,000": lambda: _batch([{"text": "a", "subjects": []}] * 200_000),
    "a batch of 450,000 empty writes": lambda: _batch([{}] * 450_000),
    "a batch whose last text is too long": lambda: _batch(
        [{"text": _words(size), "subjects": []} for size in [2000] * 200 + [300_000]]
    ),
    "a query of 15 MiB": lambda: _search(query=_words(NEARLY_ALL)),
    "101 results": lambda: _search(limit=101),
    "a filter with 900,000 keys": lambda: _search(metadata=_keys(MANY)),
    "900,000 wrong kinds": lambda: _search(kinds=[0] * MANY),
    "a question of 15 MiB for a context": lambda: _post(
        "/v1/context", query=_words(NEARLY_ALL), subject="u1", token_budget=100
    ),
    "15 MiB to redact": lambda: _post("/v1/redact", text=_words(NEARLY_ALL)),
    "15 MiB to reveal": lambda: _post(
        "/v1/reveal", text="{{PERSON_1}}" * MIB, session="s", subject="u1"
    ),
    "an entity of 15 MiB in a graph query": lambda: _post(
        "/v1/graph", subject="u1", entity=_words(NEARLY_ALL)
    ),
    "900,000 identifiers": lambda: _post("/v1/erasures", identifiers=["ab"] * MANY),
    "900,000 wrong counters": lambda: _post(
        "/v1/memories/0/edits", edit_id="e", counters=dict.fromkeys(_keys(MANY), "")
    ),
    "a policy of 15 MiB": lambda: _post("/v1/policy", text="- a\n" * 3_000_000),
    "a policy of nested aliases": lambda: _post("/v1/policy", text=_ALIAS_BOMB),
    "a policy nested 30,000 deep": lambda: _post("/v1/policy", text="[" * 30_000),
}


def run(folder, names=CASES):
    """For each case the status, or the error in its place, and the server's CPU seconds."""
    (key,) = issue_keys(folder, ["sender"])
    headers, waiting, results = {"Authorization": f"Bearer {key}"}, list(names), {}
    while waiting:  # a server that a case has killed is replaced
        with (
            Forked(folder) as server,
            httpx.Client(base_url=server.url, headers=headers, trust_env=False) as http,
        ):
            client = server.client(key)
            client.remember("Ann met Bob.", subjects=["u1"])
            client.recall("who met?", subject="u1")
            server.limit(resource.RLIMIT_AS, round(server.megabytes("VmSize") + HEADROOM_MB) * MIB)
            while waiting:
                name = waiting.pop(0)
                (path, body), before = CASES[name](), server.cpu_seconds()
                try:
                    status = http.post(path, content=body, timeout=60).status_code
                except httpx.TransportError as error:
                    results[name] = type(error).__name__, None
                    break
                results[name] = status, server.cpu_seconds() - before
            else:
                assert client.recall("who met?", subject="u1")
    return results


def main():
    with tempfile.TemporaryDirectory() as folder:
        results = run(Path(folder))
    for name, (status, seconds) in results.items():
        print(f"{name:40} {status} {'' if seconds is None else f'{seconds:6.2f} s of CPU'}")
    return any(status not in (413, 422) for status, _ in results.values())


if __name__ == "__main__":
    sys.exit(main())
