"""The search of a trained model, against the reference Neural Adjoint and its own ablations.

python -m benchmarks.inverse RUN_DIR

Targets are the responses of fresh random geometries. Every design is simulated again here, outside the product.
"""

import argparse
import contextlib
import time
from collections.abc import Callable
from pathlib import Path
from unittest import mock

import numpy as np
import torch

from metatui.engine import api
from metatui.engine.agents.rowfiles import KNOWN_ROWS, load_rows
from metatui.engine.inverse import search
from metatui.engine.inverse.cube import Cube
from metatui.engine.inverse.goals import Goals, variation
from metatui.engine.inverse.search import KNOWN_STARTS, Request, Searcher
from metatui.engine.inverse.starts import nearest
from metatui.engine.physics.system import System, load_system
from metatui.engine.serving.network import Network
from metatui.engine.space.sampling import from_unit_cube
from metatui.engine.surrogate.hardware import use_fast_products
from metatui.engine.surrogate.saved import SavedModel
from metatui.engine.values import Array

STARTS, STEPS, RATE, BOUNDARY_WEIGHT = 2048, 300, 0.01, 0.1
STARTS_AT_ONCE = 256  # the batch at which the reference runs fastest on a CPU
ABLATIONS = {
    "as it is": contextlib.nullcontext(),
    "no wider search": mock.patch.object(search, "WIDER_STARTS", ()),
    "no blurring": mock.patch.object(search, "blur", lambda _response: None),
}


def fresh_targets(system: System, count: int, random: np.random.Generator) -> Array:
    space = system.space
    return system.simulate(space, from_unit_cube(space, random.uniform(size=(count, len(space.parameters)))))


def reference_neural_adjoint(model: SavedModel, run: api.Run, target: Array) -> Array:
    """As Ren, Padilla and Malof (2020) describe it."""
    lower, upper, wanted = map(torch.tensor, (run.space.lower, run.space.upper, target))

    def errors(points: torch.Tensor) -> torch.Tensor:
        return (model(lower + points * (upper - lower)) - wanted).square().mean(dim=1)

    points = torch.rand(STARTS, len(lower), requires_grad=True)
    optimiser = torch.optim.Adam([points], lr=RATE)
    schedule = torch.optim.lr_scheduler.ReduceLROnPlateau(optimiser, factor=0.9, patience=10)
    for _ in range(STEPS):
        optimiser.zero_grad()
        total = 0.0
        for part in points.split(STARTS_AT_ONCE):
            loss = (errors(part).sum() + BOUNDARY_WEIGHT * ((part - 0.5).abs() - 0.5).relu().sum()) / STARTS
            loss.backward()
            total += loss.item()
        optimiser.step()
        schedule.step(total)
    with torch.no_grad():
        inside = points.clamp(0, 1)
        return (lower + inside[errors(inside).argmin()] * (upper - lower)).numpy()


class Contest:
    """One target at a time, on one thread, each method with the same loaded model."""

    def __init__(self, run: api.Run) -> None:
        self.run, self.system = run, load_system(run.state.task.system, run.state.task.truncation)
        self.model, self.known = SavedModel(run.folder, run.response), load_rows(run.folder / KNOWN_ROWS)
        self.network = Network(self.model, run.space, run.response)

    def ours(self, target: Array) -> Array:
        run, known = self.run, self.known
        goals = Goals(run.response, np.array([[target, target, run.response.weights]]))
        starts = known.geometries[nearest(goals, known.responses, KNOWN_STARTS)]
        request = Request(count=1, model_mse=run.state.forward.validation_mse)
        spread = variation(run.response, known.responses)
        return Searcher(self.network, Cube(run.space)).candidates(goals, starts, spread, request)[0][0][0]

    def reference(self, target: Array) -> Array:
        return reference_neural_adjoint(self.model, self.run, target)

    def timed(self, name: str, method: Callable[[Array], Array], targets: Array) -> float:
        started = time.thread_time()
        best = np.array([method(target) for target in targets])
        seconds, mse = (time.thread_time() - started) / len(targets), self.run.response.mse
        predicted = mse(self.network.predict(best), targets).mean()
        simulated = mse(self.system.simulate(self.run.space, best), targets).mean()
        print(
            f"{name}: {seconds:.2f} s a target; mean MSE {predicted:.2e} predicted, {simulated:.2e} simulated",
            flush=True,
        )
        return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--race", type=int, default=3, help="targets to time against the reference Neural Adjoint")
    parser.add_argument("--ablate", type=int, default=60, help="targets for each ablation")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    torch.set_num_threads(1)
    torch.manual_seed(options.seed)
    use_fast_products()
    contest, random = Contest(api.load(options.run)), np.random.default_rng(options.seed)
    contest.network.predict(np.resize(contest.known.geometries, (20_000, len(contest.run.space.names))))  # compiles
    if options.race:
        targets = fresh_targets(contest.system, options.race, random)
        ours, theirs = (contest.timed(name, getattr(contest, name), targets) for name in ("ours", "reference"))
        print(f"metatui is {theirs / ours:.0f} times as fast, on {len(targets)} targets")
    if options.ablate:
        targets = fresh_targets(contest.system, options.ablate, random)
        for name, change in ABLATIONS.items():
            with change:
                contest.timed(name, contest.ours, targets)


if __name__ == "__main__":
    main()
