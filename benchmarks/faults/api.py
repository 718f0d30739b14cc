"""Schemathesis on the OpenAPI description, with a key that has every role.

No 5xx, no hang, no echo, valid answers.

Each request is sent again with real ids where it takes one, and again with a marker in every free
string, which no error may repeat. An error may name an unknown field, if it looks like a field.

Run `python -m benchmarks.faults.api [CASES_A_ROUTE_AND_MODE] [SEED]`.
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

import hypothesis
import requests
import schemathesis
from hypothesis import strategies as st
from schemathesis.core.failures import FailureGroup
from schemathesis.specs.openapi import checks

from benchmarks.faults.forked import Forked, issue_keys

CANARY = "Zq7-canary"
HANG_SECONDS = 90  # a call may wait 30 s on purpose
SUBJECT = "u1"
_CONFORMANCE = [
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]
_MEMORIES = (
    {"text": "John Smith called from 555-123-4567", "metadata": {"topic": "billing"}},
    {"kind": "semantic", "entity": "the printer", "relation": "stands in", "value": "room 4"},
    {"kind": "procedural", "name": "refund", "steps": ["look up the order", "pay it back"]},
    {"kind": "working", "text": "I would like a refund", "session": "chat"},
)


def _strings(value):
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _strings(inner)
    elif isinstance(value, str):
        yield value


def _marked(value, known):
    """The same request with the canary in every string that is not a word of the description, such
    as a kind.
    """
    if isinstance(value, dict):
        return {
            key if key in known else CANARY + key: _marked(inner, known)
            for key, inner in value.items()
        }
    if isinstance(value, list):
        return [_marked(inner, known) for inner in value]
    return CANARY + value if isinstance(value, str) and value not in known else value


class Fuzzer:
    def __init__(self, server, key):
        self.url, self.client = server.url, server.client(key)
        self.http = requests.Session()
        self.http.trust_env = False
        self.headers = {"Authorization": f"Bearer {key}"}
        description = self.client.call("GET /openapi.json")
        del (
            description["security"],
            description["components"]["securitySchemes"],
        )  # or it would fuzz our key away
        self.schema = schemathesis.openapi.from_dict(description)
        fields = (
            name
            for schema in description["components"]["schemas"].values()
            for name in schema["properties"]
        )
        self.known = {*_strings(description), *fields} - {""}
        self.statuses, self.faults = Counter(), {}

    def run(self, cases, seed, share=1):
        """With `share` N, only every Nth route gets invalid requests as well as valid ones."""
        for at, result in enumerate(self.schema.get_all_operations()):
            modes = list(schemathesis.GenerationMode)
            for mode in modes if (at + seed) % share == 0 else modes[:1]:
                self._fuzz(result.ok(), mode, cases, seed)
        return self.faults

    def _fuzz(self, operation, mode, cases, seed):
        ids = self._real_ids(operation.path)

        @hypothesis.seed(seed)
        @hypothesis.settings(
            max_examples=cases,
            database=None,
            deadline=None,
            derandomize=False,
            phases=[hypothesis.Phase.generate],
            suppress_health_check=list(hypothesis.HealthCheck),
        )
        @hypothesis.given(operation.as_strategy(generation_mode=mode), st.sampled_from(ids))
        def send(case, real_id):
            self._send(case)
            if self._aim_at_real_data(case, real_id):
                self._send(case)
            case.query = _marked(case.query, self.known)
            if isinstance(case.body, dict | list | str):
                case.body = _marked(case.body, self.known)
            self._send(case)

        try:
            send()
        except hypothesis.errors.Unsatisfiable:
            assert mode != schemathesis.GenerationMode.POSITIVE, (
                f"no valid request exists for {operation.label}"
            )

    def _real_ids(self, path):
        """Random ids find nothing, and would leave all that lies behind the 404 untried."""
        call, noun = self.client.call, path.split("/")[2]
        if "{id}" not in path:
            return [None]
        if noun == "requests":
            kinds = ("access", "erasure", "rectification")
            return [call("POST /v1/requests", type=kind, subject="u2")["id"] for kind in kinds]
        if noun == "erasures":
            return [call("POST /v1/erasures", subject="u3")["id"]]
        if noun == "keys":
            return [call("POST /v1/keys", name="spare", roles=["agent"])["id"]]
        return [call("POST /v1/memories", subjects=["u4"], **fields)["id"] for fields in _MEMORIES]

    def _aim_at_real_data(self, case, real_id):
        changed = real_id is not None
        if changed:
            case.path_parameters = {"id": real_id}
        if isinstance(case.body, dict) and "subject" in case.body:
            case.body, changed = case.body | {"subject": SUBJECT}, True
        if (
            case.operation.path.split("/")[2] in ("holds", "restrictions", "erasures")
            and case.method == "POST"
        ):
            case.body = (
                case.body | {"subject": "u5"} if changed else case.body
            )  # or later routes would find nothing
        return changed

    def _send(self, case):
        options = {"headers": self.headers, "timeout": HANG_SECONDS, "allow_redirects": False}
        response = case.call(base_url=self.url, session=self.http, **options)
        self.statuses[response.status_code] += 1
        fault = None
        if response.status_code >= 500 or response.status_code == 401:
            fault = f"status {response.status_code}"
        elif response.status_code >= 400 and CANARY.lower() in response.text.lower():
            fault = "the error repeats the input"
        else:
            try:
                case.validate_response(response, checks=_CONFORMANCE)
            except FailureGroup as failures:
                fault = failures.exceptions[0].title
        if fault:
            request = f"{response.request.url} {response.request.body!r}"
            self.faults.setdefault(
                (case.operation.label, fault), f"{request[:1500]} -> {response.text[:500]}"
            )


def run(folder, cases, seed, share=1):
    """The faults that were found, and how often each status came."""
    (key,) = issue_keys(folder, ["fuzzer"])
    with Forked(folder) as server:
        fuzzer = Fuzzer(server, key)
        for subject in (SUBJECT, "u2", "u3", "u5"):
            fuzzer.client.remember_batch(
                [{"subjects": [subject], **fields} for fields in _MEMORIES]
            )
        faults = fuzzer.run(cases, seed, share)
        assert fuzzer.client.call("POST /v1/audit/verify")["ok"]
        return faults, fuzzer.statuses


def main(cases=50, seed=1):
    with tempfile.TemporaryDirectory() as folder:
        faults, statuses = run(Path(folder), cases, seed)
    print(
        f"{statuses.total()} requests, by status: {dict(sorted(statuses.items()))}. "
        f"{len(faults)} faults."
    )
    for (route, fault), example in faults.items():
        print(f"{route}: {fault}\n    {example}")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
