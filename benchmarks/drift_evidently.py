"""Evidently's drift report on two Parquet files. drift_speed.py runs this in the peers' environment."""

import json
import sys
import time
from pathlib import Path

import pandas as pd
from evidently import Report
from evidently.presets import DataDriftPreset

before, after, page = map(Path, sys.argv[1:])
reference, current = pd.read_parquet(before), pd.read_parquet(after)
start = time.process_time()
Report([DataDriftPreset()]).run(current_data=current, reference_data=reference).save_html(str(page))
print(json.dumps({"seconds": time.process_time() - start, "bytes": page.stat().st_size}))
