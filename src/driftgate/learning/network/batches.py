"""Batches of scaled rows, dense or sparse, for the members of a network, and the noise that perturbs them."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn.functional import embedding_bag

from driftgate.recipe import Recipe
from driftgate.records import Integers, Matrix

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


@dataclass(frozen=True)
class DenseBatch:
    values: Tensor
    """[members, rows, width]"""

    def dense(self) -> Tensor:
        return self.values

    def perturbed(self, recipe: Recipe, noise: Noise) -> Self:
        values = noise.multiply(noise.dropout(self.values, recipe.input_dropout), recipe.noise)
        return replace(self, values=noise.add(values, recipe.additive_noise))

    def linear(self, weight: Tensor, bias: Tensor) -> Tensor:
        """weight: [members, width, out], bias: [members, 1, out] -> [members, rows, out]"""
        return torch.baddbmm(bias, self.values, weight)


@dataclass(frozen=True)
class SparseBatch:
    """The members' rows as one block-diagonal CSR matrix. Only the stored values are ever perturbed."""

    values: Tensor
    columns: Integers
    starts: Integers
    shape: tuple[int, int, int]
    """members, rows, width"""

    def dense(self) -> Tensor:
        members, rows, width = self.shape
        parts = (self.values.cpu().numpy(), self.columns % width, self.starts)
        matrix = sparse.csr_array(parts, (members * rows, width)).toarray()
        return torch.as_tensor(matrix, device=self.values.device).view(self.shape)

    def perturbed(self, recipe: Recipe, noise: Noise) -> Self:
        return replace(
            self, values=noise.multiply(noise.dropout(self.values, recipe.input_dropout), recipe.noise)
        )

    def linear(self, weight: Tensor, bias: Tensor) -> Tensor:
        product: Tensor = _SparseProduct.apply(weight, self)  # type: ignore[no-untyped-call]
        return product + bias


Batch = DenseBatch | SparseBatch


class Inputs:
    """All the scaled rows of one training run: [rows, width]."""

    def __init__(self, scaled: "Matrix | sparse.csr_array", device: torch.device) -> None:
        self.device = device
        self.rows: int = scaled.shape[0]
        self.width: int = scaled.shape[1]
        self._scaled: Tensor | sparse.csr_array = (
            torch.as_tensor(scaled, device=device) if isinstance(scaled, np.ndarray) else scaled
        )

    def take(self, rows: Integers) -> Batch:
        """rows: [members, rows], indices"""
        scaled = self._scaled
        if isinstance(scaled, Tensor):
            chosen = scaled.index_select(0, torch.as_tensor(rows.ravel(), device=self.device))
            return DenseBatch(chosen.view(*rows.shape, self.width))
        (members, count), width = rows.shape, self.width
        # scipy's own row indexing spends longer on checking its arguments than this takes.
        firsts = scaled.indptr[rows.ravel()]
        lengths = scaled.indptr[rows.ravel() + 1] - firsts
        starts = np.zeros(len(firsts) + 1, scaled.indices.dtype)
        np.cumsum(lengths, out=starts[1:])
        cells = np.repeat(firsts - starts[:-1], lengths) + np.arange(starts[-1])
        block = np.repeat(np.arange(members, dtype=starts.dtype) * width, np.diff(starts[::count]))
        values = torch.as_tensor(scaled.data[cells], device=self.device)
        return SparseBatch(values, scaled.indices[cells] + block, starts, (members, count, width))


class _SparseProduct(torch.autograd.Function):
    """Batch times weight. Its gradient, the transposed product, is far faster than embedding_bag's own."""

    @staticmethod
    def forward(ctx: Any, weight: Tensor, batch: SparseBatch) -> Tensor:
        ctx.batch = batch
        return _product(batch.values, batch.columns, batch.starts, weight)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        batch: SparseBatch = ctx.batch
        members, rows, width = batch.shape
        parts = (batch.values.cpu().numpy(), batch.columns, batch.starts)
        turned = sparse.csr_array(parts, (members * rows, members * width)).tocsc()
        values = torch.as_tensor(turned.data, device=gradient.device)
        return _product(values, turned.indices, turned.indptr, gradient.contiguous()), None


def _product(values: Tensor, columns: Integers, starts: Integers, dense: Tensor) -> Tensor:
    """A block-diagonal CSR matrix times dense: [members, inner, out] -> [members, rows, out]"""
    members, _, out = dense.shape
    product = embedding_bag(
        torch.as_tensor(columns, device=dense.device),
        dense.detach().view(-1, out),
        torch.as_tensor(starts, device=dense.device),
        mode="sum",
        per_sample_weights=values,
        include_last_offset=True,
    )
    return product.view(members, -1, out)
