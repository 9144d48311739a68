"""Saves a home in one file while it runs, brings one back, and upgrades its database."""

import tempfile
import tomllib
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import tomlkit
from sqlalchemy import Connection

from driftgate.config import Settings, load_settings
from driftgate.errors import ConflictError, InputError, NotFoundError
from driftgate.publishing.files import read_if_present, write_atomically
from driftgate.store import backups, classes, copying, migrate, schema
from driftgate.store.database import DamagedError, Database
from driftgate.store.schema import REVISION
from driftgate.workflows.admin.setup import setting_up, write_settings
from driftgate.workflows.home import SETTINGS_FILE, Home, database_of, make_private, real_time
from driftgate.workflows.release.publish import publish

FIRST_ROOT = "1.root.json"


@dataclass(frozen=True)
class Restored:
    home: Path
    streams: list[str]
    has_new_keys: bool
    """Neither the backup nor the home had any, so clients need the new root."""
    set_aside: list[Path]


def back_up(home: Home, path: Path, *, with_secrets: bool = True) -> Path:
    """path: a new file, or a folder for one. The secrets are the signing keys and the settings."""
    if path.is_dir():
        path /= f"driftgate-{real_time():%Y%m%dT%H%M%SZ}.backup"
    taken = ConflictError(f"{path} exists, and is left as it is. Name a new file, or a folder.")
    if path.exists():
        raise taken
    if not path.parent.is_dir():
        raise NotFoundError(f"There is no folder {path.parent}. Make it first.")
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".partial-") as folder:
        partial = Path(folder, "backup")
        with home.database.connect(write=False) as source:
            migrate.require_any(source)
            backups.write(source, _secrets(home) if with_secrets else {}, partial)
        try:
            path.touch(0o600, exist_ok=False)  # the name may have been taken while the copy was made
        except FileExistsError:
            raise taken from None
        partial.replace(path)
    return path


def restore(backup: Path, path: Path, *, database: str | None = None, replace: bool = False) -> Restored:
    """Makes the home if there is none. One that exists keeps its own settings."""
    chosen = {"database": database} if database else {}
    with backups.read(backup) as (source, files), setting_up(path):
        is_new = not (path / SETTINGS_FILE).exists()
        if database and not is_new:
            raise InputError(
                f"{path} already has a database. Use another --home, or edit `database` in {SETTINGS_FILE}."
            )
        settings = Settings.model_validate(chosen) if database else load_settings(path / SETTINGS_FILE)
        with closing(database_of(path, settings)) as target:
            set_aside = _load(source, target, replace=replace, is_own=not database)
        if is_new:
            write_settings(path, tomllib.loads(files.get(SETTINGS_FILE, b"").decode()) | chosen)
    home = Home.open(path)
    with closing(home.database):
        keys = {Path(name).name: content for name, content in files.items() if name != SETTINGS_FILE}
        set_aside += _restore_keys(home, keys)
        has_new_keys = not (home.keys / FIRST_ROOT).exists()
        home.inbox.mkdir(0o700, exist_ok=True)
        _recount_classes(home)
        publish(home, force=True)  # or clients that saw a later state would stay on it
        return Restored(home.path, [stream.name for stream in home.streams()], has_new_keys, set_aside)


def upgrade(home: Home) -> tuple[str, str]:
    """Returns the revision that the database was at, and the one that it is at now."""
    with home.database.connect(write=False) as connection:
        before = migrate.require_any(connection)
    migrate.upgrade(home.database)
    home.keep_private()
    _recount_classes(home)
    return before, schema.REVISION


def _recount_classes(home: Home) -> None:
    """An older release did not note which classes had lost their labels."""
    for stream in home.streams():
        with stream.write() as tx:
            classes.recount(tx, home.settings.trust)


def _secrets(home: Home) -> dict[str, bytes]:
    settings = tomllib.loads((home.path / SETTINGS_FILE).read_text("utf-8-sig"))
    settings.pop("database", None)  # a restored home must never write to the database that it was copied from
    keys = (path for pattern in ("*.pem", "*.root.json") for path in home.keys.glob(pattern))
    return {SETTINGS_FILE: tomlkit.dumps(settings).encode()} | {
        f"keys/{path.name}": path.read_bytes() for path in keys
    }


def _load(source: Connection, target: Database, *, replace: bool, is_own: bool) -> list[Path]:
    """In one transaction. Returns what it set aside: the home's own SQLite file, if too damaged to be emptied."""
    try:
        with target.alter() as connection:
            migrate.refuse_foreign(connection)
            if not replace and copying.has_content(connection):
                raise ConflictError(
                    "This home's database is in use, and is left as it is. Restore into a new --home, "
                    "or pass --replace to give up all that came after the backup."
                )
            copying.copy(source, connection)
            migrate.upgrade_to(connection, REVISION)
    except DamagedError:
        if not is_own:
            raise ConflictError(
                f"{target.file} is no sound database, and is left as it is. Give --database another file."
            ) from None
        if not replace:
            raise
        target.close()
        set_aside = [_set_aside(part) for part in target.files]
        make_private(set_aside)
        return set_aside + _load(source, target, replace=False, is_own=True)
    return []


def _restore_keys(home: Home, keys: dict[str, bytes]) -> list[Path]:
    """Clients trust the backup's keys. The home's own stay only if they are those, or were rotated from them."""
    if not keys:
        return []
    roots = [name for name in keys if name.endswith(".root.json")]
    if all(read_if_present(home.keys / name) == keys[name] for name in roots):
        if not (home.keys / f"{len(roots) + 1}.root.json").exists():
            # A root key that is missing has been taken offline on purpose.
            for name in (name for name in keys if not name.startswith("root-")):
                write_atomically(home.keys / name, keys[name], private=True)
        return []
    is_foreign = read_if_present(home.published / "metadata" / FIRST_ROOT) not in (None, keys.get(FIRST_ROOT))
    in_the_way = [home.keys, *([home.published] if is_foreign else [])]
    set_aside = [_set_aside(folder) for folder in in_the_way if folder.exists()]
    for name, content in keys.items():
        write_atomically(home.keys / name, content, private=True)
    return set_aside


def _set_aside(path: Path) -> Path:
    return path.rename(path.with_name(f"{path.name}.replaced-{real_time():%Y%m%dT%H%M%S%f}"))
