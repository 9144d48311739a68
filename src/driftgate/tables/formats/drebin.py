"""Drebin's feature vectors: a file for each app, named by its digest, with lines such as `permission::SEND_SMS`."""

import re
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from driftgate.errors import InputError
from driftgate.records import is_digest
from driftgate.tables.formats.folders import STRINGS, Member, as_table
from driftgate.tables.formats.typed import ArrowGrid

START = re.compile(rb"(\xef\xbb\xbf)?\s*\w+::[^\r\n]*(\s+\w+::|\s*$)")
_FIELDS = dict.fromkeys(("id", "seen_at", "label"), pa.string()) | {"features": STRINGS}


class DrebinGrid(ArrowGrid):
    format = "drebin"

    def __init__(self, apps: Sequence[Member]) -> None:
        super().__init__(as_table(map(_record, apps), _FIELDS))


def _record(app: Member) -> dict[str, Any]:
    with app.reading():
        if (text := app.read()).strip() and not START.match(text):
            raise InputError(
                "It is no list of lines such as `permission::SEND_SMS`. Move it out of the folder."
            )
    # A few of Drebin's own strings are not UTF-8.
    lines = (line.strip().decode("utf-8-sig", "backslashreplace") for line in text.splitlines())
    stem = app.name.partition(".")[0]
    sample_id = stem if is_digest(stem) else app.name if app.path.name else None
    return {"id": sample_id, **app.said_by_path, "features": list(filter(None, lines))}
