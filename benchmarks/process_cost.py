"""What running a Python command line costs."""

import subprocess
import sys
from dataclasses import dataclass

# Linux counts a parent's memory in its child's peak, so a bare interpreter stands between the two.
GO_BETWEEN = """
import os, subprocess, sys
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:]).pid, 0)
print("\\n", usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e6)
sys.exit(status != 0)
"""


@dataclass(frozen=True, order=True)
class Cost:
    cpu_seconds: float
    peak_gb: float
    output: str


def cost_of(*arguments):
    command = [sys.executable, "-c", GO_BETWEEN, sys.executable, *map(str, arguments)]
    ran = subprocess.run(command, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    output, seconds, peak = ran.stdout.rsplit(" ", 2)
    return Cost(float(seconds), float(peak), output)
