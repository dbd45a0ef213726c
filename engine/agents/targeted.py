"""The target-driven plan: between trainings, calls go where the targets are, not everywhere."""

from pathlib import Path

import numpy as np

from metatui.engine.agents.campaign import Campaign, known_variation
from metatui.engine.agents.samples import CHOSEN
from metatui.engine.agents.workbench import Workbench
from metatui.engine.inverse.aim import Aim
from metatui.engine.inverse.pursuit import Pursuit
from metatui.engine.inverse.wave import Move
from metatui.engine.search.data import Rows


def targets_met(bench: Workbench, known: Rows) -> bool:
    """Whether, for each target that the plan was made for, one of its own trials has met it."""
    state, variation = bench.state, known_variation(bench, known)
    rows = {geometry.tobytes(): row for row, geometry in enumerate(known.geometries)}
    for target in range(bench.plan.targets):
        aim = Aim(state.targets[target], bench.response, variation, state.target_settings[target].target_mse)
        keys = (np.array(trial.geometry).tobytes() for trial in state.trials.get(target, ()))
        if not aim.met(known.responses[[rows[key] for key in keys if key in rows]]).any():
            return False
    return True


async def pursue_targets(bench: Workbench, model_folder: Path, known: Rows, count: int) -> int:
    """Make up to `count` calls for the targets that are not met yet, and return how many were made."""
    pool = bench.pool
    assert pool is not None
    before = pool.calls(CHOSEN)
    label = "Simulating near the targets"
    bench.log.working(label, 0)
    campaign = Campaign(bench, model_folder, known, bench.state.target_settings[0])
    pursuits = await campaign.open(dict.fromkeys(range(bench.plan.targets), count), 1)
    await campaign.finish_wave(pursuits, CHOSEN, count)
    if pool.calls(CHOSEN) - before < count and (unmet := _unmet(pursuits)):
        await campaign.search(unmet)
    while (left := count - (pool.calls(CHOSEN) - before)) > 0 and (unmet := _unmet(pursuits)):
        room = left if pool.by_hand else min(left, max(pool.workers if campaign.dear else 1, len(unmet)))
        if not (moves := await _next_wave(campaign, unmet, room)):
            break
        await campaign.run(moves, CHOSEN)
        if pool.by_hand:  # what one batch leaves over is not worth another trip
            break
        bench.log.working(label, (pool.calls(CHOSEN) - before) / count)
    bench.log.working("")
    await bench.models.close()  # it has seen validation rows, and must not score candidates
    return pool.calls(CHOSEN) - before


def _unmet(pursuits: list[Pursuit]) -> list[Pursuit]:
    """Those that have had the fewest trials first, so that a short wave passes over none for long."""
    unmet = [p for p in pursuits if not any(b.response is not None and p.aim.met(b.response) for b in p.leaders(1))]
    return sorted(unmet, key=lambda pursuit: len(pursuit.tried))


async def _next_wave(campaign: Campaign, pursuits: list[Pursuit], room: int) -> list[Move]:
    """Room that no proposal is worth goes to the emptiest places, as the surrogate may have missed a basin."""
    widths = [len(range(index, room, len(pursuits))) for index in range(len(pursuits))]
    moves = await campaign.next_wave(pursuits, widths)
    idle = [
        p for p, width in zip(pursuits, widths, strict=True) for _ in range(width - sum(m.pursuit is p for m in moves))
    ]
    if idle:
        places = zip(idle, campaign.evidence.emptiest(len(idle)), strict=False)
        moves += [Move(p, None, geometry) for p, geometry in places if geometry.tobytes() not in p.tried]
    return moves
