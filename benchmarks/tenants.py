"""What a search, a write and an erasure cost one tenant, alone and beside many others.

    python -m benchmarks.tenants [OTHERS] [MEMORIES_EACH]

Two installations take turns. In both, the measured tenant has 1,000 memories about 50 people. The
others use the same subject ids, and each has been searched, so its keys and a partition are in
memory. Vectors are ready-made, so that no embedder's time hides a difference.
"""

import json
import os
import sys
import tempfile
from collections import defaultdict
from contextlib import ExitStack
from functools import partial
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # idle threads spin, which would count as CPU time

from benchmarks.scale import LABEL, ready_made
from benchmarks.timing import Timer
from memwarden.gateway.actions.memories.drafts import Draft
from memwarden.gateway.actions.memories.storing import store
from memwarden.gateway.core import tenants
from memwarden.gateway.core.access import as_job
from memwarden.gateway.core.background import run_once
from memwarden.gateway.core.registry import jobs
from memwarden.gateway.doors.embedded import EmbeddedClient
from memwarden.gateway.pipeline import Pipeline, vouched_for
from memwarden.keyvault import Value
from memwarden.redaction import lookup_terms, tokens
from memwarden.stores.kinds import new_content

MEASURED = "customer-0500x"  # among the others in every index
PEOPLE = 50
CALLS = 300
ERASURES = 20


def client(pipeline, tenant, role):
    return EmbeddedClient(pipeline, vouched_for("benchmark", [role], [], None, tenant))


def fill(pipeline, name, people, memories):
    """Each memory holds the e-mail address of the next person, as a mention."""
    tenant = tenants.found(pipeline.services, name, after_erasure=False)

    def write(access):
        drafts = []
        for number in range(memories):
            address = f"p{(number + 1) % people}@example.org"
            terms = [
                access.vault.fingerprint("term", one) for one in lookup_terms("EMAIL", address)
            ]
            content = {
                "text": f"parcel {number} is late, so write to {tokens.mark('EMAIL', 0)}",
                "subjects": [f"u{number % people}"],
                "state": "active",
                "importance": 0.5,
                "occurred_at": access.now,
                "created_at": access.now,
            }
            values = [Value("EMAIL", address, terms[0], terms)]
            drafts.append(Draft(LABEL, new_content(LABEL.kind, content), values))
        store(access, drafts)

    as_job(pipeline.services.for_tenant(tenant.id), "fill", "write", write)
    search(client(pipeline, name, "agent"), 0)


def search(agent, _):
    if not agent.recall("which parcel is late", subject="u0", min_relevance=-1.0, limit=3):
        raise SystemExit("The search found nothing.")


def write(agent, number):
    agent.remember(f"the parcel is late, so write to n{number}@example.org", subjects=["u1"])


def erase(officer, number):
    person = 2 + 2 * number
    receipt = officer.erase(f"u{person}", identifiers=[f"p{person}@example.org"])
    if receipt["status"] != "erased":
        raise SystemExit("The erasure did not happen.")


def jobs_of_a_second(pipeline):
    """The CPU time that the frequent jobs take each second, in milliseconds, with nothing to do."""
    total = 0.0
    for job in jobs():
        if job.seconds <= 60:
            timer = Timer()
            run_once(pipeline.services, job)
            timer(run_once, pipeline.services, job)
            total += timer.figures()["cpu_ms"] / job.seconds
    return round(total, 1)


def measure(folder, others=1000, memories_each=20):
    with ExitStack() as stack:
        sites = {}
        for name in ("alone", "beside"):
            sites[name] = stack.enter_context(Pipeline(folder / name, create=True, isolated=True))
            stack.enter_context(ready_made(sites[name]))
        for number in range(others):
            fill(sites["beside"], f"customer-{number:04}", 2, memories_each)
        for pipeline in sites.values():
            fill(pipeline, MEASURED, PEOPLE, 1000)
            write(client(pipeline, MEASURED, "agent"), -1)
            pipeline.services.log.extend()

        figures = {"others": others, "their memories": others * memories_each}
        for work, role, count in (
            (search, "agent", CALLS),
            (write, "agent", CALLS),
            (erase, "compliance", ERASURES),
        ):
            timers = defaultdict(Timer)
            for number in range(count):
                turns = sorted(sites, reverse=bool(number % 2))
                for name in turns:
                    timers[name](partial(work, client(sites[name], MEASURED, role), number))
            for name, pipeline in sites.items():
                timers[name].spread(pipeline.services.log.extend)
            costs = {name: timer.figures()["cpu_ms"] for name, timer in timers.items()}
            figures[work.__name__] = costs | {"ratio": round(costs["beside"] / costs["alone"], 2)}
        figures["idle jobs"] = {name: jobs_of_a_second(one) for name, one in sites.items()}
        return figures


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="memwarden-benchmark-") as scratch:
        print(json.dumps(measure(Path(scratch), *map(int, sys.argv[1:]))))
