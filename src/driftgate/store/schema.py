"""The tables. A change here needs a revision in migrations/, and REVISION moves with it."""

from datetime import UTC, datetime
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Dialect,
    Float,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    UniqueConstraint,
)

REVISION = "0002"


class Instant(TypeDecorator[datetime]):
    """A time in UTC, stored without an offset because SQLite would drop it."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value.astimezone(UTC).replace(tzinfo=None) if value else None

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value.replace(tzinfo=UTC) if value else None


# SQLite's INTEGER has 64 bits, and only that spelling makes a key the row id.
Key = BigInteger().with_variant(Integer(), "sqlite")

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)


def _required(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, nullable=False)


def _stream(*, primary_key: bool = False) -> Column[int]:
    return Column("stream_id", Integer, ForeignKey("streams.id"), nullable=False, primary_key=primary_key)


def _artifact(name: str) -> Column[str]:
    return Column(name, Text, ForeignKey("artifacts.sha256"), nullable=False)


streams = Table(
    "streams",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    _required("period_unit", Text),
    Column("clean_label", Text),
    _required("features", JSON),
    _required("classes", JSON),
    _required("choices", JSON),
    _required("absent_is_zero", Boolean),
    Column("extractor", Text),
    _required("acknowledged_features", JSON),
    _required("labeled", BigInteger),
    Column("rescan", Text),
    Column("string_columns", JSON, nullable=False, server_default="{}"),
)

imports = Table(
    "imports",
    metadata,
    Column("id", Integer, primary_key=True),
    _stream(),
    _required("name", Text),
    _required("actor", Text),
    _required("state", Text),  # staging, visible or withdrawn
    _required("at", Instant),
    _required("samples", BigInteger),
    _required("labels", BigInteger),
    Column("consumed_by", Integer),  # the first version whose cycle saw it
    Column("withdrawn_after", Integer),  # the newest version when it was withdrawn
    Column("families", BigInteger, nullable=False, server_default="0"),
    Column("profile_before", JSON),  # what it changed about the stream, as that was
    Index(None, "stream_id", "state"),
    sqlite_autoincrement=True,
)

blocks = Table(
    "blocks",
    metadata,
    Column("id", Integer, primary_key=True),
    _stream(),
    Column("import_id", Integer, ForeignKey("imports.id"), nullable=False, index=True),
    _required("period", Integer),
    _required("rows", Integer),
    Column("kept", Integer),  # samples left after retention; NULL while it is whole
    _required("protected", Boolean),
    Column("consumed_by", Integer),
    Index(None, "stream_id", "period"),
    sqlite_autoincrement=True,
)

# Apart from `blocks`, so that listing and marking blocks never touches their bulk.
block_contents = Table(
    "block_contents",
    metadata,
    Column("block_id", Integer, ForeignKey("blocks.id", ondelete="CASCADE"), primary_key=True),
    Column("incumbent", LargeBinary),
    Column("metadata", LargeBinary),
    _required("features", LargeBinary),
    Column("strings", LargeBinary),
)

samples = Table(
    "samples",
    metadata,
    Column("key", Key, primary_key=True, autoincrement=False),  # its block and its place there
    _stream(),
    _required("id", Text),
    _required("seen_at", BigInteger),  # microseconds since 1970, which inserts far faster than a datetime
    _required("digest", BigInteger),
    _required("role", Text),
    Column("exact_digest", BigInteger),  # where `digest` leaves out strings that were this sample's alone
    UniqueConstraint("stream_id", "id"),
)

# New features for some samples of a block, or once their import is visible, the old ones.
rescans = Table(
    "rescans",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("import_id", Integer, ForeignKey("imports.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("block_id", Integer, ForeignKey("blocks.id", ondelete="CASCADE"), nullable=False),
    _required("digests", LargeBinary),
    _required("features", LargeBinary),
    _required("strings", LargeBinary),
)

# Other keys to a sample, in lower case: its other digests, and its own id if that has capitals.
aliases = Table(
    "aliases",
    metadata,
    _stream(primary_key=True),
    Column("alias", Text, primary_key=True),
    Column("key", Key, ForeignKey("samples.key", ondelete="CASCADE"), nullable=False, index=True),
)


def _said_of_samples(name: str) -> Table:
    return Table(
        name,
        metadata,
        Column("id", Key, primary_key=True),
        _stream(),
        Column("import_id", Integer, ForeignKey("imports.id"), nullable=False, index=True),
        _required("sample_id", Text),  # no foreign key: a label may come before its sample
        _required("name", Text),
        _required("source", Text),
        _required("known_at", Instant),
        Column(
            "alias", Text
        ),  # by which it found its sample, and under which it waits again if that is withdrawn
        Index(None, "stream_id", "sample_id"),
    )


labels = _said_of_samples("labels")
families = _said_of_samples("families")

picks = Table(
    "picks",
    metadata,
    _stream(primary_key=True),
    Column("sample_id", Text, primary_key=True),
    _required("probability", Float),
    _required("reason", Text),
    _required("offered_at", Instant),
    Column("settles", Integer),  # the held version that the gate asked this about
    Index(None, "stream_id", "offered_at"),
)

quarantines = Table(
    "quarantines",
    metadata,
    _stream(primary_key=True),
    Column("period", Integer, primary_key=True),
    _required("is_released", Boolean),
    Column("actor", Text),
    _required("reason", Text),
    _required("at", Instant),
    _required("lasted", Integer),
)

predictions = Table(
    "predictions",
    metadata,
    Column("block_id", Integer, ForeignKey("blocks.id", ondelete="CASCADE"), primary_key=True),
    _required("version", Integer),
    _required("content", LargeBinary),
)

artifacts = Table(
    "artifacts",
    metadata,
    Column("sha256", Text, primary_key=True),
    _required("content", LargeBinary),
)

versions = Table(
    "versions",
    metadata,
    _stream(primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("parent", Integer),
    _required("period", Integer),
    _required("created_at", Instant),
    _required("arm", Text),
    _required("decision", Text),
    _required("reasons", JSON),
    _required("card", JSON),
    _artifact("bundle"),
    _artifact("trunk"),
    _artifact("memory"),
)

# The last cycle's arms, kept until the next cycle has scored with them.
arms = Table(
    "arms",
    metadata,
    _stream(primary_key=True),
    Column("name", Text, primary_key=True),
    _required("bundle", LargeBinary),
)

# A copy of the features of the labels in memory, whose blocks span the stream's whole life.
remembered_features = Table(
    "remembered_features",
    metadata,
    _stream(primary_key=True),
    _required("keys", LargeBinary),
    _required("features", LargeBinary),
    Column("strings", LargeBinary),
)

history = Table(
    "history",
    metadata,
    Column("id", Integer, primary_key=True),
    _stream(),
    _required("at", Instant),
    _required("actor", Text),
    _required("action", Text),
    Column("channel", Text),
    Column("version", Integer),
    _required("reason", Text),
    Index(None, "stream_id", "channel", "id"),
)

annotations = Table(
    "annotations",
    metadata,
    _stream(primary_key=True),
    Column("version", Integer, primary_key=True),
    _required("tags", JSON),
    _required("note", Text),
)

overrides = Table(
    "overrides",
    metadata,
    _stream(primary_key=True),
    Column("sample_id", Text, primary_key=True),
    _required("name", Text),
    _required("reason", Text),
    Column("expires_at", Instant),
)

rules = Table(
    "rules",
    metadata,
    _stream(primary_key=True),
    Column("name", Text, primary_key=True),
    _required("source", Text),
)

# Periods whose report is behind their rows or labels.
stale_periods = Table(
    "stale_periods",
    metadata,
    Column("id", Key, primary_key=True),
    _stream(),
    _required("period", Integer),
    sqlite_autoincrement=True,
)

reports = Table(
    "reports",
    metadata,
    _stream(primary_key=True),
    Column("period", Integer, primary_key=True),
    Column("revision", Integer, primary_key=True),
    _required("created_at", Instant),
    _required("alarm", Boolean),
    _required("summary", JSON),
    _required("document", JSON),
    Column("state", LargeBinary),
)

alarms = Table(
    "alarms",
    metadata,
    Column("id", Integer, primary_key=True),
    _stream(),
    _required("period", Integer),
    _required("kind", Text),
    _required("message", Text),
    _required("raised_at", Instant),
    _required("attempts", Integer),
    Column("retry_at", Instant),
    Column("delivered_at", Instant),
    UniqueConstraint("stream_id", "period", "kind"),
)

jobs = Table(
    "jobs",
    metadata,
    _stream(primary_key=True),
    Column("kind", Text, primary_key=True),
    _required("fence", Integer),
    Column("holder", Text),
    Column("held_until", Instant),
    Column("started_at", Instant),
    Column("succeeded_at", Instant),
    Column("slot", Instant),  # the scheduled time that was last served
    Column("requested_at", Instant),
    _required("failures", Integer),
    Column("error", Text),
    Column("retry_at", Instant),
    Column("outcome", Text),  # what its last run came to
)

inbox_files = Table(
    "inbox_files",
    metadata,
    _stream(primary_key=True),
    Column("name", Text, primary_key=True),
    _required("at", Instant),
    _required("outcome", Text),
    _required("message", Text),
    _required("kept_as", Text),
)

tokens = Table(
    "tokens",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("sha256", Text, nullable=False, unique=True),
    _required("scope", Text),
    _required("created_at", Instant),
    Column("revoked_at", Instant),
)

dashboard_sessions = Table(
    "dashboard_sessions",
    metadata,
    Column("sha256", Text, primary_key=True),
    _required("token_sha256", Text),
    _required("ends_at", Instant),
)
