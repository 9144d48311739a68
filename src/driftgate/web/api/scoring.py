"""Scoring by named columns."""

from collections.abc import AsyncIterator, Iterable
from pathlib import Path
from typing import Any

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, ConfigDict

from driftgate.client.scorer import Verdicts
from driftgate.errors import InputError
from driftgate.records import STABLE
from driftgate.web.access import needs
from driftgate.web.api.hot_path import documented, run_by_size
from driftgate.web.api.shared import (
    STREAM,
    TABLE_BODY,
    VERSION_HEADER,
    api_router,
    json_reply,
    spooled,
)
from driftgate.web.rows import plain_rows
from driftgate.web.service import Service, service_of
from driftgate.workflows.serving import Served

router = api_router("scoring", prefix="")
IN_MEMORY_BYTES = 16 * 2**20
MOST_ROWS = 500_000
"""A small compressed body can hold more rows than their reply would find room for."""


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


@router.post(
    f"{STREAM}/score",
    response_model=Scored,
    openapi_extra=documented(TABLE_BODY, stream="path", model="query"),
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
    if is_whole and (reply := await run_by_size(len(body), lambda: _score_plain(service, served, body))):
        return reply
    async with spooled(blocks, after=body) as path:
        return await run_in_threadpool(_score_table, service, served, path)


async def _beginning(blocks: AsyncIterator[bytes]) -> bytes:
    taken = bytearray()
    while len(taken) <= IN_MEMORY_BYTES and (block := await anext(blocks, None)) is not None:
        taken += block
    return bytes(taken)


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
