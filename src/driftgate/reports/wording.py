"""How figures and names are written, the same in the terminal and on pages."""

from collections.abc import Sequence

from driftgate.drift.report import Group, Performance, Report, Shift
from driftgate.metrics import Quality
from driftgate.phrases import counted
from driftgate.records import Comparison

UNDEFINED = "–"
MODELS = {
    "served": "live model",
    "supervised": "supervised baseline",
    "frozen": "frozen first model",
    "online": "online learner",
}


def percent(share: float | None, digits: int = 1) -> str:
    return UNDEFINED if share is None else f"{share:.{digits}%}"


def points(difference: float) -> str:
    return f"{difference * 100:+.2f}".replace("-", "−")


def number(value: float | None) -> str:
    if value is None:
        return UNDEFINED
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.3g}"


def model_name(column: str) -> str:
    return MODELS.get(column, column)


def interval(comparison: Comparison) -> str:
    return f"{points(comparison.low)} to {points(comparison.high)}"


def some_names(names: Sequence[str], most: int = 5) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def figures(quality: Quality) -> dict[str, str]:
    """The heading and field of each figure that suits the stream."""
    if quality.missed is None and quality.false_alarms is None:
        return {"Accuracy": "accuracy", "Macro-F1": "macro_f1"}
    return {"Accuracy": "accuracy", "F1": "f1", "Missed": "missed", "False alarms": "false_alarms"}


def basis(performance: Performance) -> str:
    labels = counted(performance.labels, "label")
    return f"Estimated from {labels}" if performance.is_estimate else f"On {labels}, picked as hard cases"


def describe_shift(shift: Shift) -> str:
    moved = counted(len(shift.drifted), "feature") if shift.drifted else "No feature"
    if shift.separation_p < 0.001:
        apart = f"A classifier tells old rows from new {shift.separation:.0%} of the time; chance gives 50%."
    else:
        apart = "A classifier cannot tell old rows from new."
    return f"{moved} moved, comparing {shift.rows_after:,} distinct rows with {shift.rows_before:,}. {apart}"


def describe_group(group: Group) -> str:
    called = f" The live model calls most of them {group.called}." if group.called else ""
    likes = (
        f" Older samples like them are labeled {group.labeled_as}."
        if group.labeled_as
        else " It is unlike anything labeled."
    )
    return f"It was {group.share_before:.1%} of the previous period.{likes if group.called else ''}{called}"


def data_quality(report: Report) -> list[tuple[str, str]]:
    """Each check's name and result."""
    traffic, labels = report.traffic, report.labels
    volume = f"{traffic.rows:,} rows, {traffic.distinct:,} of them distinct"
    if traffic.rows_before:
        volume += f"; the previous period had {traffic.rows_before:,}"
    facts = [("Volume", volume)]
    if repeat := traffic.most_repeated:
        facts.append(("Most repeated", f"{repeat.copies:,} rows have the features of {repeat.sample_id}"))
    facts += [
        ("New columns", some_names(traffic.columns.new) or "none"),
        ("Empty columns", some_names(traffic.columns.empty) or "none"),
        ("Constant columns", some_names(traffic.columns.constant) or "none"),
    ]
    if labels.median_delay_days is not None:
        conflicts = labels.conflicting
        conflicting = f"{conflicts.count:,} samples share their features with one labeled otherwise, such as "
        facts += [
            ("Label delay", f"half of {labels.count:,} came within {labels.median_delay_days:,.1f} days"),
            (
                "Conflicting labels",
                conflicting + ", ".join(conflicts.examples[:4]) if conflicts.count else "none",
            ),
            ("Gives the label away", some_names(labels.giveaway) or "no feature"),
        ]
    return facts
