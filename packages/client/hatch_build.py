"""Takes the service's own files, all of them, so that one distribution can be installed over the other."""

from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

IN_THE_WHEEL = {"src/driftgate": "driftgate", "migrations": "driftgate/migrations"}


class SharedSource(BuildHookInterface):
    def initialize(self, version, build_data):
        here = Path(self.root)
        source = here if (here / "PKG-INFO").exists() else here.parents[1]  # an sdist has its own copy
        for folder, installed in IN_THE_WHEEL.items():
            target = installed if self.target_name == "wheel" else folder
            build_data["force_include"][str(source / folder)] = target
