"""Looks at new periods for the signs of a broken extractor, and quarantines or releases them."""

from dataclasses import replace
from functools import cache

import numpy as np

from driftgate.gate.broken_features import FEWEST_ROWS, FeatureSummary, StringSummary, symptoms
from driftgate.phrases import counted, listed
from driftgate.records import Integers
from driftgate.store import alarms, blocks, features, labels, quarantines, reports
from driftgate.store.quarantines import Quarantine
from driftgate.workflows.home import Snapshot, Stream
from driftgate.workflows.intake.quarantine import LASTING_PERIODS, in_words, record
from driftgate.workflows.snapshot.periods import begun_periods

PERIODS_COMPARED = 6
MOST_ROWS = 1000
MOST_CELLS = 4_000_000
FEWEST_LABELS = 10


def screen(stream: Stream) -> None:
    with stream.read() as tx:
        stored = quarantines.find(tx)
        judged = _judge(tx, stored)
    changed = [
        each for each in sorted({*stored, *judged}) if _state(stored.get(each)) != _state(judged.get(each))
    ]
    if not changed:
        return
    with stream.write() as tx:
        if quarantines.find(tx) != stored:
            return  # a person or another job has decided meanwhile
        for period in changed:
            if period not in judged:
                quarantines.drop(tx, period)
                reports.mark_stale(tx, [period])
                continue
            record(tx, judged[period])
            if not judged[period].is_released:
                alarms.ring(tx, period, "extractor", " ".join(in_words(stream, judged[period])), stream.now())


def _judge(tx: Snapshot, stored: dict[int, Quarantine]) -> dict[int, Quarantine]:
    """A period is broken if it is so beside each of the last sound ones. So a return to an earlier state is not."""
    profile, periods = tx.profile, begun_periods(tx)
    columns = np.flatnonzero(~np.isin(profile.features, tx.settings.ignored_features))
    of_strings = [name for name in profile.string_columns if name not in tx.settings.ignored_features]
    names = [*(profile.features[column] for column in columns), *of_strings]
    judged = {period: each for period, each in stored.items() if period in periods or each.actor}
    sizeable = [period for period, rows in periods.items() if rows >= FEWEST_ROWS and names]

    @cache
    def summary(period: int) -> FeatureSummary:
        found = blocks.in_periods(tx, period, period)
        keys, most = features.keys_of(found), min(MOST_ROWS, MOST_CELLS // max(1, len(profile.features)))
        rows = np.sort(np.random.default_rng(0).permutation(len(keys))[:most])
        values = features.read(tx, keys[rows])[:, columns]
        digests = features.digests_of(tx, found)[rows]
        distinct = np.unique(digests, return_index=True)[1]
        once = rows[distinct] if len(distinct) >= FEWEST_ROWS else rows
        strings = features.read_strings(tx, keys[once] if of_strings else keys[:0])
        by_column = tuple(StringSummary.of(strings, name) for name in of_strings)
        return replace(FeatureSummary.of(values, digests), strings=by_column)

    changed = {*reports.stale(tx).values(), *(block.period for block in blocks.unscored(tx))}
    for period in sorted({block.period for block in blocks.unseen_by(tx, None)} & periods.keys()):
        if (known := judged.get(period)) and (known.actor or known.is_released or period not in changed):
            continue
        judged.pop(period, None)
        earlier = [each for each in sizeable if each < period]
        sound = [each for each in earlier if each not in judged or judged[each].is_released]
        sound = [each for each in sound[-PERIODS_COMPARED:] if blocks.in_periods(tx, each, each)]
        if not (sound and period in sizeable and blocks.in_periods(tx, period, period)):
            continue
        if all(symptoms(summary(each), summary(period)) for each in reversed(sound)):
            reason = _in_words(
                symptoms(summary(sound[-1]), summary(period)), names, tx.calendar.name(sound[-1])
            )
            last = judged.get(earlier[-1])
            is_alike = (
                last and summary(period).has_content and not symptoms(summary(last.period), summary(period))
            )
            lasted = last.lasted + 1 if last and is_alike and not last.actor else 1
            judged[period] = Quarantine(period, False, None, reason, tx.stream.now(), lasted)
    return judged | _new_normal(tx, judged)


def _new_normal(tx: Snapshot, judged: dict[int, Quarantine]) -> dict[int, Quarantine]:
    """The periods of a breakage that has lasted and whose last period has labels, released."""
    held = [each for _, each in sorted(judged.items()) if not (each.is_released or each.actor)]
    if not held or held[-1].lasted < LASTING_PERIODS:
        return {}
    run = held[-held[-1].lasted :]
    found = [
        block.id
        for each in run[LASTING_PERIODS - 1 :]
        for block in blocks.in_periods(tx, each.period, each.period)
    ]
    names = [truth.name for truth in labels.of_blocks(tx, found, tx.settings.trust)]
    if len(names) < FEWEST_LABELS or len(set(names)) < 2:
        return {}
    reason = f"The change has lasted {len(run)} {tx.calendar.unit}s and has labels, so it is the new normal."
    return {each.period: replace(each, is_released=True, reason=reason, at=tx.stream.now()) for each in run}


def _state(found: Quarantine | None) -> tuple[bool, int] | None:
    return (found.is_released, found.lasted) if found else None


def _in_words(found: dict[str, Integers], names: list[str], since: str) -> str:
    parts = [
        f"{counted(len(columns), 'feature')} went {symptom} ({listed([names[column] for column in columns])})"
        for symptom, columns in found.items()
    ]
    return f"Since {since}, {' and '.join(parts)}."
