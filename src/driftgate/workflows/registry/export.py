"""Takes things out of a version: its bundle, and the labels that it was trained on."""

import io
import zipfile
from dataclasses import dataclass
from pathlib import Path

from driftgate.errors import InputError
from driftgate.records import STABLE
from driftgate.store import memory, samples, versions
from driftgate.tables.outputs import Output
from driftgate.workflows.home import Stream
from driftgate.workflows.registry.catalogue import ModelName, resolve


@dataclass(frozen=True)
class Exported:
    version: int
    path: Path
    bundle_sha256: str


@dataclass(frozen=True)
class RememberedLabel:
    id: str | None
    """None once the sample's import has been withdrawn."""
    label: str
    """As it was then, whatever has corrected it since."""
    period: str
    trust: float
    held_out: bool
    """Whether it only checked the version, and never trained it."""


def packed_bundle(stream: Stream, model: ModelName = STABLE) -> tuple[versions.Version, bytes]:
    """The very bytes that clients get."""
    with stream.read() as tx:
        version = versions.get(tx, resolve(tx, model))
        return version, versions.artifact(tx.connection, version.bundle)


def export(stream: Stream, model: ModelName = STABLE, output: Path | None = None) -> Exported:
    """To a file whose name ends in .zip, or else unpacked into a folder."""
    version, packed = packed_bundle(stream, model)
    output = output or Path(f"{stream.name}-{version.number}.zip")
    if output.suffix.lower() == ".zip":
        output.parent.mkdir(parents=True, exist_ok=True)
        Output(output, "bundle").write(packed)
    elif output.is_file() or (output.suffix.lower() == ".onnx" and not output.is_dir()):
        raise InputError(f"{output} cannot take a bundle, which is two files. Name a .zip file or a folder.")
    else:
        output.mkdir(parents=True, exist_ok=True)
        with zipfile.ZipFile(io.BytesIO(packed)) as archive:
            for file in [Output(output / name, "bundle") for name in archive.namelist()]:
                file.write(archive.read(file.path.name))
    return Exported(version.number, output, version.bundle)


def remembered_labels(stream: Stream, model: ModelName = STABLE) -> list[RememberedLabel]:
    """The version's memory. Its weights also carry what its lineage learned."""
    with stream.read() as tx:
        kept = memory.of_version(tx, versions.get(tx, resolve(tx, model)))
        classes, found = tx.profile.classes, samples.by_key(tx, kept.keys.tolist())
    names = {period: stream.calendar.name(period) for period in set(kept.periods.tolist())}
    columns = kept.keys, kept.classes, kept.periods, kept.trust.astype(float).round(6), kept.is_held_out
    return [
        RememberedLabel(
            found[key].id if key in found else None, classes[index], names[period], trust, held_out
        )
        for key, index, period, trust, held_out in zip(*(column.tolist() for column in columns), strict=True)
    ]
