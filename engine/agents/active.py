"""Active sampling: training rows from where the surrogate's members disagree most."""

import asyncio
from pathlib import Path

import numpy as np

from metatui.engine.agents.samples import CHOSEN, Samples, new_geometries
from metatui.engine.agents.workbench import Workbench
from metatui.engine.wording import counted

OFFERED = 2  # geometries to choose from, for each row of the data set that is wanted
MOST_AVOIDED = 50_000  # of the sequence's geometries, which on a coarse grid could be chosen before their turn


async def grow_actively(bench: Workbench, samples: Samples, model: Path, size: int) -> None:
    """Half of the growth since the first round follows the sequence, which alone gives validation and test rows."""
    assert bench.pool
    chosen = bench.pool.calls(CHOSEN)
    count = max(0, min((size - bench.plan.initial_samples) // 2 - chosen, size - len(samples)))
    seed = bench.task.seed + 1 + len(bench.state.history)
    ahead = await asyncio.to_thread(samples.sequence, min(bench.plan.max_samples or size, MOST_AVOIDED))
    offered = await asyncio.to_thread(new_geometries, bench.space, OFFERED * size, seed, ahead)
    offered = offered[~bench.pool.is_stored(offered)]
    label = f"Simulating {counted(count, 'chosen sample')}"
    bench.log.working(label)
    doubts = await bench.models.call(model, "doubts", effort=1 + size / 1000, geometries=offered)
    best = offered[np.argsort(-doubts, kind="stable")[:count]]
    await bench.pool.simulate(best, CHOSEN, lambda done, total: bench.log.working(label, done / total))
    await samples.grow(size - len(samples) - len(best))
