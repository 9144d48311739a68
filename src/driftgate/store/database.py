"""Connections and transactions, alike on SQLite and PostgreSQL."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import URL, ColumnElement, Connection, Table, create_engine, event, make_url
from sqlalchemy.exc import (
    ArgumentError,
    DataError,
    DBAPIError,
    InterfaceError,
    InternalError,
    OperationalError,
)

from driftgate.errors import DriftgateError, InputError
from driftgate.phrases import install_extra

BUSY_SECONDS = 30
STALLED_SECONDS = 60
VALUES_PER_QUERY = 10_000
SQLITE_PRAGMAS = ("page_size=16384", "synchronous=FULL", "foreign_keys=ON", f"journal_size_limit={2**26}")
# A server that vanishes is noticed within a minute, not after the system's two hours.
POSTGRES_ARGUMENTS = {
    "connect_timeout": 10,
    "keepalives_idle": 30,
    "keepalives_interval": 10,
    "tcp_user_timeout": 60_000,
    "client_encoding": "utf8",
}
INSUFFICIENT_PRIVILEGE = "42501"
Item = TypeVar("Item")


class DatabaseError(DriftgateError):
    """The database is locked, full or out of reach. The same request may work later."""


class DamagedError(DatabaseError):
    """SQLite cannot make sense of its file."""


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
    def __init__(self, location: str | Path, *, is_backup: bool = False) -> None:
        """location: a URL, or the path of an SQLite file. A backup stays one file, with no log beside it."""
        try:
            address = (
                make_url(location)
                if isinstance(location, str)
                else URL.create("sqlite", database=str(location))
            )
            if address.drivername in ("postgres", "postgresql"):
                address = address.set(drivername="postgresql+psycopg")
            if address.get_backend_name() not in ("sqlite", "postgresql") or address.database == ":memory:":
                raise ValueError
            self.is_sqlite = address.get_backend_name() == "sqlite"
            self.engine = create_engine(
                address,
                connect_args={"timeout": BUSY_SECONDS} if self.is_sqlite else POSTGRES_ARGUMENTS,
                pool_pre_ping=not self.is_sqlite,
                max_overflow=50,
                hide_parameters=True,
            )
        except (ArgumentError, ValueError, TypeError):
            raise InputError(
                "`database` is not a database URL. Write it like postgresql://user@host/name or sqlite:///file.db."
            ) from None
        except ImportError as error:
            raise InputError(
                f"The database driver {error.name} is missing. {install_extra('postgres')}"
            ) from error
        if self.is_sqlite:
            pragmas = SQLITE_PRAGMAS if is_backup else (*SQLITE_PRAGMAS, "journal_mode=WAL")
            event.listen(self.engine, "connect", lambda connection, _: _configure_sqlite(connection, pragmas))

    @contextmanager
    def connect(self, *, write: bool) -> Iterator[Connection]:
        """One transaction. A reader sees one snapshot throughout."""
        with _explained(), self.engine.connect() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")
            else:
                connection.execution_options(isolation_level="READ COMMITTED" if write else "REPEATABLE READ")
            yield connection
            connection.commit()

    @contextmanager
    def transaction(self, stream_id: int, *, write: bool) -> Iterator[Transaction]:
        """Writers of a stream take turns, so what one reads still holds when it commits."""
        with self.connect(write=write) as connection:
            if write and not self.is_sqlite:
                # The server ends a writer that was paused or cut off, or it would keep its turn for good.
                connection.exec_driver_sql(
                    f"SET LOCAL lock_timeout = '{BUSY_SECONDS}s';"
                    f"SET LOCAL idle_in_transaction_session_timeout = '{STALLED_SECONDS}s';"
                    f"SELECT FROM streams WHERE id = {stream_id:d} FOR UPDATE"
                )
            yield Transaction(connection, stream_id)

    @contextmanager
    def alter(self) -> Iterator[Connection]:
        """One transaction that may change the schema, with no other such beside it."""
        with _explained(), self.engine.connect() as connection:
            if self.is_sqlite:
                connection.detach()
                # SQLite alters a table by dropping it, which would cascade to the rows that refer to it.
                connection.exec_driver_sql("PRAGMA foreign_keys=OFF")
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                connection.exec_driver_sql("SELECT pg_advisory_xact_lock(hashtext('driftgate'))")
            yield connection
            connection.commit()

    def close(self) -> None:
        self.engine.dispose()


def _configure_sqlite(connection: Any, pragmas: Sequence[str]) -> None:
    connection.isolation_level = None  # the driver would otherwise begin transactions at times of its own
    for pragma in pragmas:
        connection.execute(f"PRAGMA {pragma}")


@contextmanager
def _explained() -> Iterator[None]:
    """Leaves alone the errors that only a mistake in this program can cause."""
    try:
        yield
    except DBAPIError as error:
        cause = str(error.orig).strip().partition("\n")[0]
        if getattr(error.orig, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            raise DamagedError(
                f"The database is damaged ({cause}). Run `driftgate db restore BACKUP --replace`."
            ) from error
        if isinstance(error, DataError):
            raise InputError(f"The database cannot hold a value that was given ({cause}).") from error
        is_forbidden = getattr(error.orig, "sqlstate", None) == INSUFFICIENT_PRIVILEGE
        if is_forbidden or isinstance(error, OperationalError | InterfaceError | InternalError):
            raise DatabaseError(f"The database failed ({cause}). Put that right and try again.") from error
        raise


def batches(items: Sequence[Item]) -> Iterator[Sequence[Item]]:
    """Slices that fit an IN clause."""
    for start in range(0, len(items), VALUES_PER_QUERY):
        yield items[start : start + VALUES_PER_QUERY]
