"""What `evaluate` found, for its page and for the terminal alike."""

from collections.abc import Iterator, Sequence

from driftgate.drift.evaluation import Evaluation, Figures, Marks, Rival
from driftgate.phrases import counted
from driftgate.reports.blocks import (
    Block,
    Bullets,
    Card,
    Heading,
    Line,
    Page,
    Paragraph,
    Table,
    Timeline,
    badge,
    note,
)
from driftgate.reports.slices_page import NAMES, SHOWN_SLICES, figure_cells, left_out, slice_name
from driftgate.reports.wording import UNDEFINED, points, with_interval


def evaluation_page(found: Evaluation) -> Page:
    rivals = [each for each in (found.against, found.incumbent) if each]
    named: list[tuple[str, Figures]] = [(each.model, each) for each in (found, *rivals)]
    if found.without_learned:
        named.insert(1, (f"{found.model}, on rows it did not learn", found.without_learned))
    blocks: list[Block] = [
        Bullets(found.notes),
        Card("At each model's own threshold, with 95% intervals", [_figures("Model", named, found)]),
        *_curves([found, *rivals]),
        *(_comparison(found, rival) for rival in rivals),
    ]
    if found.by:
        slices = [(slice_name(each.value), each) for each in found.slices[:SHOWN_SLICES]]
        blocks += [
            Heading(f"By {found.by}"),
            Bullets([each.in_words for each in found.worse_slices]),
            _figures(found.by, slices, found),
            *left_out(len(found.slices)),
        ]
    counts = [counted(found.rows, "labeled row")]
    if found.clean is not None:
        counts += [f"{found.malicious:,} malicious", f"{found.clean:,} clean"]
    if found.unlabeled:
        counts.append(f"{found.unlabeled:,} more without a label")
    return Page(f"Version {found.version} on {found.table}", ", ".join(counts), None, blocks)


def _figures(heading: str, named: Sequence[tuple[str, Figures]], whole: Figures) -> Table:
    rows = [[name, f"{each.rows:,}", *figure_cells(each).values()] for name, each in named]
    return Table(heading, (heading, "Rows", *figure_cells(whole)), rows)


def _curves(models: Sequence[Marks]) -> Iterator[Block]:
    curves = {each.model: {point.limit: point for point in each.curve} for each in models if each.curve}
    limits = {limit: f"{limit * 100:g}%" for limit in sorted(set().union(*curves.values()))}
    if not limits:
        return
    rows: list[list[Line]] = [[name] for name in limits.values()]
    for curve in curves.values():
        for row, limit in zip(rows, limits, strict=True):
            at = curve.get(limit)
            row += (
                [with_interval(at.detection, at.low, at.high), f"{at.threshold:.6g}"]
                if at
                else [UNDEFINED] * 2
            )
    headings = ("False alarms", *(name for model in curves for name in (f"Caught by {model}", "Threshold")))
    series = {
        model: [curve[limit].detection if limit in curve else None for limit in limits]
        for model, curve in curves.items()
    }
    areas = ", ".join(f"{each.roc_auc:.4f} for {each.model}" for each in models if each.roc_auc is not None)
    title = "Detection at fixed false-alarm rates"
    chart = Timeline("Detection, by the share of clean rows flagged", list(limits.values()), series)
    yield Card(
        title, [chart, Table(title, headings, rows), note(f"The area under the ROC curve is {areas}.")]
    )


def _comparison(found: Evaluation, rival: Rival) -> Card:
    rows: list[list[Line]] = [
        [
            NAMES[kind],
            f"{each.only_ours:,}",
            f"{each.only_theirs:,}",
            points(each.difference),
            f"{points(each.low)} to {points(each.high)}",
            badge(each.outcome),
        ]
        for kind, each in rival.differences.items()
    ]
    headings = ("Error", f"Only {found.model}", f"Only {rival.model}", "Points", "95% interval", "Outcome")
    title = f"Version {found.version} against {rival.model}"
    if not rival.flips:
        return Card(
            title, [Paragraph("They give the same verdicts." if rival.rows else "It answered no row.")]
        )
    return Card(
        title, [Paragraph(f"They differ on {counted(rival.flips, 'verdict')}."), Table(title, headings, rows)]
    )
