"""Writes a new revision of each period's report, and rings its alarms."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from driftgate.drift.alarms import MEMORY, measure, measure_estimate, ringing, usual_quality
from driftgate.drift.online import OnlineLearner, realigned
from driftgate.drift.report import Families, Finding, Report, Traffic
from driftgate.drift.sampling import row_limit
from driftgate.drift.slices import with_findings
from driftgate.drift.verdict import Observed, conclude, explain_alarms, over_limit
from driftgate.gate.evidence import Evidence
from driftgate.store import alarms, blocks, codec, quarantines, reports, versions
from driftgate.workflows.home import Snapshot, Stream
from driftgate.workflows.intake.quarantine import in_words
from driftgate.workflows.reporting.estimate import Estimator
from driftgate.workflows.reporting.labels import Labeled, describe_labels, judge
from driftgate.workflows.reporting.rows import (
    traffic_blocks,
)
from driftgate.workflows.reporting.slices import describe_slices
from driftgate.workflows.reporting.traffic import describe_traffic, watching
from driftgate.workflows.reporting.views import REPORT, SUMMARY, past_summaries
from driftgate.workflows.snapshot.evidence import period_evidence

BACKFILL_ROWS = 500
log = logging.getLogger(__name__)

State = dict[str, NDArray[Any]]


def write_reports(stream: Stream, periods: Sequence[int]) -> None:
    """Of a long backfill, the older periods get reports from small samples, and wake nobody."""
    ordered = sorted(periods)
    for period in ordered:
        is_recent = period in ordered[-MEMORY - 1 :]
        with stream.read() as tx:
            if not traffic_blocks(tx, period):
                continue
            report, state = _report(tx, period, is_recent)
        summary, document = (
            SUMMARY.dump_python(report.summary, mode="json"),
            REPORT.dump_python(report, mode="json"),
        )
        may_ring = period == ordered[-1] or (is_recent and report.traffic.version)
        with stream.write() as tx:
            reports.add(
                tx, period, stream.now(), bool(report.alarms), summary, document, codec.pack_arrays(state)
            )
            for finding in report.alarms if may_ring else ():
                if alarms.ring(tx, period, finding.signal, f"{finding.what} {finding.action}", stream.now()):
                    log.warning("Alarm in %s, %s: %s", stream.name, report.period, finding.what)


def _report(tx: Snapshot, period: int, is_recent: bool) -> tuple[Report, State]:
    stream = tx.stream
    quarantined = quarantines.in_force(tx)
    earlier = [each for each in blocks.rows_by_period(tx) if each < period and each not in quarantined][
        -MEMORY - 1 :
    ]
    evidence = period_evidence(tx, period)
    tx = watching(tx, period, earlier[-1:], int(evidence.versions.max()) if evidence else None)
    limit = row_limit(len(tx.profile.features)) if is_recent else BACKFILL_ROWS

    traffic, basis = _traffic(tx, period, earlier[-1:], evidence, limit)

    carried = _state(reports.latest(tx, period - 1))
    aligned = realigned(carried, tx.profile.features) if tx.profile.string_columns else {}
    learner, errors = OnlineLearner(aligned or carried), carried.get("errors", np.zeros(0, np.float32))
    labeled, performance = Labeled.read(tx, period, limit), None
    if period not in quarantined:
        if evidence and len(evidence.truth):
            performance, errors = judge(tx, labeled, evidence, learner, errors)
        learner.learn(labeled.features, labeled.truth[labeled.chosen])

    past, name = past_summaries(tx, period), stream.calendar.name(period)
    # As when a file is withdrawn and ingested again. The model's confidence in such rows is no guide either.
    learned = len(labeled.keys) if evidence and not len(evidence.truth) else 0
    estimator = (
        Estimator.of(tx, evidence, carried.get("record"), past)
        if evidence and period not in quarantined and not learned
        else None
    )
    estimate = estimator.estimate(name) if estimator else None
    allowed, breach = tx.settings.false_alarm_limit, None
    if estimate:
        card = versions.get(tx, estimate.version).card
        breach = over_limit(estimate, card, tx.settings.policy(tx.profile.clean_label))
    seen = Observed(traffic, performance, estimate, usual_quality(past), breach, learned)
    signals = measure(traffic, performance, past) | measure_estimate(estimate, past, allowed)
    rung = ringing(signals, [summary.signals for summary in past])
    findings = explain_alarms(rung, seen)
    if period in quarantined:
        # Whatever else looks wrong follows from this, and must not raise what counts as usual.
        signals, findings = {}, (Finding("extractor", *in_words(stream, quarantined[period])),)
    worse, families = (
        describe_slices(tx, evidence) if evidence and period not in quarantined else ((), Families())
    )
    verdict, action = with_findings(*conclude(seen, findings), worse, families)
    report = Report(
        stream=stream.name,
        period=name,
        unit=stream.calendar.unit,
        traffic=traffic,
        labels=describe_labels(tx, labeled, traffic.version),
        performance=performance,
        signals=signals,
        alarms=findings,
        verdict=verdict,
        action=action,
        worse_slices=worse,
        families=families,
        estimate=estimate,
        over_limit=breach.what if breach else None,
    )
    kept = estimator.state() if estimator else {key: carried[key] for key in carried.keys() & {"record"}}
    return report, {"basis": basis, "errors": errors, **kept, **aligned, **learner.state()}


def _traffic(
    tx: Snapshot, period: int, previous: list[int], evidence: Evidence | None, limit: int
) -> tuple[Traffic, NDArray[np.uint8]]:
    """With a digest of all that it depends on. While that stays the same, the last revision's is reused."""
    block_ids = [block.id for block in traffic_blocks(tx, period, *previous)]
    roles = tx.classes.clean, tx.classes.grey, tx.settings.ignored_features
    depends_on = block_ids, evidence and len(evidence.keys), roles, limit
    basis = np.frombuffer(xxhash.xxh3_64_digest(repr(depends_on).encode()), np.uint8)
    last = reports.latest(tx, period)
    if last and np.array_equal(_state(last).get("basis", ()), basis):
        return REPORT.validate_python(last.document).traffic, basis
    return describe_traffic(tx, period, previous, evidence, limit), basis


def _state(stored: reports.StoredReport | None) -> State:
    return codec.unpack_arrays(stored.state) if stored and stored.state else {}
