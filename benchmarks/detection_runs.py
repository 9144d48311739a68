"""The replays behind docs/detection.md, and how one of them is run and scored."""

import os
import time
from collections import Counter
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import lightgbm
import numpy as np
import pandas as pd
from evasion import attack
from scipy import sparse

from driftgate.config import Settings
from driftgate.metrics import confusion, quality
from driftgate.store import features, versions
from driftgate.tables.choices import Choices
from driftgate.tables.samples import read_samples
from driftgate.workflows.replay.run import Replayed, ReplayPlan, replay
from driftgate.workflows.reporting.views import view_report
from driftgate.workflows.snapshot.evidence import period_evidence
from driftgate.workflows.snapshot.models import load_model

DATA = Path(os.environ.get("DRIFTGATE_DATA", Path(__file__).parents[2] / "shared" / "data"))
FIGURES = ("f1", "missed", "false_alarms", "accuracy")
EARLY_END = "2014-12"
CALIBRATION_BINS = 10
ATTACKED_EVERY = 6
PEER_LEAF_SIZES = (20, 3)
"""LightGBM's default, and one that suits few labels. The better of the two is reported."""


@dataclass(frozen=True)
class Run:
    name: str
    data: str
    plan: ReplayPlan
    seeds: int = 1
    settings: dict = field(default_factory=dict)
    wrong_labels: float = 0
    with_peer: bool = False


def monthly(**plan) -> ReplayPlan:
    return ReplayPlan(period="month", **plan)


def early(name: str, budget: int, **training) -> Run:
    """On 2013-2014, to be set beside the same months of the headline run with this budget."""
    return Run(name, "apigraph", monthly(budget=budget, until=EARLY_END), settings={"training": training})


def stream(data: str, plan: ReplayPlan) -> list[Run]:
    return [
        Run(f"{data}-queue", data, plan, seeds=3),
        Run(f"{data}-random", data, replace(plan, select="random"), seeds=3, with_peer=True),
        Run(f"{data}-unlabeled", data, replace(plan, budget=0), seeds=3),
    ]


EVERY_LABEL = 10**6
STREAMS = {
    "gas_drift": monthly(budget=50),
    "rialto": monthly(budget=30),
    "spam": monthly(budget=30),
    "windows_pe": monthly(budget=20),
    "kronodroid": ReplayPlan("week", budget=10),
}
GROUPS = {
    "headline": [
        *(Run(f"budget-{n}", "apigraph", monthly(budget=n), seeds=3) for n in (0, 10, 50, 200)),
        Run("budget-all", "apigraph", monthly(budget=EVERY_LABEL, select="random"), seeds=3),
    ],
    "limit": [Run("limit", "apigraph", monthly(budget=50), seeds=3, settings={"false_alarm_limit": 0.001})],
    "conditions": [
        Run("few-initial", "apigraph", monthly(budget=10, select="random", initial_labels=0.01), seeds=3),
        Run("delay-3", "apigraph", monthly(budget=50, label_delay=3, until=EARLY_END)),
        # 1,200 labels are 30% of an average month.
        Run(
            "noisy",
            "apigraph",
            monthly(budget=1200, select="random", initial_labels=0.3, until=EARLY_END),
            wrong_labels=0.05,
        ),
    ],
    "streams": [run for data, plan in STREAMS.items() for run in stream(data, plan)],
    "ingredients": [
        Run("no-queue", "apigraph", monthly(budget=10, select="random", until=EARLY_END)),
        early("no-trees", 10, trees="none"),
        early("three-networks", 10, members=3),
        early("no-hardening", 50, hardening=0),
        early("monotone", 50, monotone=True),
        early("no-mixup", 10, mixup=0),
        early("no-recency", 10, recent_share=0),
        early("no-labels-no-quota", 0, quota=1000, confidence=0.9),
        early("no-labels-no-trees", 0, trees="none"),
    ],
}


def from_published(folder: Path, target: Path) -> None:
    """APIGraph's npz files as one table, since the peer and the marking read it by column."""
    table = read_samples(folder, Choices())
    frames = (
        pd.DataFrame(chunk.values.astype(np.uint8), columns=table.layout.features).join(
            pd.DataFrame({"id": chunk.ids, "seen_at": chunk.seen_at, "label": chunk.labels})
        )
        for chunk in table.chunks()
    )
    pd.concat(frames).to_parquet(target, index=False, row_group_size=20_000)


def measure(run: Run, seed: int, file: Path) -> tuple[dict, dict]:
    """Calls the function behind `driftgate replay`, and marks its verdicts against the file's own labels.

    Gives the figures, and each scored row as arrays.
    """
    started, probabilities, reports, attacks = time.process_time(), [], {}, []
    labels = pd.read_parquet(file, columns=["id", "label"]).set_index("id").label

    def note(so_far: Replayed) -> None:
        if scored := so_far.steps[-1].scored:
            with so_far.stream.read() as tx:
                period = so_far.stream.calendar.parse(scored.period)
                evidence = period_evidence(tx, period)
                if run.data == "apigraph" and len(so_far.steps) % ATTACKED_EVERY == 0:
                    attacks.append(_attack(tx, evidence, (labels[scored.ids] == "malware").to_numpy()))
            report = view_report(so_far.stream, scored.period).report
            reports[scored.period] = {
                "estimate": report.estimate and asdict(report.estimate),
                "alarms": report.summary.alarms,
                "over_limit": bool(report.over_limit),
            }
            probabilities.append(evidence.probabilities.max(axis=1))

    with TemporaryDirectory() as scratch:
        source = _spoiled(file, run.wrong_labels, seed, Path(scratch)) if run.wrong_labels else file
        done = replay(source, run.plan, Settings(seed=seed, **run.settings), note)
    seconds = time.process_time() - started

    truth = labels.map({name: index for index, name in enumerate(done.classes.names)})
    verdicts = [dict(each.predictions) for each in done.periods]
    if run.with_peer:
        for leaf_size in PEER_LEAF_SIZES:
            for found, peer in zip(verdicts, _peer(done, file, truth, leaf_size), strict=True):
                found[f"lightgbm-{leaf_size}"] = peer
    actual = [truth[each.ids].to_numpy() for each in done.periods]
    right = np.concatenate([found["served"] == known for found, known in zip(verdicts, actual, strict=True)])
    cycles = [step.cycle for step in done.steps if step.cycle.version]
    figures = {
        "periods": [
            {"period": each.period, "model": model, **_figures(known, predicted, done)}
            for each, found, known in zip(done.periods, verdicts, actual, strict=True)
            for model, predicted in found.items()
            if (predicted >= 0).all()
        ],
        "calibration_error": _calibration_error(np.concatenate(probabilities), right),
        "decisions": Counter(f"{cycle.arm} {cycle.decision}" for cycle in cycles),
        "reasons": [cycle.reasons for cycle in cycles],
        "cpu_seconds": seconds,
        "reports": reports,
        "attacks": attacks,
    }
    if not done.classes.malicious:
        return figures, {}
    malicious = done.classes.malicious_indices
    figures["detection_at_0.1%"] = np.mean(
        [
            _detection(each.scores, np.isin(known, malicious))
            for each, known in zip(done.periods, actual, strict=True)
        ]
    )
    return figures, {
        "period": np.repeat([each.period for each in done.periods], list(map(len, actual))),
        "score": np.concatenate([each.scores for each in done.periods]),
        "flagged": np.isin(np.concatenate([found["served"] for found in verdicts]), malicious),
        "malware": np.isin(np.concatenate(actual), malicious),
    }


def _attack(tx, evidence, is_malware: np.ndarray) -> dict:
    version = int(evidence.versions.max())
    model, parent = (
        load_model(tx, number) for number in (version, versions.get(tx, version).parent or version)
    )
    return attack(
        model, parent, features.read(tx, evidence.keys), is_malware, tx.classes.malicious_indices[0]
    )


def _detection(scores: np.ndarray, is_malware: np.ndarray) -> float:
    """At the threshold that, knowing the period's labels, flags 0.1% of its clean rows."""
    if is_malware.all() or not is_malware.any():
        return np.nan
    return float((scores[is_malware] > np.quantile(scores[~is_malware], 0.999, method="higher")).mean())


def _figures(truth: np.ndarray, predicted: np.ndarray, done: Replayed) -> dict:
    found = asdict(quality(confusion(truth, predicted, len(done.classes.names)), done.classes))
    return {name: found[name] for name in FIGURES}


def _calibration_error(confidence: np.ndarray, right: np.ndarray) -> float:
    """Expected calibration error of the likeliest class, over all scored rows."""
    bins = np.minimum(confidence * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, right - confidence)).sum() / len(right))


def _spoiled(file: Path, share: float, seed: int, folder: Path) -> Path:
    """A copy of a two-class table with this share of its labels flipped."""
    table = pd.read_parquet(file)
    first, second = table.label.unique()
    wrong = np.random.default_rng(seed).random(len(table)) < share
    table.loc[wrong, "label"] = table.label[wrong].map({first: second, second: first})
    table.to_parquet(folder / file.name, index=False, row_group_size=20_000)
    return folder / file.name


def _peer(done: Replayed, file: Path, truth: pd.Series, leaf_size: int) -> list[np.ndarray]:
    """LightGBM, refitted before each period on the very labels that the replay had revealed by then."""
    table = pd.read_parquet(file).drop(columns=["seen_at", "label"]).set_index("id")
    rows, revealed = sparse.csr_matrix(table.to_numpy()).astype(np.float32), pd.DataFrame(done.revealed)
    verdicts = []
    for each in done.periods:
        known = revealed.id[revealed.revealed_in < each.period]
        model = lightgbm.LGBMClassifier(min_child_samples=leaf_size, n_jobs=1, verbose=-1)
        model.fit(rows[table.index.get_indexer(known)], truth[known].to_numpy())
        verdicts.append(model.predict(rows[table.index.get_indexer(each.ids)]))
    return verdicts
