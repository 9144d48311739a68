"""What reading executables needs: the libraries of the `binaries` extra, and limits on what one file may cost."""

from dataclasses import dataclass
from importlib.util import find_spec

from driftgate.distributions import install_extra
from driftgate.errors import InputError

SMALL_FILE_BYTES = 5 * 2**20
SMALL_FILE_MEMORY_MB = 850


@dataclass(frozen=True)
class Limits:
    file_mb: int = 128
    seconds: float = 60
    memory_mb: int = 2048

    def memory_mb_for(self, file_bytes: int) -> int:
        """A small file gets less of a generous cap, since only a hostile one could need it all."""
        small = max(min(self.memory_mb, SMALL_FILE_MEMORY_MB), self.memory_mb * 2 // 5)
        return small if file_bytes <= SMALL_FILE_BYTES else self.memory_mb


def require_extra() -> None:
    if not all(find_spec(name) for name in ("capstone", "lief", "yara_x")):
        raise InputError(f"The libraries that read executables are missing. {install_extra('binaries')}")
