"""A home, one stream in it, and a snapshot of that: what every workflow starts from."""

import getpass
import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

from driftgate.config import Settings, load_settings
from driftgate.errors import InputError, NotFoundError
from driftgate.periods import Calendar, PeriodUnit
from driftgate.records import Classes
from driftgate.reports.wording import MOST_NAMES, some_names
from driftgate.store import migrate, streams
from driftgate.store.database import Database
from driftgate.tables.names import CLEAN_NAMES, class_key

SETTINGS_FILE = "driftgate.toml"
DEFAULT_STREAM = "default"
PASS_THROUGH = 0o711


def real_time() -> datetime:
    return datetime.now(UTC)


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # containers often run as a user id that has no name
        return f"user {os.getuid()}"


@dataclass(frozen=True)
class Home:
    path: Path
    settings: Settings
    database: Database
    now: Callable[[], datetime] = real_time
    actor: str = field(default_factory=_user)
    """Who the history says acted."""

    @classmethod
    def open(cls, path: Path, *, check_schema: bool = True) -> Self:
        if not (path / SETTINGS_FILE).is_file():
            raise NotFoundError(f"There is no home in {path}. Run `driftgate init`, or name one with --home.")
        path = path.resolve()
        settings = load_settings(path / SETTINGS_FILE)
        home = cls(path, settings, database_of(path, settings))
        if check_schema:
            migrate.require_current(home.database)
            home.keep_private()
        return home

    def keep_private(self) -> None:
        """Only once the database is known to be ours."""
        make_private([*self.database.files, self.path / SETTINGS_FILE, self.keys, self.inbox])

    @property
    def inbox(self) -> Path:
        return self.path / "inbox"

    @property
    def published(self) -> Path:
        return self.path / "published"

    @property
    def keys(self) -> Path:
        return self.path / "keys"

    def streams(self) -> list["Stream"]:
        with self.database.connect(write=False) as connection:
            return [
                Stream(self, key.id, key.name, Calendar(key.period_unit))
                for key in streams.all_streams(connection)
            ]

    def stream(self, name: str = DEFAULT_STREAM) -> "Stream":
        found = {stream.name: stream for stream in self.streams()}
        if name not in found:
            raise NotFoundError(
                f"There is no stream {name!r}, only {some_names(list(found), MOST_NAMES)}. "
                f"Pick one with --stream, or make it with `driftgate init --stream {name}`."
            )
        return found[name]

    def add_stream(self, name: str, period_unit: PeriodUnit, clean_label: str | None) -> "Stream":
        """One that exists is left as it is."""
        check_stream_name(name)
        with self.database.connect(write=True) as connection:
            if name not in (key.name for key in streams.all_streams(connection)):
                streams.create(connection, name, period_unit, clean_label)
        return self.stream(name)


@dataclass(frozen=True)
class Stream:
    home: Home
    id: int
    name: str
    calendar: Calendar

    @property
    def settings(self) -> Settings:
        return self.home.settings

    def now(self) -> datetime:
        return self.home.now()

    def read(self) -> AbstractContextManager["Snapshot"]:
        return self._begin(write=False)

    def write(self) -> AbstractContextManager["Snapshot"]:
        return self._begin(write=True)

    @contextmanager
    def _begin(self, *, write: bool) -> Iterator["Snapshot"]:
        with self.home.database.transaction(self.id, write=write) as tx:
            yield Snapshot(tx.connection, self.id, write, self)


@dataclass(frozen=True)
class Snapshot(streams.StreamTransaction):
    """The one way to read a stream: a transaction that knows the stream, its profile and its settings.

    Nobody else can change what it shows. Every function of the store takes it as its transaction.
    """

    stream: Stream

    @property
    def settings(self) -> Settings:
        return self.stream.settings

    @property
    def calendar(self) -> Calendar:
        return self.stream.calendar

    @property
    def classes(self) -> Classes:
        known = self.profile
        return class_roles(
            known.classes, known.clean_label, self.settings.grey_classes, known.retired_classes
        )


def clean_keys(clean_label: str | None) -> tuple[str, ...]:
    return (class_key(clean_label),) if clean_label else CLEAN_NAMES


def class_roles(
    names: Sequence[str], clean_label: str | None, grey_names: Sequence[str], retired: Sequence[str] = ()
) -> Classes:
    labeled = (name for name in names if name not in retired)
    clean = next((name for name in labeled if class_key(name) in clean_keys(clean_label)), None)
    grey_keys = set(map(class_key, grey_names))
    return Classes(
        tuple(names), clean, tuple(name for name in names if name != clean and class_key(name) in grey_keys)
    )


def database_of(path: Path, settings: Settings) -> Database:
    return Database(settings.database.get_secret_value() if settings.database else path / "driftgate.db")


def check_stream_name(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}", name):
        raise InputError(
            f"{name!r} cannot name a stream, since it names a folder too. Use letters, digits, - and _."
        )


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
