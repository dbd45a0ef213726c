"""The search of the surrogate: a few starts for every target, and many for those that are left in a wrong basin."""

import itertools
import time
from dataclasses import dataclass, replace

import numpy as np

from metatui.engine.inverse.cube import DISTINCT, Cube, Indices
from metatui.engine.inverse.goals import Goals, blur
from metatui.engine.inverse.grids import settle
from metatui.engine.inverse.levenberg import Swarm, descend
from metatui.engine.inverse.misfit import ENOUGH_VOTES, Misfit, Model
from metatui.engine.inverse.neural_adjoint import neural_adjoint
from metatui.engine.inverse.starts import nearest
from metatui.engine.inverse.thinning import telling_points, thinned
from metatui.engine.inverse.tolerance import sigma_points
from metatui.engine.space.feasible import levels
from metatui.engine.values import Array, Value

KNOWN_STARTS = 24
FIRST_LIBRARY, FULL_LIBRARY = 256, 4096
LIBRARY_VALUES = 8_000_000
WIDER_STARTS = (64, 128)
ADJOINT_STARTS = 256
SAME_PATH = 0.02
GAIN_WORTH_SWAPS = 0.99
FEWEST_POLISHED, POLISHING_STEPS = 12, 8
SHOULDERS = (-2.5, -1.25, 1.25, 2.5)
# No wider search begins once a target has had this much of the processor. It binds only for very large models.
SECONDS_PER_TARGET = 5.0
MARGINS = (1e-3, 0.02, 0.06, 0.2)  # how far inside a band to aim, in standard deviations of the response


class Request(Value):
    count: int  # of candidates for each target
    model_mse: float  # an error well below the surrogate's own is not worth a wider search
    method: str = "levenberg-marquardt"
    seed: int = 0
    spreads: tuple[float, ...] = ()  # if given, the error is the one expected under them


class Library:
    """Feasible points and their predicted responses, shared by all targets. A small grid is listed whole."""

    def __init__(self, model: Model, cube: Cube, size: int, seed: int) -> None:
        counts = levels(cube.space)
        if np.prod(counts) <= FULL_LIBRARY:
            grid = np.array(list(itertools.product(*(range(int(count)) for count in counts))))
            points = cube.repair(grid * cube.steps)
            self.points = np.unique(points[np.isfinite(points).all(axis=1)], axis=0)
        else:
            self.points = cube.random(size, seed)
        self.responses = model.predict(cube.geometries(self.points))


@dataclass
class Searcher:
    model: Model
    cube: Cube

    def __post_init__(self) -> None:
        self._libraries: dict[tuple[int, int], Library] = {}

    def candidates(self, goals: Goals, starts: Array, variation: Array, request: Request) -> list[tuple[Array, Array]]:
        """For each target, distinct feasible geometries and their errors, best first.

        `starts` (targets, k, d) are the geometries of the simulated rows that are nearest each target.
        """
        cube, misfit = self.cube, Misfit(self.model, self.cube, goals.tightened(MARGINS[0] * variation))
        search = self._adjoint if request.method == "neural-adjoint" else self._coarse_to_fine
        found = search(misfit, starts, request).best(cube, request.count, DISTINCT)
        found = _deeper_in_bands(misfit, goals, variation, found)
        if any(request.spreads):
            misfit = replace(misfit, offsets=sigma_points(np.array(request.spreads) / cube.span))
            found = descend(misfit, cube.relaxed, Swarm.scored(misfit, found.points, found.owners), 12)
        return self._made(misfit, goals, settle(misfit, cube, found), request)

    def _adjoint(self, misfit: Misfit, starts: Array, request: Request) -> Swarm:
        random = self.cube.relaxed.random(ADJOINT_STARTS, request.seed)
        anywhere = self._started(misfit, np.repeat(random[None], len(starts), axis=0), np.arange(len(starts)))
        return neural_adjoint(misfit, self.cube.relaxed, self._first(misfit, starts, request) + anywhere)

    def _coarse_to_fine(self, misfit: Misfit, starts: Array, request: Request) -> Swarm:
        """One network on a thinned axis finds the basins. More of the ensemble, then all of it, settle the best."""
        cube, points, kept = self.cube, telling_points(misfit.goals), max(request.count, FEWEST_POLISHED)
        thin = Misfit(self.model.at(points, ENOUGH_VOTES), cube, thinned(misfit.goals, points))
        rough = replace(thin, model=self.model.at(points, 1))
        scout = Searcher(rough.model, cube)
        found = scout._widening(rough, scout._first(rough, starts, request), request.but(count=kept))
        found = found.best(cube, kept, DISTINCT)
        for finer, count in ((thin, kept), (misfit, (request.count + 1) // 2)):
            found = Swarm.scored(finer, found.points, found.owners)
            found += descend(finer, cube.relaxed, found.best(cube, count, DISTINCT), POLISHING_STEPS)
        return found

    def _first(self, misfit: Misfit, starts: Array, request: Request) -> Swarm:
        owners = np.arange(len(starts))
        listed = self._listed(misfit, owners, FIRST_LIBRARY, max(8, KNOWN_STARTS - starts.shape[1]), request)
        return listed + self._started(misfit, self.cube.points(starts), owners)

    def _widening(self, misfit: Misfit, first: Swarm, request: Request) -> Swarm:
        deadline = time.thread_time() + SECONDS_PER_TARGET * len(misfit.goals)
        found = self._race(misfit, first, request.count)
        blurred = replace(misfit, blur=blur(misfit.goals.response))
        for turn, count in enumerate(WIDER_STARTS):
            unmet = self._unmet(found, request).owners
            if not len(unmet) or time.thread_time() > deadline:
                break
            listed = self._listed(misfit, unmet, FULL_LIBRARY, count, request)
            fresh = listed[np.flatnonzero(np.arange(len(listed.owners)) % count >= turn * WIDER_STARTS[0] // 2)]
            wide = descend(blurred, self.cube.relaxed, Swarm.scored(blurred, fresh.points, fresh.owners), 5)
            found += self._race(misfit, Swarm.scored(misfit, wide.points, wide.owners), request.count)
        return self._swapping(misfit, found, request, deadline)

    def _race(self, misfit: Misfit, swarm: Swarm, count: int) -> Swarm:
        """Descend, dropping the starts that fall behind or join another's path."""
        starts = np.bincount(swarm.owners).max(initial=0)
        for iterations, kept in ((4, starts // 2), (5, starts // 5)):
            swarm = descend(misfit, self.cube.relaxed, swarm, iterations).best(self.cube, max(count, kept), SAME_PATH)
        swarm = descend(misfit, self.cube.relaxed, swarm, 6)
        return swarm + descend(misfit, self.cube.relaxed, swarm.best(self.cube, 3, SAME_PATH), 30, settled=2e-4)

    def _swapping(self, misfit: Misfit, found: Swarm, request: Request, deadline: float) -> Swarm:
        """No descent changes a choice. So each leader tries every other value of each, for as long as that gains."""
        cube, before = self.cube, np.full(len(misfit.goals), np.inf)
        swaps = [(at, to) for at in np.flatnonzero(cube.choices) for to in np.linspace(0, 1, int(cube.span[at]) + 1)]
        while swaps and time.thread_time() < deadline:
            leaders = self._unmet(found, request)
            leaders = leaders[np.flatnonzero(leaders.values < GAIN_WORTH_SWAPS * before[leaders.owners])]
            if not len(leaders.owners):
                break
            before[leaders.owners] = leaders.values
            points = np.repeat(leaders.points[:, None], len(swaps), axis=1)
            for row, (column, value) in enumerate(swaps):
                points[:, row, column] = value
            found += self._race(misfit, self._started(misfit, points, leaders.owners), request.count)
        return found

    def _unmet(self, found: Swarm, request: Request) -> Swarm:
        leaders = found.best(self.cube, 1, DISTINCT)
        return leaders[np.flatnonzero(leaders.values > request.model_mse / 4)]

    def _shoulders(self, misfit: Misfit, bases: Swarm, count: int) -> Swarm:
        """Each parameter pushed far enough to make another design, with the rest making up for it."""
        cube = self.cube
        _, curvature = misfit.quadratic(bases.points, bases.owners, cube.movable)
        slack = 1e-6 * np.trace(curvature, axis1=1, axis2=2) + bases.values + 1e-100
        freedom = np.linalg.inv(curvature / slack[:, None, None] + np.eye(len(cube.movable)))
        pushes = freedom / np.diagonal(freedom, axis1=1, axis2=2)[..., None]
        pushes /= np.abs(pushes).max(axis=2, keepdims=True, initial=1)
        moves = np.hstack([reach * DISTINCT * pushes for reach in SHOULDERS])
        points = np.repeat(bases.points[:, None], moves.shape[1], axis=1)
        points[..., cube.movable] += moves
        feasible = cube.repair(points.reshape(-1, len(cube.span)))
        return Swarm.scored(misfit, feasible, np.repeat(bases.owners, moves.shape[1])).best(cube, count, DISTINCT)

    def _listed(self, misfit: Misfit, owners: Indices, size: int, count: int, request: Request) -> Swarm:
        key = (min(size, LIBRARY_VALUES // misfit.goals.response.size), request.seed)
        if key not in self._libraries:
            self._libraries[key] = Library(self.model, self.cube, *key)
        library = self._libraries[key]
        rows = nearest(replace(misfit.goals, table=misfit.goals.table[owners]), library.responses, count)
        return Swarm.scored(misfit, library.points[rows.ravel()], np.repeat(owners, rows.shape[1]))

    def _started(self, misfit: Misfit, points: Array, owners: Indices) -> Swarm:
        feasible = self.cube.relaxed.repair(points.reshape(-1, len(self.cube.span)))
        return Swarm.scored(misfit, feasible, np.repeat(owners, points.shape[1]))

    def _made(self, misfit: Misfit, goals: Goals, found: Swarm, request: Request) -> list[tuple[Array, Array]]:
        """Where there are too few good minima, the best points that differ from them make up the number."""
        owners, exact = np.arange(len(goals)), replace(misfit, goals=goals)
        found += self._shoulders(exact, found.best(self.cube, 1, DISTINCT), request.count)
        found += self._listed(exact, owners, FIRST_LIBRARY, 4 * request.count, request)
        geometries = self.cube.feasible_geometries(found.points)
        values = exact.value(self.cube.points(geometries), found.owners)
        made = []
        for owner in owners:
            rows = np.flatnonzero((found.owners == owner) & np.isfinite(values))
            rows = rows[np.argsort(values[rows], kind="stable")]
            rows = rows[self.cube.distinct(self.cube.points(geometries[rows]), request.count)]
            made.append((geometries[rows], values[rows]))
        return made


def _deeper_in_bands(misfit: Misfit, goals: Goals, variation: Array, found: Swarm) -> Swarm:
    """Move the designs that meet their bands further inside, clear of the surrogate's error, the deepest first."""
    exact, points, depth = replace(misfit, goals=goals), found.points.copy(), np.zeros(len(found.points))
    rows = np.flatnonzero(exact.value(points, found.owners) == 0)
    for margin in MARGINS[1:]:
        tight = replace(misfit, goals=goals.tightened(margin * variation))
        swarm = Swarm(points[rows], found.owners[rows], tight.value(points[rows], found.owners[rows]))
        deeper = descend(tight, misfit.cube.relaxed, swarm, 8)
        inside = exact.value(deeper.points, deeper.owners) == 0
        rows = rows[inside]
        points[rows], depth[rows] = deeper.points[inside], margin
    order = np.argsort(-depth, kind="stable")
    return Swarm(points, found.owners, misfit.value(points, found.owners))[order]
