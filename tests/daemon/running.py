"""The real daemon, as a process."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

PATIENCE_SECONDS = 180


def eventually(look):
    """The first true result."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := look()):
        assert time.monotonic() < deadline, "It did not happen."
        time.sleep(0.05)
    return found


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


class Daemon:
    def __init__(self, home, log_file, settings):
        self.log_file = log_file
        variables = {f"DRIFTGATE_{name.upper()}": str(value) for name, value in settings.items()}
        command = [sys.executable, "-m", "driftgate", "serve", "--home", home, "--port", "0"]
        with log_file.open("w") as log:
            self.process = subprocess.Popen(command, stderr=log, env=os.environ | variables)

    @property
    def log(self):
        """Fails on a line that is not JSON."""
        return [json.loads(line) for line in self.log_file.read_text().split("\n")[:-1]]

    @property
    def url(self):
        return self.wait_for("Serving")["url"]

    def wait_for(self, words, count=1, **fields):
        """The log's entry that has these words and fields."""

        def look():
            assert self.process.poll() is None, self.log_file.read_text()
            found = [each for each in self.log if words in each["message"] and fields.items() <= each.items()]
            return found[count - 1 :]

        return eventually(look)[0]

    def child(self, job, count=1):
        return int(self.wait_for("Started process", count, job=job)["message"].split()[-1].rstrip("."))

    def stop(self):
        self.process.terminate()
        return self.process.wait(PATIENCE_SECONDS)
