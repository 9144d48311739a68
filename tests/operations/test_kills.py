import json
import subprocess
import sys
from pathlib import Path

SCRIPT = Path(__file__).with_name("kills.py")


def test_kills_at_random_moments_lose_and_repeat_nothing(database_url):
    database = ["--database", database_url] if database_url else []
    ran = subprocess.run([sys.executable, SCRIPT, "--kills", "12", *database], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    assert json.loads(ran.stdout)["kills"] >= 12
