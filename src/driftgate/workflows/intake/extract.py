"""Writes a table of features from files, which `ingest` takes."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from driftgate.binaries.columns import EXTRACTOR, EXTRACTORS, FEATURES
from driftgate.binaries.inspection import Inspection, inspect
from driftgate.binaries.limits import Limits
from driftgate.binaries.walking import shown
from driftgate.errors import InputError
from driftgate.phrases import listed, quoted
from driftgate.records import id_key
from driftgate.tables.choices import Choices
from driftgate.tables.labels import read_labels
from driftgate.tables.writing import table_output, write_table
from driftgate.workflows.home import Stream

BATCH = 2000


@dataclass(frozen=True)
class ExtractOptions:
    label: str | None = None
    """For every file that `labels` does not name."""
    labels: Path | None = None
    """A table of `id` and `label`. An id is a file's SHA-256, path or name."""
    seen_at: datetime | None = None
    limits: Limits = field(default_factory=Limits)
    jobs: int | None = None
    choices: Choices = field(default_factory=Choices)
    """How to read `labels`."""
    extractor: str = EXTRACTOR


@dataclass(frozen=True)
class Problem:
    path: str
    reason: str


@dataclass
class Extraction:
    files: int = 0
    read: int = 0
    labeled: int = 0
    unmatched_labels: int = 0
    problems: list[Problem] = field(default_factory=list)
    extractor: str = EXTRACTOR


def choose_extractor(stream: Stream | None, chosen: str | None) -> str:
    """Unless one is chosen, that of the stream's samples, so that new rows match them."""
    if chosen and chosen not in EXTRACTORS:
        raise InputError(
            f"There is no extractor {quoted(chosen)}. Give --extractor one of {listed(EXTRACTORS)}."
        )
    if chosen or stream is None:
        return chosen or EXTRACTOR
    with stream.read() as tx:
        return next((name for name in EXTRACTORS if name == tx.profile.extractor), EXTRACTOR)


def extract(paths: Sequence[Path], output: Path, options: ExtractOptions) -> Extraction:
    for path in paths:
        if not os.path.lexists(path):
            raise InputError(f"There is no file or folder {path}. Check the path.")
    table, rows = table_output(output, "features"), _Rows(options)
    # The table may be written into a folder that is being read.
    found = (
        each
        for each in inspect(paths, options.limits, jobs=options.jobs, extractor=options.extractor)
        if not _is_own(each.path, output)
    )
    write_table(table, rows.batches(found))
    return rows.summary


def _is_own(path: Path, output: Path) -> bool:
    is_table = path.name == output.name or (path.name.startswith(".") and path.suffix == ".partial")
    return is_table and path.parent.resolve() == output.parent.resolve()


class _Rows:
    def __init__(self, options: ExtractOptions) -> None:
        self.options, self.summary = options, Extraction(extractor=options.extractor)
        self.listed: dict[str, str] = {}
        for label in (
            read_labels(options.labels, _keeping_all(options.choices), typed=options.choices)
            if options.labels
            else ()
        ):
            if label.name and self.listed.setdefault(_key(label.sample_id), label.name) != label.name:
                raise InputError(f"{options.labels} gives {label.sample_id!r} two labels. Keep one.")
        self.unmatched = set(self.listed)

    def batches(self, found: Iterator[Inspection]) -> Iterator[dict[str, Any]]:
        while batch := list(islice(found, BATCH)):
            yield self._columns(batch)
        if not self.summary.files:
            raise InputError("There are no files in those folders. Check the paths.")
        self.summary.unmatched_labels = len(self.unmatched)

    def _columns(self, batch: list[Inspection]) -> dict[str, Any]:
        values = np.full((len(batch), len(FEATURES)), np.nan, np.float32, order="F")
        for row, each in enumerate(batch):
            if each.features is not None:
                values[row] = each.features
        labels = [self._label(each) for each in batch]
        self.summary.files += len(batch)
        self.summary.read += sum(each.features is not None for each in batch)
        self.summary.labeled += sum(label is not None for label in labels)
        self.summary.problems += [Problem(shown(each.path), each.problem) for each in batch if each.problem]
        seen_at = self.options.seen_at
        return {
            "id": [_id(each) for each in batch],
            **({"seen_at": [seen_at.isoformat()] * len(batch)} if seen_at else {}),
            "label": labels,
            "path": [shown(each.path) for each in batch],
            # Never empty: an empty column would be taken for a feature.
            "status": [each.problem or "ok" for each in batch],
            "extractor": [self.options.extractor] * len(batch),
            **dict(zip(FEATURES, values.T, strict=True)),
        }

    def _label(self, found: Inspection) -> str | None:
        keys = [_key(name) for name in (found.sha256 or "", shown(found.path), shown(Path(found.path.name)))]
        self.unmatched.difference_update(keys)
        label = next((self.listed[key] for key in keys if key in self.listed), self.options.label)
        is_unlabeled = label is None or self.options.choices.means_unlabeled(label)
        return None if is_unlabeled or found.features is None else label


def _keeping_all(choices: Choices) -> Choices:
    """A file that is listed as `unknown` has been named, and must not get the label of all the others."""
    kept = (*choices.keep_class, *choices.unlabeled)
    return choices.model_copy(
        update={"unlabeled": (), "keep_class": kept, "minus_one": choices.minus_one and "class"}
    )


def _key(name: str) -> str:
    """One spelling for a path, and one for a digest."""
    return os.path.abspath(name) if os.sep in name else id_key(name)  # noqa: PTH100


def _id(found: Inspection) -> str:
    """A file that was not read leaves its SHA-256 free for a later run with wider limits."""
    if found.sha256 and found.features is not None:
        return found.sha256
    return f"unread-{hashlib.sha256(os.fsencode(found.path)).hexdigest()[:16]}"
