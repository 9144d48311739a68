"""The Π-model: two looks at a row, under different noise and dropout, should agree."""

import torch
from torch import Tensor

from driftgate.learning.network.loop import ForwardPass, Method


class PiModel(Method):
    def loss(self, seen: ForwardPass) -> Tensor:
        with torch.no_grad():
            target = seen.again().transpose(1, 2).softmax(dim=1).transpose(1, 2)
        return self.recipe.consistency_weight * seen.squared_error(target)
