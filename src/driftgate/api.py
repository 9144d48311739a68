"""driftgate from Python. `connect` opens a stream; pandas and torch load only in the calls that need them."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias

from driftgate.errors import ConflictError, DriftgateError, InputError, NotFoundError, VerificationError
from driftgate.periods import PeriodUnit
from driftgate.records import STABLE, Decision
from driftgate.tables.choices import FILE_SOURCE, Choices, Rescan
from driftgate.workflows import status
from driftgate.workflows.admin import setup
from driftgate.workflows.home import DEFAULT_STREAM, Home, Stream
from driftgate.workflows.intake import quarantine
from driftgate.workflows.registry import catalogue
from driftgate.workflows.registry.catalogue import ModelName
from driftgate.workflows.registry.standing import HistoryEntry
from driftgate.workflows.release import channels, overrides, rollout

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

    from driftgate.drift.evaluation import Evaluation
    from driftgate.drift.report import Summary
    from driftgate.reports.view import ReportView
    from driftgate.store.picks import Offer
    from driftgate.workflows.cycle.run import CycleResult
    from driftgate.workflows.intake.ingest import Ingested
    from driftgate.workflows.intake.labels import LabelsImported
    from driftgate.workflows.registry.diff import Diff
    from driftgate.workflows.registry.export import RememberedLabel
    from driftgate.workflows.reporting.groups import GroupMembers

__all__ = [
    "Choices",
    "ConflictError",
    "Driftgate",
    "DriftgateError",
    "InputError",
    "Models",
    "NotFoundError",
    "Overrides",
    "Quarantine",
    "VerificationError",
    "connect",
    "init",
]

Table: TypeAlias = "str | Path | pd.DataFrame | pa.Table | list[dict[str, Any]]"
Channel = Literal["stable", "canary"]
WAIT_SECONDS = 3600


def connect(home: str | Path, stream: str = DEFAULT_STREAM, *, actor: str | None = None) -> "Driftgate":
    """`actor` is who the history says acted; by default, the user of this process."""
    opened = Home.open(Path(home).expanduser())
    return Driftgate((replace(opened, actor=actor) if actor else opened).stream(stream))


def init(
    home: str | Path,
    stream: str = DEFAULT_STREAM,
    *,
    period: PeriodUnit | None = None,
    clean_label: str | None = None,
    database: str | None = None,
) -> "Driftgate":
    """Makes a home, or another stream in one, and opens it. Safe to repeat."""
    path = Path(home).expanduser()
    return Driftgate(setup.init(path, stream, period=period, clean_label=clean_label, database=database))


@dataclass(frozen=True)
class Driftgate:
    """One stream. It holds no state of its own, so it may be used beside the daemon and the command line."""

    _stream: Stream

    @property
    def models(self) -> "Models":
        return Models(self._stream)

    @property
    def overrides(self) -> "Overrides":
        return Overrides(self._stream)

    @property
    def quarantine(self) -> "Quarantine":
        return Quarantine(self._stream)

    def ingest(
        self,
        table: Table,
        choices: Choices | None = None,
        *,
        seen_at: datetime | None = None,
        source: str = FILE_SOURCE,
        add_features: bool = False,
        absent_is_zero: bool = False,
        rescan: Rescan | None = None,
        protected: bool = False,
        dry_run: bool = False,
    ) -> "Ingested":
        """Stores samples, all or none. The arguments are the flags of `driftgate ingest`."""
        from driftgate.workflows.intake.ingest import IngestOptions, ingest

        options = IngestOptions(
            choices or Choices(),
            seen_at=seen_at,
            source=source,
            add_features=add_features,
            absent_is_zero=absent_is_zero,
            rescan=rescan,
            protected=protected,
            dry_run=dry_run,
        )
        return ingest(self._stream, _source(table), options)

    def import_labels(
        self, table: Table, choices: Choices | None = None, *, source: str = "analyst"
    ) -> "LabelsImported":
        """Columns `id` and `label` or `family`, and perhaps `source` and `known_at`."""
        from driftgate.workflows.intake.labels import import_labels

        return import_labels(self._stream, _source(table), source, choices)

    def set_label(
        self, sample_id: str, label: str = "", *, source: str = "analyst", family: str | None = None
    ) -> "LabelsImported":
        from driftgate.workflows.intake.labels import set_label

        return set_label(self._stream, sample_id, label, source, family)

    def queue(
        self,
        count: int = 50,
        select: Literal["queue", "random"] = "queue",
        *,
        group: int | None = None,
        period: str | None = None,
    ) -> "list[Offer]":
        """What to label next, perhaps from one group of a report. None is offered twice while an analyst has it."""
        from driftgate.workflows.reporting.groups import offer_samples

        if count < 1 or select not in ("queue", "random"):
            raise InputError("Give a count of at least 1, and select 'queue' or 'random'.")
        return offer_samples(self._stream, count, select, group, period)

    def update(self, *, arm: str | None = None, from_scratch: bool = False) -> "CycleResult":
        """Runs a cycle in this process, after any that is running."""
        from driftgate.workflows.cycle.run import run_cycle

        return run_cycle(self._stream, arm=arm, from_scratch=from_scratch, wait_seconds=WAIT_SECONDS)

    def status(self) -> status.Status:
        return status.status(self._stream)

    def score(self, frame: "pd.DataFrame", model: ModelName = STABLE) -> "pd.DataFrame":
        """The columns of `driftgate score`, on the frame's index. Stores nothing."""
        import pandas as pd

        from driftgate.workflows.scoring import score_frame

        if not isinstance(frame, pd.DataFrame):
            raise InputError(
                f"Pass a pandas frame, not {type(frame).__name__}. `driftgate score` takes files."
            )
        return score_frame(self._stream, frame, model)

    def evaluate(
        self,
        table: Table,
        model: ModelName = STABLE,
        *,
        against: ModelName | None = None,
        by: str | None = None,
        flips: str | Path | None = None,
        choices: Choices | None = None,
    ) -> "Evaluation":
        """Measures a version on a labeled table, as `driftgate evaluate` does. Stores nothing."""
        from driftgate.workflows.evaluate import EvaluateOptions, evaluate

        options = EvaluateOptions(model, against, by, choices or Choices())
        return evaluate(self._stream, _source(table), options, Path(flips) if flips else None)

    def write_reports(self) -> "ReportView":
        """On all that has arrived, with nothing trained or promoted. Gives the latest."""
        from driftgate.workflows.reporting.observe import observe

        observe(self._stream)
        return self.report()

    def reports(self) -> "list[Summary]":
        """One for each period, the oldest first."""
        from driftgate.workflows.reporting.views import list_reports

        return list_reports(self._stream)

    def report(self, period: str | None = None, *, by: str | None = None) -> "ReportView":
        """The latest by default. With `by`, its `sliced` has the figures for each value of that column."""
        from driftgate.workflows.reporting.views import view_report

        return view_report(self._stream, period, by)

    def group(self, number: int, period: str | None = None) -> "GroupMembers":
        """Every id of one of a report's groups, which are numbered from 1."""
        from driftgate.workflows.reporting.groups import group_members

        return group_members(self._stream, number, period)

    def close(self) -> None:
        self._stream.home.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


@dataclass(frozen=True)
class Models:
    """The registry. Each call is the `driftgate models` command of its name."""

    _stream: Stream

    def show(
        self, model: ModelName = STABLE, *, at: datetime | None = None, quality: bool = False
    ) -> catalogue.VersionInfo:
        return catalogue.show(self._stream, model, at, with_quality=quality)

    def resolve(self, model: ModelName = STABLE, *, at: datetime | None = None) -> int:
        """The version that a name stands for, now or at an earlier time."""
        return catalogue.number_of(self._stream, model, at)

    def lineage(self, model: ModelName = STABLE) -> list[int]:
        return catalogue.lineage(self._stream, model)

    def labels(self, model: ModelName = STABLE) -> "list[RememberedLabel]":
        from driftgate.workflows.registry.export import remembered_labels

        return remembered_labels(self._stream, model)

    def diff(self, before: ModelName, after: ModelName = STABLE) -> "Diff":
        from driftgate.workflows.registry.diff import diff

        return diff(self._stream, before, after)

    def export(self, model: ModelName = STABLE, output: str | Path | None = None) -> Path:
        from driftgate.workflows.registry.export import export

        return export(self._stream, model, Path(output) if output else None).path

    def history(self, model: ModelName | None = None, *, channel: str | None = None) -> list[HistoryEntry]:
        return catalogue.list_history(self._stream, model, channel)

    def promote(self, model: ModelName, reason: str | None = None, *, channel: Channel = "stable") -> int:
        return channels.promote(self._stream, model, reason, channel)

    def rollback(
        self, reason: str | None = None, *, channel: Channel = "stable", live: int | None = None
    ) -> int:
        """Gives the version that is now live. With `live`, it refuses if another version is live by now."""
        return channels.rollback(self._stream, reason, channel, live=live)

    def pause(self, reason: str | None = None) -> None:
        channels.set_paused(self._stream, True, reason)

    def resume(self, reason: str | None = None) -> None:
        channels.set_paused(self._stream, False, reason)

    def advance(self) -> rollout.Step | None:
        """Takes the canary's next step if it is due, as the daemon does on each tick."""
        return rollout.advance(self._stream)

    def tag(self, model: ModelName, *tags: str) -> catalogue.VersionInfo:
        return catalogue.annotate(self._stream, model, add_tags=tags)

    def untag(self, model: ModelName, *tags: str) -> catalogue.VersionInfo:
        return catalogue.annotate(self._stream, model, remove_tags=tags)

    def note(self, model: ModelName, text: str) -> catalogue.VersionInfo:
        return catalogue.annotate(self._stream, model, note=text)

    # Last in its class, where its name hides the builtin from no annotation.
    def list(
        self,
        *,
        period: str | None = None,
        arm: str | None = None,
        decision: Decision | None = None,
        tag: str | Sequence[str] = (),
        metric: str | Sequence[str] = (),
        quality: bool = False,
    ) -> list[catalogue.VersionSummary]:
        tags, metrics = ([each] if isinstance(each, str) else each for each in (tag, metric))
        where = catalogue.Filter(period, arm, decision, tags, metrics)
        return catalogue.list_versions(self._stream, where, with_quality=quality)


@dataclass(frozen=True)
class Overrides:
    """Each call is the `driftgate override` command of its name."""

    _stream: Stream

    def add(
        self, sample_id: str, name: str, reason: str, *, expires: overrides.Expiry = None
    ) -> overrides.OverrideInfo:
        return overrides.add_override(self._stream, sample_id, name, reason, expires)

    def remove(self, sample_id: str, reason: str | None = None) -> None:
        overrides.remove_override(self._stream, sample_id, reason)

    def list(self) -> list[overrides.OverrideInfo]:
        return overrides.list_overrides(self._stream)


@dataclass(frozen=True)
class Quarantine:
    """Each call is the `driftgate quarantine` command of its name."""

    _stream: Stream

    def add(self, period: str, reason: str | None = None) -> quarantine.QuarantinedPeriod:
        return quarantine.quarantine(self._stream, period, reason)

    def release(self, period: str, reason: str | None = None) -> None:
        quarantine.release(self._stream, period, reason)

    def list(self) -> list[quarantine.QuarantinedPeriod]:
        return quarantine.list_quarantined(self._stream)


def _source(table: Table) -> "Path | pd.DataFrame | pa.Table | list[dict[str, Any]]":
    return Path(table) if isinstance(table, str | os.PathLike) else table
