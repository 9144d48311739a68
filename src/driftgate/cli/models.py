"""`models`: the registry."""

from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from driftgate.cli.labels import answer_with_labels
from driftgate.cli.options import (
    STANDARD_OUTPUT,
    Call,
    ModelArgument,
    ReasonOption,
    TableOutput,
    command,
    group,
    instant,
)
from driftgate.cli.output import percent, plain, show_table
from driftgate.cli.terminal import show_page
from driftgate.records import CANARY, Decision

if TYPE_CHECKING:
    from driftgate.workflows.registry.catalogue import VersionSummary

commands = typer.Typer()
models = group("Look versions up, and choose which is live.")
commands.add_typer(models, name="models")

ChannelOption = Annotated[Literal["stable", "canary"], typer.Option(help="The channel to move.")]
QUALITY = {"accuracy": "accuracy", "f1": "F1", "missed": "missed", "false_alarms": "false alarms"}
UNTIL_RESUMED = "Nothing is promoted until `driftgate models resume`."


@command(models, "list")
def list_versions(
    call: Call,
    period: Annotated[
        str | None, typer.Option(help="The newest period seen, or a range: 2026-W01..2026-W09.")
    ] = None,
    arm: Annotated[str | None, typer.Option(help="Only this arm.")] = None,
    decision: Annotated[Decision | None, typer.Option(help="Only this decision.")] = None,
    tag: Annotated[list[str] | None, typer.Option(help="Only with this tag. May be repeated.")] = None,
    metric: Annotated[
        list[str] | None, typer.Option(help="A bound on quality while live: 'f1>=0.9'. May be repeated.")
    ] = None,
    quality: Annotated[
        bool, typer.Option("--quality", help="Add how each fared on the labels of the rows it served.")
    ] = False,
) -> None:
    """List the versions."""
    from driftgate.workflows.registry.catalogue import Filter, list_versions

    where, quality = Filter(period, arm, decision, tag or (), metric or ()), quality or bool(metric)
    found = list_versions(call.stream(), where, with_quality=quality)
    nothing = (
        "There is no version yet. `driftgate status` says why."
        if where == Filter()
        else "No version matches."
    )
    call.answer(found, lambda: _show_list(found, nothing, with_quality=quality))


def _show_list(found: list["VersionSummary"], if_empty: str, *, with_quality: bool) -> None:
    headers = ["version", "period", "made", "arm", "decision", "now", "channels", "tags"]
    rows = []
    for each in found:
        row = [each.version, each.period, each.created_at, each.arm, each.decision]
        row += [each.state, ", ".join(each.channels), ", ".join(each.tags)]
        if with_quality:
            quality = each.quality
            row += [quality.labels if quality else 0]
            row += [percent(getattr(quality, name) if quality else None) for name in QUALITY]
            row += [quality and ("all rows" if quality.is_estimate else "labeled rows")]
        rows.append(row)
    if with_quality:
        headers += ["labels", *(f"{title} %" for title in QUALITY.values()), "of"]
    show_table(headers, rows, if_empty)


@command(models)
def show(
    call: Call,
    model: ModelArgument = "stable",
    at: Annotated[str | None, typer.Option(help="What the channel pointed to at this time (UTC).")] = None,
) -> None:
    """Show a version: its decision, lineage and card, and how it fared while live."""
    from driftgate.reports.version_page import version_page
    from driftgate.workflows.registry import catalogue

    stream = call.stream()
    found = catalogue.show(stream, model, None if at is None else instant(at, "--at"), with_quality=True)
    lineage = catalogue.lineage(stream, found.version)
    call.answer(vars(found) | {"lineage": lineage}, lambda: show_page(version_page(found, lineage)))


@command(models)
def diff(call: Call, before: ModelArgument, after: ModelArgument = "stable") -> None:
    """Show how two versions differ: card, features, labels, and verdicts on the newest period."""
    from driftgate.reports.version_page import diff_page
    from driftgate.workflows.registry.diff import diff

    found = diff(call.stream(), before, after)
    call.answer(found, lambda: show_page(diff_page(found)))


@command(models)
def promote(
    call: Call, model: ModelArgument, channel: ChannelOption = "stable", reason: ReasonOption = None
) -> None:
    """Make a version live, or put it on canary. Forcing a rejected one takes --reason."""
    asked_at = datetime.now(UTC)  # before the imports, which take longer than the move
    from driftgate.workflows.release import channels, rollout

    stream = call.stream()
    number = channels.promote(stream, model, reason, channel, asked_at=asked_at)
    words = f"Version {number} is live."
    if channel == CANARY:
        trial = rollout.show(stream)
        words = f"Version {number} is on canary. {canary_outlook(trial.due_at if trial else None)}"
    call.answer({"version": number, "channel": channel}, words)


def canary_outlook(due_at: datetime | None) -> str:
    if due_at:
        return f"It is due to go live at {plain(due_at)} UTC, unless a veto comes."
    return "`driftgate models promote canary` makes it live."


@command(models)
def rollback(
    call: Call,
    channel: ChannelOption = "stable",
    reason: ReasonOption = None,
    live: Annotated[
        int | None, typer.Option(help="The version to leave. If another is live, nothing moves.")
    ] = None,
) -> None:
    """Return to the version that was live before, end any canary, and pause automatic promotion."""
    asked_at = datetime.now(UTC)  # before the imports, which take longer than the move
    from driftgate.workflows.release.channels import rollback

    number = rollback(call.stream(), reason, channel, live=live, asked_at=asked_at)
    call.answer({"version": number, "paused": True}, f"Version {number} is live. {UNTIL_RESUMED}")


@command(models)
def pause(call: Call, reason: ReasonOption = None) -> None:
    """Stop automatic promotion. Cycles go on, and their versions are held."""
    from driftgate.workflows.release.channels import set_paused

    set_paused(call.stream(), True, reason)
    call.answer({"paused": True}, UNTIL_RESUMED)


@command(models)
def resume(call: Call, reason: ReasonOption = None) -> None:
    """Let the gate promote again, from the next cycle on."""
    from driftgate.workflows.release.channels import after_resuming, set_paused

    stream = call.stream()
    set_paused(stream, False, reason)
    call.answer({"paused": False}, after_resuming(stream))


@command(models)
def history(
    call: Call,
    model: Annotated[str | None, typer.Argument(help="Only the events of this version.")] = None,
    channel: Annotated[str | None, typer.Option(help="Only the moves of this channel.")] = None,
) -> None:
    """Show who did what, and why."""
    from driftgate.workflows.registry.catalogue import list_history

    found = list_history(call.stream(), model, channel)
    rows = (
        (each.at, each.actor, each.action, each.channel, each.left, each.version, each.reason)
        for each in found
    )
    headers = ("at", "actor", "action", "channel", "from", "version", "reason")
    call.answer(found, lambda: show_table(headers, rows, "There is no such event."))


@command(models)
def export(
    call: Call,
    model: ModelArgument = "stable",
    output: Annotated[
        Path | None,
        typer.Option(help="A .zip file, or a folder to unpack into. Default: STREAM-VERSION.zip."),
    ] = None,
) -> None:
    """Write a version's bundle: manifest.json and model.onnx."""
    from driftgate.workflows.registry.export import export

    done = export(call.stream(), model, output)
    call.answer(done, f"Wrote version {done.version} to {done.path}.")


@command(models)
def labels(
    call: Call,
    model: ModelArgument = "stable",
    output: TableOutput = STANDARD_OUTPUT,
) -> None:
    """Write the ids and labels that a version was trained on."""
    from driftgate.tables.writing import table_output
    from driftgate.workflows.registry.export import remembered_labels

    found = remembered_labels(call.stream(), model)
    columns = {name: [getattr(each, name) for each in found] for name in vars(found[0])}
    answer_with_labels(call, [columns], table_output(output, "memory"))


@command(models)
def tag(
    call: Call,
    model: ModelArgument,
    tags: list[str],
    remove: Annotated[bool, typer.Option("--remove", help="Take these tags off.")] = False,
) -> None:
    """Tag a version."""
    from driftgate.workflows.registry.catalogue import annotate

    found = annotate(
        call.stream(), model, add_tags=() if remove else tags, remove_tags=tags if remove else ()
    )
    call.answer(found, f"The tags of version {found.version}: {', '.join(found.tags) or 'none'}.")


@command(models)
def note(
    call: Call, model: ModelArgument, text: Annotated[str, typer.Argument(help="Empty takes it away.")]
) -> None:
    """Set a version's note. The history keeps earlier ones."""
    from driftgate.workflows.registry.catalogue import annotate

    found = annotate(call.stream(), model, note=text)
    call.answer(found, f"Version {found.version} has {'its' if found.note else 'no'} note.")
