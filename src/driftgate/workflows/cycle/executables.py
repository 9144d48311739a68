"""What a cycle does differently for a stream whose features come from `driftgate extract`."""

from functools import partial

from driftgate.binaries.appending import appended
from driftgate.binaries.class_profiles import class_medians
from driftgate.binaries.columns import EXTRACTORS, FEATURES
from driftgate.gate.evasion import Disguise
from driftgate.store.streams import Profile
from driftgate.workflows.cycle.training import Attempt


def features_of_the_file(profile: Profile) -> tuple[str, ...]:
    """These are known before any label, so none can be a leak of it."""
    return FEATURES if _is_extracted(profile) else ()


def file_disguises(profile: Profile) -> dict[str, Disguise]:
    return (
        {"clean bytes appended": partial(appended, features=profile.features)}
        if _is_extracted(profile)
        else {}
    )


def typical(profile: Profile, attempt: Attempt) -> dict[str, dict[str, tuple[float, ...]]]:
    if not _is_extracted(profile):
        return {}
    training_set = attempt.training_set
    learned = attempt.features[: len(training_set.labeled.classes)]
    return class_medians(
        learned,
        profile.features,
        training_set.labeled.classes,
        training_set.classes.names,
        training_set.feature_names,
    )


def _is_extracted(profile: Profile) -> bool:
    """A table may have been ingested with some of the extractor's columns left out."""
    return profile.extractor in EXTRACTORS and set(FEATURES) <= set(profile.features)
