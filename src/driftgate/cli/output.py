"""Text for people. Whatever users named stays text: it is never read as markup or as terminal codes."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime

from driftgate.phrases import one_line


def plain(value: object) -> str:
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M}"
    return "" if value is None else "\n".join(map(one_line, str(value).split("\n")))


def say(text: str) -> None:
    print(plain(text))


def note(text: str) -> None:
    """To standard error, which is for everything that is not the answer."""
    print(plain(text), file=sys.stderr)


def show_fields(fields: Mapping[str, object]) -> None:
    """Leaves out those that are empty."""
    present = {name: value for name, value in fields.items() if value not in (None, "")}
    width = max(map(len, present), default=0)
    for name, value in present.items():
        print(f"{name:<{width}}  " + plain(value).replace("\n", "\n" + " " * (width + 2)))


def show_table(
    headers: Sequence[str], rows: Iterable[Sequence[object]], if_empty: str = "", *, numbers: bool = False
) -> None:
    """Never cut or wrapped, so that an id can be copied. With `numbers`, columns after the first align right."""
    lines = [list(headers), *([plain(cell).replace("\n", " ") for cell in row] for row in rows)]
    if len(lines) == 1:
        say(if_empty)
        return
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    align = str.rjust if numbers else str.ljust
    for first, *rest in lines:
        print("  ".join([first.ljust(widths[0]), *map(align, rest, widths[1:])]).rstrip())


def percent(share: float | None, digits: int = 1) -> str:
    return "-" if share is None else f"{100 * share:.{digits}f}"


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
