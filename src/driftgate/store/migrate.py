"""Brings a database to this release's schema, and refuses one that is at another."""

import threading
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import Connection, NullPool, column, create_engine, inspect, select, table

from driftgate.errors import ConflictError
from driftgate.phrases import listed
from driftgate.store.database import Database
from driftgate.store.schema import REVISION, metadata

if TYPE_CHECKING:
    from alembic.config import Config

REVISION_TABLE = "driftgate_revision"
COMMON_REVISION_TABLE = "alembic_version"
"""Alembic's default, which release 0.1.0 used, as many other applications do."""
_ALEMBIC = threading.Lock()  # Alembic keeps the connection in a global while it runs


def revision_table(connection: Connection) -> str | None:
    """None if the database holds nothing of ours."""
    found = inspect(connection)
    if found.has_table(REVISION_TABLE):
        return REVISION_TABLE
    if all(map(found.has_table, (COMMON_REVISION_TABLE, "block_contents", "remembered_features"))):
        return COMMON_REVISION_TABLE
    return None


def revision(connection: Connection) -> str | None:
    name = revision_table(connection)
    return connection.scalar(select(column("version_num")).select_from(table(name))) if name else None


def own_tables(connection: Connection) -> set[str]:
    """Those that our revisions made there. Any other is another application's, whatever its name."""
    name, found = revision_table(connection), revision(connection)
    if name is None or found is None:
        return set()
    _refuse_newer(found)
    return {name, *_tables_at(found)}


def refuse_foreign(connection: Connection) -> None:
    """If another application has tables there that ours would be confused with."""
    found, needed = inspect(connection), set(metadata.tables)
    if revision_table(connection) is None:
        needed.add(COMMON_REVISION_TABLE)
    others = {*found.get_table_names(), *found.get_view_names()} - own_tables(connection)
    if taken := sorted(name for name in others if name.lower() in needed):
        raise ConflictError(
            f"Another application has tables in this database ({listed(taken)}), so it is left as it is. "
            "Give driftgate a database of its own."
        )


def require_any(connection: Connection) -> str:
    """The revision that the database is at."""
    found = revision(connection)
    if found is None:
        refuse_foreign(connection)
        raise ConflictError("The database is empty. Run `driftgate init`, or `driftgate db restore`.")
    return found


def require_current(database: Database) -> None:
    with database.connect(write=False) as connection:
        found = require_any(connection)
    _refuse_newer(found)
    if found < REVISION:
        raise ConflictError(
            "The database is from an older release. Run `driftgate db backup FILE`, then `driftgate db upgrade`."
        )


def upgrade(database: Database) -> None:
    with database.alter() as connection:
        refuse_foreign(connection)
        upgrade_to(connection, REVISION)


def upgrade_to(connection: Connection, target: str) -> None:
    """connection: from Database.alter"""
    from alembic import command

    found, config = revision(connection), alembic_config(connection)
    _refuse_newer(max(found or "", target))
    with _ALEMBIC:
        if found and revision_table(connection) == COMMON_REVISION_TABLE:
            command.stamp(config, found)
            connection.exec_driver_sql(f"DROP TABLE {COMMON_REVISION_TABLE}")
        command.upgrade(config, target)


def differences(connection: Connection) -> list[str]:
    """How the database departs from the declared schema. Others' tables beside ours do not count."""
    from alembic.autogenerate import compare_metadata
    from alembic.migration import MigrationContext

    def is_ours(name: str | None, kind: str, _parents: object) -> bool:
        return kind != "table" or name in metadata.tables

    context = MigrationContext.configure(connection, opts={"include_name": is_ours})
    return [str(difference) for difference in compare_metadata(context, metadata)]


def alembic_config(connection: Connection) -> "Config":
    from alembic.config import Config

    package = Path(__file__).parents[1]
    # The wheel carries the revisions inside the package; a checkout keeps them at its top.
    folder = (
        package / "migrations" if (package / "migrations").is_dir() else package.parents[1] / "migrations"
    )
    config = Config(attributes={"connection": connection, "version_table": REVISION_TABLE})
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    return config


def _tables_at(found: str) -> set[str]:
    if found == REVISION:
        return set(metadata.tables)
    with create_engine("sqlite://", poolclass=NullPool).begin() as scratch:
        upgrade_to(scratch, found)
        return set(inspect(scratch).get_table_names())


def _refuse_newer(found: str) -> None:
    if found > REVISION:
        raise ConflictError(f"The database (schema {found}) is from a newer release. Upgrade driftgate.")
