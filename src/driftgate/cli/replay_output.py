"""Shows a replay: a line for each period, and its summary as a table, as JSON or as a page."""

from collections import Counter
from typing import TYPE_CHECKING, Any

from driftgate.cli.output import percent, say, show_table
from driftgate.phrases import counted
from driftgate.records import BASELINE, FROZEN, SERVED
from driftgate.reports.blocks import Page, Paragraph, Table, Timeline

if TYPE_CHECKING:
    from driftgate.workflows.replay.run import Replayed


def _figures(done: "Replayed") -> dict[str, str]:
    if done.classes.malicious:
        return {"f1": "F1", "missed": "missed", "false_alarms": "false alarms"}
    return {"accuracy": "accuracy", "macro_f1": "macro-F1"}


def step_line(so_far: "Replayed") -> str:
    step, (figure, title) = so_far.steps[-1], next(iter(_figures(so_far).items()))
    cycle, results = step.cycle, "no live version yet"
    if step.scored:
        values = {
            model: getattr(step.scored.quality(model, so_far.classes), figure)
            for model in (SERVED, BASELINE, FROZEN)
        }
        results = f"{step.scored.period}  {title}: " + "  ".join(
            f"{model} {percent(value):>5}" for model, value in values.items()
        )
    outcome = f"version {cycle.version} ({cycle.arm}) {cycle.decision}" if cycle.version else cycle.reasons[0]
    return f"{results}  | {counted(step.revealed, 'label')}, {outcome}"


def show_summary(done: "Replayed") -> None:
    summary, figures = done.summary(), _figures(done)

    def cell(result: dict[str, Any], figure: str) -> str:
        digits = 2 if figure == "false_alarms" else 1
        return f"{percent(result[figure], digits)} ({percent(result['pooled'][figure], digits)})"

    say(f"In percent: the mean over {counted(len(done.periods), 'period')} (and over all rows pooled).")
    show_table(
        ("model", *figures.values()),
        ((model, *(cell(result, name) for name in figures)) for model, result in summary.items()),
    )
    for figure, title in figures.items():
        if skipped := summary[SERVED]["skipped"][figure]:
            say(f"The mean of {title} skips {counted(skipped, 'period')} in which it is undefined.")


def summary_json(done: "Replayed") -> dict[str, Any]:
    return {
        **done.summary(),
        "periods": len(done.periods),
        "labels_revealed": len(done.revealed["id"]),
        "decisions": Counter(
            f"{step.cycle.arm} {step.cycle.decision}" for step in done.steps if step.cycle.version
        ),
    }


def summary_page(done: "Replayed", name: str) -> str:
    from driftgate.reports import pages, wording

    summary, figures, periods = done.summary(), _figures(done), [each.period for each in done.periods]
    qualities = {model: [each.quality(model, done.classes) for each in done.periods] for model in summary}
    charts = [
        Timeline(
            title,
            periods,
            {model: [getattr(each, figure) for each in found] for model, found in qualities.items()},
        )
        for figure, title in figures.items()
    ]
    means = [
        [model, *(wording.percent(result[figure], 2) for figure in figures)]
        for model, result in summary.items()
    ]
    method = Paragraph(
        f"Each of the {len(periods)} periods from {periods[0]} to {periods[-1]} was scored before any of its "
        "labels was revealed. The table has the means over those periods."
    )
    table = Table("Means over the periods", ("Model", *figures.values()), means)
    return pages.render(Page(f"Replay of {name}", "", None, [method, table, *charts]))
