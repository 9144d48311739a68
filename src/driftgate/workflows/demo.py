"""Replays a synthetic stream, and leaves its home to be explored."""

from collections.abc import Callable
from pathlib import Path

import pandas as pd

from driftgate.config import Settings
from driftgate.periods import Calendar
from driftgate.reports.report_page import report_html
from driftgate.tables.writing import write_table
from driftgate.workflows.home import real_time
from driftgate.workflows.replay.run import Replayed, ReplayPlan, replay
from driftgate.workflows.report_views import view_report
from driftgate.workflows.synthetic import SyntheticStream

INITIAL_WEEKS = 5
WEEKS = 17
LABEL_SHARE = 0.01
NEXT_WEEK = "synthetic-next-week.csv"
REPORT = "report.html"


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
