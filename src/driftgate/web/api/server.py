"""The routes of no stream: probes, metrics, the API's description, and the signed repository."""

import re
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
# No part is empty or starts with a dot, so no name leads out of the folder or to an unfinished file.
PUBLIC_NAME = re.compile(r"(\w[\w.-]{0,127}/){0,2}\w[\w.-]{0,127}", re.ASCII)


@router.get("/healthz", response_model=dict[str, bool], responses={503: {"model": dict[str, bool]}})
@router.get("/v2/health/live", response_model=dict[str, bool], responses={503: {"model": dict[str, bool]}})
@needs(None)
async def live(request: Request) -> Response:
    """Whether the server answers and its scheduler is running. If not, restart the daemon."""
    if service_of(request).is_stalled():
        return json_reply({"live": False}, 503)
    return json_reply({"live": True})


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
    path = service_of(request).home.published / folder / name
    if not (PUBLIC_NAME.fullmatch(name) and path.is_file()):
        raise NotFoundError("No such file is published.")
    if folder == "targets":
        return FileResponse(path, media_type=BYTES)
    # A target's name holds its digest, but timestamp.json may be replaced between a stat and a read.
    return Response(path.read_bytes(), media_type=BYTES)
