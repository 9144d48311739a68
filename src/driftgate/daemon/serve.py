"""The daemon's process: the HTTP server, with the ticks beside it."""

import asyncio
import logging
import signal
import socket
from dataclasses import replace

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from driftgate.daemon.children import Children
from driftgate.daemon.logs import configure_logs
from driftgate.daemon.ticker import Tick, Ticker
from driftgate.daemon.upkeep import Upkeep
from driftgate.daemon.webhook import Announcer
from driftgate.errors import InputError
from driftgate.web.app import create_app
from driftgate.workflows.home import Home

PATIENCE_SECONDS = 30.0
SLOWEST_BYTES_A_SECOND = 500
CHECK_SECONDS = 1.0
MESSAGE = b'{"error": "The request came too slowly, or stopped before its end. Send it again."}'
TIMED_OUT = (
    b"HTTP/1.1 408 Request Timeout\r\nconnection: close\r\ncontent-type: application/json\r\n"
    b"content-length: %d\r\n\r\n%b" % (len(MESSAGE), MESSAGE)
)
TICK_SECONDS = 1.0
TICKS_PER_UPKEEP = 5
LONGEST_TICK_SECONDS = 600
GRACE_SECONDS = 10
log = logging.getLogger(__name__)


class TimedProtocol(HttpToolsProtocol):
    """Counts how far a client has fallen behind the slowest rate, so that a trickle ends as silence does."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._seconds_behind, self._received, self._unsent = 0.0, 0, 0
        self._next_check = self.loop.call_later(CHECK_SECONDS, self._check)

    def connection_lost(self, exc: Exception | None) -> None:
        self._next_check.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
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


def serve(home: Home, host: str, port: int) -> None:
    """Returns after SIGTERM or Ctrl-C."""
    home = replace(home, actor="daemon")
    children, announcer, upkeep = Children(home), Announcer(home), Upkeep(home)
    listener = _listen(host, port)
    configure_logs()
    ticker = Ticker(
        [
            Tick(children.tick, TICK_SECONDS, LONGEST_TICK_SECONDS),
            Tick(upkeep.tick, TICKS_PER_UPKEEP * TICK_SECONDS, LONGEST_TICK_SECONDS),
            Tick(announcer.tick, TICK_SECONDS),  # a slow receiver is no reason to restart the daemon
        ]
    )
    app = create_app(home, host)
    app.state.service.is_stalled = ticker.is_stalled
    config = uvicorn.Config(
        app,
        http=TimedProtocol,
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_graceful_shutdown=GRACE_SECONDS,
    )
    server = uvicorn.Server(config)
    for number in (signal.SIGTERM, signal.SIGINT):
        # Uvicorn raises the signal again as it ends, which would otherwise cut the rest short.
        signal.signal(number, server.handle_exit)

    url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
    log.info(
        "Serving %s at %s, on the schedule %s.", home.path, url, home.settings.schedule, extra={"url": url}
    )
    ticker.start()
    try:
        server.run([listener])
    finally:
        announcer.stop()
        ticker.stop()
        children.end()
        home.database.close()
    log.info("Stopped.")


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Choose another --host or --port."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    return listener
