"""A historical table, sorted into periods on disk so that its order and size do not matter."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from driftgate.errors import InputError
from driftgate.periods import Calendar
from driftgate.store import codec, strings
from driftgate.string_sets import StringSets
from driftgate.tables.choices import Choices
from driftgate.tables.samples import Chunk, read_samples
from driftgate.tables.source import Source, reading, source_name
from driftgate.workflows.intake.sample_writer import periods_of


@dataclass
class ArchivedPeriod:
    ids: list[str] = field(default_factory=list)
    labels: list[str | None] = field(default_factory=list)
    families: list[str | None] = field(default_factory=list)
    incumbent: list[str | None] = field(default_factory=list)
    times: list[np.ndarray] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)


class Archive:
    def __init__(
        self, source: Source, choices: Choices, calendar: Calendar, last: int | None, folder: Path
    ) -> None:
        table = read_samples(source, choices)
        table.require(choices)
        self.layout = layout = table.layout
        for column, flag in ((layout.time_column, "--time-column"), (layout.label_column, "--label-column")):
            if column is None:
                raise InputError(
                    f"{source_name(source)}: A replay needs times and labels. Name the column with {flag}."
                )
        self.choices = Choices(
            id_column=layout.id_column or "id",
            time_column=layout.time_column,
            label_column=layout.label_column,
            incumbent_column=layout.incumbent_column,
            tokens=tuple(name for name, each in layout.string_columns.items() if each.kind == "tokens"),
            category=tuple(name for name, each in layout.string_columns.items() if each.kind == "category"),
            **choices.of_labels.model_dump(exclude_defaults=True),
        )
        found: defaultdict[int, ArchivedPeriod] = defaultdict(ArchivedPeriod)
        characters, cells = 0, Counter[int]()
        for chunk in table.chunks():
            assert chunk.seen_at is not None
            periods = periods_of(chunk.seen_at.astype(np.int64), calendar)
            for period in np.unique(periods).tolist():
                if last is None or period <= last:
                    file = folder / f"{period}-{chunk.first_row}"
                    _append(
                        found[period],
                        chunk,
                        np.flatnonzero(periods == period).tolist(),
                        file,
                        layout.family_column,
                    )
                    cells[period] += int(
                        (len(layout.features) + chunk.strings.sizes[periods == period]).sum()
                    )
            said = (*(chunk.labels or ()), *chunk.metadata.get(layout.family_column or "", ()))
            characters += sum(map(len, {*(chunk.ids or ()), *filter(None, said)}))
            sizes = [len(each.ids) for each in found.values()]
            with reading(table.name):
                table.allowance.check_held(sum(sizes), max(cells.values(), default=0), characters)
        self.periods = dict(sorted(found.items()))

    def frame(self, period: int) -> pd.DataFrame:
        """The period's rows with a blank label column: labels reach a replay only by being revealed."""
        rows, names = self.periods[period], self.choices
        values = np.concatenate([codec.unpack_matrix(file.read_bytes()) for file in rows.files])
        features = pd.DataFrame(
            values.astype(np.result_type(values, np.float32)), columns=self.layout.features, copy=False
        )
        others = {
            names.id_column: rows.ids,
            names.time_column: np.concatenate(rows.times),
            names.label_column: None,
        }
        if names.incumbent_column:
            others[names.incumbent_column] = rows.incumbent
        if self.layout.string_columns:
            found = StringSets.joined(
                [strings.unpack(file.with_suffix(".strings").read_bytes()) for file in rows.files]
            )
            others |= {name: _as_lists(found, name) for name in self.layout.string_columns}
        return pd.concat([pd.DataFrame(others), features], axis=1)


def _as_lists(found: StringSets, column: str) -> pd.Series:
    is_own = found.are_of(column)[found.codes]
    starts = np.append(0, np.cumsum(is_own))[found.starts]
    values = pc.utf8_slice_codeunits(found.names, len(column) + 1).take(found.codes[is_own])
    return pd.Series(pd.arrays.ArrowExtensionArray(pa.LargeListArray.from_arrays(starts, values)))


def _append(
    period: ArchivedPeriod, chunk: Chunk, rows: list[int], file: Path, family_column: str | None
) -> None:
    assert chunk.seen_at is not None
    period.ids += [chunk.ids[row] if chunk.ids else str(chunk.first_row + row + 1) for row in rows]
    period.labels += [chunk.labels[row] if chunk.labels else None for row in rows]
    period.families += [chunk.metadata[family_column][row] for row in rows] if family_column else []
    period.incumbent += [chunk.incumbent[row] for row in rows] if chunk.incumbent else []
    period.times.append(chunk.seen_at[rows])
    period.files.append(file)
    file.write_bytes(codec.pack_matrix(chunk.values[rows]))
    file.with_suffix(".strings").write_bytes(strings.pack(chunk.strings[np.array(rows)]))
