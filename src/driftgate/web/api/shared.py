"""What the routes of the API have in common."""

import asyncio
import tempfile
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from pathlib import Path
from typing import IO, Annotated, Any, TypeVar

from fastapi import APIRouter, Depends, Request, Response
from fastapi import Path as InPath
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, ConfigDict, Field
from pydantic_core import to_json

from driftgate.web.access import acting_home, guarded_router
from driftgate.workflows.home import Stream

STREAM = "/api/streams/{stream}"
VERSION_HEADER = "Driftgate-Version"
TABLE_BODY = {
    "requestBody": {
        "required": True,
        "description": "A table, whose format is found from its content: JSON, CSV, Parquet or xlsx.",
        "content": {
            "application/json": {"schema": {"type": "array", "items": {"type": "object"}}},
            "text/csv": {"schema": {"type": "string"}},
            "application/octet-stream": {"schema": {"type": "string", "format": "binary"}},
        },
    }
}

StreamName = Annotated[str, InPath(examples=["default"])]
ModelInPath = Annotated[str, InPath(description="A number, `stable`, `canary` or `latest`.", examples=["1"])]
Line = Annotated[str, Field(min_length=1, max_length=512, pattern=r"^[^\x00-\x1f]*$")]
INLINE_BYTES = 2**15
"""Up to here, handing a body to a thread would take longer than scoring it."""
_scorers = ThreadPoolExecutor(4, "scoring")
"""Few, since a body may take hundreds of megabytes while it is scored. Other large bodies wait their turn."""
Result = TypeVar("Result")


class Failure(BaseModel):
    error: str = Field(description="The cause and the fix.")


class StrictBody(BaseModel):
    """A mistyped field is refused, and not ignored."""

    model_config = ConfigDict(extra="forbid")


class WithReason(StrictBody):
    reason: str | None = None


def api_router(tag: str, prefix: str = STREAM) -> APIRouter:
    return guarded_router(prefix=prefix, tags=[tag], responses={"4XX": {"model": Failure}})


def _stream(request: Request, stream: StreamName) -> Stream:
    return acting_home(request).stream(stream)


InStream = Annotated[Stream, Depends(_stream)]


def json_reply(value: object, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    """For a value whose type would bring a heavy import, or that is too large to check again."""
    return Response(to_json(value, inf_nan_mode="null"), status, headers, "application/json")


@asynccontextmanager
async def spooled(blocks: AsyncIterator[bytes], after: bytes = b"") -> AsyncIterator[Path]:
    """A body as a temporary file, so that it is read as any other file is, and in bounded memory."""
    with tempfile.NamedTemporaryFile(prefix="driftgate-") as file:
        file.write(after)
        async for block in blocks:
            file.write(block)
        file.flush()
        yield Path(file.name)


def csv_reply(batches: Iterable[dict[str, Any]]) -> Response:
    from driftgate.tables.writing import write_table

    with tempfile.TemporaryDirectory(prefix="driftgate-") as folder:
        path = Path(folder, "table.csv")
        write_table(path, batches)
        file = path.open("rb")
    return StreamingResponse(blocks_to_send(file), media_type="text/csv")


def blocks_to_send(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        while block := file.read(2**20):
            yield block


def documented(body: dict[str, Any], **places: str) -> dict[str, Any]:
    """The scoring routes read their own parameters, as FastAPI's parsing would take a fifth of their time."""
    parameters = [
        {"name": name, "in": place, "required": place == "path", "schema": {"type": "string"}}
        for name, place in places.items()
    ]
    return body | {"parameters": parameters}


async def run_by_size(size: int, work: Callable[[], Result]) -> Result:
    return work() if size <= INLINE_BYTES else await run_in_turn(work)


async def run_in_turn(work: Callable[[], Result]) -> Result:
    return await asyncio.get_running_loop().run_in_executor(_scorers, work)
