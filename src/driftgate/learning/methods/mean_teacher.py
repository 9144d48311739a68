"""Mean teacher: the network should agree with a running mean of its own weights."""

import torch
from torch import Tensor

from driftgate.learning.network.loop import ForwardPass, Method
from driftgate.learning.network.mlp import Network

MOMENTUM = 0.99


class MeanTeacher(Method):
    _mean: Network | None = None

    def loss(self, forward: ForwardPass) -> Tensor:
        self._mean = self._mean or forward.network.copy()
        with torch.no_grad():
            target = forward.fresh_logits(self._mean).softmax(dim=2)
        return self.recipe.consistency_weight * forward.squared_error(target)

    def after_step(self, network: Network) -> None:
        assert self._mean
        for mean, current in zip(self._mean.parameters, network.parameters, strict=True):
            mean.lerp_(current, 1 - MOMENTUM)
