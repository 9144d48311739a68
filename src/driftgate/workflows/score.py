"""Scores a table with a stored version. Stores nothing. Importing this loads no library for tables."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from driftgate.client.scorer import Scorer, Verdicts
from driftgate.records import STABLE
from driftgate.store import overrides, streams, versions
from driftgate.tables.choices import Choices
from driftgate.workflows.home import Stream
from driftgate.workflows.models import load_bundle
from driftgate.workflows.registry import ModelName, resolve

if TYPE_CHECKING:
    import pandas as pd

    from driftgate.tables.source import Source

CELLS_PER_PART = 500_000


@dataclass(frozen=True)
class Scored:
    rows: int
    version: int
    predictions: dict[str, int]
    output: Path


def load_scorer(stream: Stream, model: ModelName = STABLE) -> Scorer:
    with stream.read() as tx:
        version = versions.get(tx, resolve(tx, model))
        return Scorer(load_bundle(tx, version), version.number, overrides.all_overrides(tx))


def score(
    stream: Stream, source: "Source", output: Path, model: ModelName = STABLE, choices: Choices | None = None
) -> Scored:
    from driftgate.tables.writing import table_output, write_table

    scorer, counts = load_scorer(stream, model), Counter[str]()

    def batches() -> Iterator[dict[str, Any]]:
        for verdicts in in_small_parts(_verdicts(stream, scorer, source, choices or Choices())):
            counts.update(verdicts.predictions)
            yield verdicts.columns()

    write_table(table_output(output, "scores"), batches())
    return Scored(counts.total(), scorer.version, dict(counts.most_common()), output)


def score_frame(stream: Stream, frame: "pd.DataFrame", model: ModelName) -> "pd.DataFrame":
    import pandas as pd

    chunks = _verdicts(stream, load_scorer(stream, model), frame, Choices())
    return pd.concat([pd.DataFrame(verdicts.columns()) for verdicts in chunks]).set_axis(frame.index)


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


def _verdicts(stream: Stream, scorer: Scorer, source: "Source", given: Choices) -> Iterator[Verdicts]:
    from driftgate.workflows.ingest import choices_of

    with stream.read() as tx:
        choices = choices_of(streams.profile(tx), given)
    return scorer.score_table(source, choices, stream.now())
