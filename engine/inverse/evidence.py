"""Every simulated row at hand, so that each target gains from the calls that were made for the others."""

import numpy as np

from metatui.engine.inverse.cube import Cube
from metatui.engine.inverse.refinement import Anchor
from metatui.engine.values import Array

MOST_KNOWN_ROWS = 2000  # a surrogate that was fitted to more has little left to learn from them
FEWEST_NEIGHBOURS = 32


class Evidence:
    def __init__(self, cube: Cube, geometries: Array, responses: Array) -> None:
        self._cube = cube
        self._geometries = geometries[:0]
        self._responses: list[Array] = []
        self._keys: set[bytes] = set()
        self.add(geometries[-MOST_KNOWN_ROWS:], responses[-MOST_KNOWN_ROWS:])

    def add(self, geometries: Array, responses: Array) -> None:
        fresh = []
        for row in np.flatnonzero(np.isfinite(responses).all(axis=1)):
            if (key := geometries[row].tobytes()) not in self._keys:
                self._keys.add(key)
                fresh.append(row)
        self._geometries = np.vstack([self._geometries, geometries[fresh]])
        self._responses += [responses[row] for row in fresh]

    def anchor(self, geometry: Array) -> Anchor:
        """The rows nearest a geometry that is among them, and that have its choices."""
        cube = self._cube
        gaps = (self._geometries - geometry) / cube.span
        rows = np.flatnonzero((gaps[:, cube.choices] == 0).all(axis=1))
        rows = rows[np.argsort(np.square(gaps[rows]).sum(axis=1))[: max(FEWEST_NEIGHBOURS, 3 * len(cube.movable))]]
        return Anchor(self._geometries[rows], np.array([self._responses[row] for row in rows]))

    def emptiest(self, count: int) -> Array:
        """Feasible geometries that lie far from all the rows and from each other."""
        cube = self._cube
        points = cube.random(64 * count, len(self._geometries))
        gaps = np.full(len(points), np.inf)
        for point in cube.points(self._geometries):
            gaps = np.minimum(gaps, np.square(points - point).sum(axis=1))
        chosen: list[int] = []
        while len(chosen) < count and gaps.max(initial=0) > 0:
            chosen.append(int(gaps.argmax()))
            gaps = np.minimum(gaps, np.square(points - points[chosen[-1]]).sum(axis=1))
        return cube.feasible_geometries(points[chosen])
