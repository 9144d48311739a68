"""The charts of quality and of the model's behaviour over time, for a report and for the overview."""

from collections.abc import Callable, Iterator, Sequence

from driftgate.drift.report import Summary
from driftgate.estimate import FEWEST_ROWS, Interval, Rates
from driftgate.records import BASELINE, FROZEN, INCUMBENT, SERVED
from driftgate.reports.blocks import Timeline
from driftgate.reports.view import Trend
from driftgate.reports.wording import model_name


def trend_charts(trend: Trend) -> list[Timeline]:
    """There are none until there are two periods to draw. The last is of verdicts, and needs no labels."""
    shown = [summary for summary in trend.summaries if summary.version and summary.rows >= FEWEST_ROWS]
    if len(shown) < 2:
        return []
    periods = [summary.period for summary in shown]
    alarms = [summary.period for summary in shown if summary.alarms]
    shares = {
        "flagged": [summary.flagged for summary in shown],
        "unfamiliar": [summary.unfamiliar for summary in shown],
    }
    shares = {name: values for name, values in shares.items() if any(value is not None for value in values)}
    has_clean = any(summary.estimate and summary.estimate.has_clean for summary in shown)
    figures: dict[str, Callable[[Rates], Interval | None]] = {
        f"{'F1' if has_clean else 'Accuracy'} on all traffic, estimated": lambda rates: (
            rates.f1 if has_clean else rates.accuracy
        ),
        "False alarms, estimated": lambda rates: rates.false_alarms,
    }
    drawn = []
    for title, figure in figures.items():
        series = dict(_series(shown, figure))
        if band := series.get(model_name(SERVED)):
            lines = {name: [each.value if each else None for each in found] for name, found in series.items()}
            bounds = [(each.low, each.high) if each else None for each in band]
            drawn.append(Timeline(title, periods, lines, alarms, trend.promotions, bounds))
    return [*drawn, Timeline("Share of all rows, by the version then live", periods, shares, alarms=alarms)]


def _series(
    shown: Sequence[Summary], figure: Callable[[Rates], Interval | None]
) -> Iterator[tuple[str, list[Interval | None]]]:
    for model in (SERVED, BASELINE, FROZEN, INCUMBENT):
        rates = [
            each.estimate and (each.estimate if model == SERVED else each.estimate.others.get(model))
            for each in shown
        ]
        found = [figure(each) if each else None for each in rates]
        if any(found):
            yield model_name(model), found
