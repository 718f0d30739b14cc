"""What a long conversation costs: python -m benchmarks.conversations [proxy] [stream] [session]

An early and a late conversation take turns in one process, so that both meet the same machine.
"""

import json
import os
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from statistics import fmean, median

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # idle threads spin, which would count as CPU time

import httpx

from memwarden.client.written_tokens import Filler
from memwarden.gateway.doors.http.server import serving_in_background
from tests.support.gateway import Site
from tests.support.model_endpoint import model_endpoint

SAMPLES = 12
THINGS = ("lamp", "chair", "kettle", "rug", "mirror", "desk", "blanket")
TROUBLES = ("came late", "has a scratch", "is the wrong colour", "was charged twice", "is missing")


def said(turn):
    """A customer's turn. Every fourth has an e-mail address that is new."""
    text = f"The {THINGS[turn % 7]} of order {turn} {TROUBLES[turn % 5]}, and I would like help."
    if turn % 4 == 0:
        text += f" Please write to buyer{turn}@example.com about it."
    return text


def cpu_ms(work, *arguments):
    before = time.process_time()
    work(*arguments)
    return 1000 * (time.process_time() - before)


def proxy(folder):
    """Streamed turns. The client's and the endpoint's own time is measured without the proxy."""
    with model_endpoint() as model, closing(Site(folder, proxy_url=model.url)) as site:
        model.chunk_size = 4
        headers = {"Authorization": f"Bearer {site.key('agent')}"}
        http = httpx.Client(headers=headers, timeout=120)
        with serving_in_background(site.pipeline) as url, http:

            def send(base, subject, messages):
                body = {"model": "small", "messages": messages, "stream": True}
                about = {"Memwarden-Subject": subject}
                http.post(f"{base}/chat/completions", json=body, headers=about).raise_for_status()

            def added(subject, turn):
                messages = []
                for earlier in range(1, turn):
                    for role in ("user", "assistant"):
                        messages.append({"role": role, "content": said(earlier)})
                messages.append({"role": "user", "content": said(turn)})
                through = cpu_ms(send, f"{url}/openai/v1", subject, messages)
                return through - cpu_ms(send, model.url, subject, messages)

            early, late = [], []
            for turn in range(1, 100):
                added("late", turn)
            for sample in range(SAMPLES):  # the same mix of turns with and without an address
                for turn in range(1, 4 + sample % 4):
                    added(f"early-{sample}", turn)
                early.append(added(f"early-{sample}", 4 + sample % 4))
                late.append(added("late", 100 + sample))
    return {
        "turns_4_to_7_ms": fmean(early),
        "turns_from_100_ms": fmean(late),
        "ratio": fmean(late) / fmean(early),
    }


def stream(_):
    """The most that is held back when a reply arrives one character at a time."""
    tokens = ["{{PERSON_1}}", "{{BIRTH_DATE_12}}"]
    reply = f'Dear {tokens[0]}, {{"born": "{tokens[1]}"}} is 5% of {tokens[0]}{tokens[1]}. ' * 100
    filler = Filler()
    held = most = 0
    for character in reply:
        held += 1 - len(filler.release(character))
        most = max(most, held)
    return {"most_held_characters": most, "longest_token_characters": len(tokens[1])}


def session(folder):
    """A turn is a write of working memory, `context` with 2,000 tokens, and a reveal."""
    lengths = (200, 2000)
    with closing(Site(folder)) as site:
        memory = site.support

        def fields(length, turn):
            return {
                "text": said(turn),
                "subjects": [f"u{length}"],
                "kind": "working",
                "session": "s",
            }

        def steps(length, turn):
            where = {"subject": f"u{length}", "session": "s"}
            return {
                "write": lambda: memory.remember(**fields(length, turn)),
                "context": lambda: memory.context(said(turn), token_budget=2000, **where),
                "reveal": lambda: memory.reveal("We write to {{EMAIL_9}}.", strict=True, **where),
            }

        for length in lengths:
            for start in range(0, length, 50):
                memory.remember_batch([fields(length, turn) for turn in range(start, start + 50)])
        times = {length: {"write": [], "context": [], "reveal": []} for length in lengths}
        for sample in range(2 * SAMPLES):
            for length in lengths:
                for name, step in steps(length, length + sample).items():
                    times[length][name].append(cpu_ms(step))

    figures = {}
    totals = []
    for length in lengths:
        medians = {f"{name}_{length}_ms": median(taken) for name, taken in times[length].items()}
        figures |= medians
        totals.append(sum(medians.values()))
    for name in times[200]:
        figures[f"{name}_ratio"] = figures[f"{name}_2000_ms"] / figures[f"{name}_200_ms"]
    return figures | {"ratio": totals[1] / totals[0]}


def main():
    parts = {"proxy": proxy, "stream": stream, "session": session}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory(prefix="memwarden-benchmark-") as folder:
            figures = parts[name](Path(folder))
        print(json.dumps({name: {key: round(value, 2) for key, value in figures.items()}}))


if __name__ == "__main__":
    main()
