"""The content of `driftgate explain` and of a sample's page."""

from collections.abc import Iterator

from driftgate.phrases import counted
from driftgate.reports.blocks import (
    Banner,
    Block,
    Bullets,
    Card,
    Facts,
    Heading,
    Line,
    Page,
    Paragraph,
    Span,
    Table,
    badge,
    empty,
    note,
)
from driftgate.reports.explanation import Explanation, Verdict
from driftgate.reports.wording import number, person


def sample_page(found: Explanation) -> Page:
    blocks: list[Block] = []
    if found.verdict:
        blocks += [Heading("The features behind the verdict"), _reasons(found, found.verdict)]
    if found.unused_strings:
        lead = f"The model does not use {found.unused_strings:,} of its {counted(found.strings, 'string')}:"
        more = found.unused_strings - len(found.unused_examples)
        names = [*found.unused_examples, *([f"and {more:,} more"] if more else [])]
        blocks += [Heading("Other strings"), Card("", [Paragraph(lead), Bullets(names)])]
    blocks += [Heading("The nearest labeled samples"), _neighbours(found)]
    blocks += [Heading("Label history"), _labels(found)]
    if found.metadata:
        blocks += [Heading("Metadata"), Card("", [Facts(found.metadata)])]
    return Page(
        f"Sample {found.id}", f"seen {found.seen_at:%Y-%m-%d}, in {found.period}", _banner(found), blocks
    )


def _banner(found: Explanation) -> Banner:
    remarks = [Paragraph(remark) for remark in _remarks(found)]
    if override := found.override:
        until = f" until {override.expires_at:%Y-%m-%d %H:%M} UTC" if override.expires_at else ""
        said = [Paragraph(_in_words(found.verdict))] if found.verdict else []
        headline = f"An override makes it {override.name}{until}: {override.reason}"
        return Banner(f"{override.name}, by override", "warn", headline, [*said, *remarks])
    if not found.verdict:
        return Banner("no verdict", "plain", "No model is live yet, so it has no verdict.", remarks)
    return Banner(found.verdict.prediction, "plain", _in_words(found.verdict), remarks)


def _remarks(found: Explanation) -> Iterator[str]:
    for event in (each for each in found.labels if each.stands):
        who = f"{person(event.by)} ({event.source})" if event.by.startswith("token:") else event.source
        yield f"Its label is {event.label}, from {who}."
    if found.family:
        yield f"Its family is {found.family}."
    if found.live_verdict:
        yield f"Live now: {_in_words(found.live_verdict)}"


def _in_words(verdict: Verdict) -> str:
    called = "called" if verdict.served else "calls"
    sure = f"{verdict.probabilities[verdict.prediction]:.1%}"
    doubt = " It is unlike anything that version learned from." if verdict.unfamiliar else ""
    return f"Version {verdict.version} {called} it {verdict.prediction}, with probability {sure}.{doubt}"


def _reasons(found: Explanation, verdict: Verdict) -> Block:
    if not found.reasons:
        return empty("No single feature sets it apart from the labeled samples of other classes.")
    largest = max(abs(reason.contribution) for reason in found.reasons)
    rows: list[list[Line]] = []
    for reason in found.reasons:
        side, tone = ("for", "") if reason.contribution > 0 else ("against", "warn")
        values = number(reason.value), number(reason.usual_otherwise), f"{reason.contribution:+.2f}"
        weight = Span("meter", tone=tone, share=abs(reason.contribution) / largest)
        rows.append([reason.feature, side, *values, weight])
    headings = ("Feature", "Speaks", "Here", "In other classes", "Log-odds", "Weight")
    method = (
        "Found by turning the nearest labeled samples of other classes into this one, a feature at a time, "
        f"and asking version {verdict.version} at each step."
    )
    return Card(
        "", [Table("Features behind the verdict", headings, rows, last_on_page_only=True), note(method)]
    )


def _neighbours(found: Explanation) -> Block:
    if not found.neighbours:
        return empty("No model has learned from labels yet.")
    rows = [
        (
            Span("sample", near.id),
            near.label,
            near.period,
            f"{near.similarity:.2f}",
            f"{near.differing_features:,}",
        )
        for near in found.neighbours
    ]
    headings = ("Sample", "Label", "Period", "Similarity", "Features that differ")
    return Card("", [Table("Nearest labeled samples", headings, rows)])


def _labels(found: Explanation) -> Block:
    if not found.labels:
        return empty("It has no label yet.")
    rows = [
        (
            event.label,
            person(event.by),
            event.source,
            f"{event.known_at:%Y-%m-%d %H:%M}",
            badge("stands", "good") if event.stands else "",
        )
        for event in found.labels
    ]
    return Card(
        "",
        [Table("Label history", ("Label", "By", "Source", "Known at (UTC)", "Status"), rows, numbers=False)],
    )
