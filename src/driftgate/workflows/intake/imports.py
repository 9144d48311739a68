"""Lists imports, and takes back a mistaken one."""

from driftgate.errors import ConflictError, NotFoundError
from driftgate.store import (
    blocks,
    classes,
    history,
    imports,
    labels,
    reports,
    schema,
    streams,
    versions,
)
from driftgate.store.imports import Import
from driftgate.tables.choices import OF_LABELS
from driftgate.workflows.home import Snapshot, Stream
from driftgate.workflows.intake.staging import WAIT_SECONDS
from driftgate.workflows.leases import lease
from driftgate.workflows.validation import reason_or_by_hand


def list_imports(stream: Stream) -> list[Import]:
    with stream.read() as tx:
        return imports.finished(tx)


def withdraw(stream: Stream, import_id: int, reason: str | None = None) -> Import:
    """Its samples go, which frees their ids. Its labels stay on record and count no more.

    The features and the flags that it brought go too, unless a later import of samples was read with them.
    """
    from driftgate.store import rescans  # Listing imports loads no numerical library.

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
        rescans.swap(tx, import_id, tx.profile.absent, back=True)
        imports.drop_samples(tx, import_id)
        newest = versions.newest_number(tx)
        imports.change(tx, import_id, state="withdrawn", withdrawn_after=newest)
        remaining = blocks.rows_by_period(tx).keys()
        for period in touched - remaining:
            reports.drop(tx, period)
        reports.mark_stale(tx, touched & remaining)
        streams.change(tx, labeled=labels.count_labeled(tx))
        classes.recount(tx, stream.settings.trust)
        _restore_profile(tx)
        what = f"import {import_id} ({found.name}): {reason}"
        history.add(tx, history.Event(stream.now(), stream.home.actor, "withdraw", what))
    return found


def _restore_profile(tx: Snapshot) -> None:
    from driftgate.store import features

    found, before, width = imports.finished(tx), imports.profiles_before(tx), len(tx.profile.features)
    for each in reversed(found):
        if each.state == "visible" and (each.samples or "features" in before[each.id]):
            break
        if each.state == "withdrawn" and before[each.id]:
            streams.put_back(tx, before[each.id])
            imports.change(tx, each.id, profile_before={})
    else:  # No sample is left. Release 0.1.0 noted nothing to put back.
        has_labels = any(each.state == "visible" for each in found)
        meanings = {
            key: value for key, value in tx.profile.choices.items() if key in OF_LABELS and has_labels
        }
        streams.change(
            tx, features=[], string_columns={}, choices=meanings, absent_is_zero=False, extractor=None
        )
        if not (has_labels or versions.newest_number(tx)):  # Versions know classes by their places.
            streams.change(tx, classes=[])
    if len(tx.profile.features) < width:
        features.forget_places(tx)
