"""A period's rows by a column or by family, and the slices that its report names."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from driftgate.drift.evaluation import figures
from driftgate.drift.families import describe_families
from driftgate.drift.report import Families, WorseSlice
from driftgate.drift.sampling import one_copy_each
from driftgate.drift.slices import VALUE_CHARACTERS, PeriodSlice, Slices, Slicing, worse_slices
from driftgate.errors import NotFoundError
from driftgate.gate.evidence import Evidence
from driftgate.metrics import true_verdicts, verdicts
from driftgate.phrases import listed, quoted
from driftgate.records import ABSENT, SERVED, Integers, Sampling
from driftgate.store import blocks, codec, families, features, quarantines, reports
from driftgate.store.imports import BLOCK_SPAN
from driftgate.tables.names import MALICIOUS_NAMES, class_key, column_key, find_column, hash_columns
from driftgate.workflows.home import Snapshot, Stream
from driftgate.workflows.reporting.estimate import Estimator
from driftgate.workflows.reporting.rows import Rows, learned_by, traffic_blocks
from driftgate.workflows.reporting.views import past_summaries
from driftgate.workflows.snapshot.evidence import period_evidence

FAMILY = "family"
MOST_LABELS = 30_000
MOST_COLUMNS = 30
MOST_ESTIMATED = 50


def describe_slices(tx: Snapshot, evidence: Evidence) -> tuple[tuple[WorseSlice, ...], Families]:
    classes, named = tx.classes, _families(tx, evidence)
    digests = Rows.of(tx, traffic_blocks(tx, evidence.period)).digests_of(evidence.keys)
    truth, called = _verdicts(tx, evidence)
    sampling = np.full(len(truth), Sampling.REPORTED)
    sampling[evidence.labeled] = evidence.sampling
    # A customer who reports the model's errors would otherwise look worse than one who does not.
    asked = np.flatnonzero(sampling != Sampling.REPORTED)
    rows = asked[one_copy_each(digests[:0], digests[asked], MOST_LABELS)[1]]
    columns = {**_metadata(tx, evidence.keys[rows]), FAMILY: named[rows]}
    worse = worse_slices(columns, truth[rows], called[rows], sampling[rows], bool(classes.malicious))
    if not (classes.malicious and any(named.values)):
        return worse, Families()
    learned = {
        classes.names[index] for index in np.unique(learned_by(tx, int(evidence.versions.min())).classes)
    }
    earlier = {name for name, first in families.first_periods(tx).items() if first < evidence.period}
    members = np.isin(truth, (1, ABSENT))
    return worse, describe_families(
        named[members],
        is_caught=called[members] == 1,
        is_hard=np.isin(sampling[members], (Sampling.DELIBERATE, Sampling.QUESTION)),
        digests=digests[members],
        known=learned | earlier,
        worse={each.value for each in worse if (each.column, each.kind) == (FAMILY, "missed")},
    )


def view_slices(stream: Stream, period: str, column: str) -> Slices:
    """As the labels stand now, from the predictions that were stored before them."""
    with stream.read() as tx:
        number = stream.calendar.parse(period)
        if number in blocks.rows_by_period(tx) and not traffic_blocks(tx, number):
            raise NotFoundError(
                f"The unlabeled rows of {period} have gone, as `keep_unlabeled` asks, so it cannot be sliced."
            )
        if not (evidence := period_evidence(tx, number)):
            raise NotFoundError(
                f"No model was live when the rows of {period} came, so there is nothing to slice."
            )
        column, slicing = _slicing(tx, evidence, column)
        (truth, called), has_clean = _verdicts(tx, evidence), bool(tx.classes.malicious)
        last = reports.latest(tx, evidence.period - 1)
        record = codec.unpack_arrays(last.state).get("record") if last and last.state else None
        # A family is known only of labeled samples, so its slices have nothing to estimate.
        estimator = (
            None
            if column == FAMILY or evidence.period in quarantines.in_force(tx)
            else Estimator.of(tx, evidence, record, past_summaries(tx, evidence.period))
        )
    is_whole = bool(len(evidence.sampling)) and bool((evidence.sampling == Sampling.WHOLE).all())
    found: list[PeriodSlice] = []
    for value, rows in slicing.slices():
        labeled, estimate = rows[truth[rows] != ABSENT], None
        if estimator and len(found) < MOST_ESTIMATED and estimator.counts[rows].any():
            estimate = estimator.rates(np.bincount(rows, minlength=len(truth)) > 0)
        found.append(
            PeriodSlice(
                value=value,
                rows=len(rows),
                flagged=float(called[rows].mean()) if has_clean else None,
                unfamiliar=float((evidence.unfamiliarity[rows] > 1).mean()),
                on_labels=figures(truth[labeled], called[labeled], has_clean),
                estimate=estimate,
            )
        )
    return Slices(column, is_whole, tuple(found))


def _verdicts(tx: Snapshot, evidence: Evidence) -> tuple[Integers, Integers]:
    """The true ones, with ABSENT for no label, and the served ones: [rows]"""
    truth = np.full(len(evidence.keys), ABSENT)
    truth[evidence.labeled] = true_verdicts(evidence.truth, tx.classes)
    return truth, verdicts(evidence.predictions[SERVED], tx.classes)


def _families(tx: Snapshot, evidence: Evidence) -> Slicing:
    """Where none is named, a malicious class such as `adware` stands for the family."""
    classes, block_ids = tx.classes, np.unique(evidence.keys // BLOCK_SPAN).tolist()
    kinds = set(classes.malicious) if len(classes.malicious) > 1 else set()
    kinds -= {name for name in kinds if class_key(name) in MALICIOUS_NAMES}
    labels = zip(evidence.keys[evidence.labeled].tolist(), evidence.truth.tolist(), strict=True)
    named = {key: classes.names[index] for key, index in labels if classes.names[index] in kinds}
    named |= families.of_blocks(tx, block_ids, tx.settings.trust)
    return Slicing.of(FAMILY, [map(named.get, evidence.keys.tolist())], most=len(named) + 1)


def _by_block(keys: Integers) -> Iterator[tuple[int, list[int]]]:
    """Each block, with the places in it of these ascending keys."""
    block_ids, starts = np.unique(keys // BLOCK_SPAN, return_index=True)
    places = (part.tolist() for part in np.split(keys % BLOCK_SPAN, starts[1:]))
    return zip(block_ids.tolist(), places, strict=False)


def _metadata(tx: Snapshot, keys: Integers) -> dict[str, Slicing]:
    cells, done = defaultdict[str, list[str | None]](lambda: [None] * len(keys)), 0
    of_families = {FAMILY, column_key(tx.profile.choices.get("family_column") or FAMILY)}
    for block_id, places in _by_block(keys):
        stored = blocks.metadata(tx, block_id)
        digests = set(hash_columns(list(stored)))
        for name, column in stored.items():
            is_wanted = name not in digests and column_key(name) not in of_families
            if is_wanted and (name in cells or len(cells) < MOST_COLUMNS):
                found = (column[place] for place in places)
                cells[name][done : done + len(places)] = (each and each[:VALUE_CHARACTERS] for each in found)
        done += len(places)
    return {name: Slicing.of(name, [column], most=len(keys)) for name, column in cells.items()}


def _slicing(tx: Snapshot, evidence: Evidence, name: str) -> tuple[str, Slicing]:
    if column_key(name) == FAMILY:
        return FAMILY, _families(tx, evidence)
    columns: dict[str, None] = {}

    def cells() -> Iterator[Sequence[str | None]]:
        for block_id, places in _by_block(evidence.keys):
            stored = blocks.metadata(tx, block_id)
            columns.update(dict.fromkeys(stored))
            column = find_column(name, list(stored))
            yield stored[column] if column else [None] * len(places)

    slicing = Slicing.of(name, cells())
    if column := find_column(name, list(columns)):
        return column, slicing
    if column := find_column(name, tx.profile.features):  # A column of numbers, such as a customer's, is one.
        place = tx.profile.features.index(column)
        parts = np.split(evidence.keys, np.flatnonzero(np.diff(evidence.keys // BLOCK_SPAN)) + 1)
        values = (features.read(tx, keys)[:, place].tolist() for keys in parts)
        return column, Slicing.of(column, (map(_spelled, part) for part in values))
    raise NotFoundError(
        f"The rows of {tx.calendar.name(evidence.period)} have no column {quoted(name)}. "
        f"Slice them by {listed([FAMILY, *(each for each in columns if each != FAMILY)])}, or by a feature."
    )


def _spelled(value: float) -> str | None:
    return None if np.isnan(value) else np.format_float_positional(np.float32(value), trim="-")
