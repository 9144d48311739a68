"""Quarantined periods, and the picks that the gate asked for."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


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
