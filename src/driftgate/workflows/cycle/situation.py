"""One snapshot of a stream, as a cycle finds it."""

from dataclasses import dataclass

import numpy as np

from driftgate.errors import VerificationError
from driftgate.records import STABLE, Integers
from driftgate.store import blocks, history, memory, streams, versions
from driftgate.store.blocks import Block
from driftgate.store.database import Transaction
from driftgate.store.versions import Version
from driftgate.workflows.cycle.intake import Intake
from driftgate.workflows.home import Stream
from driftgate.workflows.models import StreamModel, load_model

MOST_CELLS = 100_000_000


@dataclass(frozen=True)
class Situation:
    stream: Stream
    tx: Transaction
    profile: streams.Profile
    number: int
    """Of the version that this cycle makes."""
    blocks: list[Block]
    """All that it may learn from, oldest period first."""
    feature_names: tuple[str, ...]
    live: Version | None
    """The parent: the next trunk, teacher and memory start from it, so a rejected cycle leaves no trace."""
    live_model: StreamModel | None

    @property
    def period(self) -> int:
        return self.blocks[-1].period

    @property
    def seed(self) -> int:
        return int(np.random.SeedSequence([self.stream.settings.seed, self.number]).generate_state(1)[0] >> 1)

    def row_limit(self, rows: int) -> int:
        """Fewer rows of a very wide stream, so that a matrix of them stays under 400 MB."""
        return min(rows, MOST_CELLS // len(self.profile.features))

    def sample(self, rows: int, most: int) -> Integers:
        """Sorted indices of at most `most` of the rows."""
        return np.sort(np.random.default_rng(self.seed).permutation(rows)[:most])


def situation(stream: Stream, tx: Transaction, intake: Intake, *, from_scratch: bool) -> Situation:
    profile, taken = streams.profile(tx), {block.id for block in intake.blocks}
    usable = [
        block for block in blocks.find(tx) if not block.protected and (block.consumed_by or block.id in taken)
    ]
    ignored = set(stream.settings.ignored_features)
    live, live_model = None, None
    if number := history.head(tx, STABLE):
        try:
            memory.of_version(tx, versions.get(tx, number))  # with a damaged memory it is no parent either
            live, live_model = versions.get(tx, number), load_model(tx, number, profile)
        except VerificationError:
            if not from_scratch:
                raise
    names = tuple(name for name in profile.features if name not in ignored)
    return Situation(stream, tx, profile, versions.newest_number(tx) + 1, usable, names, live, live_model)
