"""Keeps a home from other local users, who may only pass through it to `published/`."""

import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

PASS_THROUGH = 0o711


def make_home_folder(path: Path) -> None:
    """Whatever the umask. A folder that holds other things already keeps its mode."""
    if not path.parent.exists():
        make_home_folder(path.parent)
    path.mkdir(PASS_THROUGH, exist_ok=True)
    if not any(path.iterdir()):
        with suppress(PermissionError):  # a mounted volume may be another user's
            path.chmod(PASS_THROUGH | path.stat().st_mode & stat.S_ISGID)


def make_private(paths: Iterable[Path]) -> None:
    """Takes away the reading that a umask gave to all. Those who may write were let in on purpose, and stay."""
    for path in paths:
        with suppress(OSError):  # it is missing, another user's, or on a read-only disk
            mode = stat.S_IMODE(path.stat().st_mode)
            if mode & stat.S_IROTH and not mode & stat.S_IWOTH:
                path.chmod(mode & ~(stat.S_IRWXO if mode & stat.S_IWGRP else stat.S_IRWXO | stat.S_IRWXG))
