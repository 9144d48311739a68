"""The daemon's process: the HTTP server, with the ticks beside it."""

import logging
import signal
import socket
from dataclasses import replace

import uvicorn

from driftgate.daemon.children import Children
from driftgate.daemon.connections import TimedProtocol
from driftgate.daemon.logs import configure_logs
from driftgate.daemon.ticker import Tick, Ticker
from driftgate.daemon.upkeep import Upkeep
from driftgate.daemon.webhook import Announcer
from driftgate.errors import InputError
from driftgate.web.app import create_app
from driftgate.workflows.home import Home

TICK_SECONDS = 1.0
TICKS_PER_UPKEEP = 5
LONGEST_TICK_SECONDS = 600
GRACE_SECONDS = 10
log = logging.getLogger(__name__)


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
