"""Stored versions, loaded so that they can score the stream's stored rows."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from driftgate.bundle import Bundle, Predictor, Scores
from driftgate.errors import VerificationError
from driftgate.records import ABSENT, Floats, Integers
from driftgate.store import memory, versions
from driftgate.store.database import Transaction
from driftgate.store.memory import Memory
from driftgate.store.streams import Profile
from driftgate.store.versions import Version
from driftgate.workflows.home import Snapshot


@dataclass(frozen=True)
class StreamModel:
    """A bundle that takes and gives the stream's features and classes, which may be more than its own."""

    predictor: Predictor
    profile: Profile
    """With strings, it must hold the bundle's vocabulary before anything is scored; see `for_versions`."""
    classes: Integers

    @cached_property
    def columns(self) -> Integers | slice:
        manifest, profile = self.predictor.manifest, self.profile
        unread = set(manifest.vocabulary).difference(profile.features)
        assert not any(name.startswith(f"{column}=") for name in unread for column in profile.string_columns)
        return columns_of(manifest.features, profile)

    def predict(self, features: Floats) -> Scores:
        """features: [rows, the stream's features]"""
        own = features[:, self.columns]
        if not isinstance(self.columns, slice):
            own[:, self.columns == ABSENT] = self.profile.absent
        scores = self.predictor.predict(own)
        probabilities = np.zeros((len(features), len(self.profile.classes)), np.float32)
        probabilities[:, self.classes] = scores.probabilities
        return Scores(probabilities, self.classes[scores.predictions], scores.unfamiliarity)


def for_stream(bundle: Bundle, profile: Profile) -> StreamModel:
    classes = np.array([profile.classes.index(name) for name in bundle.manifest.classes])
    return StreamModel(Predictor(bundle), profile, classes)


def load_bundle(tx: Transaction, version: versions.Version) -> Bundle:
    return Bundle.unpack(versions.artifact(tx.connection, version.bundle))


def load_model(tx: Snapshot, number: int) -> StreamModel:
    return for_stream(load_bundle(tx, versions.get(tx, number)), tx.profile)


def vocabulary_of(tx: Snapshot, *numbers: int | None) -> list[str]:
    """The strings that any of these versions takes."""
    found: list[str] = []
    for number in dict.fromkeys(filter(None, numbers)) if tx.profile.string_columns else ():
        with suppress(VerificationError):  # It is raised where the version is loaded.
            found += load_bundle(tx, versions.get(tx, number)).manifest.vocabulary
    return found


def for_versions(tx: Snapshot, *numbers: int | None) -> Snapshot:
    """The snapshot in which samples are read with the strings that these versions need."""
    return tx.seeing(tx.profile.with_vocabulary(vocabulary_of(tx, *numbers)))


def columns_of(features: tuple[str, ...], profile: Profile) -> Integers | slice:
    """Where these features are among the stream's. A slice where possible, which copies nothing.

    One that went with a withdrawn import is `ABSENT`.
    """
    if list(features) == profile.features[: len(features)]:
        return slice(len(features))
    places = {name: place for place, name in enumerate(profile.features)}
    return np.array([places.get(name, ABSENT) for name in features])


@dataclass(frozen=True)
class LoadedVersion:
    """A stored version, ready to score and to be trained on."""

    version: Version
    model: StreamModel
    memory: Memory
    trunk: bytes

    def seeing(self, view: Profile) -> Self:
        return replace(self, model=replace(self.model, profile=view))


def load_version(tx: Snapshot, number: int) -> LoadedVersion:
    version = versions.get(tx, number)
    trunk = versions.artifact(tx.connection, version.trunk)
    return LoadedVersion(version, load_model(tx, number), memory.of_version(tx, version), trunk)
