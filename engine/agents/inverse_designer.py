"""The Inverse Designer: invert the surrogate, verify and refine within the budget of calls, and hand over."""

import asyncio
import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from metatui.engine import events
from metatui.engine.agents.campaign import DESIGN, Campaign
from metatui.engine.agents.handover import SPEAKER, described, hand_over
from metatui.engine.agents.judgements import Planner
from metatui.engine.agents.rowfiles import KNOWN_ROWS, load_rows
from metatui.engine.agents.samples import CHOSEN
from metatui.engine.agents.workbench import Workbench
from metatui.engine.errors import InputError
from metatui.engine.inverse.pursuit import Pursuit
from metatui.engine.inverse.verdict import broken_rule
from metatui.engine.inverse.wave import Move
from metatui.engine.search.data import Rows
from metatui.engine.space.feasible import snap
from metatui.engine.wording import counted, scientific

LARGEST_GROUP = 64
VALUES_IN_A_GROUP = 4_000_000  # of the simulated responses that are held at once
BATCHES_BY_HAND = 4
FEWEST_WAVES = 6  # a budget that is spread over many workers still allows this many steps
FEW_TARGETS = 5  # more get one summary in place of a message each, and no shortlist from the Planner


async def design_targets(bench: Workbench, planner: Planner, known: Rows) -> None:
    pending, done = bench.state.pending_targets, 0

    def show(more: float) -> None:
        bench.log.working(f"Designing for {counted(len(pending), 'target')}", (done + more) / len(pending))

    for group in _groups(bench, pending):
        await bench.gate.checkpoint()
        show(0)
        await _design_group(bench, planner if len(pending) <= FEW_TARGETS else None, known, group, show)
        done += len(group)
    bench.log.working("")
    _report(bench, pending)


async def _design_group(
    bench: Workbench, planner: Planner | None, known: Rows, group: Sequence[int], show: Callable[[float], None]
) -> None:
    """`show` is told how many targets' worth of the work is done."""
    settings = bench.state.target_settings[group[0]]
    campaign = Campaign(bench, bench.log.folder, known, settings)
    budgets = {target: _budget(bench, target) for target in group}
    pursuits = await campaign.open(budgets, settings.designs or bench.plan.designs)
    await campaign.finish_wave(pursuits, DESIGN)
    searching = 0.5 if max(budgets.values()) > 1 else 0.9  # its share of the time
    await campaign.search(pursuits, lambda count: show(searching * count))
    if planner:
        for pursuit in pursuits:
            await _shortlist(campaign, planner, pursuit)
    while moves := await campaign.next_wave(pursuits, _widths(campaign, pursuits)):
        await campaign.run(moves, DESIGN)
        refined = sum(1 if p.finished else p.spent / max(p.budget, p.spent, 1) for p in pursuits)
        show(searching * len(group) + (1 - searching) * refined)
    for result in await hand_over(campaign, pursuits):
        bench.log.append(events.Designed(result=result))


async def verify_design(bench: Workbench, target: int, parameters: Mapping[str, float | str]) -> None:
    """Simulate the person's own geometry, on its grids, and add it to the target's designs."""
    if bench.pool is None:
        raise InputError("This run has no simulator, so a design cannot be verified. Start a run that has one.")
    if target not in bench.state.results:
        raise InputError("That target has no designs yet. Wait for them, then verify your own.")
    if fault := broken_rule(bench.space, parameters):
        raise InputError(f"That design cannot be verified: {fault}. Change it and try again.")
    geometry = snap(bench.space, bench.space.row(parameters)) + 0.0
    known = await asyncio.to_thread(load_rows, bench.log.folder / KNOWN_ROWS)
    campaign = Campaign(bench, bench.log.folder, known, bench.state.target_settings[target])
    (pursuit,) = await campaign.open({target: 0}, 0)
    await campaign.run([Move(pursuit, None, geometry)], DESIGN)
    own = pursuit.basins[max(pursuit.basins)]
    if own.response is None:
        bench.log.say(SPEAKER, f"The simulation of your design failed: {bench.pool.failures()[-1].error}", tone="error")
        return
    designs = bench.state.results[target].designs
    earlier = np.array([bench.space.row(design.parameters) for design in designs]).reshape(-1, len(geometry))
    (result,) = await hand_over(campaign, [pursuit], np.vstack([earlier, geometry]))
    bench.log.append(events.Designed(result=result))
    bench.log.say(SPEAKER, f"Your design has a simulated MSE of {scientific(float(pursuit.aim.errors(own.response)))}.")


def _budget(bench: Workbench, target: int) -> int:
    plan, given = bench.plan, bench.state.target_settings[target].simulator_calls
    if bench.pool is None:
        return 0
    if plan.total_calls and target < plan.targets:  # what the forward stage left is shared out
        share = (plan.total_calls - bench.state.drawn - bench.pool.calls(CHOSEN)) // plan.targets
        return max(0, share if given is None else min(given, share))
    return plan.simulator_calls if given is None else given


def _groups(bench: Workbench, targets: Sequence[int]) -> Iterator[list[int]]:
    """Targets with the same settings, as many at once as memory allows. By hand, all share each batch."""
    for _, alike in itertools.groupby(targets, lambda target: bench.state.target_settings[target]):
        rows = list(alike)
        size = min(LARGEST_GROUP, VALUES_IN_A_GROUP // (bench.response.size * min(20 + _budget(bench, rows[0]), 200)))
        size = len(rows) if bench.pool and bench.pool.by_hand else max(size, bench.pool.workers if bench.pool else 1)
        yield from (rows[start : start + size] for start in range(0, len(rows), size))


def _widths(campaign: Campaign, pursuits: Sequence[Pursuit]) -> list[int]:
    """Calls teach most one after another, so a wave is wider only to verify, or to save the person's time."""
    pool, open_pursuits = campaign.bench.pool, sum(bool(p.left) and not p.finished for p in pursuits)
    widths = []
    for pursuit in pursuits:
        width = max(1, len(pursuit.unverified()))
        if pool and pool.by_hand:
            batches = BATCHES_BY_HAND - _waves(campaign.bench, pursuit.target)
            share = math.ceil(pursuit.left / batches) if batches > 0 and pursuit.basins else 0
            width = max(width, share) if batches > 0 else 0
        elif pool and campaign.dear:
            width = max(width, min(pool.workers // max(open_pursuits, 1), pursuit.budget // FEWEST_WAVES))
        widths.append(min(pursuit.left, width))
    return widths


def _waves(bench: Workbench, target: int) -> int:
    """Since the target's designs were last handed over."""
    earlier = bench.state.results[target].simulator_calls if target in bench.state.results else 0
    return len({trial.wave for trial in [t for t in bench.state.trials.get(target, ()) if t.charged][earlier:]})


async def _shortlist(campaign: Campaign, planner: Planner, pursuit: Pursuit) -> None:
    """When the calls cannot verify every design, the Planner says which come first. One call goes to the best."""
    if pursuit.basins or not 1 < pursuit.left < min(pursuit.designs, len(pursuit.candidates)):
        return
    shown = pursuit.candidates[: pursuit.designs]
    geometries = np.array([geometry for geometry, _ in shown])
    predicted = await campaign.bench.models.predict(campaign.model, geometries)
    designs = [described(pursuit, *pair, None) for pair in zip(geometries, predicted, strict=True)]
    first = [index for index in await planner.shortlist(designs, pursuit.left) if 0 <= index < len(shown)]
    pursuit.candidates = [pursuit.candidates[i] for i in dict.fromkeys([*first, *range(len(pursuit.candidates))])]


def _report(bench: Workbench, targets: Sequence[int]) -> None:
    results = [bench.state.results[target] for target in targets]
    if len(results) <= FEW_TARGETS:
        for result in results:
            text = f"{bench.state.targets[result.target].name}: {result.verdict}"
            bench.log.say(SPEAKER, text, tone="plain" if result.reached else "warning")
        return
    best = [result.designs[0] for result in results if result.designs]
    simulated = [design.simulated_mse for design in best if design.simulated_mse is not None]
    reached, calls = sum(result.reached for result in results), sum(result.simulator_calls for result in results)
    errors = simulated or [design.surrogate_mse for design in best] or [math.nan]
    text = f"{reached:,} of {len(results):,} targets are reached, with {counted(calls, 'simulator call')}."
    if not simulated:
        text = f"The designs for {len(results):,} targets are unverified."
    text += (
        f" The best designs have a {'simulated' if simulated else 'predicted'} MSE of "
        f"{scientific(float(np.mean(errors)))} on average and {scientific(max(errors))} at worst."
    )
    bench.log.say(SPEAKER, text, tone="plain" if reached == len(results) else "warning")
