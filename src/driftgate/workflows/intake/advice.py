"""What an ingest can tell about a table that was perhaps not read as its owner meant."""

import re

import numpy as np

from driftgate.tables.names import CLEAN_NAMES, MALICIOUS_NAMES, class_key, column_key
from driftgate.tables.samples import Chunk, Layout

MOST_CLASSES = 1000
_LABEL_NAME = re.compile(
    r"(is|true|gt|target|binary)?(y|class|label|target|verdict|truth|groundtruth|classification|outcome|result"
    r"|malware|malicious|benign|legitimate|legit|clean)(es|s|id|name|true|train|label)?"
)


def likely_label_column(layout: Layout, chunk: Chunk) -> str | None:
    """By its name, by words such as `benign`, or as the last column and the only one of zeros and ones."""
    values = {
        name: set(filter(None, cells))
        for name, cells in chunk.metadata.items()
        if name != layout.family_column
    }
    for place, name in enumerate(layout.features):
        if _LABEL_NAME.fullmatch(column_key(name)):
            numbers = chunk.values[~np.isnan(chunk.values[:, place]), place]
            values[name] = set(map(str, numbers)) if (numbers % 1 == 0).all() else set()
    named = (
        name
        for name, found in values.items()
        if _LABEL_NAME.fullmatch(column_key(name)) and 0 < len(found) <= MOST_CLASSES
    )
    worded = (
        name
        for name, found in values.items()
        if len(found) <= MOST_CLASSES
        and not {*CLEAN_NAMES, *MALICIOUS_NAMES}.isdisjoint(map(class_key, found))
    )
    is_binary = (
        ((chunk.values == 0) | (chunk.values == 1)).all(axis=0)
        & chunk.values.any(axis=0)
        & ~chunk.values.all(axis=0)
    )
    binary = [name for name, is_it in zip(layout.features, is_binary, strict=True) if is_it]
    last = binary if binary == [layout.columns[-1]] and len(layout.features) > 1 else []
    return next(iter([*named, *worded, *last]), None)
