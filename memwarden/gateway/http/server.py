"""Serve the app on uvicorn."""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn

from memwarden.errors import Unavailable
from memwarden.gateway.http.app import create_app
from memwarden.gateway.pipeline import Pipeline

SHUTDOWN_SECONDS = 30


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except OSError as error:
        cause = (error.strerror or "").partition(" (")[0]
        raise Unavailable(
            f"Cannot serve on {host} port {port}: {cause}. Choose another with --host or --port."
        ) from None


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)  # noqa: S104
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def server_for(pipeline: Pipeline) -> uvicorn.Server:
    """The access log is off: a URL can hold a subject id or a justification."""
    app = create_app(pipeline)
    options = {"log_config": None, "access_log": False, "server_header": False, "proxy_headers": False, "ws": "none"}
    return uvicorn.Server(uvicorn.Config(app, timeout_graceful_shutdown=SHUTDOWN_SECONDS, **options))  # type: ignore[arg-type]


@contextmanager
def serving_in_background(pipeline: Pipeline, port: int = 0) -> Iterator[str]:
    """Serve on loopback from a thread, and give the URL."""
    with listen("127.0.0.1", port) as listener:
        server, url = server_for(pipeline), url_of(listener)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        while thread.is_alive() and not server.started:
            time.sleep(0.01)
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join()
