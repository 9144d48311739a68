"""Scores new rows, and stores that before anything is trained on them."""

import logging
from dataclasses import replace

import numpy as np

from driftgate.bundle import Bundle
from driftgate.errors import VerificationError
from driftgate.records import FROZEN, SERVED, STABLE
from driftgate.store import blocks, features, history, predictions, reports, samples, versions
from driftgate.workflows.home import Snapshot, Stream
from driftgate.workflows.snapshot.models import StreamModel, for_stream, load_model
from driftgate.workflows.snapshot.periods import begun_periods

log = logging.getLogger(__name__)


def record_predictions(stream: Stream) -> None:
    """Models and blocks come from one snapshot, in which no cycle has taken those blocks.

    So whatever runs beside this, no stored prediction is by a model that learned from the row.
    """
    with stream.read() as tx:
        live, periods = history.head(tx, STABLE), begun_periods(tx)
        unscored = [block for block in blocks.unscored(tx) if block.period in periods]
        if live is None or not unscored:
            return
        served = load_model(tx, live)
        others = _other_models(tx, live)
        models = filter(None, [served, *others.values()])
        view = tx.profile.with_vocabulary(
            name for each in models for name in each.predictor.manifest.vocabulary
        )
        served = replace(served, profile=view)
        others = {name: model and replace(model, profile=view) for name, model in others.items()}
        for block in unscored:
            scored = _score(tx.seeing(view), block, live, served, others)
            with stream.write() as writer:
                predictions.add(writer, block.id, scored)
                reports.mark_stale(writer, [block.period])


def _score(
    tx: Snapshot,
    block: blocks.Block,
    live: int,
    served: StreamModel,
    others: dict[str, StreamModel | None],
) -> predictions.BlockPredictions:
    # Repeats may differ in a rare string, which a model may yet know.
    digests = range(block.rows) if tx.profile.string_columns else samples.digests(tx, block.id)
    _, distinct, copy_of = np.unique(digests, return_index=True, return_inverse=True)
    values = features.read(tx, block.first_key + distinct)
    scores = served.predict(values)
    verdicts = {
        name: (model.predict(values) if model else scores).predictions[copy_of]
        for name, model in others.items()
    }
    verdicts[SERVED] = scores.predictions[copy_of]
    return predictions.BlockPredictions(
        live, verdicts, scores.probabilities[copy_of], scores.unfamiliarity[copy_of]
    )


def _other_models(tx: Snapshot, live: int) -> dict[str, StreamModel | None]:
    """The frozen model and the last cycle's arms. None stands for one that is the live version itself."""
    first, newest = history.first(tx, STABLE) or live, versions.get(tx, versions.newest_number(tx))
    models: dict[str, StreamModel | None] = {}
    try:
        for arm, packed in versions.last_arms(tx).items():
            is_live = (newest.number, newest.arm) == (live, arm)
            models[arm] = None if is_live else for_stream(Bundle.unpack(packed), tx.profile)
        models[FROZEN] = None if first == live else load_model(tx, first)
    except VerificationError as error:
        log.warning("A model that is kept only for comparison is damaged, and is left out: %s", error)
    return models
