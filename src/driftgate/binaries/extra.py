"""Says how to install the libraries that read executables."""

from importlib.util import find_spec

from driftgate.errors import InputError
from driftgate.phrases import install_extra


def require_extra() -> None:
    if not all(find_spec(name) for name in ("capstone", "lief", "yara_x")):
        raise InputError(f"The libraries that read executables are missing. {install_extra('binaries')}")
