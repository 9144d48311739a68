"""Scores with a stored version, for commands and the server. Importing this loads no library for tables."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from driftgate.client.score_file import Scored, write_scores
from driftgate.client.scorer import Scorer, Verdicts
from driftgate.records import STABLE, Override
from driftgate.store import overrides, versions
from driftgate.tables.choices import Choices
from driftgate.workflows.home import Stream
from driftgate.workflows.registry.catalogue import ModelName, resolve
from driftgate.workflows.snapshot.models import load_bundle

if TYPE_CHECKING:
    import pandas as pd

    from driftgate.client.scan import Scanner
    from driftgate.tables.source import Source


def load_scorer(stream: Stream, model: ModelName = STABLE) -> Scorer:
    with stream.read() as tx:
        version = versions.get(tx, resolve(tx, model))
        return Scorer(load_bundle(tx, version), version.number, overrides.all_overrides(tx))


def score(
    stream: Stream, source: "Source", output: Path, model: ModelName = STABLE, choices: Choices | None = None
) -> Scored:
    scorer = load_scorer(stream, model)
    return write_scores(_verdicts(stream, scorer, source, choices or Choices()), scorer.version, output)


def score_frame(stream: Stream, frame: "pd.DataFrame", model: ModelName) -> "pd.DataFrame":
    import pandas as pd

    chunks = _verdicts(stream, load_scorer(stream, model), frame, Choices())
    return pd.concat([pd.DataFrame(verdicts.columns()) for verdicts in chunks]).set_axis(frame.index)


def _verdicts(stream: Stream, scorer: Scorer, source: "Source", given: Choices) -> Iterator[Verdicts]:
    from driftgate.workflows.intake.ingest import choices_of

    with stream.read() as tx:
        choices = choices_of(tx.profile, given)
    return scorer.score_table(source, choices, stream.now(), needs_ids=bool(given.id_column))


def load_scanner(stream: Stream, model: ModelName) -> "Scanner":
    """With the stream's overrides and rules."""
    from driftgate.client.scan import Scanner
    from driftgate.workflows.release.rules import list_rules

    return Scanner(load_scorer(stream, model), list_rules(stream))


@dataclass(frozen=True)
class Served:
    scorer: Scorer
    overrides: tuple[Override, ...]
    bundle_sha256: str
    places: dict[str, int]
    """Each feature's column in the model's input."""
    choices: Choices


def serve(stream: Stream, model: ModelName, before: Served | None) -> Served:
    """Keeps the scorer of `before` if it is still the right one."""
    with stream.read() as tx:
        version, in_force = versions.get(tx, resolve(tx, model)), overrides.all_overrides(tx)
        choices = Choices.model_validate(tx.profile.choices)
        wanted = version.number, version.bundle, in_force
        if before and (before.scorer.version, before.bundle_sha256, before.overrides) == wanted:
            return replace(before, choices=choices)
        bundle = load_bundle(tx, version)
    places = {name: place for place, name in enumerate(bundle.manifest.features)}
    return Served(Scorer(bundle, version.number, in_force), in_force, version.bundle, places, choices)
