"""Simulator calls, from nothing to a design of a given error: python -m benchmarks.calls

The targeted plan runs beside optimisers that work on the simulator itself. With several targets, each peer starts
from the best of all the rows that it has simulated so far. A miss counts as the calls that were spent on it.
"""

import argparse
import contextlib
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from unittest import mock

import numpy as np
import optuna
from scipy.optimize import least_squares

from metatui.engine import api
from metatui.engine.physics.system import System, load_system
from metatui.engine.spectra.design_tables import responses_csv
from metatui.engine.values import Array

SHARE_OF_VARIANCE = 1e-3  # the error to reach
MOST_CALLS = 400  # for each target


class Over(Exception):
    """The target is met, or its calls are spent."""


class Oracle:
    """The simulator on the unit cube. It keeps every result, and a stored one is free."""

    def __init__(self, system: System, enough: float) -> None:
        self.system, self.enough, self.size = system, enough, len(system.space.parameters)
        self.rows: dict[tuple[float, ...], Array] = {}
        self.met = 0

    def aim_at(self, target: Array) -> Array | None:
        """The best point so far."""
        self._target, self._limit = target, len(self.rows) + MOST_CALLS
        best = min(self.rows, key=lambda point: np.square(self.rows[point] - target).sum(), default=None)
        return None if best is None else np.array(best)

    def residuals(self, point: Array) -> Array:
        space, key = self.system.space, tuple(point)
        if key not in self.rows:
            (self.rows[key],) = self.system.simulate(space, (space.lower + point * (space.upper - space.lower))[None])
        residuals = self.rows[key] - self._target
        self.met += (met := np.square(residuals).mean() <= self.enough)
        if met or len(self.rows) >= self._limit:
            raise Over
        return residuals


def scipy_least_squares(oracle: Oracle, start: Array | None, random: np.random.Generator) -> None:
    """It starts again at random once a step gains under 1%, which takes fewer calls than its default tolerance."""
    start = np.full(oracle.size, 0.5) if start is None else start
    (random,) = random.spawn(1)  # the targets come from the plain seed's stream
    while True:
        least_squares(oracle.residuals, start, bounds=(0, 1), ftol=0.01, gtol=None)
        start = random.uniform(size=oracle.size)


def with_optuna(sampler: Callable[..., optuna.samplers.BaseSampler]) -> Callable[..., None]:
    def optimise(oracle: Oracle, start: Array | None, random: np.random.Generator) -> None:
        names = [f"x{index}" for index in range(oracle.size)]
        first = None if start is None else dict(zip(names, start, strict=True))
        study = optuna.create_study(sampler=sampler(first, int(random.integers(2**31))))
        if first:
            study.enqueue_trial(first)
        while True:
            trial = study.ask()
            point = np.array([trial.suggest_float(name, 0, 1) for name in names])
            study.tell(trial, np.square(oracle.residuals(point)).mean())

    return optimise


PEERS = {
    "least squares": scipy_least_squares,
    "CMA-ES": with_optuna(lambda first, seed: optuna.samplers.CmaEsSampler(x0=first, seed=seed)),
    "TPE": with_optuna(lambda _, seed: optuna.samplers.TPESampler(multivariate=True, seed=seed)),
}


def peer(name: str, system: System, targets: Array, enough: float, seed: int) -> tuple[int, int]:
    oracle, random = Oracle(system, enough), np.random.default_rng(seed)
    for target in targets:
        with contextlib.suppress(Over):
            PEERS[name](oracle, oracle.aim_at(target), random)
    return len(oracle.rows), int(oracle.met)


def ours(system: System, targets: Array, enough: float, seed: int) -> tuple[int, int]:
    # A new home has an empty memory of recipes.
    with tempfile.TemporaryDirectory() as scratch, mock.patch.dict(os.environ, METATUI_HOME=scratch):
        table = Path(scratch, "targets.csv")
        table.write_text(responses_csv(system.response, targets), encoding="utf-8")
        inverse = {"target": str(table), "target_mse": enough, "designs": 1, "total_calls": MOST_CALLS * len(targets)}
        run = api.run({"system": system.name, "seed": seed, "inverse": inverse}, Path(scratch, "run"))
        results = run.result["inverse"]
        calls = run.result["forward"]["samples"] + sum(result["simulator_calls"] for result in results)
        return calls, sum(result["designs"][0]["simulated_mse"] <= enough for result in results)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--systems", nargs="+", default=["plasmonic-shell", "stack", "shell"])
    parser.add_argument("--methods", nargs="+", default=["metatui", *PEERS], choices=["metatui", *PEERS])
    parser.add_argument("--singles", type=int, default=5, help="runs with one target")
    parser.add_argument("--together", type=int, default=20, help="targets in the one run that has many")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    for system in map(load_system, options.systems):
        space, random = system.space, np.random.default_rng(options.seed)
        rows = system.simulate(space, random.uniform(space.lower, space.upper, (500, len(space.parameters))))
        enough = SHARE_OF_VARIANCE * float(rows.var(axis=0).mean())
        print(f"{system.name}: to an MSE of {enough:.1e}", flush=True)
        singles = [rows[index : index + 1] for index in range(options.singles)]
        for jobs in filter(None, (singles, [rows[-options.together :]] if options.together else [])):
            for name in options.methods:
                outcomes = [
                    ours(system, job, enough, seed) if name == "metatui" else peer(name, system, job, enough, seed)
                    for seed, job in enumerate(jobs, options.seed)
                ]
                calls, met = np.array(outcomes).T
                summary = f"{calls.mean():.0f} calls a run {calls.tolist()}, {met.sum()} of {sum(map(len, jobs))} met"
                print(f"  {len(jobs[0]):>2} at once, {name:<14} {summary}", flush=True)


if __name__ == "__main__":
    main()
