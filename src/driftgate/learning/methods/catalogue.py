"""The method behind each arm's name."""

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
"""The baseline has none."""
