"""The Π-model: two predictions for a row, under different noise and dropout, should agree."""

import torch
from torch import Tensor

from driftgate.learning.network.loop import ForwardPass, Method


class PiModel(Method):
    def loss(self, forward: ForwardPass) -> Tensor:
        with torch.no_grad():
            target = forward.fresh_logits().transpose(1, 2).softmax(dim=1).transpose(1, 2)
        return self.recipe.consistency_weight * forward.squared_error(target)
