"""Sobol samples against those that an ensemble disagrees on, for a global surrogate: python -m benchmarks.sampling"""

import argparse

import numpy as np

from benchmarks.training import predicted, trained
from metatui.engine.physics.system import System, load_system
from metatui.engine.search.data import Rows
from metatui.engine.search.library import drafted
from metatui.engine.space.sampling import sample
from metatui.engine.values import Array

KINDS = {"shell": "resonant", "plasmonic-shell": "fourier", "stack": "fourier", "colour-filter": "fourier"}
OFFERED = 4  # geometries for each one that is chosen
BATCHES = 2


def simulated(system: System, geometries: Array) -> Rows:
    return Rows(geometries, system.simulate(system.space, geometries))


def by_committee(system: System, count: int, seconds: float, seed: int) -> Array:
    """Half are Sobol samples. The rest come in batches, from where two models that know the others differ most."""
    sequence, batch = sample(system.space, OFFERED * count, seed), count // 2 // BATCHES
    chosen = sequence[: count // 2]
    for offered in np.split(sequence[count // 2 :][: BATCHES * OFFERED * batch], BATCHES):
        rows, recipe = simulated(system, chosen), drafted(KINDS[system.name])
        pair = [trained(recipe, system.space, system.response, rows, seconds / 2, seed + member) for member in (1, 2)]
        doubt = system.response.mse(*(predicted(model, offered) for model in pair))
        chosen = np.vstack([chosen, offered[np.argsort(-doubt)[:batch]]])
    return chosen


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--systems", nargs="+", default=list(KINDS), choices=list(KINDS))
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--seconds", type=float, default=10, help="of each training")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for system in map(load_system, options.systems):
        space, recipe, seed = system.space, drafted(KINDS[system.name]), options.seed
        fresh = simulated(system, sample(space, 4000, seed + 1000))
        choices = {
            "Sobol": sample(space, options.rows, seed),
            "committee": by_committee(system, options.rows, options.seconds, seed),
        }
        for name, geometries in choices.items():
            model = trained(recipe, space, system.response, simulated(system, geometries), options.seconds, seed)
            errors = system.response.mse(predicted(model, fresh.geometries), fresh.responses)
            print(f"{system.name}, {name}: mean MSE {errors.mean():.2e}, median {np.median(errors):.2e}", flush=True)


if __name__ == "__main__":
    main()
