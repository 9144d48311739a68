"""Scores new rows before anything is trained on them, and brings the reports up to date."""

import logging

import numpy as np

from driftgate.bundle import Bundle
from driftgate.errors import VerificationError
from driftgate.records import FROZEN, SERVED, STABLE
from driftgate.store import blocks, features, history, predictions, reports, samples, streams, versions
from driftgate.store.database import Transaction
from driftgate.store.jobs import REPORT
from driftgate.workflows.home import Stream
from driftgate.workflows.leases import lease
from driftgate.workflows.models import StreamModel, for_stream, load_model
from driftgate.workflows.present import begun_periods
from driftgate.workflows.screening import screen

WAIT_SECONDS = 3600
log = logging.getLogger(__name__)


def observe(stream: Stream, *, must_report: bool = True) -> None:
    """Without `must_report`, a report that fails is logged and left for later."""
    with lease(stream, REPORT, WAIT_SECONDS) as held:
        screen(stream)
        record_predictions(stream)
        with stream.read() as tx:
            marks = reports.stale(tx)
            periods = set(marks.values()) & begun_periods(stream, tx).keys()
        if periods:
            from driftgate.workflows.reporting import write_reports  # loads river, which takes seconds

            try:
                write_reports(stream, sorted(periods))
            except Exception:
                if must_report:
                    raise
                log.exception(
                    "A report of %s could not be written. The cycle goes on without it.", stream.name
                )
                return
        with held.write() as tx:
            reports.clear_stale(tx, list(marks))


def record_predictions(stream: Stream) -> None:
    """Models and blocks come from one snapshot, in which no cycle has taken those blocks.

    So whatever runs beside this, no stored prediction is by a model that learned from the row.
    """
    with stream.read() as tx:
        live, periods = history.head(tx, STABLE), begun_periods(stream, tx)
        unscored = [block for block in blocks.unscored(tx) if block.period in periods]
        if live is None or not unscored:
            return
        profile = streams.profile(tx)
        served = load_model(tx, live, profile)
        others = _other_models(tx, live, profile)
        for block in unscored:
            scored = _score(tx, profile, block, live, served, others)
            with stream.write() as writer:
                predictions.add(writer, block.id, scored)
                reports.mark_stale(writer, [block.period])


def _score(
    tx: Transaction,
    profile: streams.Profile,
    block: blocks.Block,
    live: int,
    served: StreamModel,
    others: dict[str, StreamModel | None],
) -> predictions.BlockPredictions:
    _, distinct, copy_of = np.unique(samples.digests(tx, block.id), return_index=True, return_inverse=True)
    values = features.read(tx, profile, block.first_key + distinct)
    scores = served.predict(values)
    verdicts = {
        name: (model.predict(values) if model else scores).predictions[copy_of]
        for name, model in others.items()
    }
    verdicts[SERVED] = scores.predictions[copy_of]
    return predictions.BlockPredictions(
        live, verdicts, scores.probabilities[copy_of], scores.unfamiliarity[copy_of]
    )


def _other_models(tx: Transaction, live: int, profile: streams.Profile) -> dict[str, StreamModel | None]:
    """The frozen model and the last cycle's arms. None stands for one that is the live version itself."""
    first, newest = history.first(tx, STABLE) or live, versions.get(tx, versions.newest_number(tx))
    models: dict[str, StreamModel | None] = {}
    try:
        for arm, packed in versions.last_arms(tx).items():
            is_live = (newest.number, newest.arm) == (live, arm)
            models[arm] = None if is_live else for_stream(Bundle.unpack(packed), profile)
        models[FROZEN] = None if first == live else load_model(tx, first, profile)
    except VerificationError as error:
        log.warning("A model that is kept only for comparison is damaged, and is left out: %s", error)
    return models
