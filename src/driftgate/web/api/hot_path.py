"""What the scoring routes do in FastAPI's place, to save time on every request."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

INLINE_BYTES = 2**15
"""Up to here, handing a body to a thread would take longer than scoring it."""
_scorers = ThreadPoolExecutor(4, "scoring")
"""Few, since a body may take hundreds of megabytes while it is scored. Other large bodies wait their turn."""
Result = TypeVar("Result")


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
