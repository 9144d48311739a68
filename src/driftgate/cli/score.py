"""`score`."""

from pathlib import Path
from typing import Annotated

import typer

from driftgate.cli.options import STANDARD_OUTPUT, Call, TableOutput, command
from driftgate.errors import InputError
from driftgate.phrases import counted
from driftgate.tables.choices import Choices

commands = typer.Typer()


@command(commands)
def score(
    call: Call,
    choices: Choices,
    file: Annotated[Path, typer.Argument(help="A table with the model's features; - for standard input.")],
    output: TableOutput = STANDARD_OUTPUT,
    model: Annotated[str, typer.Option(help="A version's number or a channel.")] = "stable",
) -> None:
    """Score a table, in its order. Stores nothing."""
    from driftgate.workflows.scoring import score

    to_file = output != STANDARD_OUTPUT
    if call.as_json and not to_file:
        raise InputError("With --json the scores need a file. Name one with --output.")
    if output.exists() and file.exists() and output.samefile(file):
        raise InputError(f"--output would overwrite {file}. Name another file.")
    done = score(call.stream(), file, output, model, choices)
    if to_file:
        mix = ", ".join(f"{count:,} {name}" for name, count in done.predictions.items())
        call.answer(
            done, f"Version {done.version} scored {counted(done.rows, 'row')} into {output}: {mix or 'none'}."
        )
