"""A request id, a log line, metrics and an optional trace for each request.

All four name the route's action and never its URL, which can hold a subject id or a justification.
"""

import logging
import os
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from memwarden.errors import MemwardenError, Unavailable
from memwarden.gateway.doors.http.logs import request_id
from memwarden.gateway.doors.http.workers import METRICS_FOLDER
from memwarden.gateway.pipeline import Pipeline

_OPAQUE_ID = re.compile(rb"[0-9a-fA-F]{32}|[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")
_PROBES = ("healthz", "readyz", "metrics")
_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 30)
# What the audit entries say. A status cannot tell: a denied get and an absent one are 404.
_TOTALS = {
    "revealed_memories": "Memories whose detected values were revealed or exported.",
    "denials": "Requests that a rule, a scope, a binding or a choice denied.",
}
_log = logging.getLogger("memwarden.requests")


class Metrics:
    """The Prometheus metrics of one app."""

    def __init__(self, pipeline: Pipeline) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.registry.register(_Readings(pipeline))
        if pipeline.settings.metrics_by_tenant:
            self.registry.register(_TenantMetrics(pipeline))
        registry: CollectorRegistry | None = self.registry
        if METRICS_FOLDER in os.environ:  # the counts below are then read from all workers' files
            MultiProcessCollector(self.registry)  # type: ignore[no-untyped-call]
            registry = None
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
            "memwarden_requests_in_flight",
            "Requests being answered.",
            registry=registry,
            multiprocess_mode="livesum",
        )
        totals = {}
        for name, summary in _TOTALS.items():
            totals[name] = Counter(f"memwarden_{name}", summary, registry=registry)
        pipeline.count_with(lambda name, number: totals[name].inc(number))


class _Readings(Collector):
    """The gauges that are read when Prometheus asks."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline

    def collect(self) -> Iterator[GaugeMetricFamily]:
        for name, (summary, read) in self._pipeline.gauges().items():
            yield GaugeMetricFamily(f"memwarden_{name}", summary, read())
        summary = "Failures in a row of a background job, in this process."
        failures = GaugeMetricFamily("memwarden_job_failures", summary, labels=["job_name"])
        for name, read in self._pipeline.job_failures().items():
            failures.add_metric([name], read())
        yield failures


class _TenantMetrics(Collector):
    """The only metrics that name a tenant."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline

    def collect(self) -> list[Metric]:
        try:
            tenants = self._pipeline.usage.read()
        except MemwardenError:
            return []  # the other metrics matter most while the database is down
        calls = CounterMetricFamily(
            "memwarden_tenant_calls", "Calls at the rate limit.", labels=("tenant", "outcome")
        )
        memories = GaugeMetricFamily(
            "memwarden_tenant_memories", "Memories stored.", labels=("tenant",)
        )
        quota = GaugeMetricFamily(
            "memwarden_tenant_max_memories", "The quota, if there is one.", labels=("tenant",)
        )
        for usage in tenants:
            calls.add_metric([usage.tenant, "admitted"], usage.admitted)
            calls.add_metric([usage.tenant, "rate_limited"], usage.rate_limited)
            memories.add_metric([usage.tenant], usage.memories)
            if usage.quota:
                quota.add_metric([usage.tenant], usage.quota)
        return [calls, memories, quota]


class Traces:
    """Sends spans to the collector that the settings name, and nowhere else."""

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
        resource = Resource({"service.name": "memwarden"})
        self._provider = TracerProvider(resource=resource, shutdown_on_exit=False)
        self._provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(url, timeout=5)))
        self._tracer = self._provider.get_tracer("memwarden")
        self._kind = SpanKind.SERVER
        self._propagator = TraceContextTextMapPropagator()

    def record(
        self, name: str, traceparent: bytes, started_ns: int, attributes: dict[str, Any]
    ) -> None:
        """Record a span that ends now."""
        parent = self._propagator.extract({"traceparent": traceparent.decode("latin-1")})
        self._tracer.start_span(name, parent, self._kind, attributes, start_time=started_ns).end()

    def close(self) -> None:
        """Send the spans that are left."""
        self._provider.shutdown()


@dataclass(slots=True)
class _Observation:
    request_id: str
    traceparent: bytes
    started_ns: int
    started: float
    status: int = 500  # until a response starts


class Observing:
    """The ASGI middleware that observes each request."""

    def __init__(self, app: ASGIApp, metrics: Metrics, traces: Traces | None) -> None:
        self._app = app
        self._metrics = metrics
        self._traces = traces

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        headers = dict(scope["headers"])
        seen = _Observation(
            request_id=_request_id(headers.get(b"x-request-id", b"")),
            traceparent=headers.get(b"traceparent", b""),
            started_ns=time.time_ns(),
            started=time.perf_counter(),
        )

        async def send_with_id(message: Message) -> None:
            if message["type"] == "http.response.start":
                seen.status = message["status"]
                id_header = (b"x-request-id", seen.request_id.encode())
                message["headers"] = [*message.get("headers", ()), id_header]
            await send(message)

        token = request_id.set(seen.request_id)
        self._metrics.in_flight.inc()
        try:
            await self._app(scope, receive, send_with_id)
        except Exception:
            seen.status = 500  # also for an answer that started well and was cut short
            raise
        finally:
            self._metrics.in_flight.dec()
            self._record(getattr(scope.get("endpoint"), "__name__", "other"), seen)
            request_id.reset(token)

    def _record(self, action: str, seen: _Observation) -> None:
        seconds = time.perf_counter() - seen.started
        self._metrics.requests.labels(action, seen.status).inc()
        self._metrics.seconds.labels(action).observe(seconds)
        if action in _PROBES:
            return
        fields = {"action": action, "status": seen.status, "ms": round(seconds * 1000, 1)}
        _log.info("request", extra={"fields": fields})
        if self._traces is not None:
            attributes = {"http.response.status_code": seen.status, "request_id": seen.request_id}
            self._traces.record(action, seen.traceparent, seen.started_ns, attributes)


def _request_id(given: bytes) -> str:
    """The caller's id if it is hexadecimal or a UUID. Any other form might be personal."""
    if _OPAQUE_ID.fullmatch(given):
        return given.decode()
    return os.urandom(16).hex()
