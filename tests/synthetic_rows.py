"""Synthetic periods with a known truth, for the drift tests and benchmarks."""

import numpy as np
import xxhash

from driftgate.drift.slices import Slicing, worse_slices
from driftgate.records import Sampling


class Population:
    """Thirds of binary (0.5% to 50% set), count and continuous features."""

    def __init__(self, seed, features=540):
        self.random = np.random.default_rng(seed)
        self.third = features // 3
        self.shares = np.exp(self.random.uniform(np.log(0.005), np.log(0.5), self.third))
        self.rates = np.exp(self.random.uniform(np.log(0.05), np.log(20), self.third))
        self.scales = np.exp(self.random.normal(0, 2, features - 2 * self.third))
        self.deviations = np.concatenate(
            [np.sqrt(self.shares * (1 - self.shares)), np.sqrt(self.rates), self.scales]
        )

    def draw(self, rows, shifted=(), by=0.5):
        """The `shifted` features' means rise by `by` standard deviations, and each keeps its kind."""
        shift = np.zeros(len(self.deviations))
        shift[list(shifted)] = by
        binary, count, continuous = np.split(shift * self.deviations, [self.third, 2 * self.third])
        columns = [
            self.random.random((rows, self.third), np.float32) < self.shares + binary,
            self.random.poisson(self.rates + count, (rows, self.third)),
            self.random.standard_normal((rows, len(self.scales)), np.float32) * self.scales + continuous,
        ]
        return np.hstack(columns, dtype=np.float32)

    def bursts(self, rows, shifted=()):
        """Fresh rows, each repeated a heavy-tailed number of times: about a third are distinct."""
        copies = np.minimum(self.random.zipf(2.1, rows), max(2, rows // 20))
        chosen = np.repeat(np.arange(rows), copies)[:rows]
        return self.draw(chosen[-1] + 1, shifted)[self.random.permutation(chosen)]


def digests(rows):
    return np.array([xxhash.xxh3_64_intdigest(row.tobytes()) for row in rows], np.uint64)


def named_slices(rng, hard, random, evasive=0.0, rows=4000):
    """The slices named in a synthetic period. Each customer has its own share of malware, and its own chance
    that a hard case gets labeled. Only for the first does a share `evasive` of the malware look clean."""
    columns = {str(count): rng.integers(count, size=rows) for count in (8, 2, 5, 40)}
    customer = columns["8"]
    truth = 1 * (rng.random(rows) < 0.1 + 0.05 * (7 - customer))
    scores = rng.normal(size=rows) + 3.4 * (truth * ((customer > 0) | (rng.random(rows) >= evasive)) - 0.5)
    doubtful = np.argsort(np.abs(scores) + 9 * (rng.random(rows) < customer / 10))
    picked = np.append(doubtful[:hard], rng.permutation(doubtful[hard:])[:random])
    strata = np.repeat([Sampling.DELIBERATE, Sampling.RANDOM], [hard, random])
    sliced = {
        name: Slicing(list(map(str, range(int(name)))), codes[picked]) for name, codes in columns.items()
    }
    return worse_slices(sliced, truth[picked], 1 * (scores[picked] > 0), strata, has_clean=True)
