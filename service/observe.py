"""Request ids, the log line and Prometheus metrics. Every request passes through one process."""

import logging
import re
import time
import uuid

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from service.admission import Admission

log = logging.getLogger("coinseg")
BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60)
PLAIN_ID = re.compile(r"[\w.-]{1,64}", re.ASCII)


class Metrics:
    def __init__(self, admission: Admission) -> None:
        self.registry = registry = CollectorRegistry()
        self.requests = Counter(
            "coinseg_requests", "Replies", ["route", "status"], registry=registry
        )
        self.duration = Histogram(
            "coinseg_request_seconds",
            "Time to reply",
            ["route"],
            registry=registry,
            buckets=BUCKETS,
        )
        self.stages = Histogram(
            "coinseg_stage_seconds", "Time by stage", ["stage"], registry=registry, buckets=BUCKETS
        )
        self.coins = Counter("coinseg_coins", "Coins found", registry=registry)
        Gauge("coinseg_in_hand", "Requests queued or running", registry=registry).set_function(
            lambda: admission.requests
        )
        Gauge("coinseg_claimed_bytes", "Memory set aside for them", registry=registry).set_function(
            lambda: admission.memory
        )


class Observe:
    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        given = Headers(scope=scope).get("x-request-id", "")
        request_id = given if PLAIN_ID.fullmatch(given) else uuid.uuid4().hex[:16]
        began, status = time.perf_counter(), 500

        async def stamped(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                MutableHeaders(scope=message).append("X-Request-ID", request_id)
            await send(message)

        try:
            await self._app(scope, receive, stamped)
        finally:
            seconds = time.perf_counter() - began
            # The route's pattern, since a client can invent paths without end.
            route = getattr(scope.get("route"), "path", "other")
            self._metrics.requests.labels(route, status).inc()
            self._metrics.duration.labels(route).observe(seconds)
            if not route.startswith("/health"):
                log.info(
                    "%s %s %s %d %.1f ms",
                    request_id,
                    scope["method"],
                    route,
                    status,
                    seconds * 1000,
                )
