"""The Π-model: two predictions for a row, under different noise and dropout, should agree.

Left to itself it slides towards the commonest class. So where the class prior is known, the second prediction is
sharpened and then shifted until the batch's mean is that prior (distribution alignment, as in ReMixMatch).
"""

import torch
from torch import Tensor

from driftgate.learning.network.loop import ForwardPass, Method
from driftgate.learning.teacher import Teacher

SHARPENING = 2.0
ALIGNMENT_STEPS = 2
ALIGNMENT_RATE = 0.5
SMOOTHING = 1e-3


class PiModel(Method):
    _prior: Tensor | None = None
    """[classes, 1]"""

    def prepare(self, teacher: Teacher) -> None:
        device = self.data.inputs.device
        self._prior = torch.as_tensor(teacher.class_prior, dtype=torch.float32, device=device)[:, None]
        self._shift = torch.zeros(self.recipe.members, *self._prior.shape, device=device)

    def loss(self, forward: ForwardPass) -> Tensor:
        with torch.no_grad():
            logits = forward.fresh_logits().transpose(1, 2)
        if self._prior is None:
            return self.recipe.consistency_weight * forward.squared_error(
                logits.softmax(dim=1).transpose(1, 2)
            )
        shares = forward.unlabeled / forward.unlabeled.sum(dim=1, keepdim=True)
        for _ in range(ALIGNMENT_STEPS):
            target = (SHARPENING * logits + self._shift).softmax(dim=1)
            self._shift += ALIGNMENT_RATE * torch.log(
                (self._prior + SMOOTHING) / (target @ shares + SMOOTHING)
            )
        return self.recipe.consistency_weight * forward.cross_entropy(
            target.transpose(1, 2) * forward.unlabeled
        )
