"""What each part of the training pays, on the rows of a finished run: python -m benchmarks.ablations RUN_DIR"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from benchmarks.training import predicted, trained
from metatui.engine import api
from metatui.engine.agents.rowfiles import KNOWN_ROWS, load_rows
from metatui.engine.search.library import drafted

SCORED_ROWS = 1000
# Each changes the recipe, the space, or names in the script.
VARIANTS = {
    "as it is": ({}, {}, {}),
    "an MLP in place of poles": ({"kind": "mlp"}, {}, {}),
    "Adam in place of SOAP": ({"rate": 3e-3}, {}, {"LARGEST_SIDE": 0}),
    "no estimate of the slide": ({}, {}, {"shift_rates": lambda features, _: torch.zeros(features.shape[1])}),
    "poles spread evenly": ({}, {}, {"rough_places": lambda _spectra, _shifts, shares: 2.2 * shares - 1.1}),
    "no fast products": (
        {},
        {},
        {"use_fast_products": lambda: setattr(torch.backends.mkldnn.matmul, "fp32_precision", "ieee")},
    ),
    "no symmetries": ({}, {"symmetries": ()}, {}),
    "no features": ({}, {"features": ()}, {}),
    "two members": ({"members": 2}, {}, {}),
    "four members": ({"members": 4}, {}, {}),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--rows", type=int, default=1000, help="to train on")
    parser.add_argument("--seconds", type=float, default=20, help="for each variant, shared by its members")
    parser.add_argument("--variants", nargs="+", default=list(VARIANTS), choices=list(VARIANTS))
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    run, known = api.load(options.run), load_rows(options.run / KNOWN_ROWS)
    places = np.arange(len(known))
    train, scored = known.take(places < options.rows), known.take(places >= max(options.rows, len(known) - SCORED_ROWS))
    for name in options.variants:
        settings, rules, changes = VARIANTS[name]
        if (space := run.space.but(**rules)) == run.space and rules:
            continue
        recipe = replace(drafted("resonant"), **settings)
        model = trained(recipe, space, run.response, train, options.seconds, options.seed, changes)
        print(
            f"{name}: {run.response.mse(predicted(model, scored.geometries), scored.responses).mean():.2e}", flush=True
        )


if __name__ == "__main__":
    main()
