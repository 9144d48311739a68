"""`extract` and `scan`, and `plausibility`, which runs the pair model alone on lines of text."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from driftgate.binaries.limits import Limits, require_extra
from driftgate.cli.options import (
    STANDARD_OUTPUT,
    Call,
    HomeModelOption,
    PulledOption,
    command,
    group,
    instant,
)
from driftgate.cli.output import note, say, show_table
from driftgate.errors import DriftgateError, InputError, NotFoundError
from driftgate.phrases import counted, one_line
from driftgate.tables.choices import Choices

if TYPE_CHECKING:
    from driftgate.client.scan import FileVerdict, Scanner
    from driftgate.workflows.intake.extract import Extraction

commands = typer.Typer()

FOUND, FAILED = 1, 2
"""clamscan's exit codes."""

Paths = Annotated[list[Path], typer.Argument(help="Files and folders.", readable=False)]
MaxSize = Annotated[int, typer.Option(min=1, help="Megabytes that a file may have.")]
MaxSeconds = Annotated[float, typer.Option(min=0.001, max=86_400, help="Time that a file may take.")]
MaxMemory = Annotated[int, typer.Option(min=256, max=2**24, help="Megabytes that each reader may use.")]
Jobs = Annotated[
    int | None, typer.Option(min=1, max=256, help="Files read at once. Default: the cores, up to 4.")
]
plausibility = group("Tell gibberish from text, by how common its pairs of letters are.")
commands.add_typer(plausibility, name="plausibility")


@dataclass(frozen=True)
class Readers:
    """The flags that bound the processes which read the files."""

    max_size: MaxSize = Limits.file_mb
    max_seconds: MaxSeconds = Limits.seconds
    max_memory: MaxMemory = Limits.memory_mb
    jobs: Jobs = None

    @property
    def limits(self) -> Limits:
        return Limits(self.max_size, self.max_seconds, self.max_memory)


@command(commands)
def extract(
    call: Call,
    choices: Choices,
    paths: Paths,
    readers: Readers,
    output: Annotated[
        Path | None, typer.Option(help="Write a .csv or .parquet file, and ingest nothing.")
    ] = None,
    label: Annotated[
        str | None, typer.Option(help="The class of every file that --labels does not name.")
    ] = None,
    labels: Annotated[
        Path | None, typer.Option(help="A table of `id` (SHA-256, path or name) and `label`.")
    ] = None,
    seen_at: Annotated[
        str | None, typer.Option(help="When the files were seen. Default: when ingested.")
    ] = None,
    extractor: Annotated[
        str | None, typer.Option(help="Its name. Default: the stream's, and for a new stream the newest.")
    ] = None,
) -> None:
    """Read the features of executables, and ingest them or write them as a table. No file is run."""
    require_extra()
    from driftgate.workflows.intake.extract import ExtractOptions, choose_extractor, extract

    if not labels and choices != choices.of_labels:
        raise InputError(
            "The flags for reading tables are for the table of --labels. Name one, or leave them out."
        )
    date = instant(seen_at, "--seen-at") if seen_at else None
    stream = None
    with suppress(NotFoundError):  # A table can be written without a home.
        stream = call.stream()
    extractor = choose_extractor(stream, extractor)
    options = ExtractOptions(label, labels, date, readers.limits, readers.jobs, choices, extractor)
    if output:
        if output == STANDARD_OUTPUT or output.resolve() in (
            each.resolve() for each in [*paths, labels] if each
        ):
            raise InputError(f"The table needs a file of its own, not {output}. Give --output another name.")
        done = extract(paths, output, options)
        call.answer({**vars(done), "output": output}, lambda: _show_extraction(done, f"Wrote {output}."))
        return
    from driftgate.workflows.intake.ingest import IngestOptions, ingest, with_label_meanings

    stream = stream or call.stream()
    options = replace(options, choices=with_label_meanings(stream, choices))
    with TemporaryDirectory() as folder:
        table = Path(folder, "features.parquet")
        done = extract(paths, table, options)
        new = ingest(
            stream, table, IngestOptions(choices.of_labels), counted(done.files, "extracted file")
        ).new
    call.answer(
        {**vars(done), "new": new}, lambda: _show_extraction(done, f"Stored {counted(new, 'new sample')}.")
    )


def _show_extraction(done: "Extraction", outcome: str) -> None:
    for problem in done.problems:
        note(one_line(f"{problem.path}: {problem.reason}"))
    say(f"Read {done.read:,} of {counted(done.files, 'file')}, {done.labeled:,} labeled. {outcome}")
    if done.unmatched_labels:
        say(f"{counted(done.unmatched_labels, 'label')} in the list matched no file.")


@command(commands)
def scan(
    call: Call,
    paths: Paths,
    readers: Readers,
    pulled: PulledOption = None,
    model: HomeModelOption = None,
    infected: Annotated[
        bool, typer.Option("--infected", "-i", help="List only malicious files and errors.")
    ] = False,
) -> None:
    """Judge files by overrides, then rules, then the model. Exits 1 on a find, or else 2 on an error."""
    counts = Counter[str]()

    def listed() -> "Iterator[FileVerdict]":
        for each in _scanner(call, pulled, model).scan(
            paths, datetime.now(UTC), readers.limits, readers.jobs
        ):
            counts[each.verdict] += 1
            if not infected or each.verdict in ("malicious", "error"):
                yield each

    def show() -> None:
        for each in listed():
            _show_verdict(each)
        mix = ", ".join(f"{count:,} {verdict}" for verdict, count in counts.most_common())
        note(f"{counted(counts.total(), 'file')}: {mix or 'nothing to scan'}.")

    try:
        call.answer(list(listed()) if call.as_json else None, show)
    except (DriftgateError, OSError) as error:
        # Other commands fail with 1, which a script would read as a detection.
        note(f"Error: {error}")
        raise typer.Exit(FAILED) from None
    raise typer.Exit(FOUND if counts["malicious"] else FAILED if counts["error"] else 0)


def _scanner(call: Call, pulled: Path | None, model: str | None) -> "Scanner":
    require_extra()
    if pulled is None:
        stream = call.stream()  # first, since a client cannot import the workflow
        from driftgate.workflows.scoring import load_scanner

        return load_scanner(stream, model or "stable")
    from driftgate.client.scan import Scanner

    current = call.pulled(pulled, model)
    return Scanner(current.scorer(), current.rules)


def _show_verdict(file: "FileVerdict") -> None:
    word = {"malicious": f"{file.name} FOUND", "clean": "OK", "grey": f"{file.name} GREY"}
    source = f"{file.layer}, version {file.version}: {'; '.join(file.reasons)}"
    say(one_line(f"{file.path}: {word.get(file.verdict, file.verdict.upper())} ({source})"))


@command(plausibility)
def learn(
    call: Call,
    clean: Annotated[Path, typer.Option(help="Clean text. Some tens of pages are enough.")],
    gibberish: Annotated[Path, typer.Option(help="Examples of gibberish, one a line.")],
    output: Annotated[Path, typer.Option(help="Where to write the model, as JSON.")],
) -> None:
    """Count the pairs in clean text, and set the thresholds that best part it from gibberish."""
    from driftgate.binaries.plausibility.lines import MODEL, LineModel, points, read_lines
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
    from driftgate.binaries.plausibility.lines import load_model, read_lines

    judged = list(map(load_model(model).judge, read_lines(file)))
    rows = ((each.verdict, each.whole, each.worst_window, each.text) for each in judged)
    call.answer(judged, lambda: show_table(("verdict", "whole", "worst window", "line"), rows, "No lines."))
