"""What one file may cost."""

from dataclasses import dataclass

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
