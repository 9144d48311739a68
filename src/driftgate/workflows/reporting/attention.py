"""The open matters that reports, the gate and the inbox have left. Loads no numerical library."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

from driftgate.estimate import FEWEST_ROWS, Estimate
from driftgate.phrases import counted, listed
from driftgate.records import STABLE
from driftgate.reports.wording import without_advice
from driftgate.store import alarms, history, quarantines, reports, versions
from driftgate.workflows.home import Snapshot
from driftgate.workflows.intake import quarantine
from driftgate.workflows.intake.inbox_state import REFUSED, still_refused, stray_folders
from driftgate.workflows.snapshot.estimates import has_just_begun
from driftgate.workflows.snapshot.pending import waiting_versions
from driftgate.workflows.snapshot.periods import begun_periods

OPEN_PERIODS = 4
UNJUDGED_PERIODS = 3
NOTICES = ("labels set aside", "canary withdrawn")
"""Alarms of things that happened, which nothing mends. They stay open for a while."""
NOTICES_LAST = timedelta(days=7)
QUEUE = "`driftgate labels queue`"


@dataclass(frozen=True)
class Matter:
    kind: str
    """An alarm's kind, where there is an alarm for it."""
    severity: Literal["bad", "warn"]
    what: str
    action: str = ""
    period: str | None = None
    version: int | None = None


def open_matters(tx: Snapshot, judged: Estimate | None) -> Iterator[Matter]:
    """What a period has shown stays open until a later one is judged. A few new rows close nothing."""
    sizes = {period: rows for period, rows in begun_periods(tx).items() if rows >= FEWEST_ROWS}
    full = list(sizes)
    settled = full[:-1] if has_just_begun(list(sizes.values())) else full
    since = tx.calendar.parse(judged.period) if judged else max(settled, default=0)
    of_reports = {each.kind: each for each in _of_reports(tx, sorted({since, *full[-OPEN_PERIODS:]}), since)}
    yield from of_reports.values()
    if "false alarms" not in of_reports:
        yield from _of_false_alarms(tx, judged)
    if judged and len([period for period in full if period > since]) >= UNJUDGED_PERIODS:
        what = f"No {tx.calendar.unit} has been judged since {judged.period}, for lack of labels."
        yield Matter("no labels", "warn", what, f"Label some samples from {QUEUE}.")
    for period, each in list(quarantines.in_force(tx).items())[-OPEN_PERIODS:]:
        if period >= since:
            said = quarantine.in_words(tx.stream, each)
            yield Matter("quarantine", "warn" if each.actor else "bad", *said, tx.calendar.name(period))
    yield from _of_the_gate(tx)
    yield from _of_the_inbox(tx)


def _of_reports(tx: Snapshot, periods: list[int], since: int) -> Iterator[Matter]:
    """Read as stored, since the report's own types load numpy."""
    skipped = quarantines.in_force(tx)
    for period in (each for each in periods if each >= since and each not in skipped):
        if not (stored := reports.latest(tx, period)) or stored.period != period:
            continue
        report, name = stored.document, tx.calendar.name(period)
        if report.get("over_limit"):
            yield Matter(
                "false alarms", "warn", report["over_limit"], f"Label more samples from {QUEUE}.", name
            )
        if missed := report.get("families", {}).get("missed"):
            what = f"Much of the famil{'ies' if missed[1:] else 'y'} {listed(missed)} was missed."
            yield Matter("weak spot", "warn", what, period=name)
        elif worse := report.get("worse_slices"):
            columns = listed(list(dict.fromkeys(each["column"] for each in worse)))
            yield Matter(
                "weak spot",
                "warn",
                f"Errors are clearly more common for some values of {columns}.",
                period=name,
            )
        for each in report["alarms"]:
            if each["signal"] != "extractor":  # The quarantine has ended, and the report is not revised yet.
                yield Matter(each["signal"], "bad", each["what"], each["action"], name)


def _of_false_alarms(tx: Snapshot, judged: Estimate | None) -> Iterator[Matter]:
    limit, live = tx.settings.false_alarm_limit, history.head(tx, STABLE)
    set_by = versions.get(tx, live).card.false_alarms if live else None
    over, action = f"above the limit of {100 * limit:g}%", f"Label more samples from {QUEUE}."
    if set_by and (rate := max(set_by.over_limit or 0, set_by.expected or 0)) > limit:
        what = f"Recent samples suggest {rate:.1%} false alarms for version {live}, which is {over}."
        yield Matter("false alarms", "warn", what, action, version=live)
    elif judged and judged.false_alarms and judged.false_alarms.value > limit:
        what = f"False alarms may be {over}: {judged.false_alarms.in_words(1)}."
        yield Matter("false alarms", "warn", what, action, judged.period)


def _of_the_gate(tx: Snapshot) -> Iterator[Matter]:
    for version in waiting_versions(tx)[-1:]:
        number, objections = version.number, version.card.objections
        why = objections[0].text if version.card.needs_labels else without_advice(version.reasons[0])
        if version.decision == "rejected":
            yield Matter("version rejected", "warn", f"Version {number} was rejected. {why}", version=number)
        elif version.card.needs_labels:
            action = f"The samples that settle it come first in {QUEUE}."
            yield Matter(
                "needs labels", "warn", f"Version {number} waits for labels. {why}", action, version=number
            )
        else:
            yield Matter(
                "version held", "warn", f"Version {number} waits for a person. {why}", version=number
            )
    for alarm in alarms.raised_since(tx, tx.stream.now() - NOTICES_LAST):
        if alarm.kind in NOTICES:
            yield Matter(alarm.kind, "warn", alarm.message)


def _of_the_inbox(tx: Snapshot) -> Iterator[Matter]:
    if refused := [each.name for each in still_refused(tx)]:
        what = f"The inbox refused {counted(len(refused), 'file')}: {listed(refused)}."
        yield Matter("file refused", "bad", what, f"The reasons are in inbox/{REFUSED}/{tx.stream.name}.")
    if strays := [path.name for path in stray_folders(tx.stream.home)]:
        what = f"These folders of the inbox are not read, since no stream has their name: {listed(strays)}."
        yield Matter("folder not read", "warn", what)
