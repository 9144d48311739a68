"""The inbox's files: which are complete, and where they go afterwards. Reads no table."""

import itertools
import os
import signal
import sys
import time
import zipfile
from contextlib import suppress
from pathlib import Path

from driftgate.config import duration
from driftgate.workflows.home import DEFAULT_STREAM, Stream

# No stream's name starts with an underscore.
DONE, REFUSED = "_done", "_refused"
UNFINISHED_PREFIXES = (".", "~$")
UNFINISHED_SUFFIXES = (".part", ".partial", ".filepart", ".crdownload", ".tmp", ".swp", "~")
PATIENCE_WITH_A_CUT_END = 6


def complete_files(stream: Stream) -> list[Path]:
    """Oldest first, so that a correction follows what it corrects."""
    inbox, settles = stream.home.inbox, duration(stream.settings.inbox_settles).total_seconds()
    folders = [inbox / stream.name, *([inbox] if stream.name == DEFAULT_STREAM else [])]
    found = []
    for path in (path for folder in folders if folder.is_dir() for path in folder.iterdir()):
        with suppress(FileNotFoundError):  # its writer renamed it, or another daemon took it
            if _is_complete(path, settles):
                found.append((path.stat().st_mtime, path))
    return [path for _, path in sorted(found)]


def move_aside(stream: Stream, path: Path, folder: str) -> Path:
    """Never over an earlier file of the same name."""
    target = stream.home.inbox / folder / stream.name
    target.mkdir(parents=True, exist_ok=True)
    names = itertools.chain([path.name], (f"{path.stem}~{copy}{path.suffix}" for copy in itertools.count(2)))
    return path.rename(next(target / name for name in names if not os.path.lexists(target / name)))


def _is_complete(path: Path, settles: float) -> bool:
    name = path.name.lower()
    if name.startswith(UNFINISHED_PREFIXES) or name.endswith(UNFINISHED_SUFFIXES) or not path.is_file():
        return False
    quiet_for = abs(time.time() - path.stat().st_ctime)  # unlike mtime, no copying tool sets it back
    if quiet_for < settles:
        return False
    try:
        if _is_open_for_writing(path):
            return False
        return quiet_for >= PATIENCE_WITH_A_CUT_END * settles or _ends_whole(path)
    except PermissionError:
        return True  # to be refused, with that reason


def _ends_whole(path: Path) -> bool:
    """Whether it ends as a line, a JSON array, a Parquet file or a workbook does."""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 4))
        return file.read().rstrip(b"\0").endswith((b"\n", b"]", b"PAR1")) or zipfile.is_zipfile(file)


def _is_open_for_writing(path: Path) -> bool:
    """Linux grants a read lease only on a file that nobody is writing. It tells only the file's owner."""
    if sys.platform != "linux":
        return False
    import fcntl

    with path.open("rb") as file:
        try:
            # A writer that opened the file just now would otherwise end this process with SIGIO.
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        except OSError as error:
            return isinstance(error, BlockingIOError)
    return False
