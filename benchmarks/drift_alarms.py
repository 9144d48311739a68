"""How the alarms of a replay line up with the months in which a model really got worse.

driftgate replay $DRIFTGATE_DATA/apigraph.parquet --period month --budget 50 --keep HOME
python benchmarks/drift_alarms.py HOME [PLOT.png]
"""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from driftgate.metrics import confusion, quality
from driftgate.records import FROZEN, SERVED
from driftgate.workflows.home import Home
from driftgate.workflows.reporting.rows import (
    sample_ids,
)
from driftgate.workflows.reporting.views import list_reports
from driftgate.workflows.snapshot.evidence import period_evidence

DATA = Path(os.environ.get("DRIFTGATE_DATA", Path(__file__).parents[2] / "shared" / "data"))
DROP = 5
"""A model got worse if its F1 is this many points below its mean over the three months before."""


def months(stream):
    """Each month's alarms, with F1 on all of the month's labels, which the replay never saw."""
    labels = pd.read_parquet(DATA / "apigraph.parquet", columns=["id", "label"]).set_index("id").label
    for summary in list_reports(stream):
        with stream.read() as tx:
            evidence = period_evidence(tx, stream.calendar.parse(summary.period))
            if evidence:
                names = tx.classes.names
                truth = labels[list(sample_ids(tx, evidence.keys))].map(names.index).to_numpy()
                counts = {
                    model: confusion(truth, evidence.predictions[model], len(names))
                    for model in (FROZEN, SERVED)
                }
                f1 = {model: 100 * quality(each, tx.classes).f1 for model, each in counts.items()}
                yield {"period": summary.period, "alarms": summary.alarms, **f1}


def plot(table, path):
    axes = Figure(figsize=(9, 3.2), layout="constrained").add_subplot()
    for model, colour in ((SERVED, "#1f5fd6"), (FROZEN, "#6b7685")):
        axes.plot(table[model], color=colour, label=model)
    worse = table[table.frozen_worse]
    axes.plot(worse[FROZEN], "o", color="#1a2029", markersize=4, label="frozen got worse")
    place = axes.get_xaxis_transform()
    axes.vlines(np.flatnonzero(table.alarm), 0, 1, "#c22a2a", transform=place, alpha=0.5, label="alarm")
    axes.set_xticks(table.index[::12], table.period[::12])
    axes.set_ylabel("F1 on all labels")
    axes.spines[["top", "right"]].set_visible(False)
    axes.figure.legend(loc="outside lower center", ncols=4, frameon=False)
    axes.figure.savefig(path, dpi=110)


if __name__ == "__main__":
    table = pd.DataFrame(months(Home.open(Path(sys.argv[1])).stream()))
    table["alarm"] = table.alarms.map(bool)
    for model in (FROZEN, SERVED):
        table[f"{model}_worse"] = table[model] <= table[model].shift().rolling(3, min_periods=1).mean() - DROP
    print(table[table.alarm | table.frozen_worse | table.served_worse].round(1).to_string(index=False))
    for name, part in table.groupby(np.where(table.period < "2015", "2013-2014", "2015-2018")):
        print(f"{name}: {part.alarm.sum()} alarms in {len(part)} months")
        for model in (FROZEN, SERVED):
            worse = part[f"{model}_worse"]
            print(f"  {model} got worse in {worse.sum()}, of which {(worse & part.alarm).sum()} rang")
    if sys.argv[2:]:
        plot(table, sys.argv[2])
