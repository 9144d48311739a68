"""Scoring by named columns, and by the Open Inference Protocol v2, where a model's name is a stream's."""

from collections.abc import AsyncIterator, Callable, Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, ConfigDict

from driftgate.client.scorer import Verdicts
from driftgate.errors import InputError
from driftgate.records import STABLE
from driftgate.web import tensors
from driftgate.web.access import needs
from driftgate.web.api.shared import (
    STREAM,
    TABLE_BODY,
    VERSION_HEADER,
    ModelInPath,
    StreamName,
    api_router,
    json_reply,
    spooled,
)
from driftgate.web.rows import plain_rows
from driftgate.web.service import Service, service_of
from driftgate.workflows.serving import Served

router = api_router("scoring", prefix="")
MODEL, VERSION = "/v2/models/{stream}", "/v2/models/{stream}/versions/{model}"
INLINE_BYTES = 2**15
"""Up to here, handing a body to a thread would take longer than scoring it."""
IN_MEMORY_BYTES = 16 * 2**20
MOST_ROWS = 500_000
"""A small compressed body can hold more rows than their reply would find room for."""
INFERENCE_BODY = {
    "requestBody": {
        "required": True,
        "content": {"application/json": {"schema": {"$ref": "#/components/schemas/Inference"}}},
    }
}
Result = TypeVar("Result")


class ScoredRow(BaseModel):
    """With `p_<class>` for each class."""

    model_config = ConfigDict(extra="allow")

    id: str
    prediction: str
    version: int
    unfamiliar: bool
    overridden: bool


class Scored(BaseModel):
    version: int
    rows: list[ScoredRow]


def _documented(body: dict[str, Any], **places: str) -> dict[str, Any]:
    """The scoring routes read their own parameters, as FastAPI's parsing would take a fifth of their time."""
    parameters = [
        {"name": name, "in": place, "required": place == "path", "schema": {"type": "string"}}
        for name, place in places.items()
    ]
    return body | {"parameters": parameters}


@router.post(
    f"{STREAM}/score",
    response_model=Scored,
    openapi_extra=_documented(TABLE_BODY, stream="path", model="query"),
)
@needs("read", takes_tables=True)
async def score(request: Request) -> Response:
    """Scores a table, or one JSON object, by its columns' names. `model` is `stable` unless given."""
    service, blocks = service_of(request), request.stream()
    served = await service.models.get(
        (request.path_params["stream"], request.query_params.get("model", STABLE))
    )
    body = await _beginning(blocks)
    is_whole = len(body) <= IN_MEMORY_BYTES
    if is_whole and (reply := await _run(len(body), lambda: _score_plain(service, served, body))):
        return reply
    async with spooled(blocks, after=body) as path:
        return await run_in_threadpool(_score_table, service, served, path)


@router.post(f"{VERSION}/infer", openapi_extra=_documented(INFERENCE_BODY, stream="path", model="path"))
@router.post(f"{MODEL}/infer", openapi_extra=_documented(INFERENCE_BODY, stream="path"))
@needs("read", takes_tables=True)
async def infer(request: Request) -> Response:
    """Scores the tensor `features`. With a tensor `id`, overrides apply."""
    service, json_length = service_of(request), request.headers.get(tensors.LENGTH_HEADER)
    if json_length and not (json_length.isdecimal() and len(json_length) < 20):
        raise InputError(f"{tensors.LENGTH_HEADER} is no number. Give the length of the JSON in bytes.")
    served = await service.models.get(
        (request.path_params["stream"], request.path_params.get("model", STABLE))
    )
    body = await request.body()
    return await _run(
        len(body), lambda: _infer(service, served, body, int(json_length) if json_length else None)
    )


@router.get("/v2")
def server_metadata() -> dict[str, object]:
    return {"name": "driftgate", "version": version("driftgate"), "extensions": ["binary_tensor_data"]}


@router.get(MODEL)
async def model_metadata(request: Request, stream: StreamName) -> dict[str, object]:
    """`parameters` names the columns of `features` and of `probabilities`, in order."""
    return await version_metadata(request, stream, STABLE)


@router.get(VERSION)
async def version_metadata(request: Request, stream: StreamName, model: ModelInPath) -> dict[str, object]:
    scorer = (await service_of(request).models.get((stream, model))).scorer
    return {
        "name": stream,
        "versions": [str(scorer.version)],
        "platform": "onnx_onnxv1",
        **tensors.signature(scorer.manifest),
        "parameters": {"features": scorer.manifest.features, "classes": scorer.manifest.classes},
    }


@router.get(f"{MODEL}/ready")
async def model_ready(request: Request, stream: StreamName) -> dict[str, object]:
    """404 while no version is live."""
    return await version_ready(request, stream, STABLE)


@router.get(f"{VERSION}/ready")
async def version_ready(request: Request, stream: StreamName, model: ModelInPath) -> dict[str, object]:
    served = await service_of(request).models.get((stream, model))
    return {"name": stream, "version": str(served.scorer.version), "ready": True}


async def _beginning(blocks: AsyncIterator[bytes]) -> bytes:
    taken = bytearray()
    while len(taken) <= IN_MEMORY_BYTES and (block := await anext(blocks, None)) is not None:
        taken += block
    return bytes(taken)


async def _run(size: int, work: Callable[[], Result]) -> Result:
    return work() if size <= INLINE_BYTES else await run_in_threadpool(work)


def _score_plain(service: Service, served: Served, body: bytes) -> Response | None:
    rows = plain_rows(body, served)
    return _scored(service, served, [served.scorer.score(*rows, service.home.now())]) if rows else None


def _score_table(service: Service, served: Served, path: Path) -> Response:
    try:
        return _scored(service, served, served.scorer.score_table(path, served.choices, service.home.now()))
    except InputError as error:
        raise InputError(str(error).replace(str(path), "The body")) from None


def _scored(service: Service, served: Served, parts: Iterable[Verdicts]) -> Response:
    rows: list[dict[str, Any]] = []
    for verdicts in parts:
        if len(rows) + len(verdicts.ids) > MOST_ROWS:
            raise InputError(f"The body has over {MOST_ROWS:,} rows. Split it up, or use `driftgate score`.")
        columns = verdicts.columns()
        rows += [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    service.metrics.count_scored(served.scorer.manifest.stream, [row["prediction"] for row in rows])
    number = served.scorer.version
    return json_reply({"version": number, "rows": rows}, headers={VERSION_HEADER: str(number)})


def _infer(service: Service, served: Served, body: bytes, json_length: int | None) -> Response:
    question, stream = tensors.read_question(body, json_length), served.scorer.manifest.stream
    verdicts = served.scorer.score(question.features, question.ids, service.home.now())
    service.metrics.count_scored(stream, verdicts.predictions)
    answer, length = tensors.write_answer(stream, question.inference, verdicts)
    headers = {VERSION_HEADER: str(verdicts.version)} | (
        {tensors.LENGTH_HEADER: str(length)} if length else {}
    )
    return Response(answer, 200, headers, "application/octet-stream" if length else "application/json")
