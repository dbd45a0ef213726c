"""A trained torch model as a function of NumPy arrays, evaluated in batches of bounded size."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import torch

from metatui.engine.inverse.cube import Indices
from metatui.engine.inverse.misfit import ENOUGH_VOTES
from metatui.engine.space.space import Space
from metatui.engine.spectra.response import Response
from metatui.engine.surrogate.saved import SavedModel
from metatui.engine.values import Array

VALUES_PER_BATCH = 52_000  # a network may hold dozens of numbers for each value that it returns
LEAST_BATCH = 32


class Network:
    """Needs only plain calls and `backward`: a model-written network may support nothing else."""

    def __init__(self, model: Callable[[torch.Tensor], torch.Tensor], space: Space, response: Response) -> None:
        self.space, self.response = space, response
        self._model = model
        self._rows = min(1024, max(LEAST_BATCH, VALUES_PER_BATCH // response.size))

    def at(self, points: Indices, votes: int) -> "Network":
        """The same at some of the response's points, and averaged over at most `votes` of an ensemble's networks."""
        probe = torch.tensor((self.space.lower + self.space.upper)[None] / 2)
        thin = self._model.at(points, probe, votes) if isinstance(self._model, SavedModel) else None
        return Network(thin or (lambda inputs: self._call(inputs)[:, points]), self.space, self.response.at(points))

    @cached_property
    def lean(self) -> "Network":
        """The whole response, from no more of an ensemble than is enough."""
        return self.at(np.arange(self.response.size), ENOUGH_VOTES)

    def predict(self, geometries: Array) -> Array:
        values = np.empty((len(geometries), self.response.size))
        with torch.no_grad():
            for part in self._batches(len(geometries)):
                values[part] = self._call(torch.tensor(geometries[part])).double().numpy()
        return values

    def pull_back(self, geometries: Array, slope: Callable[[Array, slice], Array]) -> Array:
        """The gradient of a loss at each geometry. `slope` gives its gradient in the responses of some rows."""
        gradients = np.empty_like(geometries)
        for part in self._batches(len(geometries)):
            inputs = torch.tensor(geometries[part], requires_grad=True)
            outputs = self._call(inputs)
            weights = torch.from_numpy(slope(outputs.detach().double().numpy(), part)).to(outputs.dtype)
            gradients[part] = torch.autograd.grad(outputs, inputs, weights)[0].numpy()
        return gradients

    def check_gradients(self) -> None:
        random = np.random.default_rng(0)
        geometries = random.uniform(self.space.lower, self.space.upper, (8, len(self.space.parameters)))
        gradients = self.pull_back(geometries, lambda values, _: random.normal(size=values.shape))
        if not np.isfinite(gradients).all():
            raise ValueError("the model's gradients with respect to its inputs are not finite")

    def _batches(self, count: int) -> list[slice]:
        return [slice(start, start + self._rows) for start in range(0, count, self._rows)]

    def _call(self, inputs: torch.Tensor) -> torch.Tensor:
        outputs = self._model(inputs)
        if outputs.shape != (wanted := (len(inputs), self.response.size)):
            raise ValueError(f"the model returned shape {tuple(outputs.shape)} in place of {wanted}")
        return outputs
