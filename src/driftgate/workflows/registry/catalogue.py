"""Looks versions up, and keeps their tags and notes. Loads no numerical library unless quality is asked for."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import Any, get_args

from driftgate.errors import InputError, NotFoundError
from driftgate.phrases import quoted
from driftgate.recipe import ARMS
from driftgate.records import CANARY, QUEUED, STABLE, Decision, VersionState
from driftgate.store import history, versions
from driftgate.store.database import Transaction
from driftgate.store.history import Event
from driftgate.store.versions import Annotation, Heading, Version
from driftgate.workflows.home import Stream
from driftgate.workflows.registry.quality import Bound, ServedQuality, measure
from driftgate.workflows.registry.standing import (
    HistoryEntry,
    Standing,
    entries,
    in_words,
    standing_of,
    standings,
    untouched,
)
from driftgate.workflows.validation import checked_text, in_utc

ModelName = int | str
"""A version's number, a channel, or `latest`."""

CHANNELS = (STABLE, CANARY, QUEUED)
LONGEST_TAG = 100


@dataclass(frozen=True)
class Filter:
    """A version is listed if it meets all that is given."""

    period: str | None = None
    """The newest period that it saw: one, or a range such as `2026-W01..2026-W09`, of which an end may be left out."""
    arm: str | None = None
    decision: str | None = None
    tags: Sequence[str] = ()
    metrics: Sequence[str] = ()
    """Bounds on its quality while it was live, such as `f1>=0.9` or `false_alarms<1%`."""


@dataclass(frozen=True)
class VersionSummary:
    version: int
    arm: str
    decision: Decision
    """The gate's, when the version was made."""
    state: VersionState
    """Where it stands now."""
    channels: list[str]
    period: str
    created_at: datetime
    parent: int | None
    tags: list[str]
    note: str
    quality: ServedQuality | None
    """None unless it was asked for, and where no row that the version served has a label."""


@dataclass(frozen=True)
class VersionInfo(VersionSummary):
    standing: str
    """Its state in a sentence, with who put it there and when."""
    reasons: list[str]
    bundle_sha256: str
    trunk_sha256: str
    memory_sha256: str
    card: dict[str, Any]


def resolve(tx: Transaction, model: ModelName, at: datetime | None = None) -> int:
    name, at = str(model).strip().lower(), at and in_utc(at)
    if name.removeprefix("v").isdecimal() and len(name) < 12:
        if at:
            raise InputError("A time picks among `stable`, `canary` and `latest`. Give it, or a number.")
        return versions.get(tx, int(name.removeprefix("v"))).number
    if name not in (*CHANNELS, "latest"):
        raise InputError(
            f"{quoted(model)} names no model. Give a version's number, `stable`, `canary` or `latest`."
        )
    number = versions.newest_number(tx, at) if name == "latest" else history.head(tx, name, at)
    if number:
        return number
    if at:
        raise NotFoundError(f"No version was {name} at {at}. `driftgate models history` shows every move.")
    raise NotFoundError(f"No version is {name}. `driftgate status` says what comes next.")


def number_of(stream: Stream, model: ModelName = STABLE, at: datetime | None = None) -> int:
    with stream.read() as tx:
        return resolve(tx, model, at)


def show(
    stream: Stream, model: ModelName = STABLE, at: datetime | None = None, *, with_quality: bool = False
) -> VersionInfo:
    """`at` picks the version that the channel pointed to then. What is said of it is as of now."""
    with stream.read() as tx:
        version = versions.get(tx, resolve(tx, model, at))
        number = version.number
        quality = measure(tx, number).get(number) if with_quality else None
        period, standing = stream.calendar.name(version.period), standing_of(tx, version)
        summary = _summary(version, standing, period, _channels(tx), versions.annotation(tx, number), quality)
    return VersionInfo(
        **vars(summary),
        standing=in_words(standing, version),
        reasons=version.reasons,
        bundle_sha256=version.bundle,
        trunk_sha256=version.trunk,
        memory_sha256=version.memory,
        card=version.card.model_dump(mode="json"),
    )


def list_versions(
    stream: Stream, where: Filter | None = None, *, with_quality: bool = False
) -> list[VersionSummary]:
    """The oldest first."""
    where = where or Filter()
    _check_choice("arm", where.arm, ARMS)
    _check_choice("decision", where.decision, get_args(Decision))
    periods, bounds = _periods(stream, where.period), [Bound.parse(text) for text in where.metrics]
    with stream.read() as tx:
        found, channels, annotations = versions.headings(tx), _channels(tx), versions.all_annotations(tx)
        qualities, moved = measure(tx) if with_quality or bounds else {}, standings(history.events(tx))
    name, blank, tags = cache(stream.calendar.name), Annotation([], ""), set(where.tags)
    summaries = [
        _summary(
            each,
            moved.get(each.number) or untouched(each.decision, is_newest=each is found[-1]),
            name(each.period),
            channels,
            annotations.get(each.number, blank),
            qualities.get(each.number),
        )
        for each in found
        if each.period in periods
        and where.arm in (None, each.arm)
        and where.decision in (None, each.decision)
    ]
    for bound in bounds:
        summaries = [each for each in summaries if bound.holds_for(each.quality)]
    return [each for each in summaries if tags.issubset(each.tags)]


def lineage(stream: Stream, model: ModelName = STABLE) -> list[int]:
    with stream.read() as tx:
        return ancestors(tx, resolve(tx, model))


def ancestors(tx: Transaction, number: int) -> list[int]:
    """The version's parent, that one's parent, and so on back to a cold start."""
    parents, found = {each.number: each.parent for each in versions.headings(tx)}, []
    while parent := parents[number]:
        found.append(number := parent)
    return found


def list_history(
    stream: Stream, model: ModelName | None = None, channel: str | None = None
) -> list[HistoryEntry]:
    """The oldest first. With a model or a channel, only the events that name it, or that took the model back."""
    _check_choice("channel", channel, CHANNELS)
    with stream.read() as tx:
        number, found = None if model is None else resolve(tx, model), entries(history.events(tx))
    return [
        each
        for each in found
        if channel in (None, each.channel)
        and (number in (None, each.version) or (number == each.left and each.action != "promote"))
    ]


def annotate(
    stream: Stream,
    model: ModelName,
    *,
    add_tags: Sequence[str] = (),
    remove_tags: Sequence[str] = (),
    note: str | None = None,
) -> VersionInfo:
    """An empty note takes the note away, and None leaves it."""
    added, removed = (
        {checked_text(tag, "tag", LONGEST_TAG) for tag in each} for each in (add_tags, remove_tags)
    )
    if "" in added:
        raise InputError("A tag is empty. Give it a name.")
    with stream.write() as tx:
        number = resolve(tx, model)
        old = versions.annotation(tx, number)
        if absent := removed - set(old.tags):
            raise NotFoundError(
                f"Version {number} has no tag {quoted(min(absent))}. `driftgate models show {number}` lists its tags."
            )
        new = Annotation(
            sorted({*old.tags, *added} - removed), old.note if note is None else checked_text(note, "note")
        )
        if new != old:
            versions.annotate(tx, number, new)
            what = _change_in_words(old, new)
            history.add(tx, Event(stream.now(), stream.home.actor, "annotate", what, version=number))
    return show(stream, number)


def _summary(
    version: Version | Heading,
    standing: Standing,
    period: str,
    channels: dict[int, list[str]],
    annotation: Annotation,
    quality: ServedQuality | None,
) -> VersionSummary:
    return VersionSummary(
        version.number,
        version.arm,
        version.decision,
        standing.state,
        channels.get(version.number, []),
        period,
        version.created_at,
        version.parent,
        list(annotation.tags),
        annotation.note,
        quality,
    )


def _channels(tx: Transaction) -> dict[int, list[str]]:
    found: dict[int, list[str]] = {}
    for channel in CHANNELS:
        if number := history.head(tx, channel):
            found.setdefault(number, []).append(channel)
    return found


def _periods(stream: Stream, text: str | None) -> range:
    first, dots, last = (part.strip() for part in (text or "").partition(".."))
    last = last if dots else first
    parse = stream.calendar.parse
    periods = range(parse(first) if first else 0, parse(last) + 1 if last else 2**31)
    if not periods:
        raise InputError(f"{first} comes after {last}. Write the earlier period first.")
    return periods


def _check_choice(what: str, given: str | None, choices: Sequence[str]) -> None:
    if given is not None and given not in choices:
        raise InputError(f"There is no {what} {quoted(given)}. Give one of: {', '.join(choices)}.")


def _change_in_words(old: Annotation, new: Annotation) -> str:
    changes = [f"Tagged {tag}." for tag in new.tags if tag not in old.tags]
    changes += [f"Untagged {tag}." for tag in old.tags if tag not in new.tags]
    if new.note != old.note:
        changes.append(f"Note: {new.note}" if new.note else "Removed the note.")
    return " ".join(changes)
