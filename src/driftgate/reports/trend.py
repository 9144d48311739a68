"""The charts of quality and of the model's behaviour over time, for a report and for the overview."""

from collections.abc import Sequence

from driftgate.drift.report import ONLINE, Summary
from driftgate.records import BASELINE, FROZEN, INCUMBENT, SERVED
from driftgate.reports.blocks import Timeline
from driftgate.reports.view import Trend
from driftgate.reports.wording import model_name

POOLED_LABELS = 200
POOLED_PERIODS = 6


def trend_charts(trend: Trend) -> list[Timeline]:
    """There are none until there are two periods to draw."""
    shown = [summary for summary in trend.summaries if summary.version]
    if len(shown) < 2:
        return []
    periods = [summary.period for summary in shown]
    alarms = [summary.period for summary in shown if summary.alarms]
    drawn = []
    title, quality = _quality(shown)
    if quality:
        drawn.append(Timeline(title, periods, quality, alarms=alarms, promotions=trend.promotions))
    shares = {
        "flagged": [summary.flagged for summary in shown],
        "unfamiliar": [summary.unfamiliar for summary in shown],
    }
    shares = {name: values for name, values in shares.items() if any(value is not None for value in values)}
    return [*drawn, Timeline("Share of all rows, by the live model", periods, shares, alarms=alarms)]


def _quality(shown: Sequence[Summary]) -> tuple[str, dict[str, list[float | None]]]:
    """Estimates and figures on hard cases do not share a chart. Scarce labels are averaged over periods."""
    judged = [summary for summary in shown if summary.accuracy]
    is_estimate = 2 * sum(summary.is_estimate for summary in judged) >= len(judged)
    has_f1 = is_estimate and any(summary.f1.get(SERVED) is not None for summary in judged)
    figures = [
        (summary.f1 if has_f1 else summary.accuracy) if summary.is_estimate == is_estimate else {}
        for summary in shown
    ]
    usual_labels = sorted(summary.labels for summary in shown)[len(shown) // 2]
    window = max(1, min(POOLED_PERIODS, POOLED_LABELS // max(1, usual_labels), len(shown) // 4))
    series: dict[str, list[float | None]] = {}
    for model in (SERVED, BASELINE, FROZEN, ONLINE, INCUMBENT):
        values = [figure.get(model) for figure in figures]
        if any(value is not None for value in values):
            series[model_name(model)] = [
                None if value is None else _mean(values[max(0, end - window) : end])
                for end, value in enumerate(values, 1)
            ]
    title = f"{'F1' if has_f1 else 'Accuracy'} {'from labels' if is_estimate else 'on the hard cases picked'}"
    return title + (f" (mean of {window} periods)" if window > 1 else ""), series


def _mean(values: Sequence[float | None]) -> float:
    known = [value for value in values if value is not None]
    return sum(known) / len(known)
