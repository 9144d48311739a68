"""Announces each alarm: in the log, and to the webhook until that accepts it."""

import json
import logging
from datetime import timedelta

import urllib3
from standardwebhooks.webhooks import Webhook

from driftgate.config import Settings
from driftgate.daemon.failures import delay, is_waiting, logged, record_failure
from driftgate.errors import DriftgateError, InputError
from driftgate.store import alarms, jobs
from driftgate.store.alarms import Alarm
from driftgate.store.jobs import WEBHOOK
from driftgate.workflows.home import Home, Stream, real_time

TIMEOUT_SECONDS = 5
log = logging.getLogger(__name__)


class Receiver:
    """The URL is a secret too, as chat services' are, so no message quotes it."""

    def __init__(self, settings: Settings) -> None:
        self._url = settings.webhook_url.get_secret_value() if settings.webhook_url else ""
        if not self._url.startswith(("https://", "http://")):
            raise InputError("`webhook_url` must start with https:// or http://.")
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
            with urllib3.PoolManager(timeout=TIMEOUT_SECONDS, retries=False) as pool:
                reply = pool.request("POST", self._url, body=body, headers=headers, preload_content=False)
                reply.close()
        except urllib3.exceptions.HTTPError as error:
            raise DriftgateError(
                f"The webhook could not be reached ({type(error).__name__}). Check `webhook_url`."
            ) from None
        if not 200 <= reply.status < 300:
            raise DriftgateError(
                f"The webhook answered {reply.status}. Check the receiver and `webhook_secret`."
            )


class Announcer:
    def __init__(self, home: Home) -> None:
        self.home = home
        self.receiver = Receiver(home.settings) if home.settings.webhook_url else None

    def tick(self) -> None:
        for stream in self.home.streams():
            with logged(stream=stream.name, job=WEBHOOK):
                self._announce(stream)

    def _announce(self, stream: Stream) -> None:
        with stream.read() as tx:
            waiting, job = alarms.undelivered(tx), jobs.get(tx, WEBHOOK)
        is_down = self.receiver is not None and is_waiting(job, stream.now())
        for alarm in waiting:
            is_due = not is_down and (alarm.retry_at is None or alarm.retry_at <= stream.now())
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
    retry_at = stream.now() + timedelta(seconds=TIMEOUT_SECONDS) + delay(alarm.attempts + 1)
    with stream.write() as tx:
        return alarms.claim(tx, alarm, retry_at)
