"""The forward stage's data: the rows that existed, a nested space-filling sequence, and rows that a surrogate chose."""

import asyncio

import numpy as np
from numpy.typing import NDArray

from metatui.engine import events
from metatui.engine.agents.rowfiles import joined
from metatui.engine.agents.splits import BLOCK, TEST, TRAIN, VALIDATION, assign_splits
from metatui.engine.agents.workbench import Workbench
from metatui.engine.errors import InputError
from metatui.engine.runlog import RunLog
from metatui.engine.search.data import Rows, TrainingData
from metatui.engine.simulators.pool import Pool
from metatui.engine.space.sampling import sample
from metatui.engine.space.space import Space
from metatui.engine.space.symmetry import canonical
from metatui.engine.spectra.response import Response
from metatui.engine.values import Array
from metatui.engine.wording import counted

# What a call was for: the sequence, a training row that a surrogate chose, or a check.
FORWARD, CHOSEN, SYMMETRY = "forward", "targeted", "symmetry"


def new_geometries(space: Space, count: int, seed: int, existing: Array) -> Array:
    """The first `count` of the space-filling sequence that are not among the existing rows."""
    taken = {row.tobytes() for row in canonical(space, existing)}
    drawn = count
    while True:
        sequence = sample(space, drawn, seed)
        fresh = sequence[[row.tobytes() not in taken for row in canonical(space, sequence)]]
        if len(fresh) >= count or len(sequence) < drawn:
            return fresh[:count]
        drawn = 2 * drawn + 100


def variance(response: Response, rows: Array) -> float:
    """The MSE of always predicting the mean response."""
    mean = np.where(response.periodic, np.angle(np.exp(1j * rows).mean(axis=0)), rows.mean(axis=0))
    return float(response.mse(rows, mean).mean())


async def simulate_sequence(log: RunLog, pool: Pool, count: int, existing: Array) -> Rows:
    """The successes among the sequence's first `count` geometries. Those already in the store cost nothing."""
    state = log.state
    assert state.task and state.problem
    geometries = await asyncio.to_thread(new_geometries, state.problem.space, count, state.task.seed, existing)
    if len(geometries) > state.drawn:
        log.append(events.Drawn(count=len(geometries)))

    def progress(done: int, total: int) -> None:
        log.working(f"Simulating {counted(total, 'sample')}", done / total)

    responses = await pool.simulate(geometries, FORWARD, progress)
    log.working("")
    succeeded = ~np.isnan(responses).any(axis=1)
    return Rows(geometries, responses) if succeeded.all() else Rows(geometries[succeeded], responses[succeeded])


class Samples:
    def __init__(self, bench: Workbench, existing: Rows) -> None:
        self._bench, self._existing = bench, existing
        self._uniform = existing
        self._chosen = Rows(existing.geometries[:0], existing.responses[:0])
        self.exhausted = bench.pool is None  # no new geometry can be had

    def __len__(self) -> int:
        return len(self._uniform.geometries) + len(self._chosen.geometries)

    @property
    def calls(self) -> int:
        """What the forward stage has spent, failed calls included."""
        pool = self._bench.pool
        return self._bench.state.drawn + (pool.calls(CHOSEN) + pool.calls(SYMMETRY) if pool else 0)

    async def grow(self, more: int = 0) -> None:
        """Take up all that has been simulated so far, and `more` of the sequence."""
        if (pool := self._bench.pool) is None:
            return
        wanted = self._bench.state.drawn + more
        self._uniform = self._existing  # frees the old rows before the new ones are read
        simulated = await simulate_sequence(self._bench.log, pool, wanted, self._existing.geometries)
        self._uniform = joined(self._existing, simulated)
        self._chosen = Rows(*pool.stored(CHOSEN))
        self.exhausted = self.exhausted or self._bench.state.drawn < wanted

    def sequence(self, count: int) -> Array:
        """The geometries that existed, and this many of those that follow them."""
        existing = self._existing.geometries
        return np.vstack([existing, new_geometries(self._bench.space, count, self._bench.task.seed, existing)])

    def variance(self) -> float:
        return variance(self._bench.response, self._uniform.responses[:2000])

    def training_data(self) -> TrainingData:
        splits = self._splits()
        train = joined(self._rows(splits == TRAIN), self._chosen_for_training(splits))
        return TrainingData(train, self._rows(splits == VALIDATION), len(self))

    def known_rows(self) -> Rows:
        """All but the test rows."""
        splits = self._splits()
        return joined(self._rows(splits != TEST), self._chosen_for_training(splits))

    def test_rows(self) -> Rows:
        return self._rows(self._splits() == TEST)

    def _splits(self) -> NDArray[np.int64]:
        splits = assign_splits(self._bench.space, self._uniform.geometries, self._bench.task.seed)
        if len(set(splits.tolist())) < 3:
            raise InputError(
                f"There are too few different geometries with results ({len(splits)}) to train and test a model. "
                f"Give at least {BLOCK}, with wider limits, finer steps or more rows."
            )
        return splits

    def _rows(self, chosen: NDArray[np.bool_]) -> Rows:
        return Rows(self._uniform.geometries[chosen], self._uniform.responses[chosen])

    def _chosen_for_training(self, splits: NDArray[np.int64]) -> Rows:
        """On a grid, a chosen geometry can be a symmetric copy of one that is held out."""
        space, rows = self._bench.space, self._chosen
        if not len(rows.geometries):
            return rows
        held_out = {row.tobytes() for row in canonical(space, self._uniform.geometries[splits != TRAIN])}
        free = [row.tobytes() not in held_out for row in canonical(space, rows.geometries)]
        return Rows(rows.geometries[free], rows.responses[free])
