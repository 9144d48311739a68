"""Brings a database to this release's schema, and refuses one that is at another."""

from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import Connection, column, inspect, select, table

from driftgate.errors import ConflictError
from driftgate.store.database import Database
from driftgate.store.schema import REVISION, metadata

if TYPE_CHECKING:
    from alembic.config import Config


def revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    return connection.scalar(select(column("version_num")).select_from(table("alembic_version")))


def require_current(database: Database) -> None:
    with database.connect(write=False) as connection:
        found = revision(connection)
    if found is None:
        raise ConflictError("The database is empty. Run `driftgate init`, or `driftgate db restore`.")
    _refuse_newer(found)
    if found < REVISION:
        raise ConflictError(
            "The database is from an older release. Run `driftgate db backup FILE`, then `driftgate db upgrade`."
        )


def upgrade(database: Database) -> None:
    with database.alter() as connection:
        upgrade_to(connection, REVISION)


def upgrade_to(connection: Connection, target: str) -> None:
    """connection: from Database.alter"""
    from alembic import command

    _refuse_newer(max(revision(connection) or "", target))
    command.upgrade(alembic_config(connection), target)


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
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    return config


def _refuse_newer(found: str) -> None:
    if found > REVISION:
        raise ConflictError(f"The database (schema {found}) is from a newer release. Upgrade driftgate.")
