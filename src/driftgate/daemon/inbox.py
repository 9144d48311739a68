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
from driftgate.records import is_digest
from driftgate.workflows.home import Stream
from driftgate.workflows.intake.inbox_state import UNFINISHED_SUFFIXES, folders_of, is_unfinished

PATIENCE_WITH_A_CUT_END = 6
LONGEST_NAME_BYTES = 230
"""Of a file that is moved aside, which leaves room for a number and `.reason.txt` within 255."""


def complete_files(stream: Stream) -> list[Path]:
    """Oldest first, so that a correction follows what it corrects."""
    inbox, settles = stream.home.inbox, duration(stream.settings.inbox_settles).total_seconds()
    found = []
    for path in (path for folder in folders_of(stream) if folder.is_dir() for path in folder.iterdir()):
        with suppress(FileNotFoundError):  # its writer renamed it, or another daemon took it
            # Beside the streams' folders, one may be for a stream that is still to be made.
            if (path.parent != inbox or not os.path.isdir(path)) and _is_complete(path, settles):  # noqa: PTH112
                found.append((path.lstat().st_mtime, path))
    return [path for _, path in sorted(found)]


def move_aside(stream: Stream, path: Path, folder: str) -> Path:
    """Never over an earlier file of the same name, nor where its reason would be."""
    target = stream.home.inbox / folder / stream.name
    if target.parent.is_file():  # It has taken the folder's name.
        renamed = target.parent.rename(_free_place(stream.home.inbox, target.parent))
        path = renamed if path == target.parent else path
    target.mkdir(parents=True, exist_ok=True)
    return path.rename(_free_place(target, path))


def reason_file(refused: Path) -> Path:
    return refused.with_name(f"{refused.name}.reason.txt")


def may_be_cut_unnoticed(path: Path) -> bool:
    """Whether it is plain text without a final line break. A reader notices where any other file is cut."""
    if path.is_dir():
        return False
    with path.open("rb") as file:
        return file.read(2) not in (b"", b"\x1f\x8b") and not _ends_whole(path)


def _free_place(folder: Path, path: Path) -> Path:
    stem, suffix = (path.stem, path.suffix) if len(path.suffix) <= 10 else (path.name, "")
    while len(os.fsencode(stem + suffix)) > LONGEST_NAME_BYTES:
        stem = stem[:-1]
    places = (folder / f"{stem}{f'~{copy}' if copy > 1 else ''}{suffix}" for copy in itertools.count(1))
    return next(place for place in places if not any(map(os.path.lexists, (place, reason_file(place)))))


def _is_complete(path: Path, settles: float) -> bool:
    if is_unfinished(path):
        return False
    try:
        if path.is_symlink():
            return not path.is_dir()  # to be refused, without being opened
        if path.is_dir():
            return _is_whole_folder(path, settles)
        quiet_for = abs(time.time() - path.stat().st_ctime)  # unlike mtime, no copying tool sets it back
        if not path.is_file() or quiet_for < settles or _is_open_for_writing(path):
            return False
        return quiet_for >= PATIENCE_WITH_A_CUT_END * settles or _ends_whole(path)
    except (OSError, zipfile.BadZipFile):
        return True  # Reading it will give the reason.


def _is_whole_folder(folder: Path, settles: float) -> bool:
    """Of reports or lists, a file for each sample. A folder of tables is someone's own, and is left alone."""
    paths = [folder, *folder.rglob("*")]
    quiet_for = min(abs(time.time() - each.lstat().st_ctime) for each in paths)
    is_of_samples = any(each.suffix in (".json", ".npz") or is_digest(each.stem) for each in paths[1:])
    is_finished = not any(each.name.lower().endswith(UNFINISHED_SUFFIXES) for each in paths)
    return is_of_samples and is_finished and quiet_for >= PATIENCE_WITH_A_CUT_END * settles


def _ends_whole(path: Path) -> bool:
    """Whether it ends as a line, a JSON array, a Parquet or Feather file or a zip archive does."""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 4))
        return file.read().rstrip(b"\0").endswith((b"\n", b"]", b"PAR1", b"ROW1")) or zipfile.is_zipfile(file)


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
