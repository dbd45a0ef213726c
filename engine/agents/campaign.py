"""Spends simulator calls on a group of targets, in waves. The final designs and the targeted plan share it."""

import itertools
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from metatui.engine import events
from metatui.engine.agents.plans import SLOW_SECONDS
from metatui.engine.agents.workbench import Workbench
from metatui.engine.inverse.aim import Aim
from metatui.engine.inverse.cube import Cube
from metatui.engine.inverse.evidence import Evidence
from metatui.engine.inverse.goals import Goals, variation
from metatui.engine.inverse.pursuit import Basin, Pursuit
from metatui.engine.inverse.search import KNOWN_STARTS, Request
from metatui.engine.inverse.starts import nearest
from metatui.engine.inverse.tolerance import sigma_points, spreads_of
from metatui.engine.inverse.wave import Move, Share
from metatui.engine.records.design import Trial
from metatui.engine.search.data import Rows
from metatui.engine.space.feasible import is_feasible, repair
from metatui.engine.task import Inverse
from metatui.engine.values import Array

DESIGN = "design"  # the purpose of the calls that count against a target's simulator_calls
ROWS_TO_STUDY = 512
MOST_RIVALS = 32
KNOWN_CANDIDATES = 4
SEARCHED_AT_ONCE = 8  # targets: they share one thinned axis, and progress shows after each batch
BAND_MARGIN = 0.02  # how far inside a band a refinement aims, in standard deviations of the response
# The share of the response's variance below which an error is worth no more calls, when they are dear and when not.
DEAR_FLOOR, CHEAP_FLOOR = 1e-4, 1e-9


def known_variation(bench: Workbench, known: Rows) -> Array:
    """The rows after a targeted plan's first are not spread evenly, and would understate it."""
    rows = bench.plan.initial_samples if bench.plan.targeted else ROWS_TO_STUDY
    return variation(bench.response, known.responses[: min(rows, ROWS_TO_STUDY)])


class Campaign:
    """The model only suggests. Here its geometries are held to the limits, and its calls to the budget."""

    def __init__(self, bench: Workbench, model: Path, known: Rows, settings: Inverse) -> None:
        self.bench, self.model, self.cube = bench, model, Cube(bench.space)
        self.evidence = Evidence(self.cube, known.geometries, known.responses)
        self._known, self._settings = known, settings
        spreads = spreads_of(bench.space)
        self._offsets = sigma_points(spreads) if settings.robust and spreads.any() else None
        self._variation = known_variation(bench, known)
        self._model_mse = 0.0

    @property
    def dear(self) -> bool:
        pool = self.bench.pool
        return pool is not None and (pool.by_hand or (pool.seconds_per_sample or 0) >= SLOW_SECONDS)

    async def open(self, budgets: dict[int, int], designs: int) -> list[Pursuit]:
        """A pursuit for each target, given its budget, with the trials whose results are in the store."""
        self._model_mse = await self._typical_error()
        state, pool, pursuits = self.bench.state, self.bench.pool, []
        for target, budget in budgets.items():
            aim = Aim(state.targets[target], self.bench.response, self._variation, self._settings.target_mse)
            floor = aim.variance * (DEAR_FLOOR if self.dear else CHEAP_FLOOR)
            floor = aim.enough if aim.target_mse or (pool and pool.by_hand) else floor
            pursuit = Pursuit(target, aim, self.cube, designs, budget, floor, self._model_mse)
            pursuit.spent = sum(trial.charged for trial in state.trials.get(target, ()))
            pursuits.append(pursuit)
        trials = [trial for target in budgets for trial in state.trials.get(target, ())]
        if pool and trials:
            stored = pool.is_stored(np.array([trial.geometry for trial in trials]))
            await self._simulate(pursuits, list(itertools.compress(trials, stored)), DESIGN)
        return pursuits

    async def finish_wave(self, pursuits: Sequence[Pursuit], purpose: str, most: int | None = None) -> None:
        """Make the calls that were logged for this purpose before the run was interrupted."""
        trials = [
            trial
            for pursuit in pursuits
            for trial in self.bench.state.trials.get(pursuit.target, ())
            if trial.charged == (purpose == DESIGN) and np.array(trial.geometry).tobytes() not in pursuit.tried
        ]
        await self._simulate(pursuits, trials[:most], purpose)

    async def search(self, pursuits: Sequence[Pursuit], progress: Callable[[int], None] = lambda _: None) -> None:
        """Give each pursuit its candidates: the surrogate's minima and, if it can refine them, the best known rows."""
        for start in range(0, len(pursuits), SEARCHED_AT_ONCE):
            await self.bench.gate.checkpoint()
            await self._search(pursuits[start : start + SEARCHED_AT_ONCE])
            progress(min(start + SEARCHED_AT_ONCE, len(pursuits)))

    async def _search(self, pursuits: Sequence[Pursuit]) -> None:
        bench, known = self.bench, self._known
        goals = Goals(bench.response, np.vstack([pursuit.aim.goal.table for pursuit in pursuits]))
        rows = nearest(goals, known.responses, KNOWN_STARTS)
        count = max(2 * pursuit.designs + min(pursuit.left // 3, MOST_RIVALS) for pursuit in pursuits)
        spreads = () if self._offsets is None else tuple(spreads_of(bench.space))
        request = Request(
            count=count, model_mse=self._model_mse, method=self._settings.method, seed=bench.task.seed, spreads=spreads
        )
        found = await bench.models.call(
            *(self.model, "candidates"),
            effort=5 * len(pursuits),
            goals=goals.table,
            starts=known.geometries[rows],
            variation=self._variation,
            request=request,
        )
        for pursuit, near, (geometries, errors) in zip(pursuits, rows, found, strict=True):
            expected = errors + self._model_mse
            if bench.pool and pursuit.left > pursuit.designs and self._offsets is None:
                geometries = np.vstack([geometries, known.geometries[near[:KNOWN_CANDIDATES]]])
                expected = np.append(expected, pursuit.aim.errors(known.responses[near[:KNOWN_CANDIDATES]]))
            order = np.argsort(expected, kind="stable")
            order = order[is_feasible(bench.space, geometries[order])]
            order = order[self.cube.distinct(self.cube.points(geometries[order]), len(order))]
            pursuit.candidates = [(geometries[row] + 0.0, float(expected[row])) for row in order]

    async def next_wave(self, pursuits: Sequence[Pursuit], widths: Sequence[int]) -> list[Move]:
        """Up to its width of moves for each pursuit."""
        shares = [Share(pursuit, width) for pursuit, width in zip(pursuits, widths, strict=True)]
        while asked := [(share, basin) for share in shares for basin in share.basins_to_refine()]:
            refined = await self._refine([(share.pursuit, basin) for share, basin in asked])
            for (share, basin), geometries in zip(asked, refined, strict=True):
                share.refined(basin, geometries)
        return [move for share in shares for move in share.moves()]

    async def run(self, moves: Sequence[Move], purpose: str) -> None:
        """Log the moves and then make their calls, so that a crash between the two loses and repeats nothing."""
        bench, trials, seen = self.bench, [], set()
        assert bench.pool is not None
        stored = bench.pool.is_stored(np.array([geometry for _, _, geometry in moves]))
        earlier = {move.pursuit.target: bench.state.trials.get(move.pursuit.target, ()) for move in moves}
        labels = {target: 1 + max((trial.basin for trial in own), default=-1) for target, own in earlier.items()}
        for (pursuit, basin, geometry), free in zip(moves, stored, strict=True):
            target, charged = pursuit.target, purpose == DESIGN and not free and geometry.tobytes() not in seen
            seen.add(geometry.tobytes())
            pursuit.spent += charged
            if basin is None:
                basin, labels[target] = labels[target], labels[target] + 1
            wave = earlier[target][-1].wave + 1 if earlier[target] else 0
            trials.append(Trial(target=target, basin=basin, wave=wave, geometry=geometry.tolist(), charged=charged))
        bench.log.append(events.Tried(trials=tuple(trials)))
        await self._simulate([pursuit for pursuit, _, _ in moves], trials, purpose)

    async def copies(self, geometries: Array, responses: Array, offsets: Array) -> Array:
        """Responses (designs, offsets, size) with fabrication errors: the given ones, plus the predicted change."""
        probes = geometries[:, None] + np.vstack([0 * offsets[0], offsets])
        predicted = await self.bench.models.predict(self.model, probes.reshape(-1, probes.shape[2]))
        predicted = predicted.reshape(*probes.shape[:2], -1)
        return responses[:, None] + self.bench.response.difference(predicted[:, 1:], predicted[:, :1])

    async def _typical_error(self) -> float:
        """The surrogate's. A run that took its model from another has only the known rows to go by."""
        if (best := self.bench.state.best_node) and best.score:
            return best.score.mse
        predicted = await self.bench.models.predict(self.model, self._known.geometries[:ROWS_TO_STUDY])
        return float(np.nanmean(self.bench.response.mse(predicted, self._known.responses[:ROWS_TO_STUDY])))

    async def _refine(self, asked: Sequence[tuple[Pursuit, Basin]]) -> list[list[Array]]:
        """For each basin, the feasible geometries that are worth a call and have not been tried."""
        tables, anchors = [], []
        for pursuit, basin in asked:
            assert basin.geometry is not None
            margin = np.minimum(BAND_MARGIN * self._variation, 3 * np.sqrt(basin.score))
            tables.append(pursuit.aim.goal.tightened(margin).table)
            anchors.append(self.evidence.anchor(basin.geometry))
        offsets = None if self._offsets is None else self._offsets / self.cube.span
        found = await self.bench.models.call(
            self.model, "proposals", effort=len(asked), goals=np.vstack(tables), anchors=anchors, offsets=offsets
        )
        refined = []
        for (pursuit, basin), geometries in zip(asked, found, strict=True):
            nearer = basin.geometry + (geometries - basin.geometry) * 0.5**basin.failures_since_best
            feasible = {row.tobytes(): row for row in repair(self.bench.space, nearer) + 0.0 if np.isfinite(row).all()}
            refined.append([row for key, row in feasible.items() if key not in pursuit.tried])
        return refined

    async def _simulate(self, pursuits: Sequence[Pursuit], trials: Sequence[Trial], purpose: str) -> None:
        if not trials or self.bench.pool is None:
            return
        by_target = {pursuit.target: pursuit for pursuit in pursuits}
        geometries = np.array([trial.geometry for trial in trials])
        responses = await self.bench.pool.simulate(geometries, purpose)
        self.evidence.add(geometries, responses)
        for trial, geometry, response in zip(trials, geometries, responses, strict=True):
            copies = response[None]
            if self._offsets is not None:
                copies = (await self.copies(geometry[None], copies, self._offsets))[0]
            pursuit = by_target[trial.target]
            pursuit.record(trial.basin, geometry, response, float(pursuit.aim.errors(copies).mean()))
