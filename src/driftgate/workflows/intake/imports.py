"""Lists imports, and takes back a mistaken one."""

from driftgate.errors import ConflictError, NotFoundError
from driftgate.store import blocks, classes, history, imports, labels, reports, schema, streams, versions
from driftgate.store.imports import Import
from driftgate.workflows.home import Stream
from driftgate.workflows.intake.staging import WAIT_SECONDS
from driftgate.workflows.leases import lease
from driftgate.workflows.validation import reason_or_by_hand


def list_imports(stream: Stream) -> list[Import]:
    with stream.read() as tx:
        return imports.finished(tx)


def withdraw(stream: Stream, import_id: int, reason: str | None = None) -> Import:
    """Its samples go, which frees their ids. Its labels stay on record and count no more."""
    reason = reason_or_by_hand(reason)
    with lease(stream, "ingest", WAIT_SECONDS) as held, held.write() as tx:
        found = next((each for each in imports.finished(tx) if each.id == import_id), None)
        if found is None:
            raise NotFoundError(
                f"There is no import {import_id}. `driftgate imports list` shows those there are."
            )
        if found.state == "withdrawn":
            raise ConflictError(f"Import {import_id} is already withdrawn.")
        touched = {block.period for block in blocks.find(tx) if block.import_id == import_id}
        for table in (schema.labels, schema.families):
            touched.update(labels.periods_of_import(tx, import_id, table))
        imports.drop_samples(tx, import_id)
        newest = versions.newest_number(tx)
        imports.change(tx, import_id, state="withdrawn", withdrawn_after=newest)
        remaining = blocks.rows_by_period(tx).keys()
        for period in touched - remaining:
            reports.drop(tx, period)
        reports.mark_stale(tx, touched & remaining)
        streams.change(tx, labeled=labels.count_labeled(tx))
        classes.recount(tx, stream.settings.trust)
        if not newest and all(each.state == "withdrawn" for each in imports.finished(tx)):
            # The stream is as new, so a first file that was misread leaves no columns or classes behind.
            streams.change(tx, features=[], classes=[], choices={}, absent_is_zero=False, extractor=None)
            streams.change(tx, string_columns={})
        what = f"import {import_id} ({found.name}): {reason}"
        history.add(tx, history.Event(stream.now(), stream.home.actor, "withdraw", what))
    return found
