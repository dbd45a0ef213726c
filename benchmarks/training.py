"""Trains one recipe in this process, on one thread and by processor time, so that variants compare fairly."""

import time
from collections.abc import Mapping
from types import ModuleType

import numpy as np
import torch

from metatui.engine.search.assembly import assemble
from metatui.engine.search.data import Rows
from metatui.engine.space.space import Space
from metatui.engine.spectra.response import Response
from metatui.engine.surrogate.recipe import Recipe
from metatui.engine.values import Array


def trained(
    recipe: Recipe, space: Space, response: Response, rows: Rows, seconds: float, seed: int, changes: Mapping = {}
) -> torch.nn.Module:
    """The members share `seconds`. `changes` replace names in the recipe's script."""
    script = ModuleType("benchmarks.training")
    exec(assemble(recipe, space, response), vars(script))
    vars(script).update(changes)
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(seed)
    script.use_fast_products()
    model = script.forward_model()
    x, y, weights = map(torch.tensor, (rows.geometries, rows.responses.astype(np.float32), response.weights))
    prepared = model.prepare(x, y, weights, {})
    for network in model.networks:
        trainer = network.trainer(prepared, model.recipe)
        trainer.step(0)
        start = time.thread_time()
        while (progress := (time.thread_time() - start) * recipe.members / seconds) < 1 and trainer.step(progress):
            pass
        trainer.finish()
    return model


@torch.no_grad()
def predicted(model: torch.nn.Module, geometries: Array) -> Array:
    return torch.cat([model.in_own_units(part) for part in torch.tensor(geometries).split(128)]).numpy()
