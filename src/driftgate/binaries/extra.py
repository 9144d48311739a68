"""Says how to install the libraries that read executables."""

from importlib.util import find_spec

from driftgate.errors import InputError


def require_extra() -> None:
    if not all(find_spec(name) for name in ("capstone", "lief", "yara_x")):
        raise InputError("This needs the `binaries` extra. Install it: pip install 'driftgate[binaries]'")
