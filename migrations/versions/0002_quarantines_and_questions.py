"""Quarantined periods, the picks that the gate asked for, families, other keys to samples, strings, and sessions."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

KEY = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "quarantines",
        sa.Column("stream_id", sa.Integer(), nullable=False),
        sa.Column("period", sa.Integer(), nullable=False),
        sa.Column("is_released", sa.Boolean(), nullable=False),
        sa.Column("actor", sa.Text(), nullable=True),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("lasted", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(["stream_id"], ["streams.id"], name=op.f("fk_quarantines_stream_id")),
        sa.PrimaryKeyConstraint("stream_id", "period", name=op.f("pk_quarantines")),
    )
    op.add_column("picks", sa.Column("settles", sa.Integer(), nullable=True))
    op.add_column("imports", sa.Column("profile_before", sa.JSON(), nullable=True))
    _add_rescans()
    _add_families()
    _add_aliases()
    _add_strings()
    _add_dashboard()
    _match_digests_in_either_case()


def _add_rescans() -> None:
    op.add_column("streams", sa.Column("rescan", sa.Text(), nullable=True))
    op.create_table(
        "rescans",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("import_id", sa.Integer(), nullable=False),
        sa.Column("block_id", sa.Integer(), nullable=False),
        sa.Column("digests", sa.LargeBinary(), nullable=False),
        sa.Column("features", sa.LargeBinary(), nullable=False),
        sa.Column("strings", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["block_id"], ["blocks.id"], name=op.f("fk_rescans_block_id"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["import_id"], ["imports.id"], name=op.f("fk_rescans_import_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_rescans")),
    )
    op.create_index(op.f("ix_rescans_import_id"), "rescans", ["import_id"])


def _add_families() -> None:
    op.add_column("imports", sa.Column("families", sa.BigInteger(), nullable=False, server_default="0"))
    op.create_table(
        "families",
        sa.Column("id", KEY, nullable=False),
        sa.Column("stream_id", sa.Integer(), nullable=False),
        sa.Column("import_id", sa.Integer(), nullable=False),
        sa.Column("sample_id", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("known_at", sa.DateTime(), nullable=False),
        sa.Column("alias", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["import_id"], ["imports.id"], name=op.f("fk_families_import_id")),
        sa.ForeignKeyConstraint(["stream_id"], ["streams.id"], name=op.f("fk_families_stream_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_families")),
    )
    op.create_index(op.f("ix_families_import_id"), "families", ["import_id"])
    op.create_index(op.f("ix_families_stream_id_sample_id"), "families", ["stream_id", "sample_id"])


def _add_strings() -> None:
    op.add_column("streams", sa.Column("string_columns", sa.JSON(), nullable=False, server_default="{}"))
    op.add_column("samples", sa.Column("exact_digest", sa.BigInteger(), nullable=True))
    for table in ("block_contents", "remembered_features"):
        op.add_column(table, sa.Column("strings", sa.LargeBinary(), nullable=True))


def _add_dashboard() -> None:
    op.add_column("jobs", sa.Column("outcome", sa.Text(), nullable=True))
    op.create_table(
        "inbox_files",
        sa.Column("stream_id", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("outcome", sa.Text(), nullable=False),
        sa.Column("message", sa.Text(), nullable=False),
        sa.Column("kept_as", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["stream_id"], ["streams.id"], name=op.f("fk_inbox_files_stream_id")),
        sa.PrimaryKeyConstraint("stream_id", "name", name=op.f("pk_inbox_files")),
    )
    op.create_table(
        "dashboard_sessions",
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.Column("token_sha256", sa.Text(), nullable=False),
        sa.Column("ends_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("sha256", name=op.f("pk_dashboard_sessions")),
    )


def _add_aliases() -> None:
    op.add_column("labels", sa.Column("alias", sa.Text(), nullable=True))
    op.create_table(
        "aliases",
        sa.Column("stream_id", sa.Integer(), nullable=False),
        sa.Column("alias", sa.Text(), nullable=False),
        sa.Column("key", KEY, nullable=False),
        sa.ForeignKeyConstraint(["key"], ["samples.key"], name=op.f("fk_aliases_key"), ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["stream_id"], ["streams.id"], name=op.f("fk_aliases_stream_id")),
        sa.PrimaryKeyConstraint("stream_id", "alias", name=op.f("pk_aliases")),
    )
    op.create_index(op.f("ix_aliases_key"), "aliases", ["key"])


def _match_digests_in_either_case() -> None:
    """Ids keep their spelling. Labels that waited under another one find their samples, and count as new."""

    def has_capitals(column: str) -> str:
        is_hex = f"ltrim({column}, '0123456789abcdefABCDEF') = ''"
        return f"length({column}) IN (32, 40, 56, 64, 96, 128) AND {is_hex} AND {column} <> lower({column})"

    def sample(name: str, table: str = "labels") -> str:
        return f"EXISTS (SELECT 1 FROM samples s WHERE s.stream_id = {table}.stream_id AND s.id = {name})"

    op.execute(
        f"INSERT INTO aliases SELECT stream_id, lower(id), min(key) FROM samples WHERE {has_capitals('id')} "
        f"AND NOT {sample('lower(samples.id)', 'samples')} GROUP BY stream_id, lower(id)"
    )
    by_alias = (
        "SELECT s.id FROM aliases a JOIN samples s ON s.key = a.key "
        "WHERE a.stream_id = labels.stream_id AND a.alias = lower(labels.sample_id)"
    )
    waits = f"NOT {sample('labels.sample_id')} AND ({has_capitals('sample_id')} OR EXISTS ({by_alias}))"
    op.execute(
        "UPDATE imports SET consumed_by = NULL "
        f"WHERE state = 'visible' AND id IN (SELECT import_id FROM labels WHERE {waits})"
    )
    op.execute(f"UPDATE labels SET sample_id = coalesce(({by_alias}), lower(sample_id)) WHERE {waits}")
    op.execute(f"UPDATE labels SET alias = lower(sample_id) WHERE {has_capitals('sample_id')}")
    op.execute(
        "UPDATE streams SET labeled = (SELECT count(DISTINCT s.key) FROM samples s "
        "JOIN labels l ON l.stream_id = s.stream_id AND l.sample_id = s.id JOIN imports i ON i.id = l.import_id "
        "JOIN blocks b ON b.id = s.key / 65536 JOIN imports j ON j.id = b.import_id "
        "WHERE s.stream_id = streams.id AND i.state = 'visible' AND j.state = 'visible')"
    )
