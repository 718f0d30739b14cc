"""Fail the Nth database or file operation of a write, an update, a delete, an erasure and a
rotation, for every N.

Each fails once, and then together with all that follow. Each commit, `fsync` and link also
succeeds and then reports a failure. The caller must get an answer or a 503. Once the background
jobs have run, the change and its entry must both exist or both be absent, and a retry must finish
the work.

Run `python -m benchmarks.faults.nth [OPERATION...]`.
"""

import logging
import re
import shutil
import sys
import tempfile
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

from benchmarks.faults.injection import Injector
from memwarden.errors import NotFound, Unavailable
from memwarden.gateway.actions.compliance.erasure_worker import finish_erasures
from memwarden.gateway.actions.compliance.retention import finish_deletions
from tests.support.gateway import Site

ADDRESS = "ann@example.com"
OLD, NEW, MENTION = f"mail {ADDRESS}", "call 555-123-4567", f"ask {ADDRESS} first"
BEFORE = {"ann": [OLD], "bob": [MENTION], "new": []}

# What each operation does, and what everyone's memories say after it.
OPERATIONS = {
    "write": (
        lambda site, _: site.trusted.remember(
            NEW, subjects=["ann", "new"], session="chat", idempotency_key="k"
        ),
        BEFORE | {"ann": [OLD, NEW], "new": [NEW]},
    ),
    "update": (lambda site, key: site.trusted.update(key, text=NEW), BEFORE | {"ann": [NEW]}),
    "delete": (lambda site, key: site.trusted.forget(key), BEFORE | {"ann": []}),
    "erase": (
        lambda site, _: site.officer.call(
            "POST /v1/erasures", subject="ann", identifiers=[ADDRESS]
        ),
        BEFORE | {"ann": [], "bob": ["ask {{ERASED}} first"]},
    ),
    "rotate": (lambda site, _: site.admin.call("POST /v1/vault/rotate"), BEFORE),
}
_ACTIONS = {"write": "remember", "delete": "forget", "rotate": "rotate_vault"}


def texts_by_subject(site):
    pages = {
        subject: site.trusted.call("POST /v1/memories/list", subject=subject, reveal=True)
        for subject in BEFORE
    }
    return {
        subject: [memory["text"] for memory in page["memories"]] for subject, page in pages.items()
    }


class Trials:
    """Every trial starts from a copy of the same installation, so the Nth operation is the same
    each time.
    """

    def __init__(self, folder, name):
        self._name, (self._operate, self._after) = name, OPERATIONS[name]
        self._template, self._folder = folder / "template", folder / "trial"
        self._injector = Injector(self._folder)
        with closing(Site(self._template)) as site:
            self._id = site.trusted.remember(OLD, subjects=["ann"]).id
            site.trusted.remember(MENTION, subjects=["bob"])

    def plan(self):
        """Every (N, mode). Only an operation that makes something durable can fail late."""
        self.trial()
        seen = self._injector.seen
        durable = [
            at
            for at, name in enumerate(seen)
            if name.startswith(("COMMIT", "file fsync", "file link"))
        ]
        return [(at, mode) for at in range(len(seen)) for mode in ("once", "lasting")] + [
            (at, "late") for at in durable
        ]

    def trial(self, at=float("inf"), mode="once"):
        shutil.rmtree(self._folder, ignore_errors=True)
        shutil.copytree(self._template, self._folder)
        with self._injector.installed(), closing(Site(self._folder)) as site:
            assert (
                texts_by_subject(site) == BEFORE
            )  # this also fills the cache, which a failure must not leave wrong
            try:
                return self._fail_and_check(site, at, mode)
            except BaseException as error:
                error.add_note(
                    f"{self._name}: operation {at} failed ({mode}): "
                    f"{dict(enumerate(self._injector.seen)).get(at)}"
                )
                raise

    def _fail_and_check(self, site, at, mode):
        answer, refusal = None, None
        with self._injector.failing(at, mode):
            try:
                answer = self._operate(site, self._id)
            except Unavailable as error:
                refusal = error
        said = re.sub(
            r"\b[0-9a-f]{32}\b", "", str(refusal)
        )  # an erasure's random id may have any digits
        assert ADDRESS not in said and "555" not in said, "the error repeats content"
        if refusal is None and not (self._name == "erase" and answer["status"] == "running"):
            assert texts_by_subject(site) == self._after, "it was acknowledged, and is not done"
        finish_deletions(site.services)  # what a server does by itself within seconds
        finish_erasures(site.services)
        state = texts_by_subject(site)
        assert state == self._after or (refusal and state == BEFORE), f"it is half done: {state}"
        self._check_log(site, happened=state == self._after)
        if refusal:
            with suppress(*[NotFound] * (state != BEFORE)):
                self._operate(site, self._id)
        self._check_finished(site)
        return (
            "answered"
            if refusal is None
            else "refused"
            if state == BEFORE
            else "refused, and happened"
        )

    def _check_log(self, site, *, happened):
        action = _ACTIONS.get(self._name, self._name)
        entries = [
            one
            for one in site.admin.call("GET /v1/audit", allowed=True)["entries"]
            if one["action"] == action
        ]
        if self._name == "rotate":
            assert entries or site.admin.call("GET /v1/vault")["epoch"] == 1, (
                "a new root key has no entry"
            )
        else:
            assert len(entries) - 2 * (self._name == "write") == happened, (
                "a change and its entry went apart"
            )

    def _check_finished(self, site):
        site.restart()
        assert texts_by_subject(site) == self._after
        assert site.officer.call("POST /v1/audit/verify")["ok"]
        assert site.admin.call("GET /v1/vault")["rows_behind"] == 0
        if self._name == "erase":
            assert {one["status"] for one in site.officer.call("GET /v1/erasures")["erasures"]} == {
                "erased"
            }
            assert not site.services.vault.subjects.find(["ann"]), "the key is still there"


def main(*names):
    logging.disable(logging.ERROR)
    faults = 0
    for name in names or OPERATIONS:
        with tempfile.TemporaryDirectory() as folder:
            trials, outcomes = Trials(Path(folder), name), Counter()
            plan = trials.plan()
            for at, mode in plan:
                try:
                    outcomes[trials.trial(at, mode)] += 1
                except Exception as error:  # noqa: BLE001 - it is reported, and fails the run
                    faults += 1
                    print("FAULT", repr(error), *getattr(error, "__notes__", ()), flush=True)
        print(
            f"{name}: {max(plan)[0] + 1} operations, {len(plan)} trials, {dict(outcomes)}",
            flush=True,
        )
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
