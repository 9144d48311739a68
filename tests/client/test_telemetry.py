import os
import re
import subprocess
import sys
from pathlib import Path

import driftgate

# Stops at the import, so that onnxruntime never loads with its telemetry on.
PROBE = """
import os, sys

def watch(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        print(os.environ.get("ORT_DISABLE_TELEMETRY"), flush=True)
        os._exit(0)

sys.addaudithook(watch)
import driftgate.client.scorer
"""


def test_telemetry_is_off_before_onnxruntime_loads():
    environment = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    assert subprocess.check_output([sys.executable, "-c", PROBE], env=environment, text=True) == "1\n"


def test_only_the_module_that_turns_it_off_imports_onnxruntime():
    sources = Path(driftgate.__file__).parent.rglob("*.py")
    importing = [path.name for path in sources if re.search("(import|from) onnxruntime", path.read_text())]
    assert importing == ["bundle.py"]
