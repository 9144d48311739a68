"""`plausibility`: the pair model alone, on lines of text."""

from pathlib import Path
from typing import Annotated

import typer

from driftgate.cli.options import Call, command, group
from driftgate.cli.output import show_table
from driftgate.errors import InputError

commands = typer.Typer()
plausibility = group("Tell gibberish from text, by how common its pairs of letters are.")
commands.add_typer(plausibility, name="plausibility")


@command(plausibility)
def learn(
    call: Call,
    clean: Annotated[Path, typer.Option(help="Clean text. Some tens of pages are enough.")],
    gibberish: Annotated[Path, typer.Option(help="Examples of gibberish, one a line.")],
    output: Annotated[Path, typer.Option(help="Where to write the model, as JSON.")],
) -> None:
    """Count the pairs in clean text, and set the thresholds that best part it from gibberish."""
    from driftgate.binaries.line_files import MODEL, read_lines
    from driftgate.binaries.lines import LineModel, points
    from driftgate.tables.outputs import Output

    if output.resolve() in (clean.resolve(), gibberish.resolve()):
        raise InputError(f"--output would overwrite {output}. Name another file.")
    model = LineModel.learn(read_lines(clean), read_lines(gibberish))
    Output(output, "pairs").write(MODEL.dump_json(model))
    whole, window = points(model.whole_limit), points(model.window_limit)
    call.answer(
        {"output": output, "pairs": len(model.pairs), "whole": whole, "worst_window": window},
        f"Wrote {output}. Gibberish is under {whole:,.0f} points, or has a window under {window:,.0f}.",
    )


@command(plausibility)
def check(
    call: Call,
    file: Annotated[Path, typer.Argument(help="Lines of text.")],
    model: Annotated[Path, typer.Option(help="From `driftgate plausibility learn`.")],
) -> None:
    """Call each line plausible, gibberish or unknown."""
    from driftgate.binaries.line_files import load_model, read_lines

    judged = list(map(load_model(model).judge, read_lines(file)))
    rows = ((each.verdict, each.whole, each.worst_window, each.text) for each in judged)
    call.answer(judged, lambda: show_table(("verdict", "whole", "worst window", "line"), rows, "No lines."))
