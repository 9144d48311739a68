"""Writes that a crash or a full disk cannot tear."""

import os
from contextlib import suppress
from pathlib import Path

# Writers hold a lock, so one name will do, and what a killed writer left is replaced by the next.
PARTIAL = ".partial"
PUBLIC_FILE, PUBLIC_FOLDER = 0o644, 0o755


def write_atomically(path: Path, content: bytes, *, private: bool = False) -> None:
    """On return the content is on disk. Until then, `path` is as it was."""
    make_folder(path.parent, private=private)
    _replace(path, content, 0o600 if private else None)


def write_public(path: Path, content: bytes) -> None:
    """As `write_atomically`, and any user can read it whatever the umask, since a web server must."""
    make_public_folder(path.parent)
    _replace(path, content, PUBLIC_FILE)


def _replace(path: Path, content: bytes, mode: int | None) -> None:
    """With no mode, the umask decides."""
    partial = path.with_name(PARTIAL)
    partial.unlink(missing_ok=True)
    try:
        partial.touch(mode or 0o666, exist_ok=False)
        if mode:
            set_mode(partial, mode)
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


def make_public_folder(folder: Path) -> None:
    if not folder.is_dir():
        make_public_folder(folder.parent)
        make_folder(folder)
        set_mode(folder, PUBLIC_FOLDER)


def set_mode(path: Path, mode: int) -> None:
    with suppress(PermissionError):  # It is another user's, or its file system keeps no modes.
        if path.stat().st_mode & 0o777 != mode:
            path.chmod(mode)


def _sync_folder(folder: Path) -> None:
    if os.name == "posix":  # Windows cannot open a folder.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
