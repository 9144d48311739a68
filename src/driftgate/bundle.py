"""A model as it is shipped: a zip of `manifest.json` and `model.onnx`, and the one predictor that runs it."""

import hashlib
import io
import os
import zipfile
import zlib
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationError

from driftgate.errors import VerificationError
from driftgate.records import Classes, Floats, Integers, Matrix, StringColumn

# onnxruntime reports to Microsoft unless this is set before it loads, so no other module may import it.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

onnxruntime.disable_telemetry_events()  # For a program that loaded it before it imported driftgate.

INPUT = "features"
OUTPUTS = ("probabilities", "prediction", "unfamiliarity")
CELLS_PER_RUN = 120_000
"""So that each step's output stays in the processor's cache."""
ROWS_PER_RUN = 4096
"""A run holds every layer's output for all of its rows, however few features they have."""
MAX_UNPACKED_BYTES = 2**31
LEAST_UNPACKED_BYTES = 64 * 2**20
MOST_RATIO = 25
"""A member may unpack to this many times the bundle's size, or to the bytes above if that is more."""
MOST_MANIFEST_VALUES = 1_000_000
"""Or one for every five bytes of the bundle. Each takes hundreds of bytes while it is checked."""
_UNREADABLE = "This is not a bundle that this release can read"


class Manifest(BaseModel):
    model_config = ConfigDict(frozen=True, protected_namespaces=())

    format: Literal[1, 2] = 1
    """2 has strings. Release 0.1.0 refuses it, where it would have scored records as if they had none."""
    stream: str
    arm: str
    features: tuple[str, ...]
    """The columns of the model's input: the numbers, and then `column=string` for each string of the vocabulary."""
    string_columns: dict[str, StringColumn] = {}
    vocabulary_size: int = 0
    classes: tuple[str, ...]
    clean_class: str | None = None
    grey_classes: tuple[str, ...] = ()
    threshold: float = 0.5
    absent_is_zero: bool = False
    """Whether a feature that a table lacks counts as 0. Otherwise such a table is refused."""
    extractor: str | None = None
    typical: dict[str, dict[str, tuple[float, ...]]] = {}
    """For executables: the median features that it learned from, by kind of file and then by class."""
    model_sha256: str
    card: dict[str, Any] = {}
    """Lineage, data window, label counts, settings, seed and library versions."""

    @property
    def numbers(self) -> tuple[str, ...]:
        return self.features[: len(self.features) - self.vocabulary_size]

    @property
    def vocabulary(self) -> tuple[str, ...]:
        return self.features[len(self.features) - self.vocabulary_size :]

    @property
    def class_roles(self) -> Classes:
        return Classes(self.classes, self.clean_class, self.grey_classes)


@dataclass(frozen=True)
class Bundle:
    manifest: Manifest
    model: bytes

    def pack(self, *, compress: bool = True) -> bytes:
        packed, method = io.BytesIO(), zipfile.ZIP_DEFLATED if compress else zipfile.ZIP_STORED
        unused = {"string_columns", "vocabulary_size"} if self.manifest.format == 1 else None
        members = {
            "manifest.json": self.manifest.model_dump_json(indent=1, exclude=unused).encode(),
            "model.onnx": self.model,
        }
        with zipfile.ZipFile(packed, "w") as archive:
            for name, content in members.items():
                # A bare ZipInfo has a fixed date, so equal bundles have equal digests.
                archive.writestr(zipfile.ZipInfo(name), content, method, compresslevel=6)
        return packed.getvalue()

    @classmethod
    def unpack(cls, packed: bytes) -> Self:
        try:
            with zipfile.ZipFile(io.BytesIO(packed)) as archive:
                manifest = _manifest(_member(archive, "manifest.json", len(packed)), len(packed))
                model = _member(archive, "model.onnx", len(packed))
        except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, EOFError, RuntimeError) as error:
            raise VerificationError(f"{_UNREADABLE}: {error}") from error
        if sha256(model) != manifest.model_sha256:
            raise VerificationError("The bundle's model does not match the digest in its manifest.")
        return cls(manifest, model)


def _member(archive: zipfile.ZipFile, name: str, packed_bytes: int) -> bytes:
    member = archive.getinfo(name)
    limit = min(max(LEAST_UNPACKED_BYTES, MOST_RATIO * packed_bytes), MAX_UNPACKED_BYTES)
    # zipfile unpacks other methods without any bound, as it does if `read` is given no size.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise VerificationError(f"{_UNREADABLE}: {name} is compressed with another method than deflate.")
    if member.file_size > limit:
        raise VerificationError(f"The bundle's {name} unpacks to more than {limit // 2**20:,} MB.")
    with archive.open(member) as content:
        return content.read(member.file_size)


def _manifest(text: bytes, packed_bytes: int) -> Manifest:
    if sum(map(text.count, b",[{")) > max(MOST_MANIFEST_VALUES, packed_bytes // 5):
        raise VerificationError(f"{_UNREADABLE}: its manifest holds too many values.")
    try:
        return Manifest.model_validate_json(text)
    except ValidationError as error:
        # Its text lists every fault, and quotes the input for each.
        faults = error.errors(include_input=False) if error.error_count() < 100 else []
        said = [f"{'.'.join(map(str, fault['loc']))[:80] or 'the text'}: {fault['msg']}" for fault in faults]
        raise VerificationError(
            f"{_UNREADABLE}. In its manifest, {said[0] if said else 'much is wrong'}."
        ) from None


@dataclass(frozen=True)
class Scores:
    probabilities: Matrix
    """[rows, classes]"""
    predictions: Integers
    """[rows], indices into the classes"""
    unfamiliarity: Matrix
    """[rows]; above 1, the row is unlike anything that the model learned from"""


class Predictor:
    """Runs a bundle. Safe to share between threads."""

    def __init__(self, bundle: Bundle) -> None:
        self.manifest = bundle.manifest
        options = onnxruntime.SessionOptions()
        # Idle threads would otherwise spin, and take cores from training.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        try:
            self._session = onnxruntime.InferenceSession(bundle.model, options, ["CPUExecutionProvider"])
        except Exception as error:  # onnxruntime's errors share no other base class
            raise VerificationError(f"The bundle's model is not valid ONNX: {error}") from error

    def predict(self, features: Floats) -> Scores:
        """features: [rows, features], raw, in the manifest's order, with NaN for a missing value."""
        step = min(ROWS_PER_RUN, max(16, CELLS_PER_RUN // features.shape[1]))
        runs = [
            self._session.run(
                OUTPUTS, {INPUT: np.ascontiguousarray(features[start : start + step], np.float32)}
            )
            for start in range(0, max(1, len(features)), step)
        ]
        return Scores(*(np.concatenate(output) for output in zip(*runs, strict=True)))


def decide(probabilities: Floats, classes: Classes, threshold: float) -> Integers:
    """The likeliest malicious class if their summed probability passes the threshold, or else the likeliest other.

    probabilities: [rows, classes] -> [rows]. The exported graph holds the same rule.
    """
    if not classes.malicious:
        return np.asarray(probabilities.argmax(axis=1), np.int64)
    malicious = np.isin(np.arange(len(classes.names)), classes.malicious_indices)
    below = probabilities[:, malicious].sum(axis=1, keepdims=True) <= threshold
    return np.asarray(np.where(below == malicious, -1, probabilities).argmax(axis=1), np.int64)


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
