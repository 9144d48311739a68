"""Announces each alarm: in the log, and to the webhook until that accepts it."""

import json
import logging
import threading
from datetime import timedelta

import httpx
from standardwebhooks.webhooks import Webhook

from driftgate.client.http import REQUEST_ERRORS, http_client
from driftgate.config import Settings
from driftgate.daemon.failures import delay, logged, record_failure
from driftgate.daemon.schedule import awaits_retry, is_pending
from driftgate.errors import DriftgateError, InputError
from driftgate.store import alarms, jobs
from driftgate.store.alarms import Alarm
from driftgate.store.jobs import WEBHOOK
from driftgate.workflows.home import Home, Stream, real_time

CONNECT_SECONDS = 10
REPLY_SECONDS = 30  # Standard Webhooks advises 15 to 30
log = logging.getLogger(__name__)


class Receiver:
    """The URL is a secret too, as chat services' are, so no message quotes it."""

    def __init__(self, settings: Settings) -> None:
        try:
            self._url = httpx.URL(settings.webhook_url.get_secret_value() if settings.webhook_url else "")
        except (httpx.InvalidURL, UnicodeError):
            raise InputError(
                "`webhook_url` is not a valid URL. If its password has / ? or # in it, percent-encode them."
            ) from None
        if self._url.scheme not in ("https", "http") or not self._url.raw_host:
            raise InputError("`webhook_url` must start with https:// or http://, and name a host.")
        secret = settings.webhook_secret.get_secret_value() if settings.webhook_secret else ""
        try:
            self._signer = Webhook(secret)
        except Exception:  # the library has no common class for its errors
            raise InputError(
                "`webhook_url` needs a `webhook_secret` in base64. Make one with "
                '`echo "whsec_$(openssl rand -base64 32)"`.'
            ) from None

    def post(self, stream: Stream, alarm: Alarm) -> None:
        period, now = stream.calendar.name(alarm.period), real_time()
        data = {"stream": stream.name, "period": period, "kind": alarm.kind, "message": alarm.message}
        body = json.dumps({"type": "alarm", "timestamp": alarm.raised_at.isoformat(), "data": data})
        # The same on every try. The time keeps it apart from an id that a restored database gives again.
        message_id = f"alarm_{alarm.id}_{alarm.raised_at:%Y%m%d%H%M%S}"
        headers = {
            "content-type": "application/json",
            "webhook-id": message_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": self._signer.sign(message_id, now, body),
        }
        try:
            with (
                http_client(self._url, httpx.Timeout(REPLY_SECONDS, connect=CONNECT_SECONDS)) as client,
                client.stream("POST", self._url, content=body, headers=headers) as reply,
            ):
                pass  # only the status is read
        except httpx.ReadTimeout:
            raise DriftgateError(
                f"The webhook did not answer within {REPLY_SECONDS} seconds. Check the receiver."
            ) from None
        except REQUEST_ERRORS as error:
            raise DriftgateError(
                f"The webhook could not be reached ({type(error).__name__}). Check `webhook_url`, and any proxy."
            ) from None
        if not reply.is_success:
            raise DriftgateError(
                f"The webhook answered {reply.status_code}. Check the receiver, `webhook_url` and `webhook_secret`."
            )


class Announcer:
    def __init__(self, home: Home) -> None:
        self.home = home
        self.receiver = Receiver(home.settings) if home.settings.webhook_url else None
        self._stopped = threading.Event()

    def stop(self) -> None:
        """Lets the request under way end, and starts no other."""
        self._stopped.set()

    def tick(self) -> None:
        for stream in self.home.streams():
            with logged(stream=stream.name, job=WEBHOOK):
                self._announce(stream)

    def _announce(self, stream: Stream) -> None:
        with stream.read() as tx:
            waiting, job = alarms.undelivered(tx), jobs.get(tx, WEBHOOK)
        is_down = self.receiver is not None and awaits_retry(job, stream.now())
        for alarm in waiting:
            if self._stopped.is_set():
                return
            is_due = not is_down and not is_pending(alarm.retry_at, _wait_after(alarm.attempts), stream.now())
            if not (is_due or not alarm.attempts) or not _claim(stream, alarm):
                continue
            if not alarm.attempts:
                fields = {
                    "stream": stream.name,
                    "period": stream.calendar.name(alarm.period),
                    "kind": alarm.kind,
                }
                log.warning("Alarm: %s", alarm.message, extra=fields)
            if is_due:
                is_down = not self._deliver(stream, alarm)

    def _deliver(self, stream: Stream, alarm: Alarm) -> bool:
        """With no webhook the log was the delivery, so setting one later brings no flood of old alarms."""
        try:
            if self.receiver:
                self.receiver.post(stream, alarm)
        except DriftgateError as error:
            record_failure(stream, WEBHOOK, str(error))
            return False
        with stream.write() as tx:
            alarms.mark_delivered(tx, alarm, stream.now())
            jobs.succeed(tx, WEBHOOK, stream.now())
        return True


def _claim(stream: Stream, alarm: Alarm) -> bool:
    """False if another daemon was quicker. The next try is set beforehand, in case this one never returns."""
    with stream.write() as tx:
        return alarms.claim(tx, alarm, stream.now() + _wait_after(alarm.attempts + 1))


def _wait_after(attempts: int) -> timedelta:
    """Longer than a request may take, so that no other daemon repeats one that is under way."""
    return timedelta(seconds=CONNECT_SECONDS + REPLY_SECONDS) + delay(max(attempts, 1))
