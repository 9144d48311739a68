"""Writes that a crash or a full disk cannot tear."""

import os
from pathlib import Path

# Writers hold a lock, so one name will do, and what a killed writer left is replaced by the next.
PARTIAL = ".partial"


def write_atomically(path: Path, content: bytes, *, private: bool = False) -> None:
    """On return the content is on disk. Until then, `path` is as it was."""
    make_folder(path.parent, private=private)
    partial = path.with_name(PARTIAL)
    partial.unlink(missing_ok=True)
    try:
        partial.touch(0o600 if private else 0o666, exist_ok=False)
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    _sync_folder(path.parent)


def write_if_different(path: Path, content: bytes, *, private: bool = False) -> None:
    if read_if_present(path) != content:
        write_atomically(path, content, private=private)


def read_if_present(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None


def make_folder(folder: Path, *, private: bool = False) -> None:
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(0o700 if private else 0o777, exist_ok=True)
        _sync_folder(folder.parent)


def _sync_folder(folder: Path) -> None:
    if os.name == "posix":  # Windows cannot open a folder.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
