"""Random perturbations, drawn ahead: drawing them afresh would take longer than the arithmetic of a step."""

import math
from typing import Literal

import numpy as np
import torch
from torch import Tensor

SMALLEST_POOL = 2**16


class Noise:
    """Hands out slices, at random places, of pools of random numbers."""

    def __init__(self, rng: np.random.Generator, device: torch.device) -> None:
        self.rng = rng
        self._device = device
        self._pools: dict[tuple[str, float], Tensor] = {}

    def dropout(self, values: Tensor, share: float) -> Tensor:
        return values * self._slice("keep", share, values.shape) if share else values

    def multiply(self, values: Tensor, sigma: float) -> Tensor:
        return values * self._slice("factor", sigma, values.shape) if sigma else values

    def add(self, values: Tensor, sigma: float) -> Tensor:
        return values + self._slice("term", sigma, values.shape) if sigma else values

    def _slice(self, kind: Literal["keep", "factor", "term"], amount: float, shape: torch.Size) -> Tensor:
        count = shape.numel()
        pool = self._pools.get((kind, amount))
        if pool is None or pool.numel() < 2 * count:
            size = max(3 * count, SMALLEST_POOL)
            if kind == "keep":
                drawn = (self.rng.random(size, np.float32) >= amount) / np.float32(1 - amount)
            else:
                drawn = self.rng.standard_normal(size, np.float32) * amount + (kind == "factor")
            pool = self._pools[kind, amount] = torch.as_tensor(
                drawn, dtype=torch.float32, device=self._device
            )
        strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
        return pool.as_strided(shape, strides, int(self.rng.random() * (pool.numel() - count)))
