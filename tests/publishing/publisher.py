"""A real repository in a folder, with tiny real models, for the tests of publishing and of the client."""

import shutil
from datetime import UTC, datetime
from functools import cache

import onnx.parser

from driftgate.bundle import Bundle, Manifest, sha256
from driftgate.client import pull
from driftgate.publishing.repository import Repository
from driftgate.publishing.targets import ChannelRelease, StreamRelease


def bundle_of(model, **manifest):
    fields = {
        "stream": "default",
        "arm": "supervised",
        "features": ("a", "b"),
        "classes": ("clean", "malware"),
    }
    return Bundle(Manifest(**fields | manifest, clean_class="clean", model_sha256=sha256(model)), model)


@cache
def tiny_model(version):
    """Says malware when b is above a, more surely in later versions. A value above 100 is unfamiliar."""
    return onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["": 17]>
        tiny (float[N, 2] features)
        => (float[N, 2] probabilities, int64[N] prediction, float[N] unfamiliarity)
        <float slope = {{{version}}}, float range = {{100}}> {{
            logits = Mul(features, slope)
            probabilities = Softmax(logits)
            prediction = ArgMax<axis = 1, keepdims = 0>(probabilities)
            largest = ReduceMax<axes = [1], keepdims = 0>(features)
            unfamiliarity = Div(largest, range)
        }}""").SerializeToString()


class Publisher:
    def __init__(self, folder):
        self.folder = folder
        self.published = folder / "home" / "published"
        self.metadata = self.published / "metadata"
        self.keys = folder / "home" / "keys"
        self.root = folder / "root.json"
        self.into = folder / "client"
        self.repository = Repository(self.published, self.keys)
        self.bundles = {}
        self.state = []

    def channel(self, version, packed=None):
        packed = packed or bundle_of(tiny_model(version)).pack()
        self.bundles[sha256(packed)] = packed
        return ChannelRelease(version, sha256(packed))

    def release(self, stable, canary=None, *, packed=None, now=None, **more):
        channels = {"stable": self.channel(stable, packed)} | (
            {"canary": self.channel(canary)} if canary else {}
        )
        self.state = [StreamRelease("default", channels, **more)]
        return self.publish(now)

    def publish(self, now=None, **options):
        changed = self.repository.publish(
            lambda: self.state, self.bundles.__getitem__, now or datetime.now(UTC), **options
        )
        if not self.root.exists():
            shutil.copy(self.metadata / "1.root.json", self.root)
        return changed

    def pull(self, into=None, **options):
        return pull(self.published, self.root, into or self.into, **options)

    def newest(self, pattern):
        return max(self.published.rglob(pattern), key=lambda path: (path.stat().st_mtime_ns, path.name))


def flip_a_byte(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
