"""A model that keeps itself current, for programs that run for a long time."""

import logging
import threading
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from driftgate.bundle import Manifest
from driftgate.client.installation import Installed, installed
from driftgate.client.pulling import pull
from driftgate.client.scorer import Scorer, Verdicts
from driftgate.errors import DriftgateError, InputError
from driftgate.records import Floats

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)


class Client:
    """Pulls now, and then every `refresh_seconds` (None: only on `refresh()`). Safe to share between threads.

    It keeps the last good version when the source is away or lies, and fails to start only if it has none.
    The other arguments are those of `pull`.
    """

    def __init__(
        self,
        source: str | Path,
        root: str | Path,
        into: str | Path,
        *,
        stream: str = "default",
        channel: str | None = None,
        client_id: str | None = None,
        token: str | None = None,
        refresh_seconds: float | None = 60,
    ) -> None:
        if refresh_seconds is not None and not refresh_seconds > 0:
            raise InputError("refresh_seconds must be above 0, or None for no refresh in the background.")
        self.last_error: DriftgateError | None = None
        """Why the latest pull failed. None if it did not."""
        self._pull_once = partial(
            pull, source, root, into, stream=stream, channel=channel, client_id=client_id, token=token
        )
        self._refreshing = threading.Lock()
        self._closed = threading.Event()
        first = self._first(into, stream)
        # One attribute, so that no reader sees one version's record with another's model.
        self._live: tuple[Installed, Scorer] = first, first.scorer()
        self._thread = threading.Thread(target=self._keep_current, args=[refresh_seconds], daemon=True)
        if refresh_seconds is not None:
            self._thread.start()

    @property
    def installed(self) -> Installed:
        return self._live[0]

    @property
    def version(self) -> int:
        return self.installed.version

    @property
    def manifest(self) -> Manifest:
        return self._live[1].manifest

    def score(self, frame: "pd.DataFrame | list[dict[str, Any]]") -> "pd.DataFrame":
        """The columns of `driftgate score`, for a frame or a list of records. Features are matched by name."""
        return self._live[1].score_frame(frame, datetime.now(UTC))

    def score_matrix(self, features: Floats, ids: Sequence[str] | None = None) -> Verdicts:
        """features: [rows, features], in the order of `manifest.features`."""
        return self._live[1].score(features, ids, datetime.now(UTC))

    def refresh(self) -> bool:
        """Pull now, and say whether anything changed. A failure is logged and kept in `last_error`."""
        with self._refreshing:
            try:
                latest = self._pull()
                changed = latest != self.installed
                if changed:
                    self._live = latest, latest.scorer()
                    log.info("Now on version %d of the channel %s.", latest.version, latest.channel)
            except DriftgateError as error:
                self._note_failure(error)
                return False
            self.last_error = None
            return changed

    def close(self) -> None:
        """Stop refreshing. Scoring still works."""
        self._closed.set()
        if self._thread.is_alive():
            self._thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _pull(self) -> Installed:
        try:
            return self._pull_once()
        except DriftgateError:
            raise
        except Exception as error:  # Whatever went wrong, the installed version can still score.
            raise DriftgateError(f"The pull failed and will be tried again: {error!r}") from error

    def _first(self, into: str | Path, stream: str) -> Installed:
        try:
            return self._pull()
        except DriftgateError as error:
            try:
                kept = installed(into, stream)
            except DriftgateError:
                raise error from error.__cause__
            self._note_failure(error)
            return kept

    def _note_failure(self, error: DriftgateError) -> None:
        self.last_error = error
        log.warning("%s", error)

    def _keep_current(self, seconds: float) -> None:
        while not self._closed.wait(seconds):
            try:
                self.refresh()
            except Exception as error:  # If this thread died, the model would go stale unseen.
                self._note_failure(DriftgateError(f"The refresh failed and will be tried again: {error!r}"))
