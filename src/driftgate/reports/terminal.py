"""Reports and explanations for the terminal. Users' text goes in as Text, never as Rich's markup."""

from collections.abc import Iterable, Iterator, Sequence

from rich import box
from rich.console import Console, Group, RenderableType
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from driftgate.drift.report import Behaviour, Performance, Summary, Traffic
from driftgate.phrases import one_line
from driftgate.records import SERVED
from driftgate.reports.explanation import Explanation
from driftgate.reports.view import ReportView
from driftgate.reports.wording import (
    UNDEFINED,
    basis,
    data_quality,
    describe_group,
    describe_shift,
    figures,
    interval,
    model_name,
    number,
    percent,
    points,
    some_names,
)

TONES = {"good": "green", "warn": "yellow", "bad": "red", "plain": "default"}
FEATURES_SHOWN = 5
CLASSES_SHOWN = 5
PIPE_WIDTH = 200


def show_reports(summaries: Sequence[Summary]) -> None:
    if not summaries:
        _show([_text("There is no report yet. Ingest some samples, then run `driftgate update`.")])
        return
    rows = [
        (
            summary.period,
            f"{summary.rows:,}",
            f"{summary.labels:,}",
            str(summary.version or UNDEFINED),
            number(summary.errors),
            percent(summary.flagged),
            number(summary.moved),
            ", ".join(summary.alarms),
        )
        for summary in summaries
    ]
    table = _table(
        ("period", "rows", "labels", "version", "errors", "flagged", "moved", "alarm"),
        rows,
    )
    table.columns[-1].style, table.columns[-1].justify = "red", "left"
    _show([table])


def show_report(view: ReportView) -> None:
    found, (state, tone) = view.report, view.state
    lines = [_text(found.verdict, "bold"), *(_text(alarm.what) for alarm in found.alarms[1:])]
    lines.append(_text(f"Next: {found.action}"))
    title = _text(f"{found.period}: {state}")
    parts: list[RenderableType] = [
        Panel(Group(*lines), title=title, title_align="left", expand=False, border_style=TONES[tone])
    ]
    if found.performance:
        parts += _performance(found.performance)
    for decided in view.decisions:
        parts.append(_heading(f"Version {decided.version} ({decided.arm}) was {decided.decision}"))
        parts += [_text(f"- {reason}") for reason in decided.reasons]
    parts += _traffic(found.traffic)
    for name, shift in view.shifts:
        parts += [_heading(f"{name} ({', '.join(shift.periods)})"), _text(describe_shift(shift))]
        rows = [
            (
                m.name,
                number(m.mean_before),
                number(m.mean_after),
                percent(m.blank_after, 0),
                f"{m.effect:.2f}",
                percent(m.reliance),
            )
            for m in shift.top[:FEATURES_SHOWN]
        ]
        parts += [_table(("feature", "before", "now", "blank", "effect", "reliance"), rows)] if rows else []
    parts += [_heading("Data quality"), *(_text(f"{name}: {result}") for name, result in data_quality(found))]
    _show(parts)


def show_explanation(found: Explanation) -> None:
    lines = [_text(found.headline, "bold"), *map(_text, found.remarks)]
    lines += [_text(f"{name}: {value}") for name, value in found.metadata.items()]
    parts: list[RenderableType] = [
        Panel(Group(*lines), title=_text(f"{found.id}, {found.period}"), title_align="left", expand=False)
    ]
    reasons = [
        (reason.feature, number(reason.value), number(reason.usual_otherwise), f"{reason.contribution:+.2f}")
        for reason in found.reasons
    ]
    neighbours = [
        (near.id, near.label, near.period, f"{near.similarity:.2f}", f"{near.differing_features:,}")
        for near in found.neighbours
    ]
    labels = [(event.label, event.source, f"{event.known_at:%Y-%m-%d %H:%M}") for event in found.labels]
    for heading, columns, rows in (
        ("The features behind the verdict", ("feature", "here", "in other classes", "log-odds"), reasons),
        (
            "The nearest labeled samples",
            ("id", "label", "period", "similarity", "features that differ"),
            neighbours,
        ),
        ("Label history", ("label", "source", "known at (UTC)"), labels),
    ):
        parts += [_heading(heading), _table(columns, rows)] if rows else []
    _show(parts)


def _show(parts: Iterable[RenderableType]) -> None:
    console = Console()
    if not console.is_terminal:
        console.width = PIPE_WIDTH
    console.print(Group(*parts))


def _performance(performance: Performance) -> Iterator[RenderableType]:
    yield _heading(basis(performance))
    columns = figures(performance.quality[SERVED])
    qualities = [(model_name(model), quality) for model, quality in performance.quality.items()]
    if performance.repeats.labels:
        qualities += [
            ("live, on new rows", performance.new_rows.quality),
            ("live, on repeats", performance.repeats.quality),
        ]
    rows = [
        (name, *(percent(getattr(quality, field)) for field in columns.values()))
        for name, quality in qualities
    ]
    yield _table(("model", *columns), rows)
    yield ""
    comparisons = [
        (
            f"{model_name(found.model)} against {model_name(found.against)}",
            found.outcome,
            points(found.difference),
            interval(found),
        )
        for found in (contrast.comparison for contrast in performance.contrasts)
    ]
    yield _table(("accuracy on all rows", "outcome", "points", "95% interval"), comparisons)


def _traffic(traffic: Traffic) -> Iterator[RenderableType]:
    if traffic.predictions:
        now, before = traffic.predictions.now, traffic.predictions.before
        yield _heading(f"What version {traffic.version} said of all rows")
        names = now.commonest[:CLASSES_SHOWN]
        headings = [*(f"called {name}" for name in names), "mean confidence", "unfamiliar"]
        yield _table(
            ("", "before", "now"), zip(headings, _shares(before, names), _shares(now, names), strict=True)
        )
    for index, group in enumerate(traffic.groups, 1):
        yield _heading(f"Group {index}: {group.share:.1%} of distinct rows")
        yield _text(describe_group(group))
        marks = (
            f"{mark.feature} ({number(mark.mean_before)} → {number(mark.mean_inside)})"
            for mark in group.marks
        )
        yield _text(f"Marked by {', '.join(marks)}.")
        yield _text(f"Such as {some_names(group.examples)}.")


def _shares(said: Behaviour | None, names: Sequence[str]) -> list[str]:
    if not said:
        return [UNDEFINED] * (len(names) + 2)
    return [
        percent(share)
        for share in (*(said.mix.get(name, 0) for name in names), said.confidence, said.unfamiliar)
    ]


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, header_style="dim")
    for index, heading in enumerate(headings):
        table.add_column(heading, justify="right" if index else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(_text, row))
    return table


def _heading(title: str) -> Text:
    return Text("\n") + _text(title, "bold")


def _text(content: str, style: str = "") -> Text:
    return Text(one_line(content), style)
