"""The Open Inference Protocol v2, where a model's name is a stream's."""

from importlib.metadata import version

from fastapi import Request, Response

from driftgate.errors import InputError
from driftgate.records import STABLE
from driftgate.web import tensors
from driftgate.web.access import needs
from driftgate.web.api.shared import (
    VERSION_HEADER,
    ModelInPath,
    StreamName,
    api_router,
    documented,
    run_by_size,
    run_in_turn,
)
from driftgate.web.body_limit import compression_of, unpacked
from driftgate.web.service import Service, service_of
from driftgate.workflows.scoring import Served

router = api_router("scoring", prefix="")
MODEL, VERSION = "/v2/models/{stream}", "/v2/models/{stream}/versions/{model}"
INFERENCE_BODY = {
    "requestBody": {
        "required": True,
        "content": {"application/json": {"schema": {"$ref": "#/components/schemas/Inference"}}},
    }
}


@router.post(f"{VERSION}/infer", openapi_extra=documented(INFERENCE_BODY, stream="path", model="path"))
@router.post(f"{MODEL}/infer", openapi_extra=documented(INFERENCE_BODY, stream="path"))
@needs("read", takes_tables=True, compressions=("gzip", "deflate"))
async def infer(request: Request) -> Response:
    """Scores the tensor `features`. With a tensor `id`, overrides apply."""
    service, json_length = service_of(request), request.headers.get(tensors.LENGTH_HEADER)
    if json_length and not (json_length.isdecimal() and len(json_length) < 20):
        raise InputError(f"{tensors.LENGTH_HEADER} is no number. Give the length of the JSON in bytes.")
    served = await service.models.get(
        (request.path_params["stream"], request.path_params.get("model", STABLE))
    )
    body, length = await request.body(), int(json_length) if json_length else None
    encoding = compression_of(request, body)

    def answer() -> Response:
        content = unpacked(body, encoding, service.home.settings.max_body_mb) if encoding else body
        classes = len(served.scorer.manifest.classes)
        return _infer(service, served, tensors.read_question(content, length, len(body), classes))

    return await (run_in_turn(answer) if encoding else run_by_size(len(body), answer))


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


def _infer(service: Service, served: Served, question: tensors.Question) -> Response:
    stream = served.scorer.manifest.stream
    verdicts = served.scorer.score(question.features, question.ids, service.home.now())
    service.metrics.count_scored(stream, verdicts.predictions)
    answer, length = tensors.write_answer(stream, question.inference, verdicts)
    headers = {VERSION_HEADER: str(verdicts.version)} | (
        {tensors.LENGTH_HEADER: str(length)} if length else {}
    )
    return Response(answer, 200, headers, "application/octet-stream" if length else "application/json")
