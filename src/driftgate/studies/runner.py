"""Runs a study's trials side by side, and keeps each result so that an interrupted study resumes."""

import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import TypeVar

import joblib
import numpy as np
from threadpoolctl import threadpool_limits

from driftgate.errors import InputError
from driftgate.learning.network.device import on_device
from driftgate.records import Floats
from driftgate.workers import Device, Workers

Key = TypeVar("Key")
Trial = Callable[[], Floats]
"""A `functools.partial` of a module's function. Its arguments decide its result, and name its file."""


@dataclass(frozen=True)
class Runner:
    output: Path
    workers: Workers = field(default_factory=Workers)
    progress: Callable[[int, int], None] = lambda done, total: None

    def run(self, trials: Mapping[Key, Trial]) -> dict[Key, Floats]:
        folder, release = self.output / "trials", version("driftgate")
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(
                f"{self.output} cannot hold a study ({error.strerror}). Check --output."
            ) from None
        paths = {key: folder / f"{joblib.hash((release, trial))}.npy" for key, trial in trials.items()}
        distinct = {path: trials[key] for key, path in paths.items()}
        waiting = [path for path in distinct if not path.exists()]
        kept = len(distinct) - len(waiting)
        self.progress(kept, len(distinct))
        tasks = [partial(_on_one_thread, distinct[path], self.workers.device) for path in waiting]
        finished = self.workers.as_they_end(tasks)
        for done, (place, result) in enumerate(finished, kept + 1):
            _keep(result, waiting[place])
            self.progress(done, len(distinct))
        return {key: np.load(path, allow_pickle=False) for key, path in paths.items()}


def _on_one_thread(trial: Trial, device: Device) -> Floats:
    """So that the order of the sums, and with it the result, does not depend on the number of workers."""
    with threadpool_limits(1):
        return on_device(device, trial)


def _keep(result: Floats, path: Path) -> None:
    unfinished = path.with_suffix(f".{secrets.token_hex(8)}.partial")
    with unfinished.open("wb") as file:
        np.save(file, result, allow_pickle=False)
    unfinished.replace(path)
