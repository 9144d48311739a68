"""The method behind each arm's name."""

from driftgate.learning.loop import Method
from driftgate.learning.methods.pi_model import PiModel
from driftgate.learning.methods.pseudo_label import PseudoLabel

METHODS: dict[str, type[Method]] = {
    "pseudo-label": PseudoLabel,
    "pi-model": PiModel,
}
"""The baseline has none."""
