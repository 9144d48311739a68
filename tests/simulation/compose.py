"""From a seed to a history."""

import numpy as np

from simulation.history import RECOVERY_WEEKS, History
from simulation.stories import STORIES
from simulation.worlds import Apps, Synthetic

LIGHT = {
    "arms": ("supervised", "pseudo-label"),
    "training": {
        "hidden": [64, 32],
        "tree_rounds": 30,
        "first_steps": 600,
        "trunk_steps": 130,
        "arm_steps": 70,
    },
}
"""Settings that make a cycle several times quicker. The gate's own are all at their defaults."""


def compose(seed, home, weeks=20, data=None, **settings):
    """With `data`, the folder of the public data sets, every eighth seed runs on real apps."""
    rng = np.random.default_rng(seed)
    drift, kind = (
        rng.choice([0, 0, 0.05]),
        rng.choice(["two classes", "families", "many classes"], p=[0.7, 0.15, 0.15]),
    )
    if data and seed % 8 == 0:
        kind, world = "real apps", Apps(rng, data)
    elif kind == "many classes":
        world = Synthetic.classes(rng, int(rng.integers(4, 7)), drift=drift)
    else:
        world = Synthetic.malware(rng, int(rng.choice([12, 20, 40])), drift, families=kind == "families")
    history = History(home, world, seed, weeks, initial=int(rng.integers(1000, 4500)), **settings)
    history.kind = str(kind)
    fitting = [story for story in STORIES.values() if story.fits(world)]
    start = int(rng.integers(1, 4))
    while start + RECOVERY_WEEKS < weeks:
        story = fitting[rng.integers(len(fitting))]
        if story.is_lasting and start + 5 > weeks:
            break
        length = story(history, start)
        if story.is_lasting:
            fitting = [each for each in fitting if not each.is_lasting]
        elif rng.random() < 0.35:
            passing = [each for each in fitting if not each.is_lasting]
            offset = int(rng.integers(length))
            length = max(length, offset + passing[rng.integers(len(passing))](history, start + offset))
        start += length + int(rng.integers(1, 7))
    return history
