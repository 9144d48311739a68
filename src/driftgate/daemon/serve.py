"""The daemon's process: the HTTP server, with the ticks beside it."""

import logging
import signal
import socket
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC

import uvicorn
from apscheduler.schedulers.background import BackgroundScheduler

from driftgate.daemon.children import Children
from driftgate.daemon.failures import logged
from driftgate.daemon.logs import configure_logs
from driftgate.daemon.upkeep import Upkeep
from driftgate.daemon.webhook import Announcer
from driftgate.errors import InputError
from driftgate.web.app import create_app
from driftgate.workflows.home import Home, real_time

TICK_SECONDS = 1.0
TICKS_PER_UPKEEP = 5
GRACE_SECONDS = 10
log = logging.getLogger(__name__)


def serve(home: Home, host: str, port: int) -> None:
    """Returns after SIGTERM or Ctrl-C."""
    home = replace(home, actor="daemon")
    children, announcer, upkeep = Children(home), Announcer(home), Upkeep(home)
    listener = _listen(host, port)
    configure_logs()
    config = uvicorn.Config(
        create_app(home, host),
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_graceful_shutdown=GRACE_SECONDS,
    )
    server = uvicorn.Server(config)
    for number in (signal.SIGTERM, signal.SIGINT):
        # Uvicorn raises the signal again as it ends, which would otherwise cut the rest short.
        signal.signal(number, server.handle_exit)

    scheduler = BackgroundScheduler(timezone=UTC, job_defaults={"coalesce": True, "misfire_grace_time": None})
    # Apart, so that a slow webhook or a locked repository holds up nothing else.
    for tick, ticks in ((children.tick, 1), (announcer.tick, 1), (upkeep.tick, TICKS_PER_UPKEEP)):
        scheduler.add_job(_run, "interval", [tick], seconds=ticks * TICK_SECONDS, next_run_time=real_time())
    url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
    log.info(
        "Serving %s at %s, on the schedule %s.", home.path, url, home.settings.schedule, extra={"url": url}
    )
    scheduler.start()
    try:
        server.run([listener])
    finally:
        scheduler.shutdown()
        children.end()
        home.database.close()
    log.info("Stopped.")


def _run(tick: Callable[[], None]) -> None:
    with logged():
        tick()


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
