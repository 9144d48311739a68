import numpy as np
import pytest

from driftgate.gate.vetoes import departures
from driftgate.records import Classes

MALWARE = Classes(("clean", "malware"), "clean")
GASES = Classes(("a", "b", "c"))


@pytest.mark.parametrize(
    ("arm", "baseline", "classes", "words"),
    [
        ((900, 100), (960, 40), MALWARE, None),
        ((1000, 0), (998, 2), MALWARE, None),
        ((5, 0), (0, 5), MALWARE, None),
        ((0, 0), (0, 0), MALWARE, None),
        ((36, 4), (40, 0), MALWARE, None),
        ((400, 300, 300), (300, 350, 350), GASES, None),
        ((1000, 0), (900, 100), MALWARE, "collapsed"),
        ((0, 1000), (900, 100), MALWARE, "collapsed"),
        ((700, 300), (900, 100), MALWARE, "flags 30.0%"),
        ((9700, 300), (9970, 30), MALWARE, "flags 3.0%"),
        ((975, 25), (900, 100), MALWARE, "flags 2.5%"),
        ((100, 100, 800), (330, 330, 340), GASES, "80.0% of recent rows c"),
    ],
)
def test_departures(arm, baseline, classes, words):
    reasons = departures(*(np.repeat(np.arange(len(counts)), counts) for counts in (arm, baseline)), classes)
    assert words in reasons[0] if words else reasons == []
