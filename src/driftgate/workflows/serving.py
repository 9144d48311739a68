"""What a server asks of a stream. Loads no library for tables, so that the serving process stays small."""

from dataclasses import dataclass, replace
from datetime import datetime

from driftgate.client.scorer import Scorer
from driftgate.records import Override
from driftgate.store import jobs, overrides, streams, versions
from driftgate.tables.choices import Choices
from driftgate.workflows.home import Stream
from driftgate.workflows.leases import is_held
from driftgate.workflows.models import load_bundle
from driftgate.workflows.registry import ModelName, resolve
from driftgate.workflows.status import stopped_version


@dataclass(frozen=True)
class Served:
    scorer: Scorer
    overrides: tuple[Override, ...]
    bundle_sha256: str
    places: dict[str, int]
    """Each feature's column in the model's input."""
    choices: Choices


@dataclass(frozen=True)
class CycleState:
    requested_at: datetime | None
    """Set until the daemon has served the request."""
    running: bool
    started_at: datetime | None
    succeeded_at: datetime | None
    error: str | None
    newest_version: int | None


def serve(stream: Stream, model: ModelName, before: Served | None) -> Served:
    """Keeps the scorer of `before` if it is still the right one."""
    with stream.read() as tx:
        version, in_force = versions.get(tx, resolve(tx, model)), overrides.all_overrides(tx)
        choices = Choices.model_validate(streams.profile(tx).choices)
        wanted = version.number, version.bundle, in_force
        if before and (before.scorer.version, before.bundle_sha256, before.overrides) == wanted:
            return replace(before, choices=choices)
        bundle = load_bundle(tx, version)
    places = {name: place for place, name in enumerate(bundle.manifest.features)}
    return Served(Scorer(bundle, version.number, in_force), in_force, version.bundle, places, choices)


def request_cycle(stream: Stream) -> None:
    with stream.write() as tx:
        jobs.change(tx, jobs.CYCLE, requested_at=stream.now(), retry_at=None)


def cycle_state(stream: Stream) -> CycleState:
    with stream.read() as tx:
        job, newest = jobs.get(tx, jobs.CYCLE), versions.newest_number(tx)
    return CycleState(
        job.requested_at, is_held(job), job.started_at, job.succeeded_at, job.error, newest or None
    )


def waiting_version(stream: Stream) -> int | None:
    """The newest version, if it is held and nobody has promoted it since."""
    with stream.read() as tx:
        stopped = stopped_version(tx)
    return stopped.number if stopped and stopped.decision == "held" else None
