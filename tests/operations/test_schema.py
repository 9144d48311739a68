from alembic.migration import MigrationContext
from alembic.operations import Operations
from alembic.script import ScriptDirectory
from sqlalchemy import text
from weeks import week

from driftgate.store import migrate, schema
from driftgate.workflows.intake.ingest import ingest


def test_the_migrated_schema_is_the_declared_one(stream):
    with stream.home.database.connect(write=True) as connection:
        assert ScriptDirectory.from_config(migrate.alembic_config(connection)).get_heads() == [
            schema.REVISION
        ]
        connection.execute(text("CREATE TABLE someone_elses (id integer)"))
        assert migrate.differences(connection) == []
        connection.execute(text("ALTER TABLE jobs ADD COLUMN stray integer"))
        assert len(migrate.differences(connection)) == 1


def test_each_side_of_a_mismatch_is_told_what_to_upgrade(stream, cli):
    def at(revision):
        with stream.home.database.connect(write=True) as connection:
            connection.execute(
                text("UPDATE driftgate_revision SET version_num = :revision"), {"revision": revision}
            )

    assert cli("db", "upgrade", "--json").json == {"before": schema.REVISION, "after": schema.REVISION}
    at("0000")
    assert "driftgate db upgrade" in cli("status").err
    at("9999")
    assert "Upgrade driftgate" in cli("status").err
    assert "Upgrade driftgate" in cli("db", "upgrade").err


def test_a_revision_that_rebuilds_a_table_loses_no_rows_that_refer_to_it(stream, cli):

    ingest(stream, week(0))
    with (
        stream.home.database.alter() as connection,
        Operations(MigrationContext.configure(connection)).batch_alter_table("blocks") as blocks,
    ):
        blocks.alter_column("rows", nullable=False)
    assert cli("db", "check", "--json").json["samples"] == 200
