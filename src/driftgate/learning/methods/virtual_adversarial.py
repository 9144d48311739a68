"""Virtual adversarial training: a prediction should survive the small perturbation that changes it most."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from driftgate.learning.network.loop import ForwardPass, Method

PROBE = 0.1
"""The length of the random perturbation that finds the worst direction, as a share of the radius."""


class VirtualAdversarial(Method):
    """Perturbations are worked out behind the first layer, so wide sparse rows never become dense."""

    def loss(self, forward: ForwardPass) -> Tensor:
        network, radius = forward.network, self.recipe.adversarial_radius
        hidden, weight = network.first_layer(forward.batch), network.weights[0]
        with torch.no_grad():
            target = network.later_layers(hidden).transpose(1, 2).log_softmax(dim=1)

        def divergence(perturbed: Tensor) -> Tensor:
            """Kullback-Leibler: [members, rows, first width] -> [members, rows]"""
            moved = network.later_layers(perturbed).transpose(1, 2).log_softmax(dim=1)
            return (target.exp() * (target - moved)).sum(dim=1)

        gram = weight.detach().transpose(1, 2) @ weight
        with torch.no_grad():
            random_direction = forward.noise.add(torch.zeros_like(hidden), 1)
            probed = hidden + PROBE * radius * unit_perturbation(random_direction, gram)
        (gradient,) = torch.autograd.grad(divergence(probed.requires_grad_()).sum(), probed)
        worst = divergence(hidden + radius * unit_perturbation(gradient, gram))
        return self.recipe.consistency_weight * (worst * forward.unlabeled[:, :, 0]).sum(dim=1)


def unit_perturbation(gradient: Tensor, gram: Tensor) -> Tensor:
    """What the first layer W makes of a perturbation of length 1 along gradient @ Wᵀ, the gradient at the inputs.

    gradient: [members, rows, first width], gram: WᵀW -> the shape of gradient
    """
    gradient = normalize(gradient, dim=2, eps=1e-20)  # a confident row's is tiny
    perturbation = gradient @ gram
    return perturbation * (perturbation.detach() * gradient).sum(dim=2, keepdim=True).clamp(min=1e-12).rsqrt()
