"""`replay` and `demo`."""

import logging
import shlex
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from driftgate.cli.options import HOME_VARIABLE, Call, CleanLabelOption, command
from driftgate.cli.output import note, progress, say, show_table
from driftgate.cli.replay_output import show_summary, step_line, summary_json, summary_page
from driftgate.errors import InputError
from driftgate.periods import PeriodUnit
from driftgate.tables.choices import Choices

if TYPE_CHECKING:
    from driftgate.workflows.replay.run import Replayed

commands = typer.Typer()


@command(commands)
def replay(
    call: Call,
    choices: Choices,
    file: Annotated[Path, typer.Argument(help="A table with times and labels.")],
    period: Annotated[PeriodUnit, typer.Option(help="What one cycle covers.")] = "week",
    initial: Annotated[int, typer.Option(min=1, help="Periods that start the model, with their labels.")] = 1,
    until: Annotated[str | None, typer.Option(help="The last period.")] = None,
    budget: Annotated[int, typer.Option(min=0, help="Labels revealed in each later period.")] = 50,
    select: Annotated[Literal["queue", "random"], typer.Option(help="How they are picked.")] = "queue",
    initial_labels: Annotated[
        float, typer.Option(min=0, max=1, help="Share of the first labels that is kept.")
    ] = 1.0,
    label_delay: Annotated[int, typer.Option(min=0, help="Periods that a label takes to come back.")] = 0,
    seed: Annotated[
        int | None, typer.Option(min=0, max=2**31 - 1, help="Default: the `seed` setting.")
    ] = None,
    clean_label: CleanLabelOption = None,
    predictions: Annotated[Path | None, typer.Option(help="Write each model's verdicts here.")] = None,
    revealed: Annotated[
        Path | None, typer.Option(help="List the labels that the cycles could see here.")
    ] = None,
    html: Annotated[Path | None, typer.Option(help="Write a page of charts here.")] = None,
    keep: Annotated[Path | None, typer.Option(help="Leave the replay's home in this new folder.")] = None,
) -> None:
    """Run a historical table through the production code, with the home's settings but never its data."""
    from driftgate.tables.outputs import Output
    from driftgate.tables.writing import table_output, write_table
    from driftgate.workflows.replay.run import ReplayPlan, replay

    _quiet_alarms()
    _check_outputs(file, {"--predictions": predictions, "--revealed": revealed, "--html": html})
    predictions_table = predictions and table_output(predictions, "predictions")
    revealed_table = revealed and table_output(revealed, "revealed")
    page = html and Output(html, "page")
    settings = call.settings()
    settings = settings if seed is None else settings.model_copy(update={"seed": seed})
    plan = ReplayPlan(
        period, initial, until, budget, select, initial_labels, label_delay, clean_label, choices, keep
    )
    with progress("Replaying") as advance:

        def on_step(so_far: "Replayed") -> None:
            steps = len(so_far.steps)
            advance(steps, steps + so_far.steps[-1].periods_left, step_line(so_far))

        done = replay(file, plan, settings, on_step)
    if predictions_table:
        write_table(predictions_table, done.predictions())
    if revealed_table:
        write_table(revealed_table, [done.revealed])
    if page:
        page.write(summary_page(done, file.name).encode(errors="replace"))
    call.answer(summary_json(done), lambda: show_summary(done))


@command(commands)
def demo(call: Call) -> None:
    """Watch the weekly loop on a synthetic stream, in a new home (by default ./demo-home)."""
    from driftgate.workflows.replay import demo

    fresh = (Path("demo-home" if number == 1 else f"demo-home-{number}") for number in count(1))
    home = call.named_home or next(path for path in fresh if not path.exists())
    note(
        "A synthetic stream: 540 features, five classes, weekly drift, a new family part-way, 1% of the labels.\n"
        f"The first {demo.INITIAL_WEEKS} weeks train the first version. Then, each week:\n"
    )
    _quiet_alarms()
    done = demo.demo(home, lambda so_far: note(step_line(so_far)))
    suggestions = {
        f"export {HOME_VARIABLE}={shlex.quote(str(home.resolve()))}": "",
        "driftgate status": "what is stored and live",
        "driftgate drift show": f"the last report; it is also in {home / demo.REPORT}",
        "driftgate models list": "the versions",
        f"driftgate ingest {shlex.quote(str(home / demo.NEXT_WEEK))}": "one more week",
        "driftgate labels queue --count 10": "what to label in it",
        "driftgate update": "retrain on it",
        "driftgate serve": "the daemon and its dashboard",
    }

    def show() -> None:
        say("")
        show_summary(done)
        say("\nThese figures are of synthetic data, and say nothing about real malware.\n")
        show_table(
            ("Try next:", ""), ((f"  {line}", why and f"# {why}") for line, why in suggestions.items())
        )

    call.answer({"home": home, "synthetic": True, **summary_json(done)}, show)


def _quiet_alarms() -> None:
    """A simulated alarm belongs in its report, not between the lines of progress."""
    logging.getLogger("driftgate.workflows.reporting.write").setLevel(logging.ERROR)


def _check_outputs(source: Path, outputs: dict[str, Path | None]) -> None:
    """Before the replay, and not minutes later."""
    named = [path.resolve() for path in outputs.values() if path]
    if len(set(named)) < len(named):
        raise InputError("Two of the outputs are the same file. Give each its own.")
    for flag, path in outputs.items():
        if path and not path.parent.is_dir():
            raise InputError(f"{flag} is in the folder {path.parent}, which does not exist.")
        if path and flag != "--html" and path.suffix.lower() not in (".csv", ".parquet"):
            raise InputError(f"{flag} is written as CSV or Parquet. End its name in .csv or .parquet.")
        if path and path.resolve() == source.resolve():
            raise InputError(f"{flag} would overwrite {source}. Name another file.")
