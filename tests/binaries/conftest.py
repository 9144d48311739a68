"""Harmless files: the system's own programs, Debian's build of zlib for Windows, and programs with a marker."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

MARKED = """
#include <stdio.h>
#include <sys/ptrace.h>
volatile int padding[%(number)d] = {%(number)d};
int main(void) {
    puts("HARMLESS-TEST-MARKER-%(number)d");
    return padding[0] < 0 ? ptrace(0, 0, 0, 0) : 0;
}
"""


def require(is_present, package):
    if not is_present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"Install Debian's {package}.")


@pytest.fixture(scope="session")
def system_programs():
    """Small ELF programs, all different."""
    files = [path for path in sorted(Path("/usr/bin").iterdir()) if path.is_file() and not path.is_symlink()]
    small = [path for path in files if 20_000 < path.stat().st_size < 70_000 and os.access(path, os.R_OK)]
    by_content = {path.read_bytes(): path for path in small}
    programs = [path for content, path in by_content.items() if content.startswith(b"\x7fELF")]
    require(len(programs) >= 50, "coreutils")
    return programs


@pytest.fixture(scope="session")
def windows_libraries():
    files = {
        "pe-x86": Path("/usr/i686-w64-mingw32/lib/zlib1.dll"),
        "pe-x86-64": Path("/usr/x86_64-w64-mingw32/lib/zlib1.dll"),
    }
    require(all(path.is_file() for path in files.values()), "libz-mingw-w64")
    return files


@pytest.fixture(scope="session")
def marked_programs(tmp_path_factory):
    require(shutil.which("gcc"), "gcc and libc6-dev")
    folder = tmp_path_factory.mktemp("marked")
    for number in range(1, 13):
        command = ["gcc", f"-O{number % 3}", "-s", "-xc", "-", "-o", folder / f"marked-{number}"]
        subprocess.run(command, input=MARKED % {"number": number}, text=True, check=True)
    return sorted(folder.iterdir())


@pytest.fixture(scope="session")
def objdump():
    require(shutil.which("objdump"), "binutils")


@pytest.fixture(scope="session")
def licences():
    folder = Path("/usr/share/common-licenses")
    require(folder.is_dir(), "base-files")
    return folder
