"""Distances between rows that no one feature dominates."""

import numpy as np

from driftgate.records import Matrix

MOST_DIMENSIONS = 256


def as_points(raw: Matrix, rng: np.random.Generator) -> Matrix:
    """[rows, features] -> [rows, dimensions]"""
    probe = np.nan_to_num(raw[:: max(1, len(raw) // 300)]).astype(np.float64)
    centre = np.median(probe, axis=0)
    offsets = np.abs(probe - centre)
    spread = offsets.sum(axis=0) / np.maximum((offsets > 0).sum(axis=0), 1)
    with np.errstate(over="ignore"):
        points = (raw - centre.astype(np.float32)) / np.where(spread > 1e-30, spread, 1).astype(np.float32)
    points[np.isnan(points)] = 0
    np.clip(points, -3, 3, out=points)
    if points.shape[1] > MOST_DIMENSIONS:
        points = points @ rng.standard_normal((points.shape[1], MOST_DIMENSIONS), np.float32)
    return np.asarray(points, np.float32)


def squared_distances(rows: Matrix, others: Matrix, rng: np.random.Generator) -> tuple[Matrix, Matrix]:
    """Both are [any, features], raw -> among the rows, [rows, rows], and to the others, [rows, others]"""
    points = as_points(np.concatenate([rows, others]), rng)
    lengths = (points**2).sum(axis=1)
    distances = np.maximum(lengths[: len(rows), None] + lengths - 2 * points[: len(rows)] @ points.T, 0)
    return distances[:, : len(rows)], distances[:, len(rows) :]
