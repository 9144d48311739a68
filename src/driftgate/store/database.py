"""Connections and transactions, alike on SQLite and PostgreSQL."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import URL, ColumnElement, Connection, Table, create_engine, event, make_url, select
from sqlalchemy.exc import ArgumentError, OperationalError

from driftgate.errors import DriftgateError, InputError
from driftgate.store import schema

BUSY_SECONDS = 30
VALUES_PER_QUERY = 10_000
Item = TypeVar("Item")


class DatabaseError(DriftgateError):
    """The database is locked, full or out of reach. The same request may work later."""


@dataclass(frozen=True)
class Transaction:
    """A transaction on one stream."""

    connection: Connection
    stream_id: int

    def owns(self, table: Table) -> ColumnElement[bool]:
        return table.c.stream_id == self.stream_id

    def insert(self, table: Table, **values: Any) -> Any:
        """Adds one row to this stream, and returns the first column of its key."""
        result = self.connection.execute(table.insert(), {"stream_id": self.stream_id, **values})
        assert result.inserted_primary_key
        return result.inserted_primary_key[0]

    def replace(self, table: Table, key: dict[str, Any], **values: Any) -> None:
        self.connection.execute(table.delete().where(self.owns(table)).filter_by(**key))
        self.insert(table, **key, **values)


class Database:
    def __init__(self, location: str | Path) -> None:
        """location: a URL, or the path of an SQLite file."""
        try:
            address = (
                make_url(location)
                if isinstance(location, str)
                else URL.create("sqlite", database=str(location))
            )
            if address.drivername in ("postgres", "postgresql"):
                address = address.set(drivername="postgresql+psycopg")
            self.is_sqlite = address.get_backend_name() == "sqlite"
            arguments = {"timeout": BUSY_SECONDS} if self.is_sqlite else {"connect_timeout": 10}
            self.engine = create_engine(
                address, connect_args=arguments, pool_pre_ping=not self.is_sqlite, max_overflow=50
            )
        except (ArgumentError, ValueError) as error:
            raise InputError(
                "`database` is not a database URL. Write it like postgresql://user@host/name or sqlite:///file.db."
            ) from error
        except ImportError as error:
            raise InputError(
                f"The database driver {error.name} is missing. Install the `postgres` extra."
            ) from error
        if self.is_sqlite:
            event.listen(self.engine, "connect", _configure_sqlite)

    @contextmanager
    def connect(self, *, write: bool) -> Iterator[Connection]:
        """One transaction. A reader sees one snapshot throughout."""
        try:
            with self.engine.connect() as connection:
                if self.is_sqlite:
                    connection.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")
                elif not write:
                    connection.execution_options(isolation_level="REPEATABLE READ")
                yield connection
                connection.commit()
        except OperationalError as error:
            cause = str(error.orig).strip().splitlines()[0]
            raise DatabaseError(f"The database failed ({cause}). Put that right and try again.") from error

    @contextmanager
    def transaction(self, stream_id: int, *, write: bool) -> Iterator[Transaction]:
        """Writers of a stream take turns, so what one reads still holds when it commits."""
        with self.connect(write=write) as connection:
            if write and not self.is_sqlite:
                stream = select(schema.streams.c.id).where(schema.streams.c.id == stream_id)
                connection.execute(stream.with_for_update())
            yield Transaction(connection, stream_id)

    def close(self) -> None:
        self.engine.dispose()


def _configure_sqlite(connection: Any, _record: Any) -> None:
    connection.isolation_level = None  # the driver would otherwise begin transactions at times of its own
    for pragma in ("page_size=16384", "journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON"):
        connection.execute(f"PRAGMA {pragma}")


def batches(items: Sequence[Item]) -> Iterator[Sequence[Item]]:
    """Slices that fit an IN clause."""
    for start in range(0, len(items), VALUES_PER_QUERY):
        yield items[start : start + VALUES_PER_QUERY]
