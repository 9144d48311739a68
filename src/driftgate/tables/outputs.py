"""Every file that a command writes for its user. It appears whole or not at all, and replaces nobody's work.

The digest of each is noted in the user's state folder, by which a later command knows its own untouched output.
"""

import hashlib
import logging
import os
import re
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Literal

from driftgate.errors import ConflictError, InputError

Kind = Literal[
    "labels",
    "scores",
    "features",
    "memory",
    "predictions",
    "revealed",
    "study",
    "page",
    "bundle",
    "pairs",
    "flips",
    "ids",
]
# How such files begin. One that has no note, as when another user wrote it, is kept under another name.
BEGINNINGS: dict[Kind | None, bytes] = {
    "scores": rb'"?id"?,"?prediction"?,"?p_.*,"?overridden"?\n',
    "flips": rb"id,label,prediction,against,right\b",
    "features": rb"id,(seen_at,)?label,path,status,extractor,",
    "memory": rb"id,label,period,trust,held_out\n",
    "predictions": rb"id,period,.*\bserved\b",
    "revealed": rb"id,period,revealed_in\n",
    "page": rb"(?s)\s*<!doctype html>.* driftgate</title>",
    "bundle": rb'(?s)PK.{28}manifest\.json|\{\s*"format": 1,\s*"stream"|\x08.\x12.driftgate',
    "pairs": rb'\{"pairs":',
}
log = logging.getLogger(__name__)


class Output:
    """Make it before the work begins: it refuses at once a path that cannot or may not be written."""

    def __init__(
        self, path: Path, kind: Kind | None = None, find_work: Callable[[Path], str | None] | None = None
    ) -> None:
        """kind: None for a file in a folder that the program has just made, which replaces nothing.

        find_work: judges a file that is not our untouched output. It gives the objection to replacing it, if any.
        """
        self.path, self._kind, self._find_work = path, kind, find_work
        if path.is_dir():
            raise InputError(f"{path}: It is a folder. Name a file.")
        self._is_device = path.exists() and not path.is_file()
        if not self._is_device:
            self._target = Path(os.path.realpath(path))
            self._judge()
            self._new_partial().unlink()

    def write(self, content: bytes) -> None:
        with self.open() as file:
            file.write(content)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        if self._is_device:
            with self.path.open("wb") as file:
                yield file
            return
        partial = self._new_partial()
        try:
            with partial.open("wb") as file:
                yield file
            self._put_in_place(partial)
        finally:
            partial.unlink(missing_ok=True)

    def _new_partial(self) -> Path:
        partial = self._target.with_name(f".{secrets.token_hex(8)}.partial")  # hidden, so an inbox leaves it
        try:
            partial.touch(exist_ok=False)
        except OSError as error:
            raise InputError(
                f"{self.path}: It cannot be written ({error.strerror}). Check its folder."
            ) from None
        return partial

    def _put_in_place(self, partial: Path) -> None:
        entry = self._entry(partial)
        if _state(self._target) != self._judged:
            self._judge()  # someone saved it meanwhile
        if self._judged:
            with suppress(PermissionError):  # some shares have no modes
                shutil.copymode(self._target, partial)
        if self._must_keep and self._entry(self._target) != entry:
            kept = f"{self._target}.replaced-{datetime.now(UTC):%Y%m%dT%H%M%S%f}"
            self._target.rename(kept)
            log.warning("%s may have been edited, so it is kept as %s.", self.path, kept)
        # The old entry stays until the new file is in place, so that either is known after a crash.
        self._note([*self._noted(), entry])
        partial.replace(self._target)
        self._note([entry])

    def _judge(self) -> None:
        self._judged, self._must_keep = _state(self._target), False
        if not self._judged or not self._target.stat().st_size:
            return
        noted = self._noted()
        if noted and self._entry(self._target) in noted:
            return
        if self._find_work:
            objection = self._find_work(self.path)
        elif not noted and self._kind in BEGINNINGS and re.match(BEGINNINGS[self._kind], _head(self._target)):
            objection, self._must_keep = None, True
        else:
            objection = "It is not as this command last wrote it, so it may hold someone's work."
        if objection:
            raise ConflictError(
                f"{self.path} is left as it is. {objection} Name another file, or move this one away."
            )

    def _entry(self, file: Path) -> str:
        with file.open("rb") as content:
            return f"{self._kind}:{hashlib.file_digest(content, 'sha256').hexdigest()}"

    def _noted(self) -> list[str]:
        with suppress(OSError, RuntimeError, UnicodeError):
            return _note_of(self._target).read_text().split()
        return []

    def _note(self, entries: list[str]) -> None:
        if self._kind:
            with suppress(OSError, RuntimeError):  # a service's user may have no folder of its own
                note = _note_of(self._target)
                note.parent.mkdir(0o700, parents=True, exist_ok=True)
                note.write_text("\n".join(entries))


def _note_of(path: Path) -> Path:
    state = Path(os.environ.get("XDG_STATE_HOME") or "~/.local/state").expanduser()
    return state / "driftgate" / "outputs" / hashlib.sha256(os.fsencode(path)).hexdigest()


def _state(path: Path) -> tuple[int, int, int] | None:
    found = path.stat() if path.exists() else None
    return (found.st_ino, found.st_size, found.st_mtime_ns) if found else None


def _head(path: Path) -> bytes:
    """Of a Parquet file, the header that it would have as CSV."""
    with path.open("rb") as file:
        head = file.read(2**16)
    if head.startswith(b"PAR1"):
        from pyarrow.parquet import read_schema

        with suppress(ValueError, OSError):
            return ",".join(read_schema(path).names).encode() + b"\n"
    return head
