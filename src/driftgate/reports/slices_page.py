"""Slices and families, as blocks for a report, for `drift show --by` and for `evaluate`."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from driftgate.drift.report import Family, Report
from driftgate.phrases import shortened
from driftgate.reports.blocks import Block, Bullets, Card, Details, Heading, Line, Table, badge, note
from driftgate.reports.estimate_page import rate_cells
from driftgate.reports.wording import UNDEFINED, percent, some_names, with_interval

if TYPE_CHECKING:
    from driftgate.drift.evaluation import Figures
    from driftgate.drift.slices import Slices

SHOWN_SLICES = 50
UNFOLDED_FAMILIES = 12
NAMES = {
    "f1": "F1",
    "missed": "Missed",
    "false_alarms": "False alarms",
    "accuracy": "Accuracy",
    "errors": "Errors",
}


def slices_section(report: Report, sliced: "Slices | None") -> Iterator[Block]:
    if report.worse_slices or report.families.count or sliced:
        yield Heading("Where it errs", "slices")
    if report.worse_slices:
        remark = (
            "Each is compared with the other labels that were chosen in the same way, with repeats counted once. "
            "Where those are hard cases, the counts are no rates for the traffic."
        )
        yield Card(
            "Clearly worse than the rest", [Bullets([s.in_words for s in report.worse_slices]), note(remark)]
        )
    if sliced:
        yield Card(f"By {sliced.by}", [*_by_value(sliced), *left_out(len(sliced.slices))])
    if report.families.count:
        yield Card("Detection by family", list(_families(report)))


def figure_cells(figures: "Figures") -> dict[str, str]:
    """By heading, those that suit the stream, each with its interval."""
    cells = {}
    for field in ("accuracy",) if figures.clean is None else ("f1", "missed", "false_alarms"):
        value, digits = getattr(figures, field), 2 if field == "false_alarms" else 1
        cells[NAMES[field]] = (
            UNDEFINED if value is None else with_interval(value, *figures.intervals[field], digits)
        )
    return cells


def slice_name(value: str | None) -> str:
    return shortened(value) if value else "(blank)"


def left_out(count: int) -> Iterator[Block]:
    if count > SHOWN_SLICES:
        yield note(f"The {count - SHOWN_SLICES:,} smallest are left out. --json has them all.")


def _by_value(sliced: "Slices") -> Iterator[Block]:
    rows = [
        {
            "": slice_name(each.value),
            "Rows": f"{each.rows:,}",
            **({} if each.flagged is None else {"Flagged": percent(each.flagged)}),
            "Unfamiliar": percent(each.unfamiliar),
            **(figure_cells if sliced.is_whole else _error_counts)(each.on_labels),
        }
        for each in sliced.slices[:SHOWN_SLICES]
    ]
    yield Table(f"By {sliced.by}", (sliced.by, *list(rows[0])[1:]), [list(row.values()) for row in rows])
    estimated = [
        (slice_name(each.value), rate_cells(each.estimate)) for each in sliced.slices if each.estimate
    ]
    if estimated and not sliced.is_whole:
        cells = [[value, *found.values()] for value, found in estimated]
        yield Table(
            "Estimated for all rows",
            (f"{sliced.by}, estimated for all rows (90% intervals)", *estimated[0][1]),
            cells,
        )
    yield note(
        "The period is labeled whole. The intervals are at 95%."
        if sliced.is_whole
        else "Errors are counted on the labeled rows, which are mostly hard cases. They are no rates for the traffic."
    )


def _error_counts(figures: "Figures") -> dict[str, str]:
    def of(share: float | None, labels: int) -> str:
        return UNDEFINED if share is None else f"{round(share * labels):,} of {labels:,}"

    if figures.clean is None or figures.malicious is None:
        return {"Labeled, right": of(figures.accuracy, figures.rows)}
    return {
        "Labeled malware, missed": of(figures.missed, figures.malicious),
        "Labeled clean, flagged": of(figures.false_alarms, figures.clean),
    }


def _families(report: Report) -> Iterator[Block]:
    families = report.families

    def table(some: Sequence[Family]) -> Table:
        rows: list[list[Line]] = []
        for each in some:
            is_new, is_missed = each.name in families.new, each.name in families.missed
            marks = (
                (" ", badge("new", "warn")) if is_new else "",
                (" ", badge("missed", "bad")) if is_missed else "",
            )
            counts = (f"{count:,}" for count in (each.rows, each.caught, each.hard_cases))
            rows.append(
                [
                    each.name,
                    *counts,
                    UNDEFINED if each.hard_cases else percent(each.caught / each.rows),
                    marks,
                ]
            )
        return Table(
            "Families", ("Family", "Known", "Caught", "Hard cases", "Caught, of known", "State"), rows
        )

    if families.new:
        yield Bullets([f"Seen for the first time: {some_names(families.new, UNFOLDED_FAMILIES)}."])
    yield table(families.detection[:UNFOLDED_FAMILIES])
    if others := families.detection[UNFOLDED_FAMILIES:]:
        yield Details(f"{len(others):,} more", [table(others)])
    more = f" `driftgate drift show --by family` has all {families.count:,}." if others else ""
    yield note(
        "It counts the samples whose family is known, which need not be typical of it. "
        f"No share is given where the queue picked some as hard cases.{more}"
    )
