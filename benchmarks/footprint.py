"""The time to `--help` and to a ready server, and the server's resident memory with all three
models. Linux only.
"""

import re
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from memwarden import Client
from tests.support.gateway import server_process


def resident_mb(process, field="VmRSS"):
    return (
        int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1])
        // 1024
    )


def measure(folder, turns, questions):
    def help_seconds():
        started = time.perf_counter()
        subprocess.run(
            [Path(sys.executable).with_name("memwarden"), "--help"], check=True, capture_output=True
        )
        return time.perf_counter() - started

    figures = {"--help, seconds": round(median(help_seconds() for _ in range(7)), 2)}
    started = time.perf_counter()
    with server_process(folder / "footprint") as (process, url):
        keys = folder / "footprint" / "starter-keys.env"
        while not keys.exists() or len(keys.read_text().split()) < 4:
            time.sleep(0.01)
        with Client(url, keys.read_text().split()[0].partition("=")[2]) as memory:
            memory.remember("Nadia Ferris rang about a lamp", subjects=["u"])
            figures["first start to first write, seconds"] = round(time.perf_counter() - started, 1)
            memory.remember_batch(
                {"text": turn["text"], "subjects": ["u"]} for turn in turns[:1000]
            )
            for number, question in enumerate(questions[:100]):
                memory.recall(question, subject="u", rerank=number % 20 == 0)
        return figures | {
            "resident, MB": resident_mb(process),
            "peak, MB": resident_mb(process, "VmHWM"),
        }
