"""The paper's Π-model: driftgate's loop, for one run and for batches of runs, beside a plain PyTorch loop.

python benchmarks/training.py [--plain-runs 8] [--epochs 100]

The rows are synthetic: 10,000 x 540 with 5% of the labels, reduced to 128 components before the clock starts.
Both sides run on one CPU thread, and are timed in CPU seconds.
"""

import argparse
import copy
import os
import time
from datetime import UTC, datetime

import numpy as np
import torch
from torch import nn

from driftgate.learning.network.steps import ramp_down, ramp_up
from driftgate.learning.scaling import Scaler
from driftgate.recipe import PRESETS
from driftgate.studies.design import keep_labels
from driftgate.studies.trial import Runs, probabilities, train_runs, with_epochs
from driftgate.workflows.replay.demo import SyntheticStream

ROWS, TEST_ROWS, RATIO = 10_000, 5000, 0.05
TARGETS = {1: 2.5, 8: 6, 20: 4}


def plain_run(inputs, labels, known, recipe, arm="pi-model"):
    """As a careful user would write it: tensors in memory, no DataLoader, no gradient through the target."""
    layers, width = [], inputs.shape[1]
    for hidden in recipe.hidden:
        layers += [nn.Linear(width, hidden), nn.ReLU(), nn.Dropout(recipe.dropout)]
        width = hidden
    network = nn.Sequential(*layers, nn.Linear(width, int(labels.max()) + 1))
    optimiser = torch.optim.Adam(network.parameters())
    targets = torch.where(known, labels, -100)
    highest = recipe.pseudo_label_weight if arm == "pseudo-label" else recipe.consistency_weight
    weight, lowest, best = highest * known.float().mean().item(), float("inf"), None

    def look(batch):
        return network(batch * torch.normal(1, recipe.noise, batch.shape))

    def unsupervised(batch, logits):
        if arm == "pseudo-label":
            confidence, guesses = logits.detach().softmax(dim=1).max(dim=1)
            guesses[confidence < recipe.confidence] = -100
            return nn.functional.cross_entropy(logits, guesses, reduction="sum")
        with torch.no_grad():
            target = look(batch).softmax(dim=1)
        return nn.functional.mse_loss(logits.softmax(dim=1), target, reduction="sum")

    for epoch in range(recipe.epochs):
        up, down = (
            ramp_up(epoch, recipe.ramp_up_epochs),
            ramp_down(epoch, recipe.epochs, recipe.ramp_down_epochs),
        )
        beta1 = recipe.beta1 if epoch < recipe.epochs - recipe.ramp_down_epochs else 0.4 * down + 0.5
        optimiser.param_groups[0].update(lr=recipe.learning_rate * down, betas=(beta1, 0.999))
        total = 0.0
        for rows in torch.randperm(len(inputs)).split(recipe.batch_size):
            batch = inputs[rows]
            logits = look(batch)
            loss = nn.functional.cross_entropy(logits, targets[rows], reduction="sum") / len(rows)
            total += loss.item()
            if arm != "supervised":
                extra = unsupervised(batch, logits) / len(rows)
                total += weight * extra.item()
                loss = loss + up * weight * extra
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        if total < lowest:
            lowest, best = total, copy.deepcopy(network)
    return best.eval()


def timed(function, *arguments):
    started = time.process_time()
    return function(*arguments), time.process_time() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plain-runs", type=int, default=8, choices=range(1, max(TARGETS) + 1))
    parser.add_argument("--epochs", type=int)
    flags = parser.parse_args()
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    torch.set_num_threads(1)
    torch.manual_seed(0)

    recipe = with_epochs(PRESETS["paper"], flags.epochs)
    week = SyntheticStream(datetime(2025, 1, 6, tzinfo=UTC), ROWS + TEST_ROWS).week(0)
    raw = week.drop(columns=["id", "seen_at", "label"]).to_numpy(np.float32)
    scaled, test = np.split(Scaler.fit(recipe, raw[:ROWS]).dense(raw), [ROWS])
    labels, truth = np.split(np.unique(week["label"], return_inverse=True)[1], [ROWS])
    drawn = keep_labels(labels, RATIO, max(TARGETS), seed=0)

    def plain(run, recipe):
        rows = drawn.rows[run]
        return plain_run(*map(torch.as_tensor, (scaled[rows], labels[rows], drawn.known[run])), recipe)

    def ours(count, recipe):
        return train_runs(
            scaled, labels, Runs(drawn.rows[:count], drawn.known[:count]), "pi-model", recipe, 0
        )

    for side in (plain, ours):  # neither is timed on its imports
        side(1, with_epochs(recipe, 1))
    networks, seconds = zip(*(timed(plain, run, recipe) for run in range(flags.plain_runs)), strict=True)
    right = [(network(torch.as_tensor(test)).argmax(dim=1).numpy() == truth).mean() for network in networks]
    print(f"{'':<16}{'runs':>5}{'s a run':>9}{'accuracy':>10}{'± sd':>7}{'times as fast':>15}{'target':>8}")
    print(
        f"{'plain PyTorch':<16}{len(right):>5}{np.mean(seconds):>9.2f}{np.mean(right):>10.1%}{np.std(right):>7.1%}"
    )
    for count, target in TARGETS.items():
        network, took = timed(ours, count, recipe)
        right = (probabilities(network, test).argmax(axis=2) == truth).mean(axis=1)
        figures = f"{took / count:>9.2f}{right.mean():>10.1%}{right.std():>7.1%}"
        print(f"{'driftgate':<16}{count:>5}{figures}{np.mean(seconds) * count / took:>15.1f}{target:>8}")


if __name__ == "__main__":
    main()
