"""river's change detectors, on a value for each sample such as an error or a confidence."""

import numpy as np
from river.drift import ADWIN, PageHinkley

from driftgate.records import Floats

REPLAYED = 1_000


def detect_change(earlier: Floats, now: Floats) -> tuple[str, ...]:
    """The detectors that fire during `now`, after replaying `earlier`. Values lie between 0 and 1.

    Replaying, and keeping no detector, lets a late label revise a period.
    """
    detectors = {"ADWIN": ADWIN(delta=0.002), "Page-Hinkley": PageHinkley(delta=0.05, threshold=25)}
    # One NaN would blind both detectors for good.
    past, present = (values[np.isfinite(values)].tolist() for values in (earlier, now))
    fired = []
    for name, detector in detectors.items():
        for position, value in enumerate(past + present):
            detector.update(value)
            if detector.drift_detected and position >= len(past):
                fired.append(name)
                break
    return tuple(fired)
