"""The progress of a long command, on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from driftgate.cli.output import note


@contextmanager
def progress(title: str) -> Iterator[Callable[[int, int, str], None]]:
    """Gives `advance(done, total, line)`, which moves a bar on a terminal and writes the line anywhere else."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    console = Console(stderr=True)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=console, redirect_stdout=False, disable=not console.is_terminal) as bar:
        task = bar.add_task(title, total=None)

        def advance(done: int, total: int, line: str) -> None:
            bar.update(task, completed=done, total=total)
            if not console.is_terminal:
                note(line)

        yield advance
