"""How near the reports' estimates came to the truth, in the runs that detection.py has kept.

    python benchmarks/estimates.py [RESULTS]
    python benchmarks/estimates.py --nannyml [RESULTS]    # in an environment of its own, with nannyml and statsmodels

NannyML's CBPE gets every label of the first three scored months as its reference, which driftgate never sees.
"""

import json
import os
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd

FALL, PERIODS_BEFORE = 0.05, 3
REFERENCE_MONTHS = 3


def periods_of(result):
    served = pd.DataFrame([row for row in result["periods"] if row["model"] == "served"]).set_index("period")
    figure = "f1" if served.f1.notna().any() else "accuracy"
    table = served[[figure, "false_alarms"]].astype(float).rename(columns={figure: "truth"})
    table["fell"] = table.truth.shift().rolling(PERIODS_BEFORE).mean() - table.truth >= FALL
    reports = result["reports"]
    found = {period: (each["estimate"] or {}).get(figure) or {} for period, each in reports.items()}
    table = table.join(
        pd.DataFrame.from_dict(found, orient="index").reindex(columns=["value", "low", "high"])
    )
    table["rang"] = ["fall" in reports[period]["alarms"] for period in table.index]
    table["said_over"] = [reports[period]["over_limit"] for period in table.index]
    return table


def describe(table):
    known = table.dropna(subset=["truth", "value"])
    over = table[table.false_alarms > 0.02]
    return {
        "periods": len(table),
        "estimated": len(known),
        "mean error": 100 * (known.value - known.truth).abs().mean(),
        "bias": 100 * (known.value - known.truth).mean(),
        "held": 100 * known.truth.between(known.low - 1e-6, known.high + 1e-6).mean(),
        "width": 100 * (known.high - known.low).median(),
        "falls": table.fell.sum(),
        "rang": (table.fell & table.rang).sum(),
        "others rang": (~table.fell & table.rang).sum(),
        "over 2%": len(over),
        "said so": over.said_over.sum(),
    }


def nannyml_error(file):
    os.environ["NML_DISABLE_USAGE_LOGGING"] = "1"  # or it reports to its makers
    import nannyml

    rows = pd.DataFrame(dict(np.load(file)))
    rows = rows.assign(
        flagged=rows.flagged.astype(int), malware=rows.malware.astype(int), at=pd.to_datetime(rows.period)
    )
    is_reference = rows.period.isin(np.unique(rows.period)[:REFERENCE_MONTHS])
    peer = nannyml.CBPE(
        y_pred_proba="score",
        y_pred="flagged",
        y_true="malware",
        timestamp_column_name="at",
        metrics=["f1"],
        chunk_period="M",
        problem_type="classification_binary",
    )
    found = peer.fit(rows[is_reference]).estimate(rows[~is_reference]).filter(period="analysis").to_df()["f1"]
    return 100 * (found["value"] - found["realized"]).abs().mean()


if __name__ == "__main__":
    given = [each for each in sys.argv[1:] if each != "--nannyml"]
    results = Path(given[0]) if given else Path(__file__).parent / "results" / "detection"
    if "--nannyml" in sys.argv:
        for file in sorted(results.glob("budget-50.*.npz")):
            print(f"{file.stem}: NannyML's mean error is {nannyml_error(file):.2f} points of F1")
        sys.exit()
    runs = defaultdict(list)
    for file in sorted(results.glob("*.json")):
        runs[file.name.partition(".")[0]].append(periods_of(json.loads(file.read_text())))
    figures = {f"{name} ({len(seeds)})": describe(pd.concat(seeds)) for name, seeds in runs.items()}
    print(pd.DataFrame.from_dict(figures, orient="index").round(2).to_string())
