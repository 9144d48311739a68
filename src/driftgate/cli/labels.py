"""`labels import`, `set`, `export` and `queue`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from driftgate.cli.options import Call, command, group
from driftgate.cli.output import counted, say, show_table

if TYPE_CHECKING:
    from driftgate.tables.choices import Choices
    from driftgate.workflows.labels import LabelsImported

commands = typer.Typer()
labels = group("Take labels in, and say what to label next.")
commands.add_typer(labels, name="labels")

SourceOption = Annotated[str, typer.Option(help="Who gave the labels, where no `source` column says.")]


@command(labels, "import")
def import_labels(
    call: Call,
    choices: "Choices",
    file: Annotated[
        Path, typer.Argument(help="Columns `id` and `label`, and perhaps `source` and `known_at`.")
    ],
    source: SourceOption = "analyst",
) -> None:
    """Store labels. They may come before their samples, or weeks after."""
    from driftgate.workflows.labels import import_labels

    done = import_labels(call.stream(), file, source, choices)
    call.answer(done, lambda: _show_imported(done))


@command(labels, "set")
def set_label(
    call: Call,
    sample_id: Annotated[str, typer.Argument(metavar="ID")],
    label: str,
    source: SourceOption = "analyst",
) -> None:
    """Label one sample, or correct its label."""
    from driftgate.workflows.labels import set_label

    done = set_label(call.stream(), sample_id, label, source)
    call.answer(done, lambda: _show_imported(done))


@command(labels)
def export(
    call: Call,
    file: Annotated[Path | None, typer.Argument(help="The same as --output.")] = None,
    output: Annotated[
        Path | None, typer.Option(help="A .csv or .parquet file. Default: standard output.")
    ] = None,
) -> None:
    """Write each sample's winning label, in the form that `labels import` takes."""
    from driftgate.tables.writing import write_table
    from driftgate.workflows.labels import export_labels

    batches, target = list(export_labels(call.stream())), output or file
    if target:
        write_table(target, batches)
        count = sum(len(batch["id"]) for batch in batches)
        call.answer({"labels": count, "output": target}, f"Wrote {counted(count, 'label')} to {target}.")
    else:
        rows = (
            dict(zip(batch, row, strict=True))
            for batch in batches
            for row in zip(*batch.values(), strict=True)
        )
        call.answer(rows, lambda: write_table(Path("-"), batches))


@command(labels)
def queue(
    call: Call,
    count: Annotated[int, typer.Option(min=1, help="How many samples.")] = 50,
    output: Annotated[
        Path | None, typer.Option(help="A .csv file to fill in and give to `labels import`.")
    ] = None,
    select: Annotated[
        Literal["queue", "random"], typer.Option(help="`random` draws a fair sample only.")
    ] = "queue",
    outstanding: Annotated[
        bool, typer.Option("--outstanding", help="Repeat those offered and not yet labeled.")
    ] = False,
) -> None:
    """Say which samples to label next. None is offered twice while an analyst has it."""
    from driftgate.tables.writing import write_table
    from driftgate.workflows import queue

    def write(ids: list[str], reasons: list[str]) -> None:
        if output:
            write_table(output, [{"id": ids, "label": [None] * len(ids), "reason": reasons}])

    stream = call.stream()
    if output and not output.exists():
        write([], [])  # a path that cannot be written must not use up the offers
    offers = queue.outstanding(stream) if outstanding else queue.offer(stream, count, select)
    write([each.id for each in offers], [each.reason for each in offers])
    nothing = "No recent sample is left to offer. `--outstanding` repeats those that are with analysts."
    call.answer(
        offers,
        f"Wrote {counted(len(offers), 'sample')} to {output}. "
        f"Fill in `label`, then run `driftgate labels import {output}`."
        if output and offers
        else lambda: show_table(("id", "reason"), ((each.id, each.reason) for each in offers), nothing),
    )


def _show_imported(done: "LabelsImported") -> None:
    say(f"{done.name}: {counted(done.rows, 'label')}, {done.new:,} new.")
    details = {
        "corrected an earlier label": done.corrected,
        "are on record, but outranked by a more trusted or newer label": done.outranked,
        "repeated what their source once said, and changed nothing (`labels set` undoes a correction)": done.repeated,
        "wait for samples that have not arrived": done.waiting,
    }
    for what, count in details.items():
        if count:
            say(f"  {count:,} {what}.")
    if done.new_classes:
        say(f"  New classes: {', '.join(done.new_classes)}.")
