"""Turns rows into verdicts with one version and its overrides, for `score`, the API and the client alike."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import TYPE_CHECKING, Any

import numpy as np

from driftgate.bundle import Bundle, Predictor
from driftgate.distributions import naming_missing_extras
from driftgate.errors import InputError
from driftgate.records import Floats, Mask, Matrix, Override, id_key
from driftgate.tables.choices import Choices
from driftgate.tables.names import hash_columns

if TYPE_CHECKING:
    import pandas as pd

    from driftgate.tables.samples import Chunk, SampleTable
    from driftgate.tables.source import Source

LARGEST = np.finfo(np.float32).max


@dataclass(frozen=True)
class Verdicts:
    ids: Sequence[str]
    predictions: list[str]
    classes: tuple[str, ...]
    probabilities: Matrix
    """[rows, classes]; the model's own, also where an override changed the prediction"""
    version: int
    unfamiliar: Mask
    """[rows]"""
    overridden: Mask
    """[rows]"""

    def columns(self) -> dict[str, list[Any]]:
        """Plain lists, ready for JSON or a data frame."""
        probabilities = zip(self.classes, self.probabilities.T.tolist(), strict=True)
        return {
            "id": list(self.ids),
            "prediction": self.predictions,
            **{f"p_{name}": column for name, column in probabilities},
            "version": [self.version] * len(self.predictions),
            "unfamiliar": self.unfamiliar.tolist(),
            "overridden": self.overridden.tolist(),
        }


class Scorer:
    """Safe to share between threads."""

    def __init__(self, bundle: Bundle, version: int, overrides: Sequence[Override] = ()) -> None:
        self.manifest = bundle.manifest
        self.version = version
        self._predictor = Predictor(bundle)
        self._overrides = {id_key(override.sample_id): override for override in overrides}

    def override_for(self, sample_id: str, now: datetime) -> Override | None:
        override = self._overrides.get(id_key(sample_id))
        return override if override and (override.expires_at is None or now < override.expires_at) else None

    def score(
        self,
        features: Floats,
        ids: Sequence[str] | None,
        now: datetime,
        first_row: int = 1,
        hashes: Sequence[Sequence[str | None]] = (),
    ) -> Verdicts:
        """features: [rows, features], raw, in the manifest's order, with NaN for a missing value.

        Rows without ids are numbered from `first_row`. A number is no sample id, so no override binds it.
        `hashes` are columns of other digests by which an override may name a row.
        """
        self._check(features, ids, first_row)
        scores = self._predictor.predict(features)
        classes = self.manifest.classes
        predictions = [classes[index] for index in scores.predictions.tolist()]
        overridden = np.zeros(len(predictions), bool)
        for column in (*reversed(hashes), ids or ()) if self._overrides else ():
            for row, key in enumerate(column):
                if key and (override := self.override_for(key, now)):
                    predictions[row], overridden[row] = override.name, True
        if ids is None:
            ids = [str(number) for number in range(first_row, first_row + len(predictions))]
        unfamiliar = scores.unfamiliarity > 1
        return Verdicts(ids, predictions, classes, scores.probabilities, self.version, unfamiliar, overridden)

    def score_table(
        self, source: "Source", choices: Choices, now: datetime, *, needs_ids: bool = False
    ) -> Iterator[Verdicts]:
        """Matches features by name, and yields a chunk at a time: at least one, even for no rows."""
        with naming_missing_extras():
            table, chunk = self.open_table(source, choices), None
            if needs_ids:
                table.require(Choices(id_column=choices.id_column))
            for chunk in table.chunks():
                yield self.score_chunk(table, chunk, now)
        if chunk is None:
            yield self.score(np.empty((0, len(self.manifest.features)), np.float32), None, now)

    def open_table(
        self, source: "Source", choices: Choices, *, name: str | None = None, with_labels: bool = False
    ) -> "SampleTable":
        # Imported here, since a process that only pulls or scores arrays can do without pyarrow and pandas.
        from driftgate.tables.samples import read_samples

        table = read_samples(
            source,
            choices,
            self.manifest.numbers,
            known_strings=self.manifest.string_columns,
            name=name,
            skip_extra=True,
            with_labels=with_labels,
            absent_is_zero=self.manifest.absent_is_zero,
        )
        return replace(table, vocabulary_size=self.manifest.vocabulary_size)

    def score_chunk(self, table: "SampleTable", chunk: "Chunk", now: datetime) -> Verdicts:
        if self.manifest.extractor and (others := set(chunk.extractors) - {self.manifest.extractor}):
            raise InputError(
                f"{table.name} has features from {min(others)}, and version {self.version} learned from "
                f"those of {self.manifest.extractor}. Extract the files again with that one."
            )
        hashes = [chunk.metadata[name] for name in hash_columns(table.layout.metadata)]
        vocabulary = self.manifest.vocabulary
        values = chunk.strings.matrix(chunk.values, vocabulary) if vocabulary else chunk.values
        return self.score(values, chunk.ids, now, chunk.first_row + 1, hashes)

    def score_frame(self, frame: "pd.DataFrame | list[dict[str, Any]]", now: datetime) -> "pd.DataFrame":
        """The columns of `Verdicts`, on the frame's index. It also takes records, as `json.loads` gives them."""
        with naming_missing_extras():
            import pandas as pd

        parts = [pd.DataFrame(verdicts.columns()) for verdicts in self.score_table(frame, Choices(), now)]
        return pd.concat(parts).set_axis(range(len(frame)) if isinstance(frame, list) else frame.index)

    def _check(self, features: Floats, ids: Sequence[str] | None, first_row: int) -> None:
        width = len(self.manifest.features)
        if features.ndim != 2 or features.shape[1] != width:
            raise InputError(
                f"Version {self.version} takes a matrix of shape [rows, {width}], not {list(features.shape)}."
            )
        if ids is not None and len(ids) != len(features):
            raise InputError(
                f"There are {len(ids)} ids for {len(features)} rows. Give one id a row, or none."
            )
        if (np.abs(features) > LARGEST).any():
            row, column = np.argwhere(np.abs(features) > LARGEST)[0]
            raise InputError(
                f"Row {first_row + row}, feature {self.manifest.features[column]!r}: "
                f"{features[row, column]} is too large for a 32-bit float. Use NaN for a missing value."
            )
