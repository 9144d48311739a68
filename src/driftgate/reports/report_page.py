"""A report and a replay as pages."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from driftgate.drift.report import ONLINE, Cell, Shift, Summary
from driftgate.records import BASELINE, FROZEN, INCUMBENT, SERVED
from driftgate.reports import charts
from driftgate.reports.pages import render
from driftgate.reports.view import ReportView, Trend
from driftgate.reports.wording import data_quality, model_name

PLOTTED_FEATURES = 6
CONFUSED_CLASSES = 12
POOLED_LABELS = 200
POOLED_PERIODS = 6
ByModel = Mapping[str, Sequence[float | None]]


@dataclass(frozen=True)
class Confusion:
    classes: tuple[str, ...]
    rows: tuple[tuple[int, ...], ...]
    left_out: int


def report_html(view: ReportView) -> str:
    return render("report.html", **report_values(view))


def report_values(view: ReportView) -> dict[str, object]:
    """What report_body.html needs."""
    shifts, performance = view.shifts, view.report.performance
    return {
        "view": view,
        "trend_charts": trend_charts(view.trend),
        "shifts": [(title, shift, _plots(shift, PLOTTED_FEATURES // len(shifts))) for title, shift in shifts],
        "data_quality": data_quality(view.report),
        "confusion": _confusion(performance.confusion) if performance else None,
    }


def trend_charts(trend: Trend) -> list[charts.Chart]:
    """Quality and the model's behaviour over time; nothing until there are two periods to draw."""
    shown = [summary for summary in trend.summaries if summary.version]
    if len(shown) < 2:
        return []
    periods = [summary.period for summary in shown]
    alarms = [summary.period for summary in shown if summary.alarms]
    drawn = []
    title, quality = _quality(shown)
    if quality:
        drawn.append(charts.timeline(title, periods, quality, alarms=alarms, promotions=trend.promotions))
    shares = {
        "flagged": [summary.flagged for summary in shown],
        "unfamiliar": [summary.unfamiliar for summary in shown],
    }
    shares = {name: values for name, values in shares.items() if any(value is not None for value in values)}
    return [*drawn, charts.timeline("Share of all rows, by the live model", periods, shares, alarms=alarms)]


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


def _plots(shift: Shift, most: int) -> list[charts.Chart]:
    plots = []
    for moved in shift.top[:most]:
        bars = moved.histogram
        # The bars for 0 would dwarf those of a rare feature, and add nothing.
        shown = slice(1 if bars.bins[:2] == ("0", "1") and moved.kind == "binary" else 0, None)
        plots.append(
            charts.before_and_after(moved.name, bars.bins[shown], bars.before[shown], bars.after[shown])
        )
    return plots


def _confusion(cells: Sequence[Cell]) -> Confusion:
    """With many classes, those that are confused most."""
    by_errors = sorted(cells, key=lambda cell: (cell.actual == cell.predicted, -cell.labels))
    names = list(dict.fromkeys(name for cell in by_errors for name in (cell.actual, cell.predicted)))
    shown = sorted(names[:CONFUSED_CLASSES])
    counts = {(cell.actual, cell.predicted): cell.labels for cell in cells}
    rows = tuple(tuple(counts.get((actual, predicted), 0) for predicted in shown) for actual in shown)
    return Confusion(tuple(shown), rows, len(names) - len(shown))


def replay_page(name: str, periods: Sequence[str], series: Mapping[str, ByModel], means: ByModel) -> str:
    """series: by figure, each model's value in each period. means: each model's mean of each figure."""
    drawn = [charts.timeline(title, periods, by_model) for title, by_model in series.items()]
    return render("replay.html", name=name, periods=periods, figures=list(series), means=means, charts=drawn)
