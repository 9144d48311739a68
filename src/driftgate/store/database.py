"""Connections and transactions, alike on SQLite and PostgreSQL."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import (
    ARRAY,
    JSON,
    URL,
    ColumnElement,
    Connection,
    Integer,
    LargeBinary,
    Table,
    Text,
    create_engine,
    event,
    func,
    literal,
    make_url,
    select,
)
from sqlalchemy.exc import (
    ArgumentError,
    DataError,
    DBAPIError,
    InterfaceError,
    InternalError,
    OperationalError,
)

from driftgate.distributions import install_extra
from driftgate.errors import DriftgateError, InputError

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
    # A pooler such as pgbouncer may give each transaction another session, which lacks what was prepared.
    "prepare_threshold": None,
}
LOCK_HOME = "SELECT pg_advisory_xact_lock(hashtext('driftgate'))"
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
            event.listen(self.engine, "do_connect", lambda *_: _create_privately(self.file))
            event.listen(
                self.engine, "connect", lambda connection, _: _configure_sqlite(connection, is_backup)
            )
        else:
            event.listen(self.engine, "before_cursor_execute", _read_bytes_as_binary, named=True)

    @property
    def file(self) -> Path:
        """Of an SQLite database."""
        return Path(self.engine.url.database or "")

    @property
    def files(self) -> list[Path]:
        """An SQLite database's file and those of its log, where they exist."""
        parts = (Path(f"{self.file}{suffix}") for suffix in ("", "-wal", "-shm"))
        return [part for part in parts if self.is_sqlite and part.exists()]

    def connect(self, *, write: bool) -> AbstractContextManager[Connection]:
        """One transaction on what streams share. A reader sees one snapshot throughout, and writers take turns."""
        return self._begin(LOCK_HOME if write else None)

    @contextmanager
    def transaction(self, stream_id: int, *, write: bool) -> Iterator[Transaction]:
        """Writers of a stream take turns, so what one reads still holds when it commits."""
        lock = f"SELECT FROM streams WHERE id = {stream_id:d} FOR UPDATE"
        with self._begin(lock if write else None) as connection:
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
                connection.exec_driver_sql(f"{_time_limits(connection)}{LOCK_HOME}")
            yield connection
            connection.commit()

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def _begin(self, lock: str | None) -> Iterator[Connection]:
        """lock: the statement with which a writer waits for its turn on PostgreSQL. None for a reader."""
        with _explained(), self.engine.connect() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE" if lock else "BEGIN")
            elif lock:
                connection.execution_options(isolation_level="READ COMMITTED")
                # The server ends a writer that was paused or cut off, or it would keep its turn for good.
                connection.exec_driver_sql(_time_limits(connection, STALLED_SECONDS, BUSY_SECONDS) + lock)
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
                connection.exec_driver_sql(_time_limits(connection))
            yield connection
            connection.commit()


def _time_limits(connection: Connection, idle_seconds: int = 0, lock_seconds: int = 0) -> str:
    """Ours, for this transaction alone, in place of the server's. 0 is no limit.

    A backup or a report keeps its snapshot while it computes, which limits made for short requests would end.
    """
    seconds = {"idle_in_transaction_session": idle_seconds, "lock": lock_seconds, "statement": 0}
    if (connection.dialect.server_version_info or ()) >= (17,):
        seconds["transaction"] = 0
    return "".join(f"SET LOCAL {name}_timeout = '{limit}s';" for name, limit in seconds.items())


def _read_bytes_as_binary(cursor: Any, context: Any, **_: Any) -> None:
    """As text, bytes take twice the room, so a value over 512 MB would pass PostgreSQL's limit of 1 GB."""
    from psycopg.pq import Format

    columns = getattr(context.invoked_statement, "selected_columns", ())
    if any(isinstance(column.type, LargeBinary) for column in columns):
        cursor.format = Format.BINARY


def _create_privately(file: Path) -> None:
    """SQLite would follow the umask. It gives the files of its log this one's mode, and names any other fault."""
    with suppress(OSError):
        file.touch(0o600, exist_ok=False)


def _configure_sqlite(connection: Any, is_backup: bool) -> None:
    connection.isolation_level = None  # the driver would otherwise begin transactions at times of its own
    for pragma in SQLITE_PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")
    # The mode is kept in the file, so another application's, which may be about to be refused, keeps its own.
    tables = {name for [name] in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
    if not is_backup and (not tables or "block_contents" in tables):
        connection.execute("PRAGMA journal_mode=WAL")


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


def insert_many(connection: Connection, table: Table, rows: Sequence[Mapping[str, Any]]) -> None:
    """PostgreSQL takes small rows several times faster as one array for each column than one by one."""
    if not rows:
        return
    columns = [table.c[name] for name in rows[0]]
    if connection.dialect.name == "sqlite" and all(isinstance(each.type, Integer | Text) for each in columns):
        # These need no conversion, and SQLAlchemy would take longer over each row than SQLite does.
        names, places = (", ".join(form.format(each.name) for each in columns) for form in ('"{}"', ":{}"))
        connection.exec_driver_sql(f"INSERT INTO {table.name} ({names}) VALUES ({places})", list(rows))
        return
    if connection.dialect.name == "sqlite" or any(
        isinstance(each.type, JSON | LargeBinary) for each in columns
    ):
        connection.execute(table.insert(), rows)
        return
    arrays = (literal([row[each.name] for row in rows], ARRAY(each.type, dimensions=1)) for each in columns)
    connection.execute(table.insert().from_select(columns, select(*map(func.unnest, arrays))))
