"""The JSON reports of the CAPE sandbox. Its own judgments, such as `malscore` and `signatures`, are no features."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa

from driftgate.errors import InputError
from driftgate.records import is_digest
from driftgate.tables.cells import parse_json
from driftgate.tables.formats.folders import STRINGS, Member, as_table
from driftgate.tables.formats.typed import ArrowGrid

START = re.compile(
    rb'\s*\{\s*"(statistics|target|CAPE|info|behavior|static|debug|detections|malscore|signatures|network)"'
)
_SUMMARY = (
    *(f"{action}{what}" for what in ("files", "keys") for action in ("", "read_", "write_", "delete_")),
    *("executed_commands", "resolved_apis", "mutexes", "created_services", "started_services"),
)
_PE = ("static.pe", "target.file.pe")  # where older and newer releases put it
# Each column, with the places in a report that fill it. A step through a list takes all its items.
_SETS = {
    **{f"behavior.summary.{name}": [f"behavior.summary.{name}"] for name in _SUMMARY},
    "behavior.calls": ["behavior.processes.calls.api"],
    "network.domains": ["network.domains.domain", "network.dns.request"],
    "network.hosts": ["network.hosts", "network.hosts.ip", "network.tcp.dst", "network.udp.dst"],
    "pe.sections": [f"{pe}.sections.name" for pe in _PE],
    "pe.libraries": [f"{pe}.imports{each}.dll" for pe in _PE for each in ("", ".*")],
    "pe.imports": [f"{pe}.imports{each}.imports.name" for pe in _PE for each in ("", ".*")],
}
_TEXTS = {
    "id": ["target.file.sha256"],
    "seen_at": ["info.started"],
    "family": ["detections.family", "detections", "malfamily"],
    **{name: [f"target.file.{name}"] for name in ("md5", "sha1", "name", "type")},
}
_FIELDS = (
    dict.fromkeys((*_TEXTS, "label"), pa.string())
    | dict.fromkeys(("size", "behavior.processes"), pa.float64())
    | dict.fromkeys(_SETS, STRINGS)
)


class NoReportError(InputError):
    pass


class CapeGrid(ArrowGrid):
    format = "cape"

    def __init__(self, files: Sequence[Member]) -> None:
        super().__init__(as_table(map(_record, files), _FIELDS))


def _record(file: Member) -> dict[str, Any]:
    with file.reading():
        try:
            report = parse_json(file.read().removeprefix(b"\xef\xbb\xbf"))
        except ValueError as error:
            raise NoReportError(f"It is not valid JSON ({error}). Copy the report again.") from None
        if not any(
            isinstance(each, dict) and each.keys() & {"summary", "processes"}
            for each in _found(report, ["behavior"])
        ):
            raise NoReportError(
                "It is no report of CAPE's, as it has no `behavior`. Move it out of the folder."
            )

    def texts(places: list[str]) -> list[str]:
        return [
            each
            for place in places
            for each in _found(report, place.split("."))
            if each and isinstance(each, str)
        ]

    sizes = (str(each).removesuffix(".0") for each in _found(report, ["target", "file", "size"]))
    stem = file.name.partition(".")[0]
    by_path = file.said_by_path | {
        "id": stem if is_digest(stem) else (file.path.name and str(file.path)) or None
    }
    return {
        **by_path,
        **{name: next(iter(texts(places)), by_path.get(name)) for name, places in _TEXTS.items()},
        "size": next((float(each) for each in sizes if each.isdecimal()), None),
        "behavior.processes": len(list(_found(report, ["behavior", "processes"]))),
        **{name: list(dict.fromkeys(texts(places))) for name, places in _SETS.items()},
    }


def _found(value: object, steps: list[str]) -> Iterator[object]:
    if isinstance(value, list):
        for item in value:
            yield from _found(item, steps)
    elif not steps:
        yield from () if value is None else [value]
    elif isinstance(value, dict):
        yield from _found(list(value.values()) if steps[0] == "*" else value.get(steps[0]), steps[1:])
