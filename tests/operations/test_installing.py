import re
import subprocess
import sys
from pathlib import Path

from weeks import week

from driftgate.workflows.intake.ingest import ingest

ROOT = Path(__file__).parents[2]
WITHOUT_OPENMP = """
import sys

def refuse(event, arguments):
    if event == "ctypes.dlopen" and "lightgbm" in str(arguments[0]):
        raise OSError("libgomp.so.1: cannot open shared object file: No such file or directory")

sys.addaudithook(refuse)
from driftgate.cli.main import main
main()
"""


def test_a_missing_openmp_library_is_one_message_that_names_its_package(stream):
    ingest(stream, week(0))
    command = [sys.executable, "-c", WITHOUT_OPENMP, "update", "--home", stream.home.path]
    ran = subprocess.run(command, capture_output=True, text=True)
    assert ran.returncode == 1
    assert "libgomp1 on Debian" in ran.stderr
    assert "Traceback" not in ran.stderr


def test_nothing_advises_installing_driftgate_by_name():
    """No registry has a package of ours under that name."""
    files = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("src/**/*.py")]
    by_name = re.compile(r"pip install (-\S+ )*['\"]?driftgate")
    assert [path for path in files if by_name.search(path.read_text("utf-8"))] == []
