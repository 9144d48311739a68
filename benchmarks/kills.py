"""The tests' kill trial, at any length.

python benchmarks/kills.py [--kills 200] [--database URL_OF_AN_EMPTY_DATABASE] [--seed 0]
"""

import runpy
from pathlib import Path

runpy.run_path(str(Path(__file__).parents[1] / "tests" / "operations" / "kills.py"), run_name="__main__")
