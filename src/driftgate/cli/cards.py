"""Versions, their cards and their differences, for people."""

from datetime import datetime
from typing import TYPE_CHECKING, Any

from driftgate.card import Check
from driftgate.cli.output import percent, plain, show_fields, show_table
from driftgate.phrases import counted

if TYPE_CHECKING:
    from driftgate.workflows.registry.catalogue import VersionInfo, VersionSummary
    from driftgate.workflows.registry.diff import Diff
    from driftgate.workflows.registry.quality import ServedQuality

ANCESTORS_SHOWN = 8
QUALITY = {"accuracy": "accuracy", "f1": "F1", "missed": "missed", "false_alarms": "false alarms"}


def show_list(found: list["VersionSummary"], if_empty: str, *, with_quality: bool) -> None:
    headers = ["version", "period", "made", "arm", "decision", "channels", "tags"]
    rows = []
    for each in found:
        row = [each.version, each.period, each.created_at, each.arm, each.decision]
        row += [", ".join(each.channels), ", ".join(each.tags)]
        if with_quality:
            quality = each.quality
            row += [quality.labels if quality else 0]
            row += [percent(getattr(quality, name) if quality else None) for name in QUALITY]
            row += [quality and ("all rows" if quality.is_estimate else "labeled rows")]
        rows.append(row)
    if with_quality:
        headers += ["labels", *(f"{title} %" for title in QUALITY.values()), "of"]
    show_table(headers, rows, if_empty)


def show_version(found: "VersionInfo", lineage: list[int]) -> None:
    card = found.card
    ancestors = ", from ".join(map(str, lineage[:ANCESTORS_SHOWN]))
    if len(lineage) > ANCESTORS_SHOWN:
        ancestors += f", and so on back to {lineage[-1]}"
    show_fields(
        {
            "Version": f"{found.version}" + (f" ({', '.join(found.channels)})" if found.channels else ""),
            "Made": found.created_at,
            "Arm": found.arm,
            "Decision": found.decision,
            "Why": "\n".join(found.reasons),
            "Lineage": f"from {ancestors}" if lineage else "trained from scratch",
            "Window": f"{card['window']['first']} to {card['window']['last']}",
            "Labels": f"{_pairs(card['labels'])}; {card['new_labels']:,} new, {card['held_out']:,} held out",
            "Unlabeled": counted(card["unlabeled"], "row"),
            "Features": f"{card['features']:,}",
            "Threshold": card["false_alarms"] and f"{card['false_alarms']['threshold']:.3g}",
            "Evasion": "\n".join(
                f"{each['escaped']} of {each['caught']} escape with {each['disguise']}"
                for each in card["evasion"]
            ),
            "While live": _quality(found.quality),
            "Training": f"preset {card['preset']}, seed {card['seed']} (--json has every setting)",
            "Libraries": _pairs(card["libraries"]),
            "Bundle": f"sha256 {found.bundle_sha256}",
            "Tags": ", ".join(found.tags),
            "Note": found.note,
        }
    )
    show_checks([Check(**each) for each in card["checks"]])


def show_checks(checks: list[Check]) -> None:
    if checks:
        print()
        rows = [(each.name, percent(each.new, 2), percent(each.live, 2), each.result) for each in checks]
        show_table(("check", "this version %", "live version %", "result"), rows)


def show_diff(found: "Diff") -> None:
    rows = ((each.name, _value(each.before), _value(each.after)) for each in found.changes)
    show_table(("", f"version {found.before}", f"version {found.after}"), rows, "The cards agree.")
    labels, seen = found.labels, found.disagreement
    verdicts = seen and [
        f"{sum(each.rows for each in seen.switches):,} of {counted(seen.rows, 'row')} of {seen.period} differ",
        *(
            f"{each.before} to {each.after}: {each.rows:,} ({', '.join(each.examples)})"
            for each in seen.switches
        ),
    ]
    print()
    show_fields(
        {
            "Features added": ", ".join(found.features_added),
            "Features dropped": ", ".join(found.features_dropped),
            "Labels": f"{labels.added:,} added, {labels.dropped:,} dropped, {labels.corrected:,} corrected",
            "Verdicts": "\n".join(verdicts or ()),
            f"While {found.before} was live": _quality(found.quality_before),
            f"While {found.after} was live": _quality(found.quality_after),
        }
    )


def canary_outlook(due_at: datetime | None) -> str:
    if due_at:
        return f"It is due to go live at {plain(due_at)} UTC, unless a veto comes."
    return "`driftgate models promote canary` makes it live."


def _quality(quality: "ServedQuality | None") -> str:
    if quality is None:
        return "no row that it served has a label"
    shares = {title: getattr(quality, name) for name, title in QUALITY.items()}
    figures = ", ".join(f"{title} {percent(share)}%" for title, share in shares.items() if share is not None)
    basis = "estimated from" if quality.is_estimate else "on labeled rows only:"
    return f"{figures} ({basis} {counted(quality.labels, 'label')})"


def _pairs(values: dict[str, Any]) -> str:
    return ", ".join(f"{name} {value}" for name, value in values.items())


def _value(value: object) -> object:
    if isinstance(value, list):
        return ", ".join(str(_value(each)) for each in value)
    if isinstance(value, dict):
        return _pairs(value)
    return f"{value:.4g}" if isinstance(value, float) else "-" if value is None else value
