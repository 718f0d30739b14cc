"""A request id, a log line, metrics and an optional trace for each request.

All four name the route's action and never its URL, which can hold a subject id or a justification.
"""

import logging
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from memwarden.errors import Unavailable
from memwarden.gateway.doors.http.logs import request_id
from memwarden.gateway.pipeline import Pipeline

_OPAQUE_ID = re.compile(rb"[0-9a-fA-F]{32}|[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")
_PROBES = ("healthz", "readyz", "metrics")
_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 30)
_log = logging.getLogger("memwarden.requests")


class Metrics:
    def __init__(self, pipeline: Pipeline) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter(
            "memwarden_requests", "Requests answered.", ("action", "status"), registry=registry
        )
        self.seconds = Histogram(
            "memwarden_request_seconds",
            "Time to answer.",
            ("action",),
            buckets=_BUCKETS,
            registry=registry,
        )
        self.in_flight = Gauge(
            "memwarden_requests_in_flight", "Requests being answered.", registry=registry
        )
        for name, (summary, read) in pipeline.gauges().items():
            Gauge(f"memwarden_{name}", summary, registry=registry).set_function(read)
        summary = "Failures in a row of a background job, in this process."
        failures = Gauge("memwarden_job_failures", summary, ("job_name",), registry=registry)
        for name, read in pipeline.job_failures().items():
            failures.labels(name).set_function(read)


class Traces:
    """Spans go to the collector that the settings name, through a provider of our own, and nowhere else."""

    def __init__(self, url: str) -> None:
        try:
            from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
            from opentelemetry.sdk.resources import Resource
            from opentelemetry.sdk.trace import TracerProvider
            from opentelemetry.sdk.trace.export import BatchSpanProcessor
            from opentelemetry.trace import SpanKind
            from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator
        except ImportError:
            raise Unavailable("Traces need the `otel` extra: install memwarden[otel].") from None
        provider = TracerProvider(
            resource=Resource({"service.name": "memwarden"}), shutdown_on_exit=False
        )
        provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(url, timeout=5)))
        self.close: Callable[[], None] = provider.shutdown
        self._tracer, self._kind = provider.get_tracer("memwarden"), SpanKind.SERVER
        self._propagator = TraceContextTextMapPropagator()

    def record(
        self, name: str, traceparent: bytes, started_ns: int, attributes: dict[str, Any]
    ) -> None:
        parent = self._propagator.extract({"traceparent": traceparent.decode("latin-1")})
        self._tracer.start_span(name, parent, self._kind, attributes, start_time=started_ns).end()


class Observing:
    def __init__(self, app: ASGIApp, metrics: Metrics, traces: Traces | None) -> None:
        self._app, self._metrics, self._traces = app, metrics, traces

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        with self._observed(scope) as seen:

            async def send_with_id(message: Message) -> None:
                if message["type"] == "http.response.start":
                    seen["status"] = message["status"]
                    message["headers"] = [
                        *message.get("headers", ()),
                        (b"x-request-id", seen["request_id"].encode()),
                    ]
                await send(message)

            await self._app(scope, receive, send_with_id)

    @contextmanager
    def _observed(self, scope: Scope) -> Iterator[dict[str, Any]]:
        headers, started_ns, started = dict(scope["headers"]), time.time_ns(), time.perf_counter()
        given = headers.get(b"x-request-id", b"")  # any other form might be personal
        seen = {
            "request_id": given.decode() if _OPAQUE_ID.fullmatch(given) else os.urandom(16).hex(),
            "status": 500,
        }
        token = request_id.set(str(seen["request_id"]))
        self._metrics.in_flight.inc()
        try:
            yield seen
        finally:
            seconds = time.perf_counter() - started
            action = getattr(scope.get("endpoint"), "__name__", "other")
            self._metrics.in_flight.dec()
            self._metrics.requests.labels(action, seen["status"]).inc()
            self._metrics.seconds.labels(action).observe(seconds)
            if action not in _PROBES:
                fields = {
                    "action": action,
                    "status": seen["status"],
                    "ms": round(seconds * 1000, 1),
                }
                _log.info("request", extra={"fields": fields})
                if self._traces is not None:
                    attributes = {
                        "http.response.status_code": seen["status"],
                        "request_id": seen["request_id"],
                    }
                    self._traces.record(
                        action, headers.get(b"traceparent", b""), started_ns, attributes
                    )
            request_id.reset(token)
