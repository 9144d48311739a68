"""The demo: replays a synthetic stream in the shape of a malware feed, which proves nothing about malware."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd

from driftgate.config import Settings
from driftgate.periods import Calendar
from driftgate.reports.report_page import report_html
from driftgate.tables.writing import write_table
from driftgate.workflows.home import real_time
from driftgate.workflows.replay.run import Replayed, ReplayPlan, replay
from driftgate.workflows.reporting.views import view_report

CLASS_SHARES = {"clean": 0.5, "malware": 0.2, "adware": 0.13, "unwanted": 0.1, "infected": 0.07}
FAMILIES_PER_CLASS = 3
TRAITS = 16
WEEKLY_DRIFT = 0.09
NEW_FAMILY_SHARE = 0.08
INITIAL_WEEKS = 5
WEEKS = 17
LABEL_SHARE = 0.01
NEXT_WEEK = "synthetic-next-week.csv"
REPORT = "report.html"


@dataclass(frozen=True)
class SyntheticStream:
    """Families are clusters of hidden traits that wander week by week. Features are noisy views of the traits."""

    start: datetime
    rows: int = 3000
    features: int = 540
    new_family_week: int = 10
    seed: int = 0

    def week(self, number: int) -> pd.DataFrame:
        world = np.random.default_rng(self.seed)
        families = len(CLASS_SHARES) * FAMILIES_PER_CLASS
        centres, headings = world.normal(size=(2, families + 1, TRAITS))
        centres[-1] = 0.6 * centres[0] + 0.8 * centres[-1]  # the new family passes for a clean one
        views = world.normal(size=(TRAITS, self.features)) / np.sqrt(TRAITS)

        rng = np.random.default_rng([self.seed, number])
        new_share = NEW_FAMILY_SHARE * (number >= self.new_family_week)
        shares = np.repeat(list(CLASS_SHARES.values()), FAMILIES_PER_CLASS) / FAMILIES_PER_CLASS
        family = rng.choice(families + 1, self.rows, p=[*shares * (1 - new_share), new_share])
        traits = (centres + WEEKLY_DRIFT * number * headings)[family] + rng.normal(
            0, 0.75, (self.rows, TRAITS)
        )
        values = traits @ views + rng.normal(size=(self.rows, self.features))
        flags, counts, _ = np.array_split(values, 3, axis=1)
        flags[:] = flags > 1
        counts[:] = rng.poisson(np.exp(counts / 2))

        kinds = ["flag"] * flags.shape[1] + ["count"] * counts.shape[1] + ["measure"] * self.features
        names = [f"{kinds[column]}_{column:03}" for column in range(self.features)]
        first_day = self.start + timedelta(weeks=number)
        known = {
            "id": [f"synthetic-{number:03}-{row:05}" for row in range(self.rows)],
            "seen_at": first_day + pd.to_timedelta(np.sort(rng.integers(7 * 86400, size=self.rows)), "s"),
            "label": np.append(np.repeat(list(CLASS_SHARES), FAMILIES_PER_CLASS), "malware")[family],
        }
        return pd.concat(
            [pd.DataFrame(known), pd.DataFrame(values.astype(np.float32), columns=names)], axis=1
        )


def demo(home: Path, on_step: Callable[[Replayed], None]) -> Replayed:
    weeks = Calendar("week")
    stream = SyntheticStream(weeks.start(weeks.number(real_time()) - WEEKS - 1))
    table = pd.concat(map(stream.week, range(WEEKS)), ignore_index=True)
    plan = ReplayPlan(
        initial=INITIAL_WEEKS, initial_labels=LABEL_SHARE, budget=round(LABEL_SHARE * stream.rows), keep=home
    )
    replayed = replay(table, plan, Settings(), on_step)
    write_table(home / NEXT_WEEK, [dict(stream.week(WEEKS).drop(columns="label").items())])
    (home / REPORT).write_text(report_html(view_report(replayed.stream)), "utf-8")
    return replayed
