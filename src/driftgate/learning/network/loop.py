"""The one training loop. A method adds its unsupervised loss; with none, the loop trains the baseline."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.optim.adamw import adamw

from driftgate.learning.network.batches import Batch, Inputs, Noise
from driftgate.learning.network.mlp import Network
from driftgate.learning.network.steps import TrainingStep, by_epoch
from driftgate.learning.teacher import Teacher
from driftgate.recipe import Recipe
from driftgate.records import Floats, Integers, Matrix


@dataclass(frozen=True)
class TrainingRows:
    """All the rows of one training run."""

    inputs: Inputs
    targets: Matrix
    """[rows, classes]: a labeled row's class, one-hot. Each step says which rows' labels may be used."""

    def fresh_network(self, recipe: Recipe, rng: np.random.Generator) -> Network:
        return Network.fresh(recipe, self.inputs.width, self.targets.shape[1], rng, self.inputs.device)


class ForwardPass:
    """One batch, perturbed, mixed and run through the network.

    With mixup each row of `logits` stands for a blend of two rows, so every target goes through `mix`.
    """

    def __init__(
        self, network: Network, data: TrainingRows, step: TrainingStep, recipe: Recipe, noise: Noise
    ) -> None:
        self.network, self.recipe, self.noise = network, recipe, noise
        self.rows = step.rows
        self.batch = data.inputs.take(step.rows)
        self._device = data.inputs.device
        self._partner = int(noise.rng.integers(step.rows.shape[1]))
        self._share = None
        if recipe.mixup:
            drawn = noise.rng.beta(recipe.mixup, recipe.mixup, (*step.rows.shape, 1))
            self._share = self.tensor(np.minimum(drawn, 1 - drawn).astype(np.float32))
        self.unlabeled = self.tensor(step.unlabeled[:, :, None])
        """[members, rows, 1], each row's weight in the unsupervised loss"""
        # Mixing after the first layer equals mixing the inputs, and keeps a sparse batch sparse.
        self.logits = self._finish(self.mix(network.first_layer(self.batch.perturbed(recipe, noise))))
        """[members, rows, classes]"""
        # torch is slow to take a softmax along a short last axis.
        self.log_probabilities = self.logits.transpose(1, 2).log_softmax(dim=1).transpose(1, 2)

    def tensor(self, values: Matrix) -> Tensor:
        return torch.as_tensor(values, device=self._device)

    def mix(self, values: Tensor) -> Tensor:
        """values: [members, rows, any], blended just as the rows were"""
        return values if self._share is None else values.lerp(values.roll(self._partner, 1), self._share)

    def fresh_logits(self, network: Network | None = None, batch: Batch | None = None) -> Tensor:
        """Logits of the unmixed rows under fresh noise and dropout: [members, rows, classes]"""
        network = network or self.network
        return self._finish(
            network.first_layer((batch or self.batch).perturbed(self.recipe, self.noise)), network
        )

    @torch.no_grad()
    def unmixed_probabilities(self) -> Tensor:
        """This pass's own where it was not mixed, which saves a second one: [members, rows, classes]"""
        return self.log_probabilities.exp() if self._share is None else self.fresh_logits().softmax(dim=2)

    def cross_entropy(self, weighted_targets: Tensor) -> Tensor:
        """weighted_targets: [members, rows, classes], unmixed -> [members]"""
        return -(self.mix(weighted_targets) * self.log_probabilities).sum(dim=(1, 2))

    def squared_error(self, targets: Tensor) -> Tensor:
        """targets: [members, rows, classes], unmixed probabilities -> [members]"""
        errors = (self.log_probabilities.exp() - self.mix(targets)).square()
        return (errors * self.mix(self.unlabeled)).sum(dim=(1, 2))

    def _finish(self, hidden: Tensor, network: Network | None = None) -> Tensor:
        dropout = self.recipe.dropout
        return (network or self.network).later_layers(
            hidden, lambda units: self.noise.dropout(units, dropout)
        )


class Method:
    """A way to learn from unlabeled rows. One object serves one run, and may keep state between steps."""

    def __init__(self, data: TrainingRows, recipe: Recipe) -> None:
        self.data, self.recipe = data, recipe

    def prepare(self, teacher: Teacher) -> "Matrix | None":
        """Called before the first step, if the schedule has a teacher.

        It may return labels, from which the arm then fits trees of its own: [unlabeled rows, classes], each row
        one-hot or all zero.
        """
        return None

    def loss(self, forward: ForwardPass) -> Tensor:
        """The unsupervised loss at its full weight, with rows weighted by `forward.unlabeled`: [members]"""
        raise NotImplementedError

    def after_step(self, network: Network) -> None:
        """Called without gradients, once the weights have moved."""


def fit(
    start: Network,
    data: TrainingRows,
    steps: Iterable[TrainingStep],
    method: Method | None,
    recipe: Recipe,
    rng: np.random.Generator,
    keep_best_epoch: bool = False,
) -> Network:
    """A trained copy of `start`. Members share nothing but the arithmetic: each has its own loss."""
    network = start.copy()
    optimiser = _Adam(network.parameters, recipe.weight_decay)
    noise = Noise(rng, data.inputs.device)
    best = BestEpoch(network) if keep_best_epoch else None
    with _denormals_flushed():
        for step in steps:
            forward = ForwardPass(network, data, step, recipe, noise)
            loss = full = forward.cross_entropy(
                forward.tensor(data.targets[step.rows] * step.labeled[:, :, None])
            )
            if method:
                unsupervised = method.loss(forward)
                loss, full = loss + step.ramp * unsupervised, loss + unsupervised
            optimiser.step(loss.sum(), step)
            with torch.no_grad():
                if method:
                    method.after_step(network)
                if best:
                    best.add_step(full, network, step.ends_epoch)
    return best.network if best else network.copy()


def fit_from_scratch(
    data: TrainingRows,
    rows: Integers,
    trust: Floats,
    method: Method | None,
    recipe: Recipe,
    rows_rng: np.random.Generator,
    noise_rng: np.random.Generator,
) -> Network:
    """The paper's training: fresh weights, and `recipe.epochs` epochs. `rows` and `trust` are as in `by_epoch`."""
    start, steps = data.fresh_network(recipe, rows_rng), by_epoch(rows, trust, recipe, rows_rng)
    return fit(start, data, steps, method, recipe, noise_rng, keep_best_epoch=recipe.elitism)


class BestEpoch:
    """For each member, the weights after the epoch with the lowest total loss."""

    def __init__(self, network: Network) -> None:
        self.network = network.copy()
        self._total = torch.zeros(network.members, device=network.weights[0].device)
        self._lowest = torch.full_like(self._total, torch.inf)

    def add_step(self, loss: Tensor, network: Network, ends_epoch: bool) -> None:
        """loss: [members], of one step, at the full unsupervised weight"""
        self._total += loss
        if ends_epoch:
            better = self._total < self._lowest
            for kept, current in zip(self.network.parameters, network.parameters, strict=True):
                kept[better] = current[better]
            self._lowest[better] = self._total[better]
            self._total.zero_()


class _Adam:
    """Fused AdamW. torch's optimiser classes spend two seconds on importing its compiler."""

    def __init__(self, parameters: list[Tensor], weight_decay: float) -> None:
        self._parameters = [parameter.requires_grad_() for parameter in parameters]
        self._weight_decay = weight_decay
        self._means = [torch.zeros_like(parameter) for parameter in parameters]
        self._squares = [torch.zeros_like(parameter) for parameter in parameters]
        self._counts = [torch.zeros((), device=parameter.device) for parameter in parameters]

    def step(self, loss: Tensor, step: TrainingStep) -> None:
        gradients = [gradient.contiguous() for gradient in torch.autograd.grad(loss, self._parameters)]
        with torch.no_grad():
            adamw(
                self._parameters,
                gradients,
                self._means,
                self._squares,
                [],
                self._counts,
                fused=True,
                amsgrad=False,
                beta1=step.beta1,
                beta2=0.999,
                lr=step.rate,
                weight_decay=self._weight_decay,
                eps=1e-8,
                maximize=False,
            )


@contextmanager
def _denormals_flushed() -> Iterator[None]:
    """Adam's moments for a rare feature decay into denormal numbers, on which a CPU crawls."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
