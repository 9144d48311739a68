"""The small distribution: its real wheel, in an environment that holds only what it declares."""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import tomllib
import venv
import zipfile
from importlib.metadata import distribution, packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from publishing.publisher import bundle_of, tiny_model

from driftgate.binaries.columns import EXTRACTOR, FEATURES
from driftgate.distributions import CLIENT_EXTRAS
from driftgate.records import Override, StringColumn

ROOT = Path(__file__).parents[2]
SERVICE, CLIENT = (
    tomllib.loads((folder / "pyproject.toml").read_text("utf-8"))["project"]
    for folder in (ROOT, ROOT / "packages" / "client")
)
EXTRAS = CLIENT["optional-dependencies"]


def test_the_two_distributions_ask_for_the_same_releases():
    assert {*CLIENT["dependencies"], *EXTRAS["tables"], *EXTRAS["matrices"]} <= set(SERVICE["dependencies"])
    assert EXTRAS["binaries"] == SERVICE["optional-dependencies"]["binaries"]
    assert all(CLIENT[key] == SERVICE[key] for key in ("requires-python", "scripts"))


def test_a_missing_module_is_blamed_on_the_extra_that_brings_it():
    owners = packages_distributions()
    for extra, modules in CLIENT_EXTRAS.items():
        assert {canonicalize_name(owners[module][0]) for module in modules} == {
            Requirement(each).name for each in EXTRAS[extra]
        }


def build(project, target, into):
    command = [sys.executable, "-m", "hatchling", "build", "--target", target, "--directory", into]
    subprocess.run(command, cwd=project, check=True, capture_output=True)
    [built] = into.iterdir()
    return built


def sources(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return {each.filename: each.CRC for each in archive.infolist() if ".dist-info/" not in each.filename}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return build(ROOT / "packages" / "client", "wheel", tmp_path_factory.mktemp("wheel"))


def test_both_wheels_hold_the_same_files_so_that_neither_breaks_the_other(wheel, tmp_path):
    with tarfile.open(build(ROOT / "packages" / "client", "sdist", tmp_path / "sdist")) as sdist:
        sdist.extractall(tmp_path, filter="data")
    from_sdist = build(next(tmp_path.glob("driftgate_client-*")), "wheel", tmp_path / "client")
    assert sources(wheel) == sources(from_sdist) == sources(build(ROOT, "wheel", tmp_path / "service"))
    assert wheel.name == from_sdist.name == f"driftgate_client-{SERVICE['version']}-py3-none-any.whl"


class Machine:
    """A new environment, into which the wheel is unpacked and what it requires is linked from this one."""

    def __init__(self, folder, wheel):
        venv.create(folder, symlinks=True)
        self.folder, self.packages = folder, next(folder.glob("lib/*/site-packages"))
        shutil.unpack_archive(wheel, self.packages, "zip")
        self.link(CLIENT["dependencies"])

    def link(self, requirements, extras=()):
        for needed in map(Requirement, requirements):
            if not needed.marker or any(needed.marker.evaluate({"extra": each}) for each in ("", *extras)):
                found = distribution(needed.name)
                for top in {file.parts[0] for file in found.files} - {"..", "__pycache__"}:
                    if not (self.packages / top).exists():
                        (self.packages / top).symlink_to(found.locate_file(top))
                self.link(found.requires or (), needed.extras)

    def python(self, *arguments):
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        command = [self.folder / "bin" / "python", *arguments]
        return subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, text=True)

    def answer(self, *arguments):
        ran = self.python("-m", "driftgate", *arguments)
        assert ran.returncode == 0, ran.stderr
        return ran.stdout

    def refusal(self, *arguments):
        ran = self.python("-m", "driftgate", *arguments)
        assert ran.returncode and ran.stderr.startswith("Error: "), ran.stderr
        return ran.stderr


@pytest.fixture
def machine(wheel, tmp_path):
    return Machine(tmp_path / "machine", wheel)


def test_it_offers_what_it_can_run_and_names_the_install_for_the_rest(machine):
    listed = machine.answer("--help").partition("Commands:")[2]
    assert {line.split()[0] for line in listed.splitlines() if line[2:3].strip()} == {
        "pull",
        "score",
        "scan",
        "plausibility",
    }
    assert machine.answer("--version") == f"driftgate-client {SERVICE['version']}\n"
    for command in (["ingest"], ["models", "list"], ["score", "new.csv"]):
        assert "needs the whole service" in machine.refusal(*command)
    assert "'./packages/client[binaries]'" in machine.refusal("scan", ".", "--pulled", ".")


def test_alone_it_pulls_and_scores_a_matrix_and_names_the_extra_for_tables(machine, site, serve):
    machine.answer("pull", serve().url, "--root", site.root, "--into", "models")
    ran = machine.python(
        "-c",
        "import sys, numpy; from driftgate.client import Client\n"
        "client = Client(*sys.argv[1:], 'models')\n"
        "print(client.score_matrix(numpy.array([[2, 0], [0, 2]])).predictions)\n"
        "client.score([{'a': 2, 'b': 0}])",
        site.published,
        site.root,
    )
    assert ran.stdout == "['clean', 'malware']\n", ran.stderr
    assert "'./packages/client[tables]'" in ran.stderr.splitlines()[-1]
    assert "'./packages/client[tables]'" in machine.refusal("score", "new.csv", "--pulled", "models")


def test_with_the_extra_it_scores_files_of_strings(machine, site):
    strings = {"string_columns": {"imports": StringColumn("tokens")}, "vocabulary_size": 1, "format": 2}
    packed = bundle_of(tiny_model(3), features=("a", "imports=evil.dll"), **strings).pack()
    site.release(3, packed=packed, overrides=(Override("ours", "clean", "our installer"),))
    site.pull(machine.folder / "models")
    rows = [
        {"id": name, "a": 0.5, "imports": [dll]}
        for name, dll in [("x", "a"), ("y", "evil.dll"), ("ours", "evil.dll")]
    ]
    (machine.folder / "new.jsonl").write_text("\n".join(map(json.dumps, rows)))
    (machine.folder / "new.libsvm").write_text("0 1:1\n")

    machine.link(EXTRAS["tables"])
    scored = machine.answer("score", "new.jsonl", "--pulled", "models").splitlines()[1:]
    assert [line.split(",")[:2] for line in scored] == [["x", "clean"], ["y", "malware"], ["ours", "clean"]]
    assert "'./packages/client[matrices]'" in machine.refusal("score", "new.libsvm", "--pulled", "models")


def test_scanning_needs_no_extra_but_its_own(machine, site):
    packed = bundle_of(tiny_model(2), features=FEATURES[:2], extractor=EXTRACTOR).pack()
    site.release(2, packed=packed, rules={"mark": 'rule mark { strings: $a = "a mark" condition: $a }'})
    site.pull(machine.folder / "models")
    (machine.folder / "marked").write_text("It has a mark.")
    machine.link(EXTRAS["binaries"])
    ran = machine.python("-m", "driftgate", "scan", "marked", "--pulled", "models")
    assert "mark FOUND" in ran.stdout, ran.stderr
