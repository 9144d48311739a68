"""Where a history's rows come from: synthetic clusters, or real Android apps."""

from dataclasses import dataclass, field
from functools import cache

import numpy as np
import pandas as pd

CLEAN = "clean"
MARKED_ROWS = 6000


@dataclass
class Rows:
    values: np.ndarray
    labels: np.ndarray

    def __getitem__(self, chosen):
        return Rows(self.values[chosen], self.labels[chosen])

    def __add__(self, other):
        return Rows(np.vstack([self.values, other.values]), np.append(self.labels, other.labels))


@dataclass
class Cluster:
    centre: np.ndarray
    label: str
    share: float
    spread: float = 1.0


@dataclass
class Synthetic:
    """Gaussian clusters. A healthy model catches about 95% of the malware at about 0.5% false alarms."""

    clusters: list[Cluster]
    rng: np.random.Generator
    drift: float = 0.0
    rows: int = 500
    headings: np.ndarray = field(init=False)

    def __post_init__(self):
        self.width = len(self.clusters[0].centre)
        self.has_clean = any(each.label == CLEAN for each in self.clusters)
        self.headings = np.array([self.direction() for _ in self.clusters])

    @classmethod
    def malware(cls, rng, width=20, drift=0.0, families=False):
        """Clean rows, and three families that make up a tenth of the traffic."""
        axes = np.linalg.qr(rng.normal(size=(width, width)))[0]
        clean = [Cluster(1.5 * axes[3 + each], CLEAN, 0.3) for each in range(3)]
        malware = [
            Cluster(5.1 * axes[each], f"family-{each}" if families else "malware", 0.1 / 3)
            for each in range(3)
        ]
        return cls(clean + malware, rng, drift)

    @classmethod
    def classes(cls, rng, count, width=20, drift=0.0):
        """Many classes, and none of them clean."""
        axes = np.linalg.qr(rng.normal(size=(width, width)))[0]
        return cls(
            [
                Cluster(3.6 * axes[each], f"class-{each}", rng.uniform(0.5, 1.5) / count)
                for each in range(count)
            ],
            rng,
            drift,
        )

    def direction(self):
        found = self.rng.normal(size=self.width)
        return found / np.linalg.norm(found)

    def next_week(self):
        for cluster, heading in zip(self.clusters, self.headings, strict=False):
            cluster.centre = cluster.centre + self.drift * heading

    def draw(self, count, clusters=None):
        clusters = clusters or self.clusters
        shares = np.array([each.share for each in clusters]) + 1e-12
        chosen = self.rng.choice(len(clusters), count, p=shares / shares.sum())
        centres, spreads, labels = (
            np.array([getattr(each, name) for each in clusters])[chosen]
            for name in ("centre", "spread", "label")
        )
        return Rows(
            (centres + spreads[:, None] * self.rng.normal(size=centres.shape)).astype(np.float32),
            labels.astype(object),
        )

    def marked(self):
        return self.draw(MARKED_ROWS)

    def group(self, malicious):
        """A way to draw rows of one existing family, or of one kind of clean software."""
        fitting = [each for each in self.clusters if (each.label != CLEAN) == malicious or not self.has_clean]
        chosen = fitting[self.rng.integers(len(fitting))]
        return lambda count: self.draw(count, [chosen])

    def new_cluster(self, like_malware, label, share):
        """One that a model trained so far takes for malware, or for clean."""
        known = np.array([each.centre for each in self.clusters])
        away = self.direction()
        away -= np.linalg.pinv(known) @ (known @ away)
        near = self.clusters[3 if like_malware else 0].centre
        self.clusters.append(Cluster(near + 5.5 * away / np.linalg.norm(away), label, share, spread=0.7))
        return self.clusters[-1]


class Apps:
    """APIGraph: 2012 starts the model, and 2013 and 2014 follow. Half of each month marks the versions."""

    has_clean, rows, FEATURES = True, 1000, 300

    def __init__(self, rng, folder):
        self.rng, self.months = rng, _months(folder, self.FEATURES)
        self.width, self.month, self.first = self.FEATURES, 0, int(rng.integers(1, 5))

    def next_week(self):
        self.month = min(self.month + 1 if self.month else self.first, len(self.months) - 1)

    def draw(self, count):
        rows = self.months[self.month][::2]
        return rows[self.rng.choice(len(rows.labels), count, replace=count > len(rows.labels))]

    def marked(self):
        return self.months[self.month][1::2]

    def group(self, malicious):
        """A way to draw the apps that are most like one random app."""
        fitting = self.draw(500)
        centre = fitting[(fitting.labels != CLEAN) == malicious].values[0]

        def draw(count):
            rows = self.months[self.month][::2]
            rows = rows[(rows.labels != CLEAN) == malicious]
            nearest = np.argsort(np.abs(rows.values - centre).sum(axis=1))[: len(rows.labels) // 3]
            return rows[self.rng.choice(nearest, count)]

        return draw


@cache
def _months(folder, features):
    """The features that vary most in 2012 stand for all 1,159, which makes a history several times quicker."""
    table = pd.read_parquet(
        folder / "apigraph.parquet", filters=[("seen_at", "<", pd.Timestamp("2015-01-01"))]
    )
    values = table.drop(columns=["id", "seen_at", "label"]).to_numpy()
    labels = np.where(table["label"] == "benign", CLEAN, "malware").astype(object)
    months = [np.flatnonzero(table["seen_at"] == month) for month in np.unique(table["seen_at"])]
    columns = np.sort(np.argsort(-values[months[0]].std(axis=0))[:features])
    return [Rows(values[rows][:, columns].astype(np.float32), labels[rows]) for rows in months]
