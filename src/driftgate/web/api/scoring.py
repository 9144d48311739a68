"""Scoring and evaluating, by named columns."""

from collections.abc import AsyncIterator, Iterable
from contextlib import ExitStack
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Annotated

from fastapi import Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, ConfigDict, Field
from pydantic_core import to_json

from driftgate.client.score_file import in_small_parts
from driftgate.client.scorer import Verdicts
from driftgate.errors import InputError
from driftgate.records import STABLE
from driftgate.web.access import needs
from driftgate.web.api.samples import Upload
from driftgate.web.api.shared import (
    STREAM,
    TABLE_BODY,
    VERSION_HEADER,
    InStream,
    Line,
    api_router,
    blocks_to_send,
    csv_reply,
    documented,
    json_reply,
    run_by_size,
    run_in_turn,
    spooled,
)
from driftgate.web.rows import plain_rows
from driftgate.web.service import Service, service_of
from driftgate.workflows.scoring import Served

router = api_router("scoring", prefix="")
IN_MEMORY_BYTES = 16 * 2**20
MOST_ROWS = 500_000
MOST_REPLY_BYTES = 2**30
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
    if is_whole and _is_object_over_lines(body):
        body = body.translate(None, b"\r\n")
    async with spooled(blocks, after=body) as path:
        return await run_in_turn(lambda: _score_table(service, served, path))


class EvaluationUpload(Upload):
    model: Line = STABLE
    against: Line | None = Field(None, description="Another version to compare it with.")
    by: Line | None = Field(None, description="A column, for each value of which it gives the figures too.")
    flips: bool = Field(False, description="Reply instead with each verdict that differs, as CSV.")


@router.post(f"{STREAM}/evaluate", openapi_extra=TABLE_BODY)
@needs("read", takes_tables=True)
async def evaluate(
    request: Request, stream: InStream, given: Annotated[EvaluationUpload, Query()]
) -> Response:
    """Measures a version on a labeled table, as `evaluate --json` does. Stores nothing."""

    def reply(path: Path) -> Response:
        from driftgate.workflows.evaluate import EvaluateOptions, ScoredTable

        options = EvaluateOptions(given.model, given.against, given.by, given.choices)
        table = ScoredTable(stream, path, options, given.name, with_flips=given.flips)
        return csv_reply(table.flips()) if given.flips else json_reply(table.evaluation())

    async with spooled(request.stream()) as path:
        return await run_in_turn(lambda: reply(path))


async def _beginning(blocks: AsyncIterator[bytes]) -> bytes:
    taken = bytearray()
    while len(taken) <= IN_MEMORY_BYTES and (block := await anext(blocks, None)) is not None:
        taken += block
    return bytes(taken)


def _is_object_over_lines(body: bytes) -> bool:
    """The reader of tables would take it for JSON Lines."""
    line, end, _ = body[:4096].lstrip().partition(b"\n")
    return bool(end) and line.startswith(b"{") and not line.rstrip().endswith(b"}")


def _score_plain(service: Service, served: Served, body: bytes) -> Response | None:
    rows = plain_rows(body, served)
    return _scored(service, served, [served.scorer.score(*rows, service.home.now())]) if rows else None


def _score_table(service: Service, served: Served, path: Path) -> Response:
    try:
        return _scored(service, served, served.scorer.score_table(path, served.choices, service.home.now()))
    except InputError as error:
        raise InputError(str(error).replace(str(path), "The body")) from None


def _scored(service: Service, served: Served, parts: Iterable[Verdicts]) -> Response:
    """A large reply goes through a file, as it takes many times its size while it is Python's objects."""
    number, predictions = served.scorer.version, list[str]()
    with ExitStack() as stack:
        reply = stack.enter_context(SpooledTemporaryFile(IN_MEMORY_BYTES, prefix="driftgate-"))
        reply.write(b'{"version":%d,"rows":[' % number)
        for verdicts in in_small_parts(parts):
            columns = verdicts.columns()
            rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
            reply.write(b"," * bool(predictions) + to_json(rows, inf_nan_mode="null")[1:-1])
            predictions += verdicts.predictions
            if len(predictions) > MOST_ROWS or reply.tell() > MOST_REPLY_BYTES:
                most = min(MOST_ROWS, len(predictions) - 1)
                raise InputError(f"The body has over {most:,} rows. Split it up, or use `driftgate score`.")
        reply.write(b"]}")
        service.metrics.count_scored(served.scorer.manifest.stream, predictions)
        length, headers = reply.tell(), {VERSION_HEADER: str(number)}
        reply.seek(0)
        if length <= IN_MEMORY_BYTES:
            return Response(reply.read(), 200, headers, "application/json")
        headers["Content-Length"] = str(length)
        stack.pop_all()  # the file is closed once it is sent
        return StreamingResponse(blocks_to_send(reply), 200, headers, "application/json")
