"""Inserts many rows at once."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import ARRAY, JSON, Connection, LargeBinary, Table, func, literal, select


def insert_many(connection: Connection, table: Table, rows: Sequence[Mapping[str, Any]]) -> None:
    """PostgreSQL takes small rows several times faster as one array for each column than one by one."""
    if not rows:
        return
    columns = [table.c[name] for name in rows[0]]
    if connection.dialect.name == "sqlite" or any(
        isinstance(each.type, JSON | LargeBinary) for each in columns
    ):
        connection.execute(table.insert(), rows)
        return
    arrays = (literal([row[each.name] for row in rows], ARRAY(each.type, dimensions=1)) for each in columns)
    connection.execute(table.insert().from_select(columns, select(*map(func.unnest, arrays))))
