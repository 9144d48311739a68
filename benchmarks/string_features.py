"""What features that are strings cost, and whether they detect as well as the same features in a table.

    python benchmarks/string_features.py week [--rows 10000 100000 1000000] [--uniform]
    python benchmarks/string_features.py apigraph [--until 2013-12] [--seed 0] [--forms table strings]

`week` is synthetic: each sample has 100 strings out of a million, drawn by Zipf's law or uniformly. `apigraph` replays
at 50 labels a month, once from the table and once from lists of strings with 20 unique junk strings added to each app.
Each step runs in a process of its own. Its CPU seconds include its parser's, and its peak is the larger of the two.
"""

import argparse
import json
import os
from pathlib import Path
from tempfile import TemporaryDirectory

os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from process_cost import cost_of

STRINGS, EACH, JUNK = 1_000_000, 100, 20
FAMILIES, MARKS = 20, 30
LABELED_SHARE = 0.25
PEER = """
import json, sys
from scipy.sparse import save_npz
from sklearn.feature_extraction import DictVectorizer
with open(sys.argv[1]) as lines:
    rows = DictVectorizer().fit_transform({"imports": json.loads(line)["imports"]} for line in lines)
save_npz(sys.argv[2], rows)
"""
REPLAY = """
import json, sys
from pathlib import Path
sys.path.insert(0, sys.argv[1])
from detection_runs import Run, measure, monthly
run = Run("strings", "apps", monthly(budget=50, until=sys.argv[3] or None))
print(json.dumps(measure(run, int(sys.argv[4]), Path(sys.argv[2]))[0]["periods"]))
"""


def write_week(file: Path, rows: int, week: int, uniform: bool) -> None:
    """A tenth of the rows are malware, in which 10 of the strings are from the 30 that mark its family."""
    rng = np.random.default_rng([week, rows])
    names = np.array([f"lib{n % 977}.dll:Func{n}" for n in range(STRINGS)], object)
    marks = np.random.default_rng(0).choice(STRINGS, (FAMILIES, MARKS), replace=False)
    with file.open("w") as lines:
        for row in range(rows):
            drawn = rng.random(3 * EACH)
            drawn = (STRINGS * drawn if uniform else STRINGS**drawn - 1).astype(int).tolist()
            is_malware = rng.random() < 0.1
            own = rng.permutation(marks[rng.integers(FAMILIES)])[: 10 * is_malware].tolist()
            record = {
                "id": f"{week}-{row}",
                "seen_at": f"2026-03-{2 + 7 * week:02}",
                "label": ("malware" if is_malware else "clean") if row < LABELED_SHARE * rows else None,
                "imports": names[list(dict.fromkeys(own + drawn))[:EACH]].tolist(),
            }
            lines.write(json.dumps(record) + "\n")


def week(options: argparse.Namespace, folder: Path) -> None:
    def step(title: str, *arguments: object) -> None:
        cost = cost_of(*arguments)
        outcome = cost.output.splitlines()[0] if "update" in arguments else ""
        print(f"{title:<44}{cost.cpu_seconds:>7.1f} s{cost.peak_gb:>7.2f} GB  {outcome}", flush=True)

    file = folder / "week.jsonl"
    for rows in options.rows:
        command = ("-m", "driftgate", "--home", home := folder / f"home-{rows}")
        cost_of(*command, "init")
        write_week(file, rows, 0, options.uniform)
        step(f"ingest {rows:,} rows ({file.stat().st_size / 1e6:,.0f} MB)", *command, "ingest", file)
        print(f"  stored in {sum(each.stat().st_size for each in home.glob('*.db*')) / 1e6:,.0f} MB")
        if rows == 100_000:
            step("json.loads, DictVectorizer and save_npz", "-c", PEER, file, folder / "week.npz")
            step("first cycle", *command, "update")
            write_week(file, rows, 1, options.uniform)
            cost_of(*command, "ingest", file)
            step("next week's scoring, report and cycle", *command, "update")


def as_strings(table: Path, target: Path, until: str | None) -> None:
    """Each app's features become the list of their names, followed by its junk."""
    rng, writer = np.random.default_rng(0), None
    for batch in pq.ParquetFile(table).iter_batches(10_000):
        known = batch.select(["id", "seen_at", "label"])
        if until and str(pc.min(known["seen_at"]))[:7] > until:
            continue
        values = batch.drop_columns(known.schema.names)
        rows, columns = np.nonzero(np.column_stack(values.columns))
        junk = pa.array([f"junk:{n:016x}" for n in rng.integers(2**63, size=len(batch) * JUNK).tolist()])
        strings = pa.concat_arrays([pa.array(values.schema.names).take(columns), junk])
        owners = np.append(rows, np.repeat(np.arange(len(batch)), JUNK))
        starts = np.append(0, np.cumsum(np.bincount(owners))).astype(np.int32)
        lists = pa.ListArray.from_arrays(starts, strings.take(np.argsort(owners, kind="stable")))
        rewritten = known.append_column("apis", lists).replace_schema_metadata()
        writer = writer or pq.ParquetWriter(target, rewritten.schema)
        writer.write_batch(rewritten)
    writer.close()


def apigraph(options: argparse.Namespace, folder: Path) -> None:
    from detection_runs import DATA

    files = {"table": DATA / "apigraph.parquet", "strings": folder / "apigraph-strings.parquet"}
    if "strings" in options.forms:
        as_strings(files["table"], files["strings"], options.until)
    for form in options.forms:
        cost = cost_of("-c", REPLAY, Path(__file__).parent, files[form], options.until or "", options.seed)
        served = [each for each in json.loads(cost.output) if each["model"] == "served"]
        f1, false_alarms = (100 * np.mean([each[name] for each in served]) for name in ("f1", "false_alarms"))
        print(
            f"{form:<8}F1 {f1:.2f}, false alarms {false_alarms:.2f}%, over {len(served)} months; "
            f"{cost.cpu_seconds:.0f} s of CPU, {cost.peak_gb:.2f} GB",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=("week", "apigraph"))
    parser.add_argument("--rows", type=int, nargs="+", default=[10_000, 100_000, 1_000_000])
    parser.add_argument("--uniform", action="store_true")
    parser.add_argument("--until")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--forms", nargs="+", choices=("table", "strings"), default=["table", "strings"])
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        (week if options.what == "week" else apigraph)(options, Path(scratch))


if __name__ == "__main__":
    main()
