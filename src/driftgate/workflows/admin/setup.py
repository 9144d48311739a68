"""Makes a home, or another stream in one."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

from filelock import FileLock

from driftgate.config import Settings, commented_settings
from driftgate.errors import ConflictError
from driftgate.periods import PeriodUnit
from driftgate.publishing.files import write_atomically
from driftgate.store import blocks, migrate, streams
from driftgate.workflows.home import (
    DEFAULT_STREAM,
    SETTINGS_FILE,
    Home,
    Stream,
    check_stream_name,
    database_of,
    make_home_folder,
)
from driftgate.workflows.leases import lease
from driftgate.workflows.release.publish import publish

NOT_IN_SCRATCH = ("database", "webhook_url", "webhook_secret", "approval", "canary_for", "keep_unlabeled")


def init(
    path: Path,
    name: str = DEFAULT_STREAM,
    *,
    period: PeriodUnit | None = None,
    clean_label: str | None = None,
    database: str | None = None,
) -> Stream:
    """Safe to repeat: it changes only what is asked for, and refuses what would misread stored samples."""
    check_stream_name(name)
    if not (path / SETTINGS_FILE).exists():
        _try_database(path, database)
    with setting_up(path):
        if not (path / SETTINGS_FILE).exists():
            write_settings(path, {"database": database} if database else {})
        home = Home.open(path, check_schema=False)
        stored_url = home.settings.database.get_secret_value() if home.settings.database else None
        if database and database != stored_url:
            raise ConflictError(
                f"{path} already has a database. Use another --home, or edit `database` in {SETTINGS_FILE}."
            )
        with home.database.connect(write=False) as connection:
            is_empty = migrate.revision(connection) is None
        (migrate.upgrade if is_empty else migrate.require_current)(home.database)
    _adjust(home.add_stream(name, period or "week", clean_label), period, clean_label)
    home.inbox.mkdir(0o700, exist_ok=True)
    home.keep_private()
    publish(home)
    return home.stream(name)


@contextmanager
def setting_up(path: Path) -> Iterator[None]:
    """Makes the home's folder. Those who would make its settings or its database take turns."""
    make_home_folder(path)
    with FileLock(path / ".setup.lock", mode=0o600):
        yield


def write_settings(path: Path, chosen: dict[str, Any]) -> None:
    write_atomically(path / SETTINGS_FILE, commented_settings(**chosen).encode(), private=True)


def scratch_stream(
    path: Path, settings: Settings, now: Callable[[], datetime], period: PeriodUnit, clean_label: str | None
) -> Stream:
    """A new home that trains as these settings say, but shares no database or webhook with them."""
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise ConflictError(f"{path} is in use, and is left as it is. Name a new or empty folder.")
    unattended = {name: Settings.model_fields[name].default for name in NOT_IN_SCRATCH}
    settings = settings.model_copy(update=unattended)
    make_home_folder(path)
    (path / "inbox").mkdir(0o700)
    write_settings(path, settings.model_dump(exclude_defaults=True))
    home = Home(path.resolve(), settings, database_of(path.resolve(), settings), now)
    migrate.upgrade(home.database)
    return home.add_stream(DEFAULT_STREAM, period, clean_label)


def _try_database(path: Path, url: str | None) -> None:
    """A URL that does not work must not be left behind in a settings file."""
    if url:
        trial = database_of(path, Settings.model_validate({"database": url}))
        with closing(trial), trial.connect(write=False) as connection:
            migrate.refuse_foreign(connection)


def _adjust(stream: Stream, period: PeriodUnit | None, clean_label: str | None) -> None:
    if period and period != stream.calendar.unit:
        # Under the lease, since an import that is under way has rows that are not yet visible.
        with lease(stream, "ingest", 0) as held, held.write() as tx:
            if blocks.find(tx):
                raise ConflictError(
                    f"The stream {stream.name!r} already holds samples by {stream.calendar.unit}. "
                    "Make another with --stream."
                )
            streams.change(tx, period_unit=period)
    if clean_label:
        with stream.write() as tx:
            streams.change(tx, clean_label=clean_label)
