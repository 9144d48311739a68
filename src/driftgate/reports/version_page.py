"""The content of `driftgate models show` and `models diff`, and of their pages."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from driftgate.card import Check, ModelCard
from driftgate.phrases import counted
from driftgate.records import STABLE
from driftgate.reports.blocks import (
    Banner,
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
    version_link,
)
from driftgate.reports.wording import MOST_NAMES, figures, model_name, percent, some_names

if TYPE_CHECKING:
    from driftgate.workflows.registry.catalogue import VersionInfo
    from driftgate.workflows.registry.diff import Diff

ANCESTORS_SHOWN = 12
FEATURES_SHOWN = 20
CHECK_TONES = {"passed": "good", "failed": "bad"}


def version_page(version: "VersionInfo", lineage: Sequence[int]) -> Page:
    """lineage: its ancestors, the parent first."""
    card = ModelCard.model_validate(version.card)
    channels = [(" ", badge("live" if name == STABLE else name, "live")) for name in version.channels]
    reasons = [sentence(reason) for reason in version.reasons]
    settings = Facts({name: _setting(value) for name, value in card.settings.items()})
    blocks: list[Block] = [Card("The gate's checks", [checks_table(card.checks)])] if card.checks else []
    blocks += [
        Tiles(list(_headline_figures(version, card))),
        Grid(
            [
                Card("Model card", [_model_card(version, card, lineage)]),
                Card("How the arms of its cycle compared", list(_comparisons(card))),
            ]
        ),
        Details("Settings", [Card("", [settings])]),
    ]
    return Page(
        (f"Version {version.version}", channels),
        f"{version.arm}, made {version.created_at:%Y-%m-%d %H:%M}",
        Banner(version.decision, version.decision, reasons[:1], [Bullets(reasons[1:])]),
        blocks,
    )


def checks_table(checks: Sequence[Check]) -> Table:
    rows = [
        (
            check.name.capitalize(),
            badge(check.result, CHECK_TONES.get(check.result, "warn")),
            percent(check.new, 2),
            percent(check.live, 2),
            sentence(check.text),
        )
        for check in checks
    ]
    headings = ("Check", "Result", "This version", "The version then live", "What was found")
    return Table("The gate's checks", headings, rows, numbers=False, last_on_page_only=True)


def _headline_figures(version: "VersionInfo", card: ModelCard) -> Iterator[Tile]:
    if quality := version.quality:
        if quality.is_estimate:
            basis = f"on all rows while live, estimated from {counted(quality.labels, 'label')}"
        else:
            basis = f"while live, on {counted(quality.labels, 'hard case')}"
        for name, field in figures(quality).items():
            bounds = quality.intervals.get(field)
            within = f"{100 * bounds[0]:.1f} to {100 * bounds[1]:.1f}, " if bounds else ""
            yield Tile(name, percent(getattr(quality, field)), within + basis)
    yield Tile("Labels learned", f"{sum(card.labels.values()):,}", f"{card.new_labels:,} of them new")
    yield Tile("Unlabeled rows", f"{card.unlabeled:,}", "offered to the arms")


def _model_card(version: "VersionInfo", card: ModelCard, lineage: Sequence[int]) -> Facts:
    ancestors = [(" ← ", version_link(number)) for number in lineage[:ANCESTORS_SHOWN]]
    if len(lineage) > ANCESTORS_SHOWN:
        ancestors.append((" ← … ← ", version_link(lineage[-1])))
    labels = some_names([f"{name} {count:,}" for name, count in card.labels.items()], MOST_NAMES)
    return Facts(
        {
            "Lineage": (str(version.version), ancestors, muted(" (cold start)")),
            "Cold start": card.cold_start_because or "",
            "Data window": f"{card.window.first} to {card.window.last}, {counted(card.features, 'feature')}",
            "Labels": f"{labels}; {card.held_out:,} held out",
            "Threshold": card.threshold_in_words or "",
            "Evasion": "; ".join(
                f"{each.escaped} of {each.caught} escape with {each.disguise}" for each in card.evasion
            ),
            "Preset, seed": f"{card.preset}, {card.seed}",
            "Libraries": ", ".join(f"{name} {release}" for name, release in card.libraries.items()),
            "Tags": [(Span("code", tag), " ") for tag in version.tags],
            "Note": version.note,
            "SHA-256": Span("code", version.bundle_sha256),
        }
    )


def _comparisons(card: ModelCard) -> Iterator[Paragraph]:
    if not card.comparisons:
        yield Paragraph(muted("No label had yet come for rows that the arms had scored."))
    for each in card.comparisons:
        yield Paragraph(
            (f"{model_name(each.model)} against the {model_name(each.against)}: ", badge(each.outcome))
        )
        yield note(f"On {counted(each.labels, 'label')}: {each.in_points}.")


def diff_page(diff: "Diff") -> Page:
    versions = f"Version {diff.before}", f"Version {diff.after}"
    blocks = [
        Tiles(list(_diff_figures(diff))),
        Heading("Where they disagree"),
        _disagreement(diff, versions),
        *_quality_while_live(diff, versions),
        Heading("What they were made from"),
        _card_changes(diff, versions),
    ]
    return Page(
        ("From version ", version_link(diff.before), " to ", version_link(diff.after)), "", None, blocks
    )


def _diff_figures(diff: "Diff") -> Iterator[Tile]:
    if seen := diff.disagreement:
        differing = sum(switch.rows for switch in seen.switches)
        basis = f"{differing:,} of {counted(seen.rows, 'row')} in {seen.period}"
        yield Tile("Verdicts that differ", percent(differing / seen.rows), basis)
    labels = diff.labels
    yield Tile(
        "Labels added", f"{labels.added:,}", f"{labels.dropped:,} dropped, {labels.corrected:,} corrected"
    )
    yield Tile("Features added", f"{len(diff.features_added):,}", f"{len(diff.features_dropped):,} dropped")


def _disagreement(diff: "Diff", versions: Sequence[str]) -> Block:
    if not (seen := diff.disagreement):
        return empty("There are no rows to try them on.")
    if not seen.switches:
        return empty("They agree on every row that was tried.")
    rows = [
        (each.before, each.after, f"{each.rows:,}", sample_links(each.examples)) for each in seen.switches
    ]
    table = Table("Where they disagree", (*versions, "Rows", "Such as"), rows, numbers=False)
    return Card("", [table, note("This says where the two differ, and not which is right.")])


def _quality_while_live(diff: "Diff", versions: Sequence[str]) -> Iterator[Block]:
    qualities = diff.quality_before, diff.quality_after
    if not (known := diff.quality_before or diff.quality_after):
        return
    rows: list[list[Line]] = [
        [name, *(percent(getattr(each, field) if each else None) for each in qualities)]
        for name, field in figures(known).items()
    ]
    labels = [
        f"{each.labels:,}{'' if each.is_estimate else ' hard cases'}" if each else "0" for each in qualities
    ]
    table = Table("Quality while live", ("Figure", *versions), [*rows, ["Labels", *labels]])
    yield Heading("While each was live")
    yield Card("", [table, note("Each served other rows, so this is no paired comparison.")])


def _card_changes(diff: "Diff", versions: Sequence[str]) -> Block:
    rows = [(each.name, _setting(each.before), _setting(each.after)) for each in diff.changes]
    blocks: list[Block] = [Table("What changed", ("What", *versions), rows, numbers=False)] if rows else []
    for verb, names in (("added", diff.features_added), ("dropped", diff.features_dropped)):
        if names:
            blocks.append(Paragraph(f"Features {verb}: {some_names(names, FEATURES_SHOWN)}"))
    return Card("", blocks) if blocks else empty("The cards agree.")


def _setting(value: object) -> str:
    if isinstance(value, dict):
        value = [f"{name}: {_setting(part)}" for name, part in value.items()]
    if isinstance(value, list):
        return ", ".join(map(_setting, value)) or "none"
    return "none" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)
