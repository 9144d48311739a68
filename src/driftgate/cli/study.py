"""`study`: the papers' experiments."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from driftgate.cli.options import Call, command, group
from driftgate.cli.output import note, progress, say, show_table
from driftgate.errors import InputError
from driftgate.periods import PeriodUnit
from driftgate.tables.choices import Choices

if TYPE_CHECKING:
    from driftgate.studies.dataset import Dataset
    from driftgate.studies.design import Design
    from driftgate.studies.findings import Findings
    from driftgate.studies.runner import Runner

commands = typer.Typer()
studies = group(
    "Run the papers' experiments on a file or on the stored stream. Repeat a command to resume it."
)
commands.add_typer(studies, name="study")

RATIOS = (0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 0.5, 0.75, 1.0)
METHODS = ("pseudo-label", "pi-model")
BUDGETS = (0, 10, 50, 100, 200, 400)


def _check_ratios(given: float | list[float] | None) -> float | list[float] | None:
    if given is not None and not all(
        0 < ratio <= 1 for ratio in (given if isinstance(given, list) else [given])
    ):
        raise InputError("--ratio is a share of the rows, above 0 and at most 1. Write 5% as 0.05.")
    return given


File = Annotated[Path | None, typer.Argument(help="A table with labels. Default: the stored stream.")]
Output = Annotated[Path, typer.Option(help="The folder for the CSV files and the page.")]
Workers = Annotated[int | None, typer.Option(min=1, help="Processes. Default: one for each core.")]
Seed = Annotated[int, typer.Option(min=0, max=2**30, help="Decides every random draw.")]
Runs = Annotated[int, typer.Option(min=1, max=1000, help="Repetitions of each trial.")]
Epochs = Annotated[int | None, typer.Option(min=1, help="Default: the paper's. The ramps stretch to fit.")]
Rows = Annotated[int, typer.Option(min=100, help="Most rows to train on. A test has half as many.")]
Period = Annotated[PeriodUnit | None, typer.Option(help="A file's periods. Default: week.")]
CleanLabel = Annotated[
    str | None, typer.Option(help="A file's clean class, if not clean, benign or goodware.")
]
Periods = Annotated[int, typer.Option(min=1, help="Periods with labels that supply the training rows.")]
Start = Annotated[str | None, typer.Option(help="The first of them. Default: the earliest.")]
Preset = Annotated[Literal["paper", "default"], typer.Option(help="The paper's training, or the service's.")]
Methods = Annotated[
    list[str] | None,
    typer.Option(help=f"An arm to set beside the baseline; repeatable. Default: {', '.join(METHODS)}."),
]
Ratio = Annotated[
    float, typer.Option(callback=_check_ratios, help="Share of the training rows that is labeled.")
]


@dataclass(frozen=True)
class Trials:
    """The flags that the studies of the semi-supervised paper share."""

    output: Output
    file: File = None
    preset: Preset = "paper"
    epochs: Epochs = None
    rows: Rows = 10_000
    periods: Periods = 5
    start: Start = None
    period: Period = None
    clean_label: CleanLabel = None
    seed: Seed = 0
    workers: Workers = None

    def conduct(
        self,
        call: Call,
        choices: Choices,
        methods: Sequence[str],
        runs: int,
        study: Callable[["Runner", "Dataset", "Design"], "Findings"],
    ) -> None:
        from driftgate.studies.design import Design

        design = Design(
            self.preset, tuple(methods), runs, self.epochs, self.rows, self.periods, self.start, self.seed
        )
        with _dataset(call, self.file, choices, self.period, self.clean_label) as data:
            _conduct(call, self.output, self.workers, lambda runner: study(runner, data, design))


@command(studies)
def moons(
    call: Call,
    output: Output,
    runs: Runs = 10,
    epochs: Epochs = None,
    seed: Seed = 0,
    workers: Workers = None,
) -> None:
    """Every method on two synthetic moons, with the decision boundaries."""
    from driftgate.studies.moons import moons

    _conduct(call, output, workers, lambda runner: moons(runner, runs, epochs, seed))


@command(studies, "label-ratio")
def label_ratio(
    call: Call,
    choices: Choices,
    trials: Trials,
    ratio: Annotated[
        list[float] | None,
        typer.Option(
            callback=_check_ratios, help="A share of labeled rows; repeatable. Default: 0.005 to 1."
        ),
    ] = None,
    method: Methods = None,
    runs: Runs = 20,
) -> None:
    """What unlabeled rows add to the baseline, for each share of labels."""
    from driftgate.studies.label_ratio import label_ratio

    trials.conduct(call, choices, method or METHODS, runs, partial(label_ratio, ratios=ratio or RATIOS))


@command(studies)
def decay(
    call: Call,
    choices: Choices,
    trials: Trials,
    ratio: Ratio = 0.01,
    method: Methods = None,
    runs: Runs = 20,
) -> None:
    """How models that are never updated fare in later periods, with and without newer unlabeled rows."""
    from driftgate.studies.decay import decay

    trials.conduct(call, choices, method or METHODS, runs, partial(decay, ratio=ratio))


@command(studies)
def tune(
    call: Call,
    choices: Choices,
    trials: Trials,
    ratio: Ratio = 0.05,
    runs: Runs = 5,
) -> None:
    """Search one setting at a time on a later period, and print settings for driftgate.toml."""
    from driftgate.studies.tune import tune

    trials.conduct(call, choices, METHODS, runs, partial(tune, ratio=ratio))


@command(studies, "forest-vs-dnn")
def forest_vs_dnn(
    call: Call,
    choices: Choices,
    output: Output,
    file: File = None,
    runs: Runs = 1,
    epochs: Annotated[int, typer.Option(min=1, help="For the networks and the autoencoders.")] = 20,
    rows: Rows = 10_000,
    clean_label: CleanLabel = None,
    seed: Seed = 0,
    workers: Workers = None,
) -> None:
    """A random forest against networks of 2, 4 and 7 layers, on four sets of features."""
    from driftgate.studies.forest_vs_dnn import forest_vs_dnn

    with _dataset(call, file, choices, None, clean_label) as data:
        _conduct(call, output, workers, lambda runner: forest_vs_dnn(runner, data, runs, epochs, rows, seed))


@command(studies)
def budget(
    call: Call,
    choices: Choices,
    output: Output,
    file: File = None,
    budget: Annotated[
        list[int] | None, typer.Option(min=0, help=f"Labels a period; repeatable. Default: {BUDGETS}.")
    ] = None,
    select: Annotated[Literal["queue", "random"], typer.Option(help="How they are picked.")] = "queue",
    initial: Annotated[int, typer.Option(min=1, help="Periods that start the model, with their labels.")] = 1,
    until: Annotated[str | None, typer.Option(help="The last period.")] = None,
    runs: Runs = 3,
    rows: Annotated[int | None, typer.Option(min=100, help="Most rows a period. Default: all.")] = None,
    period: Period = None,
    clean_label: CleanLabel = None,
    seed: Seed = 0,
    workers: Workers = None,
) -> None:
    """What each number of labels a period buys, by replays with the home's settings."""
    from driftgate.studies.budget import budget as study
    from driftgate.workflows.replay.run import ReplayPlan

    plan, budgets = ReplayPlan(initial=initial, until=until, select=select), budget or BUDGETS
    with _dataset(call, file, choices, period, clean_label) as data:
        _conduct(call, output, workers, lambda runner: study(runner, data, plan, budgets, runs, rows, seed))


@contextmanager
def _dataset(
    call: Call, file: Path | None, choices: Choices, period: PeriodUnit | None, clean_label: str | None
) -> Iterator["Dataset"]:
    from driftgate.studies.dataset import Dataset, stored
    from driftgate.tables.content import Content
    from driftgate.tables.limits import UNLIMITED, Allowance

    if file:
        note(f"Reading {file}")
        settings = call.settings()
        with stored(file, settings, choices, period or "week", clean_label) as stream:
            yield Dataset.of(
                stream,
                file.name,
                Allowance(Content(file).size) if file.is_file() or file.is_dir() else UNLIMITED,
            )
    elif period or clean_label or choices.model_dump(exclude_defaults=True):
        raise InputError("--period, --clean-label and the flags for reading tables need a file. Name one.")
    else:
        yield Dataset.of(call.stream(), f"the stream {call.stream_name!r}")


def _conduct(call: Call, output: Path, workers: int | None, study: Callable[["Runner"], "Findings"]) -> None:
    from joblib import cpu_count

    from driftgate.studies.runner import Runner
    from driftgate.workers import Workers

    settings = call.settings()
    pool = Workers(settings.dask_scheduler, workers or cpu_count(), settings.device)
    with progress("Trials") as advance:
        runner = Runner(
            output, pool, lambda done, total: advance(done, total, f"{done} of {total} trials done")
        )
        findings = study(runner)
    page = findings.write(output)
    call.answer(findings.results.to_dict("records"), lambda: _show(findings))
    note(f"Wrote {page}, and the CSV files beside it.")


def _show(findings: "Findings") -> None:
    say(findings.setup)
    for table in findings.tables:
        say(f"\n{table.title}")
        show_table(table.headings, table.rows)
        if table.note:
            say(table.note)
    say(f"\n{findings.headline}")
    if findings.settings:
        say(f"\n# For driftgate.toml\n{findings.settings}")
