import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from fastapi.testclient import TestClient
from pydantic import SecretStr
from weeks import week, with_settings

from driftgate.config import Settings, commented_settings
from driftgate.daemon.failures import record_failure
from driftgate.web.app import create_app
from driftgate.workflows.intake.ingest import ingest

SERVICE = Path(__file__).parents[2] / "service"
REGENERATE = (
    "python -c 'from driftgate.config import commented_settings as c; print(c(), end=\"\")'"
    " > service/driftgate.toml"
)


def test_the_example_settings_are_current():
    assert (SERVICE / "driftgate.toml").read_text("utf-8") == commented_settings(), f"Run: {REGENERATE}"


def test_the_container_files_set_only_settings_that_exist():
    text = "".join((SERVICE / name).read_text() for name in ("compose.yaml", "Dockerfile"))
    named = {name.lower() for name in re.findall(r"DRIFTGATE_(\w+)", text)}
    assert {"database"} <= named <= {"home", *Settings.model_fields}


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed.")
def test_systemd_accepts_the_unit(tmp_path):
    unit = tmp_path / "driftgate.service"
    unit.write_text((SERVICE / unit.name).read_text().replace("/opt/driftgate/bin/driftgate", sys.executable))
    verified = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert verified.returncode == 0, verified.stderr
    assert unit.name not in verified.stderr  # where a mistyped key is only warned of


def test_the_alert_rules_use_metrics_that_exist(stream):
    ingest(stream, week(0))
    record_failure(stream, "cycle", "It broke.")
    home = with_settings(stream, webhook_url=SecretStr("http://127.0.0.1/never-called")).home
    client = TestClient(create_app(home, "127.0.0.1"), base_url="http://127.0.0.1")
    client.get("/healthz")
    metrics = client.get("/metrics").text
    used = set(re.findall(r"driftgate_\w+", (SERVICE / "alerts.yaml").read_text()))
    assert (
        {"driftgate_job_failures"}
        <= used
        <= set(re.findall(r"^# TYPE (driftgate_\w+)", metrics, re.MULTILINE))
    )
