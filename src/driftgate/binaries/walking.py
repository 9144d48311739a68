"""Lists the files under some paths."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Entry:
    path: Path
    problem: str | None = None


def walk(paths: Iterable[Path]) -> Iterator[Entry]:
    """In the order of their names. A link to a folder is followed only if it is one of `paths`."""
    waiting = [(path.absolute(), True) for path in paths][::-1]
    while waiting:
        path, is_named = waiting.pop()
        # Unlike Path.is_dir, this raises nothing. Whatever is wrong with a file is found when it is read.
        if not os.path.isdir(path):  # noqa: PTH112
            yield Entry(path)
        elif path.is_symlink() and not is_named:
            is_loop = path.parent.resolve().is_relative_to(path.resolve())
            yield Entry(path, "link loop" if is_loop else "a link to a folder: name it to have it followed")
        else:
            try:
                waiting += [(inner, False) for inner in sorted(path.iterdir(), reverse=True)]
            except OSError as error:
                yield Entry(path, f"unreadable: {error.strerror}")


def shown(path: Path) -> str:
    """A name on disk need not be UTF-8, but one in a table must."""
    return os.fsencode(path).decode(errors="backslashreplace")
