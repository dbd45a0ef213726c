"""The error of the surrogate's response against a target, and its local quadratic model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from metatui.engine.inverse.correction import Correction
from metatui.engine.inverse.cube import Cube, Indices
from metatui.engine.inverse.goals import Goals, squared_norms
from metatui.engine.values import Array

VALUES_AT_ONCE = 500_000
ENOUGH_VOTES = 8  # of an ensemble's members and symmetric images: more take far longer and add little
NUDGE = 1e-3  # in the cube: a smaller step drowns in the rounding of a float32 network


class Model(Protocol):
    def at(self, points: Indices, votes: int) -> "Model": ...

    def predict(self, geometries: Array) -> Array: ...

    def pull_back(self, geometries: Array, slope: Callable[[Array, slice], Array]) -> Array: ...


@dataclass(frozen=True)
class Misfit:
    """Near a point, `value(point + step)` is about `value + 2 gradient·step + step·curvature·step`."""

    model: Model
    cube: Cube
    goals: Goals
    blur: Array | None = None
    offsets: Array | None = None  # fabrication errors (k, d), over which the error is averaged
    corrections: Sequence[Correction] = ()  # one for each goal: what the simulator has shown

    def value(self, points: Array, owners: Indices) -> Array:
        """Infinite for a row of NaN."""
        values = np.full(len(points), np.inf)
        for rows in self._batches(np.flatnonzero(np.isfinite(points).all(axis=1)), 1):
            responses = self._responses(points[rows], owners[rows], np.zeros((len(rows), 1, points.shape[1])))
            residuals = self.goals.residuals(responses[:, :, 0], owners[rows, None])
            values[rows] = squared_norms(self._blurred(residuals)).mean(axis=1)
            if self.corrections:
                values[rows] += [self.corrections[owners[row]].variance(points[row]) for row in rows]
        return values

    def quadratic(self, points: Array, owners: Indices, columns: Indices) -> tuple[Array, Array]:
        """The Gauss-Newton gradient (n, m) and curvature (n, m, m) in the coordinates `columns`.

        Finite differences cost less than forward-mode differentiation, and work on any network.
        """
        gradient, curvature = np.empty((len(points), len(columns))), np.empty((len(points), *[len(columns)] * 2))
        for rows in self._batches(np.arange(len(points)), len(columns) + 1):
            residuals, slopes = self._linearise(points[rows], owners[rows], columns)
            gradient[rows] = (slopes @ residuals[..., None])[..., 0].mean(axis=1)
            curvature[rows] = (slopes @ slopes.swapaxes(-1, -2)).mean(axis=1)
        for row, owner in enumerate(owners if self.corrections else ()):
            doubt_gradient, doubt_curvature = self.corrections[owner].quadratic(points[row])
            gradient[row] += doubt_gradient[columns]
            curvature[row] += doubt_curvature[np.ix_(columns, columns)]
        broken = ~np.isfinite(curvature.sum(axis=(1, 2)) + gradient.sum(axis=1))
        gradient[broken], curvature[broken] = 0, 0
        return gradient, curvature

    def _linearise(self, points: Array, owners: Indices, columns: Indices) -> tuple[Array, Array]:
        """Residuals (n, k, size) and their slopes (n, k, m, size)."""
        inward = np.where(points[:, columns] > 0.5, -NUDGE, NUDGE)
        nudges = np.zeros((len(points), len(columns) + 1, points.shape[1]))
        nudges[:, np.arange(len(columns)) + 1, columns] = inward
        responses = self._responses(points, owners, nudges)
        residuals = self.goals.residuals(responses[:, :, 0], owners[:, None])
        counted = ((residuals != 0) | self.goals.exact[owners, None]) * np.sqrt(self.goals.weights[owners, None])
        slopes = self.goals.response.difference(responses[:, :, 1:], responses[:, :, :1])
        slopes *= counted[:, :, None]
        return self._blurred(residuals), self._blurred(slopes) / inward[:, None, :, None]

    def _responses(self, points: Array, owners: Indices, nudges: Array) -> Array:
        """Of shape (points, offsets, nudges, size)."""
        probes = points[:, None, None] + nudges[:, None]
        if self.offsets is not None:
            probes = probes + self.offsets[:, None]
        flat = self.model.predict(self.cube.geometries(probes.reshape(-1, points.shape[1])))
        responses = flat.reshape(*probes.shape[:-1], -1)
        for row, owner in enumerate(owners if self.corrections else ()):
            responses[row] += self.corrections[owner].mean(probes[row])
        return responses

    def _blurred(self, residuals: Array) -> Array:
        return residuals if self.blur is None else residuals @ self.blur

    def _batches(self, rows: Indices, probes: int) -> list[Indices]:
        each = probes * self.goals.response.size * (1 if self.offsets is None else len(self.offsets))
        count = max(1, VALUES_AT_ONCE // each)
        return [rows[start : start + count] for start in range(0, len(rows), count)]
