"""`score` and `evaluate`."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from driftgate.cli.drift import HtmlOption, page_output
from driftgate.cli.options import STANDARD_OUTPUT, Call, HomeModelOption, PulledOption, TableOutput, command
from driftgate.cli.output import note
from driftgate.cli.terminal import show_page
from driftgate.errors import InputError
from driftgate.phrases import counted
from driftgate.reports.wording import MOST_NAMES, some_names
from driftgate.tables.choices import Choices

commands = typer.Typer()


@command(commands)
def score(
    call: Call,
    choices: Choices,
    file: Annotated[Path, typer.Argument(help="A table with the model's features; - for standard input.")],
    output: TableOutput = STANDARD_OUTPUT,
    pulled: PulledOption = None,
    model: HomeModelOption = None,
) -> None:
    """Score a table, in its order. Stores nothing."""
    to_file = output != STANDARD_OUTPUT
    if call.as_json and not to_file:
        raise InputError("With --json the scores need a file. Name one with --output.")
    if output.exists() and file.exists() and output.samefile(file):
        raise InputError(f"--output would overwrite {file}. Name another file.")
    if pulled:
        from driftgate.client.score_file import write_scores

        scorer = call.pulled(pulled, model).scorer()
        verdicts = scorer.score_table(file, choices, datetime.now(UTC), needs_ids=bool(choices.id_column))
        done = write_scores(verdicts, scorer.version, output)
    else:
        stream = call.stream()  # first, since a client cannot import the workflow
        from driftgate.workflows.scoring import score

        done = score(stream, file, output, model or "stable", choices)
    if to_file:
        mix = some_names([f"{count:,} {name}" for name, count in done.predictions.items()], MOST_NAMES)
        call.answer(
            done, f"Version {done.version} scored {counted(done.rows, 'row')} into {output}: {mix or 'none'}."
        )


@command(commands)
def evaluate(
    call: Call,
    choices: Choices,
    file: Annotated[Path, typer.Argument(help="A table with features and labels; - for standard input.")],
    model: Annotated[str, typer.Option(help="A version's number or a channel.")] = "stable",
    against: Annotated[str | None, typer.Option(help="Another version to compare it with.")] = None,
    by: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Also give the figures for each value of it.")
    ] = None,
    flips: Annotated[
        Path | None,
        typer.Option(help="A .csv or .parquet file for each verdict that differs, with who was right."),
    ] = None,
    html: HtmlOption = None,
) -> None:
    """Measure a version on a labeled table. Stores nothing."""
    from driftgate.reports import pages
    from driftgate.reports.evaluation_page import evaluation_page
    from driftgate.workflows.evaluate import EvaluateOptions, evaluate

    if flips == STANDARD_OUTPUT:
        raise InputError("The figures go to standard output, so --flips needs a file. Name one.")
    write_page = page_output(html)
    found = evaluate(call.stream(), file, EvaluateOptions(model, against, by, choices), flips)
    write_page(lambda: pages.render(evaluation_page(found)))
    if flips and (rival := found.against or found.incumbent):
        note(f"Wrote {counted(rival.flips, 'flip')} to {flips}.")
    call.answer(found, lambda: show_page(evaluation_page(found)))
