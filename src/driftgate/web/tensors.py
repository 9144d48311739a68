"""The messages of the Open Inference Protocol v2, with its extension for binary tensors."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field, ValidationError
from pydantic_core import to_json

from driftgate.bundle import INPUT, Manifest
from driftgate.client.scorer import Verdicts
from driftgate.errors import InputError
from driftgate.phrases import listed, quoted
from driftgate.records import Floats
from driftgate.tables.isolation import isolated
from driftgate.tables.limits import Allowance

LENGTH_HEADER = "Inference-Header-Content-Length"
IDS = "id"
NUMBERS = {"FP16": "<f2", "FP32": "<f4", "FP64": "<f8", "BOOL": "?"} | {
    f"{name}{bits}": f"<{kind}{bits // 8}"
    for name, kind in (("INT", "i"), ("UINT", "u"))
    for bits in (8, 16, 32, 64)
}
OUTPUTS = {"probabilities": "FP32", "prediction": "BYTES", "unfamiliar": "BOOL", "overridden": "BOOL"}
UNISOLATED_JSON_BYTES = 2**20
"""Parsed, JSON can take two hundred times its size. More than this is parsed in a child process."""
LEAST_ANSWER_CELLS = 5_000_000
"""An answer may have this many, or one for each byte of the request if that is more."""
_CELLS_BESIDE_PROBABILITIES = 8
Size = Annotated[int, Field(ge=0, lt=2**31)]


class Parameters(BaseModel):
    binary_data_size: Size | None = None
    binary_data: bool | None = None
    binary_data_output: bool = False


class Tensor(BaseModel):
    name: str
    shape: list[Size] = Field(max_length=2)
    datatype: str
    parameters: Parameters = Field(default_factory=Parameters)
    data: list[Any] = Field(default_factory=list)


class WantedOutput(BaseModel):
    name: Literal["probabilities", "prediction", "unfamiliar", "overridden"]
    parameters: Parameters = Field(default_factory=Parameters)


class Inference(BaseModel):
    id: str | None = None
    parameters: Parameters = Field(default_factory=Parameters)
    inputs: list[Tensor] = Field(min_length=1, max_length=2)
    outputs: list[WantedOutput] | None = Field(None, max_length=len(OUTPUTS))


@dataclass(frozen=True)
class Question:
    inference: Inference
    """Without its inputs."""
    features: Floats
    ids: list[str] | None


def signature(manifest: Manifest) -> dict[str, object]:
    """The inputs and outputs, as a model's metadata lists them."""
    return {
        "inputs": [
            {"name": INPUT, "datatype": "FP32", "shape": [-1, len(manifest.features)]},
            {"name": IDS, "datatype": "BYTES", "shape": [-1], "optional": True},
        ],
        "outputs": [
            {"name": name, "datatype": kind, "shape": [-1, len(manifest.classes)] if kind == "FP32" else [-1]}
            for name, kind in OUTPUTS.items()
        ],
    }


def read_question(body: bytes, json_length: int | None, sent_bytes: int, classes: int) -> Question:
    """json_length: where the JSON ends and binary tensors begin, if there are any.

    sent_bytes, which are fewer if the body came compressed, and the model's classes bound the rows.
    """
    most_rows = max(LEAST_ANSWER_CELLS, sent_bytes) // (classes + _CELLS_BESIDE_PROBABILITIES)
    if min(len(body), json_length or len(body)) <= UNISOLATED_JSON_BYTES:
        [question] = _parse(body, json_length, most_rows)
    else:
        [question] = isolated(Allowance(sent_bytes, "Split it up."), _parse, body, json_length, most_rows)
    return question


def _parse(body: bytes, json_length: int | None, most_rows: int) -> Iterator[Question]:
    start = len(body) if json_length is None else json_length
    try:
        inference = Inference.model_validate_json(body[:start])
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        place = ".".join(map(str, first["loc"])) or "the body"
        raise InputError(f"This is no inference request. In {place}: {first['msg']}.") from None
    inputs: dict[str, tuple[Tensor, bytes | None]] = {}
    for tensor in inference.inputs:
        size = tensor.parameters.binary_data_size
        inputs[tensor.name] = tensor, None if size is None else body[start : start + size]
        start += size or 0
    if start != len(body):
        raise InputError(f"The body has {len(body):,} bytes, but its headers account for {start:,}.")
    if INPUT not in inputs or len(inputs.keys() & {INPUT, IDS}) != len(inference.inputs):
        names = listed([tensor.name for tensor in inference.inputs])
        raise InputError(f"The inputs are {names}. Send {INPUT!r}, and perhaps {IDS!r}.")
    if any(tensor.shape and tensor.shape[0] > most_rows for tensor in inference.inputs):
        raise InputError(f"The request has over {most_rows:,} rows. Split it up.")
    features = _numbers(*inputs[INPUT])
    ids = _texts(*inputs[IDS], most_rows) if IDS in inputs else None
    yield Question(inference.model_copy(update={"inputs": []}), features, ids)


def write_answer(model: str, asked: Inference, verdicts: Verdicts) -> tuple[bytes, int | None]:
    """The body, and where its JSON ends if binary tensors follow."""
    values: dict[str, Any] = {
        "probabilities": verdicts.probabilities,
        "prediction": np.array(verdicts.predictions, object),
        "unfamiliar": verdicts.unfamiliar,
        "overridden": verdicts.overridden,
    }
    wanted: list[tuple[str, bool | None]] = [
        (each.name, each.parameters.binary_data) for each in asked.outputs or ()
    ]
    outputs, tail = [], []
    for name, as_binary in wanted or [(name, None) for name in OUTPUTS]:
        output = {"name": name, "datatype": OUTPUTS[name], "shape": values[name].shape}
        if asked.parameters.binary_data_output if as_binary is None else as_binary:
            tail.append(_binary(values[name]))
            output["parameters"] = {"binary_data_size": len(tail[-1])}
        else:
            output["data"] = values[name].ravel().tolist()
        outputs.append(output)
    answer = {"model_name": model, "model_version": str(verdicts.version), "outputs": outputs}
    head = to_json(answer if asked.id is None else {"id": asked.id, **answer}, inf_nan_mode="null")
    return b"".join([head, *tail]), len(head) if tail else None


def _numbers(tensor: Tensor, raw: bytes | None) -> NDArray[Any]:
    """Bytes keep their own type, which may be far narrower than the model's."""
    if tensor.datatype not in NUMBERS:
        raise InputError(f"{INPUT!r} has the datatype {quoted(tensor.datatype)}. Send FP32.")
    try:
        given = np.array(tensor.data, float) if raw is None else np.frombuffer(raw, NUMBERS[tensor.datatype])
        values = given.reshape(tensor.shape)
    except (TypeError, ValueError, OverflowError):
        raise InputError(
            f"The data of {INPUT!r} is not numbers that fill the shape {tensor.shape}."
        ) from None
    if given.ndim > 1 and given.shape != values.shape:
        raise InputError(
            f"The data of {INPUT!r} is nested as {list(given.shape)}, but its shape says {tensor.shape}. "
            "Make them agree."
        )
    return values


def _texts(tensor: Tensor, raw: bytes | None, most: int) -> list[str]:
    """Of the shape [rows] or [rows, 1]."""
    try:
        texts: list[Any] = tensor.data if raw is None else list(islice(_split(raw), most + 1))
    except (struct.error, UnicodeDecodeError):
        raise InputError(f"The binary data of {IDS!r} is not lengths, each followed by UTF-8 text.") from None
    if tensor.shape[1:] == [1] and all(isinstance(row, list) and len(row) == 1 for row in texts):
        texts = [text for [text] in texts]
    if not all(isinstance(text, str) for text in texts) or tensor.shape not in (
        [len(texts)],
        [len(texts), 1],
    ):
        raise InputError(
            f"Send {IDS!r} as BYTES of the shape [rows] or [rows, 1], with one text for each row."
        )
    return texts


def _split(raw: bytes) -> Iterator[str]:
    at = 0
    while at < len(raw):
        (length,) = struct.unpack_from("<I", raw, at)
        yield struct.unpack_from(f"{length}s", raw, at + 4)[0].decode()
        at += 4 + length


def _binary(values: NDArray[Any]) -> bytes:
    if values.dtype != object:
        return values.tobytes()
    return b"".join(struct.pack("<I", len(text)) + text for text in map(str.encode, values))
