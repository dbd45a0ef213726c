"""A long axis as a few hundred weighted points, which are enough to tell one basin from another."""

import numpy as np

from metatui.engine.inverse.cube import Indices
from metatui.engine.inverse.goals import BLURRED_POINTS, Goals
from metatui.engine.values import Array

ENOUGH_POINTS = 192
LEAST_TO_THIN = 300


def telling_points(goals: Goals) -> Indices:
    """Half are spread evenly over what is asked, and half go where the targets change. A short row keeps all."""
    response = goals.response
    if response.size < LEAST_TO_THIN:
        return np.arange(response.size)
    wanted = np.where(goals.exact, goals.table[:, 0], 0)
    change = np.abs(np.gradient(wanted, axis=1))
    density = _shares((goals.weights > 0).any(axis=0).astype(float)) + _shares(_shares(change).sum(axis=0))
    quantiles = (np.arange(ENOUGH_POINTS) + 0.5) / ENOUGH_POINTS * density.sum()
    # With both sides of each edge kept, no point stands for a neighbour of which something else is asked.
    rules = np.where(goals.exact[:, None], 0, goals.table[:, :2])
    edges = (rules[..., 1:] != rules[..., :-1]).any(axis=(0, 1)) | np.diff(goals.weights).any(axis=0)
    parts = [np.searchsorted(density.cumsum(), quantiles), np.flatnonzero(edges), np.flatnonzero(edges) + 1]
    for channel, part in zip(response.channels, response.slices, strict=True):
        count = BLURRED_POINTS if channel.axis else channel.size
        parts.append(np.linspace(part.start, part.stop - 1, count).round().astype(np.intp))
    return np.unique(np.concatenate(parts))


def thinned(goals: Goals, points: Indices) -> Goals:
    """Each point takes the weight of those that are nearest to it."""
    table = goals.table[..., points]
    table[:, 2] = np.add.reduceat(goals.weights, np.append(0, (points[:-1] + points[1:]) // 2 + 1), axis=1)
    return Goals(goals.response.at(points), table)


def _shares(values: Array) -> Array:
    return np.asarray(values / (values.sum(axis=-1, keepdims=True) + np.finfo(float).tiny))
