"""Virtual adversarial training: a prediction should survive the small push that changes it most."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from driftgate.learning.network.loop import ForwardPass, Method

PROBE = 0.1
"""The length of the random push that finds the worst direction, as a share of the radius."""


class VirtualAdversarial(Method):
    """Pushes are worked out behind the first layer, so wide sparse rows never become dense."""

    def loss(self, seen: ForwardPass) -> Tensor:
        network, radius = seen.network, self.recipe.adversarial_radius
        hidden, weight = network.first_layer(seen.batch), network.weights[0]
        with torch.no_grad():
            target = network.later_layers(hidden).transpose(1, 2).log_softmax(dim=1)

        def divergence(pushed: Tensor) -> Tensor:
            """Kullback-Leibler: [members, rows, first width] -> [members, rows]"""
            moved = network.later_layers(pushed).transpose(1, 2).log_softmax(dim=1)
            return (target.exp() * (target - moved)).sum(dim=1)

        gram = weight.detach().transpose(1, 2) @ weight
        with torch.no_grad():
            probed = hidden + PROBE * radius * unit_push(seen.noise.add(torch.zeros_like(hidden), 1), gram)
        (gradient,) = torch.autograd.grad(divergence(probed.requires_grad_()).sum(), probed)
        worst = divergence(hidden + radius * unit_push(gradient, gram))
        return self.recipe.consistency_weight * (worst * seen.unlabeled[:, :, 0]).sum(dim=1)


def unit_push(gradient: Tensor, gram: Tensor) -> Tensor:
    """What the first layer W makes of a push of length 1 along gradient @ Wᵀ, the gradient at the inputs.

    gradient: [members, rows, first width], gram: WᵀW -> the shape of gradient
    """
    gradient = normalize(gradient, dim=2, eps=1e-20)  # a confident row's is tiny
    push = gradient @ gram
    return push * (push.detach() * gradient).sum(dim=2, keepdim=True).clamp(min=1e-12).rsqrt()
