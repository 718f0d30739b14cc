"""Run by `throughput`, under the release and under today's code. Argument: a new data folder.

For each line of input (get, search or erase) it makes a round of such calls, and prints the CPU
milliseconds of one, with its share of extending the log's tree. A search is among 200 memories, and
an erasure is of a person with 50.
"""

import itertools
import sys
import time
from pathlib import Path

from memwarden import Gateway
from memwarden.gateway.pipeline import Pipeline

THINGS = ("parcel", "invoice", "refund", "subscription", "flight", "booking", "warranty")
QUESTIONS = [f"what happened to the {thing}?" for thing in THINGS] * 4


def fill(agent, subject, count):
    notes = []
    for number, thing in zip(range(count), itertools.cycle(THINGS)):
        text = f"the {thing} is {number} days late, says {subject}@example.com"
        notes.append({"text": text, "subjects": [subject]})
    return [memory.id for memory in agent.remember_batch(notes)]


def main():
    with Pipeline(Path(sys.argv[1]), create=True) as pipeline:
        services = getattr(pipeline, "services", None) or pipeline.parts  # the release's name
        gateway = Gateway(pipeline)
        agent = gateway.as_principal("agent", roles=["agent"])
        officer = gateway.as_principal("officer", roles=["compliance"])
        ids = fill(agent, "stays", 200)
        for number, line in enumerate(sys.stdin):
            work = line.strip()
            if work == "erase":
                fill(agent, f"leaves{number}", 50)
                services.log.extend()
            began = time.process_time()
            if work == "get":
                done = [agent.get(memory_id).text for memory_id in ids[:100]]
            elif work == "search":
                done = [agent.recall(question, subject="stays") for question in QUESTIONS]
            else:
                done = [officer.erase(f"leaves{number}")["status"] == "erased"]
            services.log.extend()
            seconds = time.process_time() - began
            if not all(done):
                raise SystemExit(f"A {work} came to nothing, so its time would mean nothing.")
            print(1000 * seconds / len(done), flush=True)


if __name__ == "__main__":
    main()
