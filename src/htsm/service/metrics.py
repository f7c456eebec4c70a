"""The figures for Prometheus. Every label is one of htsm's own words, and none comes from a caller."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest

from htsm.api.machine import Machine
from htsm.gate.protocol import Step

MEDIA_TYPE = "text/plain; version=0.0.4"
_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5, 10)
_OF_THE_MACHINE = {
    "entries": "The number of the journal's newest entry.",
    "pending": "What is in /pending.",
    "waiting": "What waits for the operator.",
    "running": "The writes whose tools are running.",
    "unread": "The mail that has not been read.",
}


class Metrics:
    def __init__(self, machine: Machine) -> None:
        self._machine, self._registry = machine, (registry := CollectorRegistry())
        ProcessCollector(registry=registry)
        self._requests = Counter("htsm_requests", "HTTP requests.", ("route", "status"), registry=registry)
        self._seconds = Histogram(
            "htsm_request_seconds", "The time to an answer.", ("route",), buckets=_BUCKETS, registry=registry
        )
        self._calls = Counter("htsm_calls", "How tool calls ended.", ("outcome", "code"), registry=registry)
        self._series: dict[tuple[str, int], tuple[Counter, Histogram]] = {}
        self._gauges = {
            name: Gauge(f"htsm_{name}", text, registry=registry) for name, text in _OF_THE_MACHINE.items()
        }

    def count_request(self, route: str, status: int, seconds: float) -> None:
        if (series := self._series.get((route, status))) is None:
            series = self._series[route, status] = (
                self._requests.labels(route, status),
                self._seconds.labels(route),
            )
        series[0].inc()
        series[1].observe(seconds)

    def count_step(self, step: Step) -> None:
        if step.next in ("answer", "repeat"):
            self._calls.labels(step.verdict.outcome, step.verdict.code or "").inc()

    def text(self) -> bytes:
        state = self._machine.status().machine or {}
        for name, gauge in self._gauges.items():
            gauge.set(state.get(name, float("nan")))
        return generate_latest(self._registry)
