"""A backup is an SQLite file with a copy of the database, and one more table for the home's own files."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlalchemy import Column, Connection, LargeBinary, MetaData, Table, Text, inspect

from driftgate.errors import InputError, NotFoundError
from driftgate.store import copying, integrity, migrate
from driftgate.store.database import DamagedError, Database

home_files = Table(
    "home_files",
    MetaData(),
    Column("name", Text, primary_key=True),
    Column("content", LargeBinary, nullable=False),
)


def write(source: Connection, files: dict[str, bytes], path: Path) -> None:
    with closing(Database(path, is_backup=True)) as backup, backup.alter() as target:
        copying.copy(source, target)
        if (name := migrate.revision_table(source)) != migrate.REVISION_TABLE:
            # A backup from before an upgrade is the way back, so the older release must be able to read it.
            target.exec_driver_sql(f"ALTER TABLE {migrate.REVISION_TABLE} RENAME TO {name}")
        home_files.create(target)
        for name, content in files.items():
            target.execute(home_files.insert(), {"name": name, "content": content})


@contextmanager
def read(path: Path) -> Iterator[tuple[Connection, dict[str, bytes]]]:
    """Its database and its files, once it is seen to be whole."""
    if not path.is_file():
        raise NotFoundError(f"There is no file {path}. Name one that `driftgate db backup` wrote.")
    with closing(Database(path, is_backup=True)) as backup:
        try:
            with backup.connect(write=False) as source:
                is_whole = inspect(source).has_table(home_files.name) and not integrity.of_file(source)
        except DamagedError:
            is_whole = False
        if not is_whole:
            raise InputError(f"{path} is damaged, or was not written by `driftgate db backup`. Try another.")
        with backup.connect(write=False) as source:
            yield source, {row.name: row.content for row in source.execute(home_files.select())}
