"""The model worker: a confined process that holds one trained model."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from metatui.engine.inverse.cube import Cube
from metatui.engine.inverse.goals import Goals
from metatui.engine.inverse.misfit import ENOUGH_VOTES
from metatui.engine.inverse.refinement import Anchor, proposals
from metatui.engine.inverse.search import Request, Searcher
from metatui.engine.inverse.thinning import ENOUGH_POINTS
from metatui.engine.serving.network import Network
from metatui.engine.space.space import Space
from metatui.engine.spectra.response import Response
from metatui.engine.surrogate.hardware import use_fast_products
from metatui.engine.surrogate.saved import SavedModel
from metatui.engine.values import Array
from metatui.engine.workers.service import serve
from metatui.engine.workers.supervisor import cores

ROWS_AT_ONCE = 4096


class ModelService:
    def load(self, folder: str, space: Any, response: Any) -> None:
        layout = Response.model_validate(response)
        self._saved = SavedModel(Path(folder), layout)
        self.hold(Network(self._saved, Space.model_validate(space), layout))

    def hold(self, network: Network) -> None:
        self._network, self._response, self._cube = network, network.response, Cube(network.space)
        self._searcher = Searcher(network, self._cube)

    def predict(self, geometries: Array) -> Array:
        return self._network.predict(geometries)

    def doubts(self, geometries: Array) -> Array:
        """How far one member's response is from the ensemble's. Zero for a model that is no ensemble."""
        points = np.arange(0, self._response.size, 1 + self._response.size // ENOUGH_POINTS)
        whole, one = self._network.at(points, ENOUGH_VOTES), self._network.at(points, 1)
        parts = np.array_split(geometries, 1 + len(geometries) // ROWS_AT_ONCE)
        return np.concatenate([whole.response.mse(one.predict(part), whole.predict(part)) for part in parts])

    def check(self) -> int:
        self._network.check_gradients()
        return self._saved.parameters

    def candidates(self, goals: Array, starts: Array, variation: Array, request: Any) -> list[tuple[Array, Array]]:
        with np.errstate(all="ignore"):  # a model may overflow anywhere, and such points simply lose
            wanted = Goals(self._response, goals)
            return self._searcher.candidates(wanted, starts, variation, Request.model_validate(request))

    def proposals(self, goals: Array, anchors: list[Any], offsets: Array | None) -> list[Array]:
        with np.errstate(all="ignore"):
            wanted = Goals(self._response, goals)
            return proposals(self._network.lean, self._cube, wanted, [Anchor(*anchor) for anchor in anchors], offsets)


if __name__ == "__main__":
    torch.set_num_threads(cores())  # NumPy keeps to one, as its idle threads would spin against torch's
    use_fast_products()
    serve(ModelService())
