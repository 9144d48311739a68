"""Prometheus metrics. The state of the streams is read at each scrape, so any process's doing shows."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime

import prometheus_client as prometheus
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from driftgate.records import CANARY, SERVED, STABLE
from driftgate.store.database import DatabaseError
from driftgate.workflows.home import Home, Stream
from driftgate.workflows.status import held_version, monitored, status

SECONDS = (0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60)
STREAM_METRICS = {
    "samples": ("Samples stored.", []),
    "labeled_samples": ("Samples that have a label.", []),
    "live_version": ("The version that a channel points to, or 0.", ["channel"]),
    "estimate": ("A rate on all traffic of the last period that was judged.", ["model", "figure", "bound"]),
    "estimate_version": ("The version that served that period.", []),
    "threshold": ("The probability of malice above which the live version flags a sample.", []),
    "false_alarm_limit": ("The setting of that name.", []),
    "version_held": ("1 while the newest version waits for a person.", []),
    "promotion_paused": ("1 while automatic promotion is paused.", []),
    "stream_silent": ("1 if no samples came for more than `silent_after` periods.", []),
    "alarm_active": ("1 while a report's alarm is open.", []),
    "alarms_total": ("Alarms ever raised.", ["kind"]),
    "last_alarm_timestamp_seconds": ("When the last alarm was raised, or 0.", []),
    "alarms_undelivered": ("Alarms that the webhook has not taken.", []),
    "job_failures": ("A job's failures in a row.", ["job"]),
    "job_last_success_timestamp_seconds": ("When a job last succeeded, or 0.", ["job"]),
}
Reading = tuple[str, list[str], float]
"""A metric's name, its labels after the stream, and its value."""


class Metrics:
    def __init__(self, home: Home) -> None:
        registry = self._registry = prometheus.CollectorRegistry()
        prometheus.ProcessCollector(registry=registry)
        registry.register(_State(home))
        self._requests = prometheus.Counter(
            "driftgate_http_requests", "Requests answered.", ["method", "route", "status"], registry=registry
        )
        self._seconds = prometheus.Histogram(
            "driftgate_http_request_seconds", "Time to answer.", ["route"], buckets=SECONDS, registry=registry
        )
        self._scored = prometheus.Counter(
            "driftgate_scored_rows", "Rows scored over HTTP.", ["stream", "prediction"], registry=registry
        )

    def watch_scheduler(self, is_up: Callable[[], bool]) -> None:
        meaning = "1 unless the scheduler that starts the jobs has stalled."
        prometheus.Gauge("driftgate_scheduler_up", meaning, registry=self._registry).set_function(is_up)

    def count_request(self, method: str, route: str, status: int, seconds: float) -> None:
        self._requests.labels(method, route, status).inc()
        self._seconds.labels(route).observe(seconds)

    def count_scored(self, stream: str, predictions: Sequence[str]) -> None:
        for prediction, rows in Counter(predictions).items():
            self._scored.labels(stream, prediction).inc(rows)

    def text(self) -> bytes:
        return prometheus.generate_latest(self._registry)


class _State(Collector):
    def __init__(self, home: Home) -> None:
        self._home = home

    def collect(self) -> Iterator[Metric]:
        from driftgate.workflows.release.publish import repository

        try:
            families = self._of_streams()
        except DatabaseError:
            families = []
        yield GaugeMetricFamily("driftgate_database_up", "1 if the database answers.", bool(families))
        yield from families
        yield GaugeMetricFamily(
            "driftgate_metadata_expiry_timestamp_seconds",
            "When clients start to refuse what is published; 0 if they cannot read it now.",
            _seconds(repository(self._home).expires_at()),
        )

    def _of_streams(self) -> list[Metric]:
        families = {
            name: (CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily)(
                f"driftgate_{name}", meaning, labels=["stream", *labels]
            )
            for name, (meaning, labels) in STREAM_METRICS.items()
        }
        for stream in self._home.streams():
            for name, labels, value in _readings(stream):
                families[name].add_metric([stream.name, *labels], value)
        return list(families.values())


def _readings(stream: Stream) -> Iterator[Reading]:
    now = status(stream)
    raised, all_jobs = monitored(stream)
    yield "samples", [], now.samples
    yield "labeled_samples", [], now.labeled
    yield "live_version", [STABLE], now.stable or 0
    yield "live_version", [CANARY], now.canary or 0
    if now.estimate:
        yield "estimate_version", [], now.estimate.version
        for model, rates in {SERVED: now.estimate, **now.estimate.others}.items():
            for figure in ("f1", "missed", "false_alarms", "accuracy"):
                for bound, value in vars(found).items() if (found := getattr(rates, figure)) else ():
                    yield "estimate", [model, figure, bound], value
    if now.threshold:
        yield "threshold", [], now.threshold
        yield "false_alarm_limit", [], stream.settings.false_alarm_limit
    yield "version_held", [], held_version(stream) is not None
    yield "promotion_paused", [], now.paused is not None
    yield "stream_silent", [], now.is_silent
    yield "alarm_active", [], any(each.period and each.severity == "bad" for each in now.attention)
    for kind, count in Counter(alarm.kind for alarm in raised).items():
        yield "alarms_total", [kind], count
    yield "last_alarm_timestamp_seconds", [], _seconds(raised[-1].raised_at if raised else None)
    if stream.settings.webhook_url:
        yield "alarms_undelivered", [], sum(alarm.delivered_at is None for alarm in raised)
    for job in all_jobs:
        yield "job_failures", [job.kind], job.failures
        yield "job_last_success_timestamp_seconds", [job.kind], _seconds(job.succeeded_at)


def _seconds(moment: datetime | None) -> float:
    return moment.timestamp() if moment else 0
