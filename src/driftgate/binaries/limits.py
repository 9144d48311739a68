"""What one file may cost."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    file_mb: int = 128
    seconds: float = 60
    memory_mb: int = 2048
