"""Makes a home, or another stream in one."""

from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from driftgate.config import Settings, commented_settings
from driftgate.errors import ConflictError
from driftgate.periods import PeriodUnit
from driftgate.store import blocks, migrate, streams
from driftgate.workflows.home import (
    DEFAULT_STREAM,
    SETTINGS_FILE,
    Home,
    Stream,
    check_stream_name,
    database_of,
)
from driftgate.workflows.publish import publish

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
        _write_settings(path, database)
    home = Home.open(path, check_schema=False)
    stored_url = home.settings.database.get_secret_value() if home.settings.database else None
    if database and database != stored_url:
        raise ConflictError(
            f"{path} already has a database. Use another --home, or edit `database` in {SETTINGS_FILE}."
        )
    with home.database.connect(write=False) as connection:
        is_empty = migrate.revision(connection) is None
    (migrate.upgrade if is_empty else migrate.require_current)(home.database)
    if name in (stream.name for stream in home.streams()):
        _adjust(home.stream(name), period, clean_label)
    else:
        home.add_stream(name, period or "week", clean_label)
    home.inbox.mkdir(exist_ok=True)
    publish(home)
    return home.stream(name)


def scratch_stream(
    path: Path, settings: Settings, now: Callable[[], datetime], period: PeriodUnit, clean_label: str | None
) -> Stream:
    """A new home that trains as these settings say, but shares no database or webhook with them."""
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise ConflictError(f"{path} is in use, and is left as it is. Name a new or empty folder.")
    unattended = {name: Settings.model_fields[name].default for name in NOT_IN_SCRATCH}
    settings = settings.model_copy(update=unattended)
    (path / "inbox").mkdir(parents=True)
    chosen = settings.model_dump(exclude_defaults=True)
    (path / SETTINGS_FILE).write_text(commented_settings(**chosen), "utf-8")
    home = Home(path.resolve(), settings, database_of(path.resolve(), settings), now)
    migrate.upgrade(home.database)
    return home.add_stream(DEFAULT_STREAM, period, clean_label)


def _write_settings(path: Path, database: str | None) -> None:
    chosen = {"database": database} if database else {}
    if database:
        # A URL that does not work must not be left behind in a settings file.
        trial = database_of(path, Settings.model_validate(chosen))
        with trial.connect(write=False):
            pass
        trial.close()
    path.mkdir(parents=True, exist_ok=True)
    (path / SETTINGS_FILE).touch(0o600)  # it may hold the database's password
    (path / SETTINGS_FILE).write_text(commented_settings(**chosen), "utf-8")


def _adjust(stream: Stream, period: PeriodUnit | None, clean_label: str | None) -> None:
    with stream.write() as tx:
        if period and period != stream.calendar.unit:
            if blocks.find(tx):
                raise ConflictError(
                    f"The stream {stream.name!r} already holds samples by {stream.calendar.unit}. "
                    "Make another with --stream."
                )
            streams.change(tx, period_unit=period)
        if clean_label:
            streams.change(tx, clean_label=clean_label)
