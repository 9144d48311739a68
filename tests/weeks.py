"""Small synthetic weeks of samples."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd

FIRST_MONDAY = datetime(2025, 1, 6, tzinfo=UTC)
FEATURES = [f"f{column}" for column in range(12)]
QUICK_TRAINING = (
    "training = { members = 2, hidden = [24], first_steps = 120, trunk_steps = 60, arm_steps = 15, "
    "tree_rounds = 20, learning_rate = 0.01 }\n"
)
CENTRES = {"clean": np.zeros(12), "malware": np.full(12, 1.5), "adware": np.tile([2.5, -2.5], 6)}


def week(number, rows=200, classes=("clean", "malware"), labeled=1.0):
    """Week 0 is 2025-W02. The first `labeled` share of the rows carry their label."""
    rng = np.random.default_rng(number)
    labels = rng.choice(classes, rows)
    values = np.array([CENTRES[label] for label in labels]) + rng.normal(size=(rows, len(FEATURES)))
    frame = pd.DataFrame(values.astype(np.float32), columns=FEATURES)
    frame.insert(0, "id", [f"w{number}-{row}" for row in range(rows)])
    frame.insert(1, "seen_at", FIRST_MONDAY + timedelta(weeks=number))
    frame.insert(2, "label", [label if row < labeled * rows else None for row, label in enumerate(labels)])
    return frame


def flipped(frame):
    return frame.assign(label=frame["label"].map({"clean": "malware", "malware": "clean"}))


def with_settings(stream, **settings):
    return replace(stream, home=replace(stream.home, settings=stream.settings.model_copy(update=settings)))
