"""A replay as one self-contained page."""

from collections.abc import Mapping, Sequence

from driftgate.reports import charts
from driftgate.reports.pages import render

ByModel = Mapping[str, Sequence[float | None]]


def replay_page(name: str, periods: Sequence[str], series: Mapping[str, ByModel], means: ByModel) -> str:
    """series: by figure, each model's value in each period. means: each model's mean of each figure."""
    drawn = [charts.timeline(title, periods, by_model) for title, by_model in series.items()]
    return render("replay.html", name=name, periods=periods, figures=list(series), means=means, charts=drawn)
