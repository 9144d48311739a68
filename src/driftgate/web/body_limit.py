"""Refuses a body that is too large, as stated, as sent or as unpacked, or is compressed in a way that is not read."""

import gzip
import io
import zlib

from fastapi import HTTPException, Request
from starlette.types import Message

from driftgate.errors import InputError

LEAST_UNPACKED_BYTES = 64 * 2**20
MOST_RATIO = 12
"""A body may unpack to this many times its size, or to the bytes above if that is more."""
GZIP_MAGIC = b"\x1f\x8b"
COMPRESSIONS = ("gzip", "deflate", "br", "zstd", "compress")


def compression_of(request: Request, start: bytes) -> str | None:
    """From the Content-Encoding, or else from how the body starts."""
    stated = request.headers.get("content-encoding", "").rpartition(",")[2].strip().lower().removeprefix("x-")
    return stated if stated in COMPRESSIONS else "gzip" if start.startswith(GZIP_MAGIC) else None


def limited(request: Request, limit_mb: int, compressions: tuple[str, ...]) -> Request:
    """compressions: those that the route unpacks."""
    received = 0

    def check(size: int) -> None:
        if size > limit_mb * 2**20:
            fix = "Split it up. For tables, the setting `max_body_mb` is the limit."
            raise HTTPException(413, f"The body is over this route's limit of {limit_mb} MB. {fix}")

    async def receive() -> Message:
        nonlocal received
        message = await request.receive()
        block = message.get("body", b"")
        if block and not received and (found := compression_of(request, block)) not in (None, *compressions):
            fix = " or with ".join(["uncompressed", *compressions])
            raise HTTPException(
                415, f"The body is compressed with {found}, which this route does not read. Send it {fix}."
            )
        received += len(block)
        check(received)
        return message

    check(int(request.headers.get("content-length", 0)))
    return Request(request.scope, receive)


def unpacked(body: bytes, encoding: str, limit_mb: int) -> bytes:
    """encoding: gzip or deflate."""
    limit = min(max(LEAST_UNPACKED_BYTES, MOST_RATIO * len(body)), limit_mb * 2**20)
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
