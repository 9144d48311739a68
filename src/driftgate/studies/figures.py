"""The papers' kinds of figure, in the style of the reports."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from driftgate.records import Floats, Integers, Mask
from driftgate.reports.charts import COLOURS, DASHES, SERIES, Chart, drawing, svg_of

MOST_POINTS = 300


def boxes(title: str, scores: Mapping[str, Floats]) -> Chart:
    """scores: for each name, [runs]"""
    with drawing(3.3, 2.0, left=0.16) as axes:
        for index, runs in enumerate(scores.values()):
            line = {"color": _colour(index)}
            dots = {"markeredgecolor": _colour(index), "markersize": 3}
            lines = dict.fromkeys(("boxprops", "whiskerprops", "capprops", "medianprops"), line)
            axes.boxplot(runs, positions=[index], widths=0.55, flierprops=dots, **lines)  # type: ignore[arg-type]
        axes.set_xticks([])
        _as_percent(axes)
        return Chart(title, svg_of(axes), _legend(list(scores), " bar"))


def quartiles(title: str, periods: Sequence[str], series: Mapping[str, Floats]) -> Chart:
    """series: for each name, [3 quartiles, periods], of which the median is the line"""
    with drawing(5.6, 2.6, left=0.09) as axes:
        for index, (low, median, high) in enumerate(series.values()):
            at, colour = np.arange(len(periods))[-len(median) :], _colour(index)
            axes.fill_between(at, low, high, color=colour, alpha=0.15, linewidth=0)
            marker = "o" if len(at) <= 12 else ""
            axes.plot(at, median, color=colour, linestyle=DASHES[index % SERIES], marker=marker, markersize=3)
        ticks = range(0, len(periods), -(-len(periods) // 5))
        axes.set_xticks(ticks, [periods[tick] for tick in ticks])
        _as_percent(axes)
        return Chart(title, svg_of(axes), _legend(list(series)))


def boundary(
    title: str, ticks: Floats, surface: Floats, points: Floats, labels: Integers, known: Mask
) -> Chart:
    """surface: [ticks, ticks], the probability of class 1; points: [rows, 2]; labels, known: [rows]"""
    with drawing(3.3, 2.4, left=0.02) as axes:
        axes.set_axis_off()
        axes.contourf(ticks, ticks, surface, [-1, 0.5, 2], colors=[_colour(0), _colour(1)], alpha=0.16)
        axes.plot(*points[~known][:MOST_POINTS].T, ".", color=_colour(2), markersize=3, markeredgewidth=0)
        for label in (0, 1):
            shown = points[known & (labels == label)][: MOST_POINTS // 4]
            axes.plot(*shown.T, "o", color=_colour(label), markersize=3, markeredgewidth=0)
        return Chart(title, svg_of(axes), _legend(["labeled 0", "labeled 1", "unlabeled"], " bar"))


def share_name(share: float) -> str:
    return f"{share * 100:g}%"


def _colour(index: int) -> str:
    return COLOURS[f"series-{index % SERIES}"]


def _legend(names: Sequence[str], kind: str = "") -> tuple[tuple[str, str], ...]:
    return tuple((f"series-{index % SERIES}{kind}", name) for index, name in enumerate(names))


def _as_percent(axes: Axes) -> None:
    axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(lambda share, _position: share_name(share))
