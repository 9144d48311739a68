"""Where independent tasks run: in this process, on this machine's cores, or on a Dask cluster's workers."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

from driftgate.distributions import install_extra
from driftgate.errors import DriftgateError, InputError

Result = TypeVar("Result")
Device = Literal["auto", "cpu", "cuda"]
CONNECT_SECONDS = 10


class ClusterError(DriftgateError):
    """The Dask scheduler is out of reach, or has lost a task for good."""


@dataclass(frozen=True)
class Workers:
    """A task takes no arguments and touches no file or database, so it can run anywhere, and twice."""

    scheduler: str | None = None
    processes: int = 1
    """Used where there is no scheduler."""
    device: Device = "auto"
    """Where a task that trains puts its tensors, on the machine that runs it."""

    def run(self, tasks: Sequence[Callable[[], Result]]) -> list[Result]:
        results = dict(self.as_they_end(tasks))
        return [results[place] for place in range(len(tasks))]

    def as_they_end(self, tasks: Sequence[Callable[[], Result]]) -> Iterator[tuple[int, Result]]:
        """Each result with the place of its task."""
        if self.scheduler:
            yield from _on_cluster(self.scheduler, tasks)
        else:
            import joblib

            processes = max(1, min(self.processes, len(tasks)))
            pool = joblib.Parallel(processes, return_as="generator_unordered", batch_size=1, mmap_mode="c")
            yield from pool(joblib.delayed(_numbered)(place, task) for place, task in enumerate(tasks))


def _numbered(place: int, task: Callable[[], Result]) -> tuple[int, Result]:
    return place, task()


def _on_cluster(scheduler: str, tasks: Sequence[Callable[[], Result]]) -> Iterator[tuple[int, Result]]:
    try:
        from distributed import Client, KilledWorker, as_completed
    except ImportError:
        raise InputError(f"`dask_scheduler` is set, but Dask is missing. {install_extra('dask')}") from None
    try:
        with (
            warnings.catch_warnings(),
            Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False) as client,
        ):
            # Rows travel inside their task. Scattered ahead, as Dask advises, they would die with their worker.
            warnings.filterwarnings("ignore", "Sending large graph")
            client.wait_for_workers(1, timeout=CONNECT_SECONDS)
            futures = [client.submit(_numbered, place, task, pure=False) for place, task in enumerate(tasks)]
            for future in as_completed(futures, loop=client.loop):
                yield future.result()
    except (OSError, KilledWorker) as error:
        raise ClusterError(
            f"The Dask cluster at {scheduler} failed ({error}). Check it and its workers, or unset `dask_scheduler`."
        ) from error
