"""Ends a connection whose client has stalled. Uvicorn times only the pause between two requests."""

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

PATIENCE_SECONDS = 30.0
SLOWEST_BYTES_A_SECOND = 500
CHECK_SECONDS = 1.0
MESSAGE = b'{"error": "The request came too slowly, or stopped before its end. Send it again."}'
TIMED_OUT = (
    b"HTTP/1.1 408 Request Timeout\r\nconnection: close\r\ncontent-type: application/json\r\n"
    b"content-length: %d\r\n\r\n%b" % (len(MESSAGE), MESSAGE)
)


class TimedProtocol(HttpToolsProtocol):
    """Counts how far a client has fallen behind the slowest rate, so that a trickle ends as silence does."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._seconds_behind, self._received, self._unsent = 0.0, 0, 0
        self._next_check = self.loop.call_later(CHECK_SECONDS, self._check)

    def connection_lost(self, exc: Exception | None) -> None:
        self._next_check.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._received += len(data)
        super().data_received(data)

    def resume_writing(self) -> None:
        self._seconds_behind = 0
        super().resume_writing()

    def on_response_complete(self) -> None:
        self._seconds_behind = 0
        super().on_response_complete()

    def _check(self) -> None:
        self._next_check = self.loop.call_later(CHECK_SECONDS, self._check)
        unsent = self.transport.get_write_buffer_size()
        earned = (self._received + abs(self._unsent - unsent)) / SLOWEST_BYTES_A_SECOND
        self._received, self._unsent = 0, unsent
        is_waiting = unsent or self._awaits_headers() or self._awaits_body()
        self._seconds_behind = max(0, self._seconds_behind + CHECK_SECONDS - earned) if is_waiting else 0
        if self._seconds_behind >= PATIENCE_SECONDS:
            if not unsent and not self.transport.is_closing():
                self.transport.write(TIMED_OUT)
            self.transport.abort()  # `close` would wait for the client to read

    def _awaits_headers(self) -> bool:
        return self.cycle is None or self.cycle.response_complete

    def _awaits_body(self) -> bool:
        """A body that the server is not yet ready to read is not late."""
        is_held_up = self.flow.read_paused or self.cycle.waiting_for_100_continue
        return self.cycle.more_body and not self.cycle.response_started and not is_held_up
