"""The semi-supervised methods, one to a file. Each gives its unsupervised loss to the one training loop.

To add one, subclass `Method` in a new file here (`pi_model.py` is the shortest example), enter it in `METHODS`,
and add its name to `ARMS` in `recipe.py`. The checks in `tests/learning/test_every_arm.py` then run on it.
"""

from driftgate.learning.methods.mean_teacher import MeanTeacher
from driftgate.learning.methods.pi_model import PiModel
from driftgate.learning.methods.pseudo_label import PseudoLabel
from driftgate.learning.methods.temporal_ensembling import TemporalEnsembling
from driftgate.learning.methods.virtual_adversarial import VirtualAdversarial
from driftgate.learning.network.loop import Method

METHODS: dict[str, type[Method]] = {
    "pseudo-label": PseudoLabel,
    "pi-model": PiModel,
    "temporal-ensembling": TemporalEnsembling,
    "mean-teacher": MeanTeacher,
    "virtual-adversarial": VirtualAdversarial,
}
"""By the arm's name. The baseline has none."""
