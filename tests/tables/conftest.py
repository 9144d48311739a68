from types import SimpleNamespace

import numpy as np
import pytest

from driftgate.tables.choices import Choices
from driftgate.tables.samples import read_samples


@pytest.fixture(scope="session")
def save(tmp_path_factory):
    def save(content, name="week.csv"):
        path = tmp_path_factory.mktemp("table") / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture(scope="session")
def read(save):
    """The whole of a table, from a source or from a file's content. Keywords are choices or options."""

    def read(source, known=(), **options):
        choices = Choices(**{key: options.pop(key) for key in list(options) if key in Choices.model_fields})
        source = save(source) if isinstance(source, str | bytes) else source
        table = read_samples(source, choices, known, **options)
        chunks = list(table.chunks())

        def joined(parts):
            return [cell for part in parts if part is not None for cell in part]

        return SimpleNamespace(
            layout=table.layout,
            chunks=chunks,
            ids=joined(chunk.ids for chunk in chunks),
            labels=joined(chunk.labels for chunk in chunks),
            incumbent=joined(chunk.incumbent for chunk in chunks),
            times=[moment.item().isoformat() for moment in joined(chunk.seen_at for chunk in chunks)],
            rows=[
                [None if np.isnan(x) else x for x in row.tolist()] for row in joined(c.values for c in chunks)
            ],
            strings=[
                set(chunk.strings[row : row + 1].names.to_pylist())
                for chunk in chunks
                for row in range(len(chunk.strings) if table.layout.string_columns else 0)
            ],
            metadata={name: joined(c.metadata[name] for c in chunks) for name in table.layout.metadata},
        )

    return read
