"""Fail the Nth operation of a call on one replica, for every N, and let the other replica look.

Run `python -m benchmarks.faults.replica_nth [--sample TRIALS_A_CALL] [CALL...]`.

An operation is a round trip to PostgreSQL, a command to Valkey, the post of a webhook or a file
operation. It fails once, or together with all that follow, and a failed round trip loses its
connection. One that has an effect also happens and then reports a failure. The caller must get an
answer or a 503. Once the second replica has run its jobs, the change, its audit entry and its
webhook must all exist or all be absent, on both replicas, and a retry must finish the work.

The replicas are two pipelines in this process, each with its own connections and cache. Each trial
has a new tenant, so the Nth operation can differ by a few from one trial to the next.
"""

import argparse
import itertools
import logging
import random
import sys
import tempfile
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path
from types import SimpleNamespace

import httpx

from benchmarks.faults import nth
from benchmarks.faults.injection import ServerInjector
from benchmarks.faults.nth import ADDRESS, BEFORE, MENTION, NEW, OLD
from benchmarks.faults.stack import REPLY, Stack, chat, issue_key
from memwarden import Client
from memwarden.errors import NotFound, Unauthenticated, Unavailable
from memwarden.gateway.actions.admin.tenant_erasure import finish_tenant_erasures
from memwarden.gateway.actions.compliance.erasure_worker import finish_erasures
from memwarden.gateway.actions.compliance.retention import finish_deletions
from memwarden.gateway.actions.memories.working_bodies import tend_working_bodies
from memwarden.gateway.core import tenants
from memwarden.gateway.doors.embedded import EmbeddedClient
from memwarden.gateway.doors.http.server import serving_in_background
from memwarden.gateway.pipeline import Pipeline
from tests.support.servers import wait_until

CHOSEN = BEFORE | {"choices": 1}
NO_TENANT = "the key is refused"
_WITH_EFFECT = ("COMMIT", "valkey", "webhook", "file fsync", "file link")
_PLAIN = {"timeout": 120, "verify": False, "trust_env": False}  # plain HTTP: load no certificates


def _turn(site, _):
    fields = {"subjects": ["new"], "kind": "working", "session": "chat", "idempotency_key": "k"}
    return site.trusted.call("POST /v1/memories", text=NEW, **fields)


def _choose(site, _):
    return site.officer.call("POST /v1/consents", subject="new", purpose="memory", allowed=False)


def _erase_tenant(site, _):
    return site.admin.call("POST /v1/tenants/erase", tenant=site.tenant)


# What each call does, and the state after it.
CALLS = nth.OPERATIONS | {
    "turn": (_turn, BEFORE | {"new": [NEW]}),
    "chat": (lambda site, _: site.chat("new", NEW), BEFORE | {"new": [NEW, REPLY + NEW]}),
    "choose": (_choose, CHOSEN),
    "erase-tenant": (_erase_tenant, NO_TENANT),
}
# The action of a call's entry in its tenant's log, and the webhook that it owes.
_ACTIONS = {
    "write": "remember",
    "update": "update",
    "delete": "forget",
    "erase": "erase",
    "turn": "remember",
    "chat": "proxy_store",
    "choose": "record_choice",
}
_EVENTS = {"erase": ("subject.erased", "ann"), "choose": ("choice.changed", "new")}


class Trials:
    """The trials of one call, on an installation of their own, until the `with` block ends."""

    def __init__(self, stack, folder, name):
        self._stack = stack
        self._folder = folder
        self._name = name
        self._call, self._after = CALLS[name]
        self._injector = ServerInjector(folder, stack.receiver.url)
        self._numbers = itertools.count()
        self._tenant = None

    def __enter__(self):
        settings, admin_key = self._stack.install(self._folder)
        with ExitStack() as resources:
            resources.enter_context(self._injector.installed())
            self._failing = resources.enter_context(Pipeline(self._folder, **settings))
            self._other = resources.enter_context(Pipeline(self._folder, **settings))
            self._url = resources.enter_context(serving_in_background(self._failing))
            self._http = resources.enter_context(httpx.Client(**_PLAIN))
            self._served_admin = resources.enter_context(Client(self._url, admin_key, **_PLAIN))
            self._admin = EmbeddedClient(self._other, admin_key)
            self._resources = resources.pop_all()
        return self

    def __exit__(self, *_):
        self._resources.close()

    def plan(self):
        """Every (N, mode). The first trial opens connections, so the second is the one to count."""
        self.trial()
        self.trial()
        planned = []
        for at, operation in enumerate(self._injector.seen):
            planned += [(at, "once"), (at, "lasting")]
            if operation.startswith(_WITH_EFFECT):
                planned.append((at, "late"))
        return planned

    def trial(self, at=float("inf"), mode="once"):
        """Says how the call ended."""
        if self._tenant is None or self._name != "rotate":  # a rotation rewraps every tenant
            self._new_tenant()
        for replica in (self._failing, self._other):
            assert self._state(replica) == BEFORE  # a failure must not leave these caches wrong
        try:
            with Client(self._url, self._key, **_PLAIN) as client:
                return self._fail_and_check(self._site(client), at, mode)
        except Exception as error:
            operation = dict(enumerate(self._injector.seen)).get(at)
            error.add_note(f"{self._name}: operation {at} failed ({mode}): {operation}")
            raise

    def check_the_end(self):
        assert self._admin.call("POST /v1/audit/verify")["ok"]
        assert not self._stack.model.saw(ADDRESS, "555-123"), "the model was sent a value"

    def _new_tenant(self):
        self._tenant = f"{self._name}-{next(self._numbers)}"
        self._key = issue_key(self._admin, self._tenant, "desk")
        memories = [{"text": OLD, "subjects": ["ann"]}, {"text": MENTION, "subjects": ["bob"]}]
        client = EmbeddedClient(self._failing, self._key)
        self._id = client.call("POST /v1/memories/batch", memories=memories)["memories"][0]["id"]

    def _site(self, client):
        def say(subject, text):
            return chat(self._http, self._url, self._key, subject, text)

        admin = self._served_admin
        return SimpleNamespace(
            trusted=client, officer=client, admin=admin, tenant=self._tenant, chat=say
        )

    def _state(self, replica):
        client = EmbeddedClient(replica, self._key)
        try:
            state = nth.texts_by_subject(SimpleNamespace(trusted=client))
        except Unauthenticated:
            return NO_TENANT
        if self._name == "choose" and client.call("GET /v1/consents", subject="new")["consents"]:
            state["choices"] = 1
        return state

    def _fail_and_check(self, site, at, mode):
        refused = False
        with self._injector.failing(at, mode):
            try:
                answer = self._call(site, self._id)
            except Unavailable as error:
                assert ADDRESS not in str(error) and "555-" not in str(error)
                refused = True
        if not refused and not (self._name == "erase" and answer["status"] == "running"):
            assert self._state(self._other) == self._after, "it was acknowledged, and is not done"

        wait_until(self._run_jobs)
        state = self._state(self._other)
        assert state == self._after or (refused and state == BEFORE), f"it is half done: {state}"
        assert self._state(self._failing) == state, "the replicas disagree"
        happened = state == self._after
        self._check_entry_and_webhook(happened)
        if refused:
            with suppress(*[NotFound] * happened):
                self._call(site, self._id)
            assert self._state(self._other) == self._after, "a retry did not finish it"
        if self._name == "rotate":
            assert self._admin.call("GET /v1/vault")["rows_behind"] == 0

        if not refused:
            return "answered"
        if state == BEFORE:
            return "refused"
        return "refused, and happened"

    def _run_jobs(self):
        """Says whether all is finished. A lost connection's lock lasts until PostgreSQL notices."""
        services = self._other.services
        finish_tenant_erasures(services)
        tenant = tenants.existing(services, self._tenant)
        if tenant.state != "open":
            return tenant.state == "erased"
        for job in (finish_deletions, finish_erasures, tend_working_bodies):
            job(services.for_tenant(tenant.id))
        if self._name == "erase":
            listed = EmbeddedClient(self._other, self._key).call("GET /v1/erasures")["erasures"]
            return all(erasure["status"] == "erased" for erasure in listed)
        return True

    def _check_entry_and_webhook(self, happened):
        client = EmbeddedClient(self._other, self._key)
        if self._name in _ACTIONS:
            entries = client.call("GET /v1/audit", allowed=True)["entries"]
            count = [entry["action"] for entry in entries].count(_ACTIONS[self._name])
            assert count == happened, "a change and its entry went apart"
        if self._name in _EVENTS:
            client.call("POST /v1/webhooks/deliver")
            event, subject = _EVENTS[self._name]
            ids = self._stack.receiver.events().get((event, self._tenant, subject), ())
            assert len(ids) == happened, "a change and its webhook went apart"


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("calls", nargs="*", default=list(CALLS))
    parser.add_argument("--sample", type=int, default=sys.maxsize)
    options = parser.parse_args()
    logging.disable(logging.ERROR)
    faults = 0
    with tempfile.TemporaryDirectory() as folder, Stack(Path(folder)) as stack:
        for name in options.calls:
            outcomes = Counter()
            with Trials(stack, Path(folder, name), name) as trials:
                plan = trials.plan()
                for at, mode in random.Random(1).sample(plan, min(options.sample, len(plan))):
                    try:
                        outcomes[trials.trial(at, mode)] += 1
                    except Exception as error:  # noqa: BLE001 - it is reported, and fails the run
                        faults += 1
                        print("FAULT", repr(error), *getattr(error, "__notes__", ()), flush=True)
                trials.check_the_end()
            operations = max(plan)[0] + 1
            tried = f"{outcomes.total()} of {len(plan)} trials passed"
            print(f"{name}: {operations} operations, {tried}, {dict(outcomes)}", flush=True)
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
