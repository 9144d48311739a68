"""Refuses a large body: by its stated length before any is read, and by its real one as it comes, and unpacked."""

import gzip
import io
import zlib

from fastapi import HTTPException, Request
from starlette.types import Message

from driftgate.errors import InputError

LEAST_UNPACKED_BYTES = 64 * 2**20
MOST_RATIO = 12
"""A body may unpack to this many times its size, or to the bytes above if that is more."""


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


def unpacked(body: bytes, encoding: str, limit_mb: int) -> bytes:
    """encoding: the request's Content-Encoding."""
    limit = min(max(LEAST_UNPACKED_BYTES, MOST_RATIO * len(body)), limit_mb * 2**20)
    if encoding not in ("gzip", "x-gzip", "deflate"):
        raise HTTPException(415, "That Content-Encoding is not read. Send gzip or deflate, or none.")
    try:
        if encoding == "deflate":
            content = (inflater := zlib.decompressobj()).decompress(body, limit + 1)
            if len(content) <= limit and not inflater.eof:
                raise EOFError
        else:
            content = gzip.GzipFile(fileobj=io.BytesIO(body)).read(limit + 1)
    except (OSError, EOFError, zlib.error):
        raise InputError(f"The body is not whole {encoding} data. Check its Content-Encoding.") from None
    if len(content) > limit:
        raise HTTPException(413, f"The body unpacks to over {limit // 2**20} MB. Split it up.")
    return content
