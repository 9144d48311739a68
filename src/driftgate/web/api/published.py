"""The signed repository that clients pull from."""

import re
from typing import Literal

from fastapi import Request, Response
from fastapi.responses import FileResponse

from driftgate.errors import NotFoundError
from driftgate.web.api.shared import api_router
from driftgate.web.service import service_of

router = api_router("service", prefix="")
BYTES = "application/octet-stream"
# No part is empty or starts with a dot, so no name leads out of the folder or to an unfinished file.
PUBLIC_NAME = re.compile(r"(\w[\w.-]{0,127}/){0,2}\w[\w.-]{0,127}", re.ASCII)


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
