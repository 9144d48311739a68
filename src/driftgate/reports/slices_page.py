"""Slices and families, as blocks for a report, for `drift show --by` and for `evaluate`."""

from collections.abc import Iterator

from driftgate.reports.blocks import Block, note

BLANK = "(blank)"
SHOWN_SLICES = 50


def left_out(count: int) -> Iterator[Block]:
    if count > SHOWN_SLICES:
        yield note(f"The {count - SHOWN_SLICES:,} smallest are left out. --json has them all.")
