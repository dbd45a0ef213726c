"""The parameters scaled to [0, 1], where every optimiser here works."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from metatui.engine.space.feasible import comparisons, repair, snap, steps
from metatui.engine.space.sampling import from_unit_cube
from metatui.engine.space.space import Space
from metatui.engine.space.symmetry import group
from metatui.engine.values import Array

Indices = NDArray[np.intp]
DISTINCT = 0.1  # two designs differ by this share of some parameter's range, or by a choice
NUDGE = 1e-6
# People draw their trial targets from plain seeds too, and the same stream would hand the search their answers.
OWN_STREAM = 0x5EA2C4


class Cube:
    """A point has a coordinate for every parameter. Optimisers move only those in `movable`."""

    def __init__(self, space: Space) -> None:
        self.space = space
        self.lower, self.upper = space.lower, snap(space, space.upper)
        free = self.upper > self.lower
        self.span = np.where(free, self.upper - self.lower, 1.0)
        self.steps = np.where(free, steps(space) / self.span, 0.0)
        self.choices = free & np.array([bool(parameter.choices) for parameter in space.parameters])
        self.movable: Indices = np.flatnonzero(free & ~self.choices)
        self.equalities = np.array([rule.equality for rule in comparisons(space)], dtype=bool)

    @cached_property
    def relaxed(self) -> "Cube":
        """The same cube without its grids."""
        ends = zip(self.space.parameters, self.upper, strict=True)
        return Cube(self.space.but(parameters=tuple(p.but(step=None, max=float(end)) for p, end in ends)))

    def points(self, geometries: Array) -> Array:
        return (geometries - self.lower) / self.span

    def geometries(self, points: Array) -> Array:
        return self.lower + points * self.span

    def feasible_geometries(self, points: Array) -> Array:
        """The nearest that keep every limit, grid and constraint; a row of NaN where none is found."""
        return repair(self.space, self.geometries(points))

    def repair(self, points: Array) -> Array:
        return self.points(self.feasible_geometries(points))

    def random(self, count: int, seed: int) -> Array:
        """Feasible points; fewer than `count` where the constraints leave little room."""
        random = np.random.default_rng([seed, OWN_STREAM])
        drawn = from_unit_cube(self.space, random.uniform(size=(count, len(self.span))))
        points = self.repair(self.points(drawn))
        return points[np.isfinite(points).all(axis=1)]

    def constraints(self, points: Array) -> tuple[Array, Array]:
        """Each comparison's signed excess (n, c), and its gradient in all coordinates (n, c, d)."""
        rules = comparisons(self.space)
        nudges = NUDGE * np.eye(len(self.span) + 1, len(self.span), k=-1)
        columns = self.space.columns(self.geometries(points[:, None] + nudges))
        values = np.empty((len(points), len(rules), len(nudges)))
        for index, rule in enumerate(rules):
            values[:, index] = np.real(rule.excess.evaluate(columns))
        values[~np.isfinite(values).all(axis=2)] = 0
        return values[..., 0], (values[..., 1:] - values[..., :1]) / NUDGE

    def images(self, point: Array) -> Array:
        """The point and its symmetric copies."""
        matrices, offsets = self._group
        return self.points(matrices @ self.geometries(point) + offsets)

    def distances(self, points: Array, point: Array) -> Array:
        """The largest difference in any coordinate, from the nearest symmetric copy of `point`."""
        gaps = np.abs(points[:, None] - self.images(point))
        nearest: Array = np.where(self.choices, gaps > NUDGE, gaps).max(axis=2).min(axis=1)
        return nearest

    def distinct(self, points: Array, count: int, apart: float = DISTINCT) -> Indices:
        """The first `count` points that differ from all those taken before them."""
        taken: list[int] = []
        left = np.arange(len(points))
        while len(left) and len(taken) < count:
            taken.append(left[0])
            left = left[self.distances(points[left], points[left[0]]) >= apart * (1 - NUDGE)]
        return np.array(taken, dtype=np.intp)

    @cached_property
    def _group(self) -> tuple[Array, Array]:
        return group(self.space)
