"""Serve the console on the invented shop, from a temporary folder, until it is stopped."""

import signal
import sys
import tempfile
import time
import webbrowser
from contextlib import ExitStack, suppress
from pathlib import Path

from memwarden.gateway.doors.demo.weeks import TimeMachine, live_through
from memwarden.gateway.doors.http.server import serving_in_background
from memwarden.gateway.pipeline import Pipeline

_TOURS = {
    "officer": "answer a late request, erase a person, see who read what",
    "admin": "edit the policy, replay it on past requests, issue keys",
    "engineer": "search the memories of cus-1042, see their graph and map",
}


def serve(port: int) -> None:
    """Fill a temporary folder, print the keys to sign in with, and serve until interrupted."""
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        # SIGTERM acts as Ctrl+C, so that the folder is removed then too.
        previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
        stack.callback(signal.signal, signal.SIGTERM, previous)
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="memwarden-demo-"))
        clock = TimeMachine()
        pipeline = Pipeline(Path(folder, "data"), create=True, clock=clock, isolated=True)
        stack.enter_context(pipeline)
        url = stack.enter_context(serving_in_background(pipeline, port)) + "/console"
        pipeline.warm()
        print(
            "Playing six weeks of an invented shop through the gateway...",
            file=sys.stderr,
            flush=True,
        )
        keys = live_through(pipeline, clock)
        pipeline.start_jobs()
        print(f"\nThe console is at {url}\nSign in with one of these keys:\n")
        for name, tour in _TOURS.items():
            print(f"  {name:9} {keys[name]}\n  {'':9} {tour}\n")
        print(
            "Every person in it is invented. Press Ctrl+C to stop, which deletes the data.",
            flush=True,
        )
        if sys.stdin is not None and sys.stdin.isatty() and sys.stdout.isatty():
            webbrowser.open(url)
        while True:
            time.sleep(3600)
