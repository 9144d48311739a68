"""Draws charts as inline SVG. `report_page.py` and `trend.py` say which charts a report has.

They take their colours from the stylesheet, so they follow light and dark.
"""

import io
import re
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

SERIES = 6
# matplotlib knows no CSS variables, so it draws in these stand-ins, which are replaced in its output.
VARIABLES = ("muted", "line", "bad", "good", *(f"series-{index}" for index in range(SERIES)))
COLOURS = {name: f"#0000{index + 1:02x}" for index, name in enumerate(VARIABLES)}
DASHES = ("-", (0, (4, 2)), (0, (1, 1.5)), (0, (5, 1.5, 1, 1.5)), "-", (0, (4, 2)))
STYLE: dict[Any, object] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "driftgate",
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.edgecolor": COLOURS["line"],
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "grid.color": COLOURS["line"],
    "xtick.color": COLOURS["line"],
    "xtick.labelcolor": COLOURS["muted"],
    "ytick.labelcolor": COLOURS["muted"],
    "ytick.left": False,
}
_drawing = threading.Lock()  # matplotlib's settings are global


@dataclass(frozen=True)
class Chart:
    """Shown by the `chart` macro of parts.html, which writes the legend as ordinary text."""

    title: str
    svg: Markup
    legend: tuple[tuple[str, str], ...]
    """Each key's CSS class and name."""


def timeline(
    title: str,
    periods: Sequence[str],
    series: Mapping[str, Sequence[float | None]],
    *,
    alarms: Sequence[str] = (),
    promotions: Sequence[str] = (),
    band: Sequence[tuple[float, float] | None] = (),
) -> Chart:
    """A line for each series of shares, the first on top. `alarms` and `promotions` name periods.

    band: the interval of the first series
    """
    legend = [(f"series-{index % SERIES}", name) for index, name in enumerate(series)]
    with drawing(5.6, 2.3, left=0.09) as axes:
        for index, values in enumerate(series.values()):
            known = [(at, value) for at, value in enumerate(values) if value is not None]
            axes.plot(
                *np.reshape(known, (-1, 2)).T,
                color=COLOURS[legend[index][0]],
                linestyle=DASHES[index % SERIES],
                linewidth=1.3 if index else 2,
                marker="o" if len(known) <= 12 else "",
                markersize=3,
                zorder=9 - index / 10,
                clip_on=False,
            )
        if bounds := [(at, *each) for at, each in enumerate(band) if each]:
            axes.fill_between(*np.transpose(bounds), color=COLOURS["series-0"], alpha=0.15, linewidth=0)
        for name, marked, marker, colour, height in (
            ("alarm", set(alarms), "v", "bad", 1.06),
            ("promotion", set(promotions), "|", "good", 0.02),
        ):
            if at := [index for index, period in enumerate(periods) if period in marked]:
                legend.append((name, name))
                place = {"transform": axes.get_xaxis_transform(), "clip_on": False}
                axes.plot(at, [height] * len(at), marker, color=COLOURS[colour], markersize=6, **place)  # type: ignore[arg-type]
        ticks = range(len(periods) - 1, -1, -max(1, -(-len(periods) // 4)))
        axes.set_xticks(ticks, [periods[tick] for tick in ticks])
        axes.set_xlim(-0.5, len(periods) - 0.5)
        low, high = axes.get_ylim()
        axes.set_ylim(max(low, 0), min(high, 1))
        axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_formatter(_percent)
        return Chart(title, svg_of(axes), tuple(legend))


def before_and_after(
    title: str, bins: Sequence[str], before: Sequence[float], after: Sequence[float]
) -> Chart:
    """Two bars for each bin, as shares."""
    with drawing(3.3, 1.5, left=0.14) as axes:
        # One outline for each side draws several times faster than a rectangle for each bar.
        for shares, offset, colour in ((before, -0.4, "series-2"), (after, 0.02, "series-0")):
            edges = (np.arange(len(bins))[:, None] + [offset, offset + 0.38]).ravel()
            heights = np.column_stack([shares, np.zeros(len(bins))]).ravel()[:-1]
            axes.stairs(heights, edges, fill=True, color=COLOURS[colour], linewidth=0)
        axes.set_xlim(min(-0.6, len(bins) / 2 - 2), max(len(bins) - 0.4, len(bins) / 2 + 1))
        room = max(1, 34 // (max(map(len, bins)) + 3))
        ticks = range(len(bins) - 1, -1, -max(1, -(-len(bins) // room)))
        axes.set_xticks(ticks, [bins[tick] for tick in ticks])
        axes.yaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_formatter(_percent)
        return Chart(title, svg_of(axes), (("series-2 bar", "before"), ("series-0 bar", "now")))


@contextmanager
def drawing(width: float, height: float, left: float) -> Iterator[Axes]:
    with _drawing, matplotlib.rc_context(STYLE):
        bottom = 0.3 / height
        yield Figure(figsize=(width, height)).add_axes((left, bottom, 0.93 - left, 0.91 - bottom))


def svg_of(axes: Axes) -> Markup:
    written = io.StringIO()
    figure = axes.get_figure(root=True)
    assert figure
    nothing = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    figure.savefig(written, format="svg", transparent=True, metadata=nothing)
    svg = written.getvalue()
    svg = svg[svg.index("<svg") :]
    # These would clash between the charts of one page, or with the page's own style.
    svg = re.sub(
        r'(?<=<g) id="[^"]*"|<style.*?</style>|font(-family|-size)?: [^;"]*;? ?', "", svg, flags=re.S
    )
    for name, stand_in in COLOURS.items():
        svg = svg.replace(f": {stand_in}", f": var(--{name})")
    return Markup(svg)


def _percent(share: float, _position: float) -> str:
    return f"{100 * share:.4g}%"
