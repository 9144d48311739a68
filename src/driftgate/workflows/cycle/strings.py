"""What a cycle does differently for a stream with strings. After this, they are features like any other."""

from dataclasses import dataclass

import numpy as np

from driftgate.gate.label_leaks import leaking_columns
from driftgate.learning.vocabulary import Usage, choose_vocabulary
from driftgate.records import Integers, Matrix
from driftgate.store import codec, features, samples
from driftgate.store.streams import Profile
from driftgate.workflows.cycle.labels import ChosenLabels
from driftgate.workflows.home import Snapshot
from driftgate.workflows.snapshot.models import LoadedVersion

ROWS_AT_ONCE = 1000


@dataclass(frozen=True)
class ChosenStrings:
    vocabulary: tuple[str, ...] = ()
    giveaways: tuple[str, ...] = ()
    """Columns that give the label away by having any string at all, as a scanner's tags do."""


def choose_strings(
    tx: Snapshot,
    labels: ChosenLabels,
    unlabeled: list[samples.Sample],
    live: LoadedVersion | None,
    period: int,
) -> ChosenStrings:
    """From the rows that will be learned. Held-out labels have no say in it."""
    recipe, ignored, learned = tx.settings.recipe, set(tx.settings.ignored_features), labels.memory.learned
    if not (columns := [name for name in tx.profile.string_columns if name not in ignored]):
        return ChosenStrings()
    keys, periods = np.array([(each.key, each.period) for each in unlabeled], np.int64).reshape(-1, 2).T
    strings = features.read_strings(tx, np.append(learned.keys, keys), remembered=True)
    usage = Usage(strings, learned.classes, period - np.append(learned.periods, periods))
    parent = None if labels.cold_because else live
    inherited = parent.model.predictor.manifest.vocabulary if parent else ()
    chosen = choose_vocabulary(usage, recipe.vocabulary, recipe.unlabeled_periods, inherited, ignored)
    is_new = ~learned.is_in(parent.memory) if parent else np.ones(len(learned), bool)
    if not is_new.any():  # The trunk will not be trained, so it could not make up for a string that it lost.
        chosen = list(dict.fromkeys([*inherited, *chosen]))[: recipe.vocabulary]
    filled = np.column_stack([strings.filled(name)[: len(learned)] for name in columns])
    leaking = {
        columns[place]
        for rows in (slice(None), is_new)
        for place in leaking_columns(filled[rows], learned.classes[rows], tx.classes)
    }
    return ChosenStrings(tx.profile.with_vocabulary(chosen).vocabulary, tuple(sorted(leaking)))


def digests_as_seen(values: Matrix, stored: Integers, profile: Profile) -> Integers:
    """To training, rows are repeats if they agree on the vocabulary. values: [rows, the version's features]"""
    if not (profile.string_columns and len(values)):
        return stored
    parts = np.split(values, range(ROWS_AT_ONCE, len(values), ROWS_AT_ONCE))
    return np.concatenate([codec.digests(part, 0) for part in parts])
