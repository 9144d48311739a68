"""What a stream offers to its clients."""

from dataclasses import dataclass, field

from driftgate.records import Override


@dataclass(frozen=True)
class ChannelRelease:
    version: int
    bundle_sha256: str


@dataclass(frozen=True)
class StreamRelease:
    stream: str
    channels: dict[str, ChannelRelease]
    canary_share: float = 0
    """The share of clients, from 0 to 1, that take `canary` unless they name a channel."""
    overrides: tuple[Override, ...] = ()
    rules: dict[str, str] = field(default_factory=dict)
    """YARA source by name."""
