"""Temporal ensembling: a row's prediction should agree with the running mean of its earlier ones."""

import torch
from torch import Tensor

from driftgate.learning.network.loop import ForwardPass, Method

MOMENTUM = 0.6


class TemporalEnsembling(Method):
    """The mean starts at the first network's predictions, as a short run may meet a row only once."""

    _means: Tensor | None = None
    """[members, all rows, classes]"""

    def loss(self, forward: ForwardPass) -> Tensor:
        if self._means is None:
            self._means = forward.tensor(forward.network.probabilities(self.data.inputs))
        device = self._means.device
        places = (
            torch.arange(len(forward.rows), device=device)[:, None],
            torch.tensor(forward.rows, device=device),
        )
        earlier = self._means[places]
        self._means[places] = forward.unmixed_probabilities().lerp(earlier, MOMENTUM)
        return self.recipe.consistency_weight * forward.squared_error(earlier)
