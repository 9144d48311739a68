"""What the scoring routes do in FastAPI's place, to save time on every request."""

from collections.abc import Callable
from typing import Any, TypeVar

from fastapi.concurrency import run_in_threadpool

INLINE_BYTES = 2**15
"""Up to here, handing a body to a thread would take longer than scoring it."""
Result = TypeVar("Result")


def documented(body: dict[str, Any], **places: str) -> dict[str, Any]:
    """The scoring routes read their own parameters, as FastAPI's parsing would take a fifth of their time."""
    parameters = [
        {"name": name, "in": place, "required": place == "path", "schema": {"type": "string"}}
        for name, place in places.items()
    ]
    return body | {"parameters": parameters}


async def run_by_size(size: int, work: Callable[[], Result]) -> Result:
    return work() if size <= INLINE_BYTES else await run_in_threadpool(work)
