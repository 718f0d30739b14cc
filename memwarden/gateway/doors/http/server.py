"""Serve the app on uvicorn."""

import gc
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

import uvicorn

from memwarden.errors import Unavailable
from memwarden.gateway.doors.http import logs
from memwarden.gateway.doors.http.app import create_app
from memwarden.gateway.pipeline import Pipeline

SHUTDOWN_SECONDS = 40  # longer than an erasure waits
# Longer than clients and load balancers keep theirs, so that they are the ones who close.
KEEP_ALIVE_SECONDS = 75
# A request waits this long for a busy thread after each query. Python's own 5 ms add up.
_SWITCH_SECONDS = 0.001
_LOOPBACK_FOR_WILDCARD = {"0.0.0.0": "127.0.0.1", "::": "::1"}  # noqa: S104


class Server(uvicorn.Server):
    """Uvicorn with its access log off: a URL can hold a subject id or a justification."""

    def __init__(self, pipeline: Pipeline) -> None:
        settings = pipeline.settings
        app = create_app(pipeline)
        self.draining: threading.Event = app.state.draining
        self._was_signalled = False
        config = uvicorn.Config(
            app,
            log_config=None,
            access_log=False,
            server_header=False,
            ws="none",
            proxy_headers=settings.trusted_proxies is not None,
            forwarded_allow_ips=settings.trusted_proxies or "",
            ssl_certfile=settings.tls_cert_file,
            ssl_keyfile=settings.tls_key_file,
            ssl_keyfile_password="",
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_lame_duck=settings.drain_seconds,
            timeout_graceful_shutdown=SHUTDOWN_SECONDS,
        )
        try:
            config.load()
        except OSError as error:
            raise Unavailable(
                f"Cannot use `tls_cert_file` and `tls_key_file`: {error.strerror}."
            ) from None
        super().__init__(config)

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Finish the requests in flight and return, where uvicorn would raise the signal again."""
        self.force_exit = self._was_signalled  # a second signal stops it at once
        self._was_signalled = True
        self.stop()

    def stop(self) -> None:
        """Fail readiness, and have `run` return after the requests in flight."""
        self.draining.set()
        self.should_exit = True

    def url(self, listener: socket.socket) -> str:
        """Where a client on this machine reaches the server."""
        host, port = listener.getsockname()[:2]
        host = _LOOPBACK_FOR_WILDCARD.get(host, host)
        if ":" in host:
            host = f"[{host}]"
        scheme = "https" if self.config.is_ssl else "http"
        return f"{scheme}://{host}:{port}"


def prepare_process(pipeline: Pipeline) -> Server:
    """Load the models, and set this process up to do nothing but serve."""
    server = Server(pipeline)
    pipeline.warm()
    gc.freeze()  # the libraries' objects last for ever, so requests need not scan them
    sys.setswitchinterval(_SWITCH_SECONDS)
    logs.configure(pipeline.settings.log_level)
    pipeline.download_reranker()
    return server


def listen(host: str, port: int) -> socket.socket:
    """A listening socket. Raises `Unavailable` if the address cannot be used."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        cause = (error.strerror or "").partition(" (")[0]
        raise Unavailable(
            f"Cannot serve on {host} port {port}: {cause}. Choose another --host or --port."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@contextmanager
def serving_in_background(pipeline: Pipeline, port: int = 0) -> Iterator[str]:
    """Serve on loopback from a thread, and give the URL."""
    with listen("127.0.0.1", port) as listener:
        server = Server(pipeline)
        url = server.url(listener)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        while thread.is_alive() and not server.started:
            time.sleep(0.01)
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join()
