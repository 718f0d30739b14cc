"""Further processes that serve on the first one's socket. To each other they are replicas.

They stand and fall together. A pipe tells them when the first has begun to stop, or was killed.
If one of them ends, so does the first, and whatever started it can start it again.
"""

import multiprocessing
import os
import socket
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import TYPE_CHECKING

from memwarden.errors import Unavailable

if TYPE_CHECKING:
    from memwarden.gateway.doors.http.server import Server

METRICS_FOLDER = "PROMETHEUS_MULTIPROC_DIR"


@contextmanager
def shared_metrics() -> Iterator[None]:
    """Let the processes count together. `prometheus_client` must not be imported yet."""
    with tempfile.TemporaryDirectory(prefix="memwarden-metrics-") as folder:
        os.environ[METRICS_FOLDER] = folder
        try:
            yield
        finally:
            del os.environ[METRICS_FOLDER]


def run_with_workers(server: "Server", listener: socket.socket, folder: Path, count: int) -> None:
    """Serve from this process and `count` more, until one of them stops."""
    context = multiprocessing.get_context("spawn")
    their_end, our_end = context.Pipe(duplex=False)
    workers = []
    for _ in range(count):
        worker = context.Process(target=_work, args=(folder, listener, their_end))
        worker.start()
        workers.append(worker)

    def stop_with_a_worker() -> None:
        wait([worker.sentinel for worker in workers])
        server.stop()

    def stop_the_workers() -> None:
        server.draining.wait()
        our_end.close()

    threading.Thread(target=stop_with_a_worker, daemon=True).start()
    stopper = threading.Thread(target=stop_the_workers)
    stopper.start()
    try:
        server.run([listener])
    finally:
        server.stop()
        stopper.join()
        for worker in workers:
            worker.join()
    for worker in workers:
        if worker.exitcode:
            raise Unavailable(f"A worker ended with status {worker.exitcode}, so all have stopped.")


def _work(folder: Path, listener: socket.socket, first: Connection) -> None:
    from memwarden.gateway.doors.http.server import prepare_process
    from memwarden.gateway.pipeline import Pipeline

    with Pipeline(folder) as pipeline:
        server = prepare_process(pipeline)

        def stop_with_the_first() -> None:
            wait([first])
            server.stop()

        threading.Thread(target=stop_with_the_first, daemon=True).start()
        pipeline.start_jobs()
        server.run([listener])
