"""The content of `driftgate models show` and `models diff`, and of their pages."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from driftgate.card import Check, ModelCard
from driftgate.phrases import counted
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
    state_badge,
    state_tone,
    version_link,
)
from driftgate.reports.wording import MOST_NAMES, figures, model_name, percent, some_names, without_advice

if TYPE_CHECKING:
    from driftgate.workflows.registry.catalogue import VersionInfo
    from driftgate.workflows.registry.diff import Change, Diff

ANCESTORS_SHOWN = 12
FEATURES_SHOWN = 20
CHECK_TONES = {"passed": "good", "failed": "bad"}
CARD_NAMES = {
    "arm": "Method",
    "decision": "The gate's decision",
    "parent": "Trained on from version",
    "cold_start_because": "Trained from nothing, because",
    "window.first": "First period",
    "window.last": "Last period",
    "held_out": "Labels held out",
    "unlabeled": "Unlabeled rows",
    "giveaways": "Features that leak the label",
    "false_alarms.threshold": "Threshold for the limit",
    "false_alarms.clean_rows": "Clean rows behind the threshold",
    "false_alarms.certified": "False alarms on those rows, at most",
    "false_alarms.over_limit": "False alarms, where above the limit",
    "false_alarms.expected": "False alarms expected",
    "false_alarms.cost": "Detection given up for the threshold",
}
CARD_PARTS = {
    "labels": "Labels of {}",
    "settings": "Training setting {}",
    "policy": "Setting {}",
    "libraries": "Release of {}",
}
SHARES = {f"false_alarms.{name}" for name in ("certified", "over_limit", "expected", "cost")}


def version_page(version: "VersionInfo", lineage: Sequence[int]) -> Page:
    """lineage: its ancestors, the parent first."""
    card = ModelCard.model_validate(version.card)
    reasons = Bullets([sentence(without_advice(reason)) for reason in version.reasons])
    is_open = version.state in ("held", "rejected")  # Otherwise what the gate said has been overtaken.
    settings = Facts({name: _setting(value) for name, value in card.settings.items()})
    found: list[Block] = [
        *([] if is_open else [reasons]),
        *([checks_table(card.checks)] if card.checks else []),
    ]
    blocks: list[Block] = [Tiles(list(_headline_figures(version, card)))]
    blocks += [Card("What the gate found when it was made", found)] if found else []
    blocks += [
        Grid(
            [
                Card("Model card", [_model_card(version, card, lineage)]),
                Card("How the methods of its cycle compared", list(_comparisons(card))),
            ]
        ),
        Details("Settings", [Card("", [settings])]),
    ]
    return Page(
        f"Version {version.version}",
        f"{version.arm}, made {version.created_at:%Y-%m-%d %H:%M}",
        Banner(
            version.state,
            state_tone(version.state),
            version.standing,
            [reasons] if is_open else [],
            _next_step(version, card),
        ),
        blocks,
    )


def _next_step(version: "VersionInfo", card: ModelCard) -> str:
    if version.state != "held":
        return ""
    if card.needs_labels:
        return "Label the samples at the top of `driftgate labels queue`."
    return f"If it is sound, run `driftgate models promote {version.version}`."


def _result(check: Check) -> Span:
    return badge(check.result, CHECK_TONES.get(check.result, "warn"))


def checks_table(checks: Sequence[Check]) -> Table:
    rows = [
        (
            check.name.capitalize(),
            _result(check),
            percent(check.new, 2),
            percent(check.live, 2),
            sentence(check.text),
        )
        for check in checks
    ]
    headings = ("Check", "Result", "This version", "Compared with", "What was found")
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
    states = (diff.before, diff.state_before), (diff.after, diff.state_after)
    versions = [f"Version {number} ({state})" for number, state in states]
    blocks = [
        Tiles(list(_diff_figures(diff))),
        *_checks_side_by_side(diff, versions),
        Heading("Where they disagree"),
        _disagreement(diff),
        *_quality_while_live(diff, versions),
        Heading("What they were made from"),
        _card_changes(diff, versions),
    ]
    first, second = ((version_link(number), " ", state_badge(state)) for number, state in states)
    return Page(("Version ", first, " and version ", second), "", None, blocks)


def _checks_side_by_side(diff: "Diff", versions: Sequence[str]) -> Iterator[Block]:
    sides = [{check.name: check for check in each} for each in (diff.checks_before, diff.checks_after)]

    def cell(check: Check | None) -> Line:
        if check is None:
            return muted("not made")
        if check.new is None:
            return _result(check)
        return (
            _result(check),
            f" {percent(check.new, 2)}",
            muted("" if check.live is None else f" against {percent(check.live, 2)}"),
        )

    rows: list[list[Line]] = [
        [name.capitalize(), *(cell(side.get(name)) for side in sides), sentence(check.text)]
        for name, check in (sides[1] | sides[0] | sides[1]).items()
    ]
    if rows:
        table = Table(
            "The gate's checks",
            ("Check", *versions, "What was found"),
            rows,
            numbers=False,
            last_on_page_only=True,
        )
        yield Heading("The gate's checks")
        yield Card(
            "", [table, note("Each was checked when it was made, against the version that was live then.")]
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


def _disagreement(diff: "Diff") -> Block:
    if not (seen := diff.disagreement):
        return empty("There are no rows to try them on.")
    if not seen.switches:
        return empty("They agree on every row that was tried.")
    rows = [
        (
            f"{each.before} → {each.after}",
            f"{each.rows:,}",
            f"{each.labeled_before:,} {each.before}, {each.labeled_after:,} {each.after}",
            sample_links(each.examples, each.rows),
        )
        for each in seen.switches
    ]
    headings = (f"From version {diff.before} to {diff.after}", "Rows", "Labeled", "Such as")
    remark = "A version may have learned these very labels, so they do not prove it the better one."
    return Card("", [Table("Where they disagree", headings, rows, numbers=False), note(remark)])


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
    rows = [_change(each) for each in diff.changes]
    blocks: list[Block] = [Table("What changed", ("What", *versions), rows, numbers=False)] if rows else []
    for verb, names in (("added", diff.features_added), ("dropped", diff.features_dropped)):
        if names:
            blocks.append(Paragraph(f"Features {verb}: {some_names(names, FEATURES_SHOWN)}"))
    return Card("", blocks) if blocks else empty("The cards agree.")


def _change(change: "Change") -> tuple[str, str, str]:
    part, _, key = change.name.partition(".")
    name = (
        CARD_PARTS[part].format(key)
        if key and part in CARD_PARTS
        else change.name.replace("_", " ").capitalize()
    )
    before, after = (
        percent(each, 2) if change.name in SHARES else _setting(each)
        for each in (change.before, change.after)
    )
    return CARD_NAMES.get(change.name, name), before, after


def _setting(value: object) -> str:
    if isinstance(value, dict):
        value = [f"{name}: {_setting(part)}" for name, part in value.items()]
    if isinstance(value, list):
        return ", ".join(map(_setting, value)) or "none"
    return "none" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)
