"""What a stream offers to its clients, as targets. The publisher writes them and the client reads them."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from pydantic import BaseModel, TypeAdapter

from driftgate.errors import InputError
from driftgate.records import CANARY, Override

OVERRIDES = TypeAdapter(tuple[Override, ...])
RULES = TypeAdapter(dict[str, str])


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


class Pointer(BaseModel, frozen=True):
    """The content of `<stream>/<channel>.json`."""

    version: int
    bundle: str
    share: float = 1


@dataclass(frozen=True)
class Target:
    name: str
    sha256: str
    load: Callable[[], bytes]


def channel_name(stream: str, channel: str) -> str:
    return f"{stream}/{channel}.json"


def overrides_name(stream: str) -> str:
    return f"{stream}/overrides.json"


def rules_name(stream: str) -> str:
    return f"{stream}/rules.json"


def stored_name(name: str, sha256: str) -> str:
    """Where a target lies under `targets/`. Its digest is in the name, so no update overwrites it."""
    folder, _, file = name.rpartition("/")
    return f"{folder}/{sha256}.{file}"


def checked_stream(stream: str) -> str:
    if not stream or stream.startswith(".") or set(stream) & set("/\\\0"):
        raise InputError(f"{stream!r} cannot name a stream. Use letters, digits, '-' and '_'.")
    return stream


def list_targets(releases: Sequence[StreamRelease], load_bundle: Callable[[str], bytes]) -> list[Target]:
    by_name = {target.name: target for release in releases for target in _targets(release, load_bundle)}
    return [by_name[name] for name in sorted(by_name)]


def _targets(release: StreamRelease, load_bundle: Callable[[str], bytes]) -> Iterator[Target]:
    stream = checked_stream(release.stream)
    overrides = tuple(sorted(release.overrides, key=lambda override: override.sample_id))
    yield _document(overrides_name(stream), OVERRIDES.dump_json(overrides))
    yield _document(rules_name(stream), RULES.dump_json(dict(sorted(release.rules.items()))))
    for channel, live in release.channels.items():
        pointer = Pointer(
            version=live.version,
            bundle=f"{stream}/bundles/{live.version}.zip",
            share=release.canary_share if channel == CANARY else 1,
        )
        yield Target(pointer.bundle, live.bundle_sha256, partial(load_bundle, live.bundle_sha256))
        yield _document(channel_name(stream, channel), pointer.model_dump_json().encode())


def _document(name: str, content: bytes) -> Target:
    return Target(name, hashlib.sha256(content).hexdigest(), lambda: content)
