"""Writes verdicts as a table, for `score` with a home or with a pulled folder."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from driftgate.client.scorer import Verdicts
from driftgate.distributions import naming_missing_extras

CELLS_PER_PART = 500_000


@dataclass(frozen=True)
class Scored:
    rows: int
    version: int
    predictions: dict[str, int]
    output: Path


def write_scores(chunks: Iterable[Verdicts], version: int, output: Path) -> Scored:
    with naming_missing_extras():
        from driftgate.tables.writing import table_output, write_table

    counts = Counter[str]()

    def batches() -> Iterator[dict[str, Any]]:
        for verdicts in in_small_parts(chunks):
            counts.update(verdicts.predictions)
            yield verdicts.columns()

    write_table(table_output(output, "scores"), batches())
    return Scored(counts.total(), version, dict(counts.most_common()), output)


def in_small_parts(chunks: Iterable[Verdicts]) -> Iterator[Verdicts]:
    """With many classes, a chunk's probabilities would fill gigabytes as Python's numbers."""
    for verdicts in chunks:
        step = CELLS_PER_PART // (len(verdicts.classes) + 5)
        if len(verdicts.ids) <= step:
            yield verdicts
            continue
        by_row = ("ids", "predictions", "probabilities", "unfamiliar", "overridden")
        for start in range(0, len(verdicts.ids), step):
            yield replace(
                verdicts, **{name: getattr(verdicts, name)[start : start + step] for name in by_row}
            )
