"""A model as it is shipped: a zip of `manifest.json` and `model.onnx`, and the one predictor that runs it."""

import hashlib
import io
import os
import zipfile
import zlib
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from driftgate.errors import VerificationError
from driftgate.records import Classes, Floats, Integers, Matrix

# onnxruntime reports to Microsoft unless this is set before it loads, so no other module may import it.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

onnxruntime.disable_telemetry_events()  # For a program that loaded it before it imported driftgate.

INPUT = "features"
OUTPUTS = ("probabilities", "prediction", "unfamiliarity")
CELLS_PER_RUN = 1_000_000
MAX_UNPACKED_BYTES = 2**31


class Manifest(BaseModel):
    model_config = ConfigDict(frozen=True, protected_namespaces=())

    format: Literal[1] = 1
    stream: str
    arm: str
    features: tuple[str, ...]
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
    def class_roles(self) -> Classes:
        return Classes(self.classes, self.clean_class, self.grey_classes)


@dataclass(frozen=True)
class Bundle:
    manifest: Manifest
    model: bytes

    def pack(self, *, compress: bool = True) -> bytes:
        packed, method = io.BytesIO(), zipfile.ZIP_DEFLATED if compress else zipfile.ZIP_STORED
        members = {
            "manifest.json": self.manifest.model_dump_json(indent=1).encode(),
            "model.onnx": self.model,
        }
        with zipfile.ZipFile(packed, "w") as archive:
            for name, content in members.items():
                # A bare ZipInfo has a fixed date, so equal bundles have equal digests.
                archive.writestr(zipfile.ZipInfo(name), content, method, compresslevel=1)
        return packed.getvalue()

    @classmethod
    def unpack(cls, packed: bytes) -> Self:
        try:
            with zipfile.ZipFile(io.BytesIO(packed)) as archive:
                if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                    raise VerificationError("The bundle unpacks to more than 2 GB.")
                manifest = Manifest.model_validate_json(archive.read("manifest.json"))
                model = archive.read("model.onnx")
        except (zipfile.BadZipFile, zlib.error, KeyError, ValueError) as error:
            raise VerificationError(f"This is not a bundle that this release can read: {error}") from error
        if sha256(model) != manifest.model_sha256:
            raise VerificationError("The bundle's model does not match the digest in its manifest.")
        return cls(manifest, model)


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
        step = max(1, CELLS_PER_RUN // features.shape[1])
        runs = [
            self._session.run(
                OUTPUTS, {INPUT: np.ascontiguousarray(features[start : start + step], np.float32)}
            )
            for start in range(0, max(1, len(features)), step)
        ]
        return Scores(*(np.concatenate(output) for output in zip(*runs, strict=True)))


def decide(probabilities: Floats, classes: Classes, threshold: float) -> Integers:
    """The likeliest class, but a malicious one only when their summed probability passes the threshold.

    probabilities: [rows, classes] -> [rows]. The exported graph holds the same rule.
    """
    if not classes.malicious:
        return np.asarray(probabilities.argmax(axis=1), np.int64)
    malicious = np.isin(np.arange(len(classes.names)), classes.malicious_indices)
    below = probabilities[:, malicious].sum(axis=1, keepdims=True) <= threshold
    return np.asarray(np.where(below & malicious, -1, probabilities).argmax(axis=1), np.int64)


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
