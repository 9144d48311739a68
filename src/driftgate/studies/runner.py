"""Runs a study's trials on all cores, and keeps each result so that an interrupted study resumes."""

import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import TypeVar

import joblib
import numpy as np
from threadpoolctl import threadpool_limits

from driftgate.errors import InputError
from driftgate.records import Floats

Key = TypeVar("Key")
Trial = Callable[[], Floats]
"""A `functools.partial` of a module's function. Its arguments decide its result, and name its file."""


@dataclass(frozen=True)
class Runner:
    output: Path
    workers: int | None = None
    """By default, one for each core."""
    progress: Callable[[int, int], None] = lambda done, total: None

    def folder(self) -> Path:
        folder = self.output.resolve() / "trials"
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(
                f"{self.output} cannot hold a study ({error.strerror}). Check --output."
            ) from None
        return folder

    def run(self, trials: Mapping[Key, Trial]) -> dict[Key, Floats]:
        folder, release = self.folder(), version("driftgate")
        paths = {key: folder / f"{joblib.hash((release, trial))}.npy" for key, trial in trials.items()}
        waiting = {path: trials[key] for key, path in paths.items() if not path.exists()}
        total = len(set(paths.values()))
        self.progress(total - len(waiting), total)
        workers = max(1, min(self.workers or joblib.cpu_count(), len(waiting)))
        pool = joblib.Parallel(workers, return_as="generator_unordered", batch_size=1, mmap_mode="c")
        finished = pool(joblib.delayed(_keep)(trial, path) for path, trial in waiting.items())
        for done, _ in enumerate(finished, total - len(waiting) + 1):
            self.progress(done, total)
        return {key: np.load(path, allow_pickle=False) for key, path in paths.items()}


def _keep(trial: Trial, path: Path) -> None:
    # On one thread the order of the sums, and so the result, does not depend on the number of workers.
    with threadpool_limits(1):
        result = trial()
    partial = path.with_suffix(f".{secrets.token_hex(8)}.partial")
    with partial.open("wb") as file:
        np.save(file, result, allow_pickle=False)
    partial.replace(path)
