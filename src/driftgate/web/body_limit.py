"""Refuses a large body: by its stated length before any is read, and by its real one as it comes."""

from fastapi import HTTPException, Request
from starlette.types import Message


def limited(request: Request, limit_mb: int) -> Request:
    received = 0

    def check(size: int) -> None:
        if size > limit_mb * 2**20:
            fix = "Split it up. For tables, the setting `max_body_mb` is the limit."
            raise HTTPException(413, f"The body is over this route's limit of {limit_mb} MB. {fix}")

    async def receive() -> Message:
        nonlocal received
        message = await request.receive()
        received += len(message.get("body", b""))
        check(received)
        return message

    check(int(request.headers.get("content-length", 0)))
    return Request(request.scope, receive)
