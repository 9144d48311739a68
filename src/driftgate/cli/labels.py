"""`labels import`, `set`, `export` and `queue`."""

from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from driftgate.cli.options import STANDARD_OUTPUT, Call, TableOutput, command, group
from driftgate.cli.output import say, show_table
from driftgate.errors import InputError
from driftgate.phrases import counted
from driftgate.reports.wording import MOST_NAMES, some_names
from driftgate.tables.choices import Choices

if TYPE_CHECKING:
    from driftgate.tables.outputs import Output
    from driftgate.workflows.home import Stream
    from driftgate.workflows.intake.labels import LabelsImported

commands = typer.Typer()
labels = group("Take labels in, and say what to label next.")
commands.add_typer(labels, name="labels")

NONE_LEFT = "No recent sample is left to offer. `--outstanding` repeats those that are with analysts."
NONE_OUTSTANDING = "No sample is with an analyst."

SourceOption = Annotated[str, typer.Option(help="Who gave the labels, where no `source` column says.")]


@command(labels, "import")
def import_labels(
    call: Call,
    choices: Choices,
    file: Annotated[
        Path,
        typer.Argument(help="Columns `id` and `label` or `family`, and perhaps `source` and `known_at`."),
    ],
    source: SourceOption = "analyst",
) -> None:
    """Store labels. They may come before their samples, or weeks after."""
    from driftgate.workflows.intake.labels import import_labels

    done = import_labels(call.stream(), file, source, choices)
    call.answer(done, lambda: _show_imported(done))


@command(labels, "set")
def set_label(
    call: Call,
    sample_id: Annotated[str, typer.Argument(metavar="ID")],
    label: Annotated[str, typer.Argument(show_default=False)] = "",
    source: SourceOption = "analyst",
    family: Annotated[str | None, typer.Option(help="Its family, with the label or alone.")] = None,
) -> None:
    """Label one sample, or correct its label."""
    from driftgate.workflows.intake.labels import set_label

    done = set_label(call.stream(), sample_id, label, source, family)
    call.answer(done, lambda: _show_imported(done))


@command(labels)
def export(
    call: Call,
    file: Annotated[Path | None, typer.Argument(help="The same as --output.")] = None,
    output: TableOutput = STANDARD_OUTPUT,
) -> None:
    """Write each sample's winning label, in the form that `labels import` takes."""
    from driftgate.workflows.intake.labels import export_labels

    if file and output not in (STANDARD_OUTPUT, file):
        raise InputError(f"Both {file} and {output} are named for the labels. Name one.")
    stream = call.stream()
    table = _label_table(stream, file or output)
    answer_with_labels(call, list(export_labels(stream)), table)


@command(labels)
def queue(
    call: Call,
    count: Annotated[
        int | None, typer.Option(min=1, help="How many samples. Default: 50, or all that are outstanding.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option(help="A .csv file to fill in and give to `labels import`.")
    ] = None,
    select: Annotated[
        Literal["queue", "random"], typer.Option(help="`random` draws a fair sample only.")
    ] = "queue",
    outstanding: Annotated[
        bool, typer.Option("--outstanding", help="Repeat those offered and not yet labeled.")
    ] = False,
    group: Annotated[
        int | None, typer.Option(min=1, help="Pick only from this group of a drift report.")
    ] = None,
    period: Annotated[str | None, typer.Option(help="That report's period. Default: the latest.")] = None,
) -> None:
    """Say which samples to label next. None is offered twice while an analyst has it."""
    from driftgate.tables.writing import write_table
    from driftgate.workflows.intake import queue
    from driftgate.workflows.intake.label_files import delivering, to_fill_in
    from driftgate.workflows.reporting.groups import offer_samples

    if outstanding and (select != "queue" or group or period):
        raise InputError("--outstanding picks nothing, so leave out --select, --group and --period.")
    stream = call.stream()
    table = output and _label_table(stream, output)
    offers = (
        queue.outstanding(stream)[:count]
        if outstanding
        else offer_samples(stream, count or 50, select, group, period)
    )
    if table and output != STANDARD_OUTPUT:
        with nullcontext() if outstanding else delivering(stream, offers):
            write_table(table, [to_fill_in(stream, offers)])
    if output == STANDARD_OUTPUT:
        call.answer(offers, lambda: write_table(output, [to_fill_in(stream, offers)]))
    elif output and offers:
        then = f"Fill in `label`, then run `driftgate labels import {output}`."
        call.answer(offers, f"Wrote {counted(len(offers), 'sample')} to {output}. {then}")
    else:
        nothing = NONE_OUTSTANDING if outstanding else NONE_LEFT
        rows = ((each.id, each.reason) for each in offers)
        call.answer(offers, lambda: show_table(("id", "reason"), rows, nothing))


def answer_with_labels(call: Call, batches: list[dict[str, list[Any]]], output: "Output | Path") -> None:
    """On standard output, the table itself is the answer."""
    from driftgate.tables.writing import write_table

    if isinstance(output, Path):
        rows = (
            dict(zip(batch, row, strict=True))
            for batch in batches
            for row in zip(*batch.values(), strict=True)
        )
        call.answer(rows, lambda: write_table(output, batches))
    else:
        write_table(output, batches)
        count = sum(label is not None for batch in batches for label in batch["label"])
        words = f"Wrote {counted(count, 'label')} to {output.path}."
        call.answer({"labels": count, "output": output.path}, words)


def _label_table(stream: "Stream", path: Path) -> "Output | Path":
    """Last week's file has the same name. It may be replaced once all that an analyst put in it is stored."""
    from driftgate.tables.writing import table_output
    from driftgate.workflows.intake.label_files import unsaved_work

    return table_output(path, "labels", partial(unsaved_work, stream))


def _show_imported(done: "LabelsImported") -> None:
    say(f"{done.name}: {counted(done.rows, 'label')}, {done.new:,} new.")
    if not (done.rows or done.families):
        say("  Rows with an empty label are skipped. Fill in the labels, and import it again.")
    details = {
        "corrected an earlier label": done.corrected,
        "are on record, but outranked by a more trusted or newer label": done.outranked,
        "repeated what their source once said, and changed nothing (`labels set` undoes a correction)": done.repeated,
        "named a sample's family": done.families,
        "of those samples are labeled clean, and stay so": done.families_of_clean,
        "wait for samples that have not arrived": done.waiting,
    }
    for what, count in details.items():
        if count:
            say(f"  {count:,} {what}.")
    if done.new_classes:
        say(f"  New classes: {some_names(done.new_classes, MOST_NAMES)}.")
    if done.new_families:
        say(f"  New families: {some_names(done.new_families, MOST_NAMES)}.")
