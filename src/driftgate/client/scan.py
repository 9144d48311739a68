"""Gives each file a verdict from the first layer that has one: overrides, rules, the model."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Literal

import numpy as np

from driftgate.binaries.columns import EXTRACTOR, EXTRACTORS, FEATURES
from driftgate.binaries.inspection import Inspection, inspect
from driftgate.binaries.limits import Limits
from driftgate.binaries.walking import shown
from driftgate.client.scorer import Scorer
from driftgate.drift.attribution import contributions
from driftgate.errors import ConflictError
from driftgate.phrases import listed
from driftgate.records import Matrix

REASONS = 3
Verdict = Literal["clean", "grey", "malicious", "unknown", "error"]


@dataclass(frozen=True)
class FileVerdict:
    path: str
    sha256: str | None
    kind: str | None
    version: int
    verdict: Verdict = "error"
    layer: Literal["override", "rule", "model", "reader"] = "reader"
    name: str | None = None
    """The class, or the first rule that matched."""
    reasons: tuple[str, ...] = ()
    probability: float | None = None
    """The model's, for that class."""


class Scanner:
    def __init__(self, scorer: Scorer, rules: Mapping[str, str]) -> None:
        self._scorer, self._rules, self._manifest = scorer, rules, scorer.manifest
        self._require_fit()
        places = {name: place for place, name in enumerate(FEATURES)}
        self._columns = [places[name] for name in self._manifest.features]

    def scan(
        self, paths: Iterable[Path], now: datetime, limits: Limits | None = None, jobs: int | None = None
    ) -> Iterator[FileVerdict]:
        """One for each file under the paths, in order."""
        for found in inspect(paths, limits or Limits(), self._rules, jobs, str(self._manifest.extractor)):
            yield self._judge(found, now)

    def _judge(self, found: Inspection, now: datetime) -> FileVerdict:
        file = FileVerdict(shown(found.path), found.sha256, found.kind, self._scorer.version)
        if found.sha256 and (override := self._scorer.override_for(found.sha256, now)):
            name, why = override.name, override.reason
            return replace(file, verdict=self._role(name), layer="override", name=name, reasons=(why,))
        if found.matches:
            reasons = tuple(f"matches {match}" for match in found.matches[:REASONS])
            return replace(file, verdict="malicious", layer="rule", name=found.matches[0], reasons=reasons)
        if found.kind in self._manifest.typical:
            judged = self._by_model(file, found, now)
            # A file that could not be read in full may be flagged, but is never cleared.
            if judged.verdict == "malicious" or not found.problem:
                return judged
        if found.problem:
            return replace(file, reasons=(found.problem,))
        reasons = (f"it learned from no file of the kind {found.kind}",)
        return replace(file, verdict="unknown", layer="model", reasons=reasons)

    def _by_model(self, file: FileVerdict, found: Inspection, now: datetime) -> FileVerdict:
        row = np.array(found.features, np.float32)[self._columns]
        scored = self._scorer.score(row[None], None, now)
        name = scored.predictions[0]
        return replace(
            file,
            verdict=self._role(name),
            layer="model",
            name=name,
            reasons=tuple(self._reasons(found, row, name, now)),
            probability=float(scored.probabilities[0, scored.classes.index(name)]),
        )

    def _reasons(self, found: Inspection, row: Matrix, called: str, now: datetime) -> Iterator[str]:
        """The features that do most to tell this file from a typical one of the other side."""
        typical, is_clean = self._manifest.typical, self._role(called) == "clean"
        others = (
            (name, median)
            for kind in (str(found.kind), *typical)
            for name, median in typical[kind].items()
            if (self._role(name) == "clean") != is_clean
        )
        if (other := next(others, None)) is None:
            return
        other_name, contrast = other[0], np.array([other[1]], np.float32)
        index = self._manifest.classes.index(called)
        pushes = contributions(
            lambda rows: self._scorer.score(rows, None, now).probabilities, row, index, contrast
        )
        for column in np.argsort(-pushes, kind="stable")[: min(REASONS, (pushes > 0).sum())]:
            feature = self._manifest.features[column]
            names = f" ({', '.join(found.names[feature])})" if feature in found.names else ""
            yield f"{feature}{names} is {row[column]:.4g}, typical {other_name} has {contrast[0, column]:.4g}"

    def _role(self, name: str) -> Verdict:
        manifest = self._manifest
        return (
            "clean"
            if name == manifest.clean_class
            else "grey"
            if name in manifest.grey_classes
            else "malicious"
        )

    def _require_fit(self) -> None:
        manifest, version = self._manifest, self._scorer.version
        if manifest.extractor not in EXTRACTORS:
            raise ConflictError(
                f"Version {version} learned from features of {manifest.extractor or 'another program'}, and "
                f"this release extracts those of {EXTRACTOR}. Scan with the release that trained it, or "
                "train a new stream from `driftgate extract`."
            )
        if added := sorted(set(manifest.features) - set(FEATURES)):
            raise ConflictError(
                f"Version {version} needs the feature {added[0]!r}, which cannot be read from a file. Use "
                "`driftgate score`, or list it under `ignored_features` and update."
            )
        if not manifest.class_roles.malicious:
            raise ConflictError(
                f"Version {version} has no clean class to tell from a malicious one, only "
                f"{listed(manifest.classes)}. Label clean files `clean`, or name their class with "
                "`driftgate init --clean-label`."
            )
