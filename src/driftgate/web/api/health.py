"""Probes, metrics, the API's own description, and the published repository."""

from typing import Literal

from fastapi import Request, Response
from fastapi.responses import FileResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from driftgate.errors import NotFoundError
from driftgate.store.database import DatabaseError
from driftgate.web.access import needs
from driftgate.web.api.shared import api_router, json_reply
from driftgate.web.service import service_of

router = api_router("service", prefix="")
BYTES = "application/octet-stream"


@router.get("/healthz")
@router.get("/v2/health/live")
@needs(None)
async def live() -> dict[str, bool]:
    """Whether the server answers."""
    return {"live": True}


@router.get("/readyz", response_model=dict[str, bool], responses={503: {"model": dict[str, bool]}})
@router.get("/v2/health/ready", response_model=dict[str, bool], responses={503: {"model": dict[str, bool]}})
@needs(None)
def ready(request: Request) -> Response:
    """Whether the database answers too. A stream with no model yet is ready, since it takes samples."""
    try:
        service_of(request).home.streams()
    except DatabaseError:
        return json_reply({"ready": False}, 503)
    return json_reply({"ready": True})


@router.get("/metrics", response_class=Response)
def metrics(request: Request) -> Response:
    """For Prometheus."""
    return Response(service_of(request).metrics.text(), media_type=CONTENT_TYPE_PLAIN_0_0_4)


@router.get("/openapi.json")
def description(request: Request) -> Response:
    """This document."""
    return json_reply(request.app.openapi())


@router.get("/published/{folder}/{name:path}", response_class=Response)
def published(request: Request, folder: Literal["metadata", "targets"], name: str) -> Response:
    """A file of the signed repository. Give `driftgate pull` the address that ends in /published."""
    root = service_of(request).home.published / folder
    # Only what a listing finds is served, so no name can lead out of the folder.
    path = next((path for path in root.rglob("[!.]*.*") if path == root / name), None)
    if path is None:
        raise NotFoundError("No such file is published.")
    # A target's name holds its digest, but timestamp.json may be replaced between a stat and a read.
    return (
        FileResponse(path, media_type=BYTES)
        if folder == "targets"
        else Response(path.read_bytes(), media_type=BYTES)
    )
