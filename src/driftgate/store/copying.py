"""Copies all of one database into another, of either kind and at whatever revision it is."""

from sqlalchemy import Connection, LargeBinary, MetaData, Table, func, inspect, select, text

from driftgate.store import migrate, schema
from driftgate.store.database import insert_many

ROWS_AT_ONCE = 5000
BULKY_ROWS_AT_ONCE = 4


def has_content(connection: Connection) -> bool:
    """Whether anything was ever stored, beyond what `init` makes."""
    present = migrate.own_tables(connection) & set(inspect(connection).get_table_names())
    worth_keeping = (
        table for table in (schema.imports, schema.history, schema.tokens) if table.name in present
    )
    return any(connection.scalar(select(func.count()).select_from(table)) for table in worth_keeping)


def copy(source: Connection, target: Connection) -> None:
    """target: from Database.alter. Whatever it held of ours is replaced, and no job in it is held."""
    _tables(target).drop_all(target)
    migrate.upgrade_to(target, migrate.revision(source) or "")
    originals, copies = _tables(source), _tables(target)
    for table in copies.sorted_tables:
        if table.name != migrate.REVISION_TABLE:
            _copy_rows(source, originals.tables[table.name], target, table)
            _set_counter(target, table, _counter(source, originals.tables[table.name]))
    target.execute(copies.tables["jobs"].update().values(holder=None))


def _tables(connection: Connection) -> MetaData:
    found, ours = MetaData(), migrate.own_tables(connection)
    found.reflect(connection, only=lambda name, _: name in ours)
    return found


def _copy_rows(source: Connection, original: Table, target: Connection, table: Table) -> None:
    is_bulky = any(isinstance(column.type, LargeBinary) for column in table.columns)
    rows = source.execute(
        original.select().execution_options(yield_per=BULKY_ROWS_AT_ONCE if is_bulky else ROWS_AT_ONCE)
    )
    names = list(rows.keys())
    for batch in rows.partitions():
        insert_many(target, table, [dict(zip(names, row, strict=True)) for row in batch])


def _counter(connection: Connection, table: Table) -> int:
    """The last id ever given. A withdrawn block's must not come again, since old versions still name it."""
    if "id" not in table.primary_key.columns:
        return 0
    query = (
        "SELECT seq FROM sqlite_sequence WHERE name = :name"
        if connection.dialect.name == "sqlite"
        else "SELECT pg_sequence_last_value(pg_get_serial_sequence(:name, 'id'))"
    )
    given = connection.scalar(text(query), {"name": table.name}) or 0
    return int(max(given, connection.scalar(select(func.max(table.c.id))) or 0))


def _set_counter(connection: Connection, table: Table, last: int) -> None:
    if not last:
        return
    statements = (
        [
            "DELETE FROM sqlite_sequence WHERE name = :name",
            "INSERT INTO sqlite_sequence VALUES (:name, :last)",
        ]
        if connection.dialect.name == "sqlite"
        else ["SELECT setval(pg_get_serial_sequence(:name, 'id'), :last)"]
    )
    for statement in statements:
        connection.execute(text(statement), {"name": table.name, "last": last})
