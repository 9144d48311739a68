"""The content of a drift report, for its page and for the terminal alike.

To add a figure, add a Tile to `_headline_figures`, or a row or a block to the section where it belongs. A figure
that must first be measured is a field in `drift/report.py`, which `workflows/reporting/` fills in.
"""

from collections.abc import Iterator, Sequence

from driftgate.drift.report import Cell, Contrast, Group, Performance, Predictions, Report, Shift
from driftgate.metrics import Quality
from driftgate.phrases import counted
from driftgate.records import BASELINE, FROZEN, SERVED
from driftgate.reports import pages
from driftgate.reports.blocks import (
    Banner,
    BeforeAndAfter,
    Block,
    Bullets,
    Card,
    Details,
    Facts,
    Grid,
    Heading,
    Line,
    Page,
    Paragraph,
    Span,
    Table,
    Tile,
    Tiles,
    badge,
    empty,
    muted,
    note,
    sample_links,
    sentence,
    state_badge,
    version_link,
)
from driftgate.reports.estimate_page import estimate_card, estimate_tiles
from driftgate.reports.slices_page import slices_section
from driftgate.reports.trend import trend_charts
from driftgate.reports.view import ReportView
from driftgate.reports.wording import figures, model_name, number, percent, some_names, without_advice

PLOTTED_FEATURES = 6
CONFUSED_CLASSES = 12
PREDICTED_CLASSES = 10
UNFOLDED_CLASSES = 8


def report_html(view: ReportView) -> str:
    return pages.render(report_page(view))


def report_page(view: ReportView) -> Page:
    report = view.report
    scored_by = f", scored by version {report.traffic.version}" if report.traffic.version else ""
    revision = f"Revision {view.revision}, written {view.written_at:%Y-%m-%d %H:%M} UTC."
    charts = trend_charts(view.trend)
    blocks = [
        Tiles(list(_headline_figures(view))),
        Grid(charts[:-1]),
        Heading("How good was the model?", "model"),
        *_model_section(report),
        *_decisions(view),
        *slices_section(report, view.sliced),
        Heading("What changed, without labels", "traffic"),
        *_traffic_section(view, charts[-1:]),
        Heading("Features that moved", "features"),
        *_features_section(view.shifts),
        Heading("Data quality", "data"),
        Card("", [_data_quality(report)]),
        note(f"{revision} Late rows and labels make a new revision."),
    ]
    return Page(f"Drift report {report.period}", f"stream {report.stream}{scored_by}", _banner(view), blocks)


def _banner(view: ReportView) -> Banner:
    report = view.report
    blocks: list[Block] = [Bullets([each.what for each in report.alarms if each.what not in report.verdict])]
    if view.decisions:
        last = view.decisions[-1]
        made = muted(f"The cycle after this {report.unit} made version "), version_link(last.version)
        blocks.append(Paragraph((made, " ", state_badge(last.state))))
    lead = report.estimate.in_words if report.estimate else ""
    if lead and report.verdict.startswith(lead):
        return Banner(
            *view.state, lead, [Paragraph(report.verdict.removeprefix(lead).strip()), *blocks], report.action
        )
    return Banner(*view.state, report.verdict, blocks, report.action)


def _headline_figures(view: ReportView) -> Iterator[Tile]:
    traffic = view.report.traffic
    if view.report.estimate:
        yield from estimate_tiles(view.report.estimate)
    if traffic.predictions and traffic.predictions.now.flagged is not None:
        now, before = traffic.predictions.now, traffic.predictions.before
        yield Tile(
            "Flagged", percent(now.flagged), f"{percent(before.flagged)} before" if before else "of all rows"
        )
    if view.shifts:
        _, shift = view.shifts[0]
        new_shares = [group.share for group in traffic.groups if group.is_new]
        yield Tile("Features moved", f"{len(shift.drifted):,}", f"since {shift.periods[-1]}")
        yield Tile("New groups", f"{len(new_shares):,}", f"{percent(sum(new_shares))} of rows")
    yield Tile("Rows", f"{traffic.rows:,}", f"{view.report.labels.count:,} labeled")


def _basis(performance: Performance) -> str:
    labels = counted(performance.labels, "label")
    return f"Estimated from {labels}" if performance.is_estimate else f"On {labels}, picked as hard cases"


def _model_section(report: Report) -> Iterator[Block]:
    if report.estimate:
        yield estimate_card(report.estimate)
    if not report.traffic.predictions:
        yield empty("No model was live when these rows came, so there are no predictions to judge.")
    elif any(each.signal == "extractor" for each in report.alarms):
        yield empty("This period is in quarantine, so its rows say nothing of the model.")
    elif report.labels.count and not report.performance:
        yield empty("The model was trained on every row here that has a label, so those cannot judge it.")
    elif not (performance := report.performance):
        yield empty(
            "None of these rows has a label yet. `driftgate labels queue` says which to label, "
            "and this report is revised when they come."
        )
    else:
        paired = Card("Which model is better, by the labels alone", list(_differences(performance.contrasts)))
        on_labels: list[Block] = [paired, Grid([_each_model(performance), _errors(performance)])]
        yield Details(f"Details: the {counted(performance.labels, 'labeled sample')}", on_labels)


def _differences(contrasts: Sequence[Contrast]) -> Iterator[Block]:
    rows: list[list[Line]] = []
    new_errors = []
    for contrast in contrasts:
        found = contrast.comparison
        model, other = model_name(found.model), model_name(found.against)
        differing = f"{found.disagreements:,} of {found.labels:,}"
        models = (model, muted(f" against {other}"))
        rows.append([models, badge(found.outcome), found.in_points, differing])
        for verb, samples in (("missed", contrast.newly_missed), ("wrongly flagged", contrast.newly_flagged)):
            if samples.count:
                lead = f"The {model} {verb} {samples.count:,} that the {other} did not: "
                new_errors.append(Paragraph((lead, sample_links(samples.examples, samples.count))))
    headings = ("Models", "Outcome", "Difference", "Labels where they differ")
    yield Table("Differences", headings, rows, numbers=False)
    if new_errors:
        yield Details("Samples newly missed and newly flagged", new_errors)


def _each_model(performance: Performance) -> Card:
    fields = figures(performance.quality[SERVED])

    def row(name: Line, quality: Quality) -> list[Line]:
        return [name, *(percent(getattr(quality, field)) for field in fields.values())]

    rows = [row(model_name(model), quality) for model, quality in performance.quality.items()]
    for name, part in (("new rows", performance.new_rows), ("repeats", performance.repeats)):
        rows.append(row((f"then live, on {name} ", muted(f"({part.labels:,})")), part.quality))
    remark = (
        "A repeat has the very features of a sample that the model learned from. "
        "A dash means that the labels leave a figure undefined."
    )
    if not performance.is_estimate:
        remark = f"These are mostly hard cases. On all rows, the models usually do far better. {remark}"
    return Card(_basis(performance), [Table("Each model", ("Model", *fields), rows), note(remark)])


def _errors(performance: Performance) -> Card:
    qualities = performance.quality
    models = [model for model in qualities if model in (SERVED, BASELINE, FROZEN)]
    rows = [
        [name, *(percent(qualities[model].recall.get(name)) for model in models)]
        for name in qualities[SERVED].recall
    ]
    recall = Table("Recall of each class", ("Class", *map(model_name, models)), rows)
    blocks = [
        *_confusion_matrix(performance.confusion),
        note(
            f"It made {counted(performance.errors, 'error')}, and {performance.expected_errors:,.0f} would be "
            f"expected from its confidence. {_detectors(performance.detectors)} saw the error rate change."
        ),
        Details(recall.name, [recall], is_open=len(rows) <= UNFOLDED_CLASSES),
    ]
    return Card("Its answers, in labels", blocks)


def _confusion_matrix(cells: Sequence[Cell]) -> Iterator[Block]:
    """With many classes, those that are confused most."""
    by_errors = sorted(cells, key=lambda cell: (cell.actual == cell.predicted, -cell.labels))
    names = list(dict.fromkeys(name for cell in by_errors for name in (cell.actual, cell.predicted)))
    shown = sorted(names[:CONFUSED_CLASSES])
    labels = {(cell.actual, cell.predicted): cell.labels for cell in cells}
    rows: list[list[Line]] = []
    for actual in shown:
        counts = {predicted: labels.get((actual, predicted), 0) for predicted in shown}
        total = sum(counts.values()) or 1
        shaded = [
            Span("heat", f"{count:,}", "good" if predicted == actual else "bad", count / total)
            for predicted, count in counts.items()
        ]
        rows.append([actual, *shaded])
    yield Table("Confusion matrix", ("Label ↓, called →", *shown), rows)
    if left_out := len(names) - len(shown):
        yield note(f"{left_out} classes with fewer errors are left out.")


def _detectors(fired: Sequence[str]) -> str:
    return " and ".join(fired) or "Neither ADWIN nor Page-Hinkley"


def _decisions(view: ReportView) -> Iterator[Card]:
    for each in view.decisions:
        title: Line = (
            f"Version {each.version} ({each.arm}) was {each.decision}",
            muted(", and is now "),
            state_badge(each.state),
        )
        if each.state == each.decision:
            title = (f"Version {each.version} ({each.arm}) is ", state_badge(each.state))
        yield Card(title, [Bullets([sentence(without_advice(reason)) for reason in each.reasons])])


def _traffic_section(view: ReportView, charts: Sequence[Block]) -> Iterator[Block]:
    traffic = view.report.traffic
    if traffic.predictions:
        yield Grid([*charts, _predicted_classes(traffic.predictions), _confidence(traffic.predictions)])
    yield Heading("Unfamiliar groups", "groups")
    if traffic.groups:
        yield Grid([_group(index, group) for index, group in enumerate(traffic.groups, 1)])
    elif view.shifts:
        yield empty("No group of these rows is unlike the earlier ones.")
    else:
        yield empty("There are too few distinct rows, here or earlier, to look for unfamiliar groups.")


def _predicted_classes(predictions: Predictions) -> Card:
    now, before = predictions.now, predictions.before
    rows: list[list[Line]] = []
    for name in now.commonest[:PREDICTED_CLASSES]:
        earlier = before.mix.get(name, 0) if before else None
        rows.append([name, percent(earlier), percent(now.mix[name]), Span("meter", share=now.mix[name])])
    headings = ("Class", "Before", "Now", "Share")
    blocks: list[Block] = [Table("Predicted classes", headings, rows, last_on_page_only=True)]
    if before:
        changed = "changed" if predictions.mix_shift else "did not change"
        blocks.append(note(f"With repeats counted once, the mix {changed} beyond chance."))
    return Card("What it called the rows", blocks)


def _confidence(predictions: Predictions) -> Card:
    now, before = predictions.now, predictions.before
    rows = [
        (name, percent(getattr(before, field) if before else None), percent(getattr(now, field)))
        for name, field in (
            ("Mean confidence", "confidence"),
            ("Rows that it finds unfamiliar", "unfamiliar"),
        )
    ]
    for model, share in predictions.disagreement.items():
        rows.append((f"Disagrees with {model_name(model)}", "", percent(share)))
    remark = "Confidence is only a hint of accuracy: evasive samples look sure."
    if before:
        remark = f"{_detectors(predictions.detectors)} saw confidence change. {remark}"
    return Card("How sure it was", [Table("Confidence", ("Figure", "Before", "Now"), rows), note(remark)])


def _group(index: int, group: Group) -> Card:
    story = f"It was {percent(group.share_before)} of the previous period."
    if group.called:
        if group.labeled_as:
            story += f" Older samples like them are labeled {group.labeled_as}."
        else:
            story += " It is unlike anything labeled."
        story += f" Most of them were called {group.called}."
    marks = [(mark.feature, number(mark.mean_before), number(mark.mean_inside)) for mark in group.marks]
    novelty = (" is ", badge("new", "warn")) if group.is_new else ""
    return Card(
        (f"Group {index}", novelty, f": {percent(group.share)} of distinct rows"),
        [
            Paragraph(story),
            Table(f"Features that mark group {index}", ("Marked by", "Usual", "Here"), marks),
            Paragraph(("Such as ", sample_links(group.examples))),
        ],
        f"group-{index}",
    )


def _features_section(shifts: Sequence[tuple[str, Shift]]) -> Iterator[Block]:
    if not shifts:
        yield empty("There are too few distinct rows, here or earlier, to compare features.")
    for title, shift in shifts:
        yield Card((title, muted(f" ({', '.join(shift.periods)})")), list(_moved_features(title, shift)))
        yield Grid(list(_histograms(shift, PLOTTED_FEATURES // len(shifts))), narrow=True)


def _moved_features(title: str, shift: Shift) -> Iterator[Block]:
    count = counted(len(shift.drifted), "feature") if shift.drifted else "No feature"
    if shift.separation_p < 0.001:
        apart = f"A classifier tells old rows from new {shift.separation:.0%} of the time; chance gives 50%."
    else:
        apart = "A classifier cannot tell old rows from new."
    yield Paragraph(
        f"{count} moved, comparing {shift.rows_after:,} distinct rows with {shift.rows_before:,}. {apart}"
    )
    if shift.risen:
        risen = [
            (
                each.name,
                percent(each.share_before),
                percent(each.share_now),
                "yes" if each.is_used else "not yet",
            )
            for each in shift.risen
        ]
        yield Table(
            f"Strings that rose: {title.lower()}", ("String that rose", "From", "To", "In the model"), risen
        )
    if not shift.top:
        return
    rows: list[list[Line]] = []
    for moved in shift.top:
        has_blanks = moved.blank_before or moved.blank_after
        blank = f"{moved.blank_before:.0%} → {moved.blank_after:.0%}" if has_blanks else "none"
        means = number(moved.mean_before), number(moved.mean_after)
        rows.append(
            [moved.name, muted(moved.kind), *means, blank, f"{moved.effect:.2f}", percent(moved.reliance)]
        )
    yield Table(title, ("Feature", "Kind", "Mean before", "Mean now", "Blank", "Effect", "Reliance"), rows)
    if others := shift.drifted[len(shift.top) :]:
        yield Details(f"The other {len(others):,}", [note(some_names(others, 500))])
    yield note(
        "An effect reads like a shift in standard deviations. Reliance is how far the model's "
        "probabilities move when the feature goes from low to high. The order weighs both."
    )


def _histograms(shift: Shift, most: int) -> Iterator[BeforeAndAfter]:
    for moved in shift.top[:most]:
        bars = moved.histogram
        # The bars for 0 would dwarf those of a rare feature, and add nothing.
        shown = slice(1 if bars.bins[:2] == ("0", "1") and moved.kind == "binary" else 0, None)
        yield BeforeAndAfter(moved.name, bars.bins[shown], bars.before[shown], bars.after[shown])


def _data_quality(report: Report) -> Facts:
    traffic, labels = report.traffic, report.labels
    facts = {"Volume": f"{traffic.rows:,} rows, {traffic.distinct:,} of them distinct"}
    if traffic.rows_before:
        facts["Volume"] += f"; the previous period had {traffic.rows_before:,}"
    if repeat := traffic.most_repeated:
        facts["Most repeated"] = f"{repeat.copies:,} rows have the features of {repeat.sample_id}"
    facts["New columns"] = some_names(traffic.columns.new) or "none"
    facts["Empty columns"] = some_names(traffic.columns.empty) or "none"
    facts["Constant columns"] = some_names(traffic.columns.constant) or "none"
    if labels.median_delay_days is not None:
        count, examples = labels.conflicting.count, ", ".join(labels.conflicting.examples[:4])
        conflicts = f"{count:,} samples share their features with one labeled otherwise, such as {examples}"
        facts["Label delay"] = f"half of {labels.count:,} came within {labels.median_delay_days:,.1f} days"
        facts["Conflicting labels"] = conflicts if count else "none"
        facts["Leaks the label"] = some_names(labels.giveaway) or "no feature"
    return Facts(facts)
