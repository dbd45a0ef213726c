"""The whole of a recipe's model: its inputs, its members and the scale of its outputs."""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor, nn

from metatui.engine.surrogate.inputs import Derive, Inputs
from metatui.engine.surrogate.networks import Network
from metatui.engine.surrogate.recipe import Layout, Recipe
from metatui.engine.surrogate.training import Rows

Build = Callable[[int, Layout, Recipe], Network]
ROWS_TO_CALIBRATE_ON = 2048
ROWS_TO_STUDY = 768
ROWS_AT_ONCE = 1024


class Surrogate(nn.Module):
    """The mean over an ensemble's members and over a geometry's symmetric images."""

    y_mean: Tensor
    y_scale: Tensor

    def __init__(self, layout: Layout, recipe: Recipe, derive: Derive, build: Build) -> None:
        super().__init__()
        self.layout, self.recipe = layout, recipe
        self.inputs = Inputs(layout, derive)
        self.networks = [build(self.inputs.size, layout, recipe) for _ in range(recipe.members)]
        self.members = nn.ModuleList(self.networks)
        self.register_buffer("y_mean", torch.zeros(layout.outputs, dtype=torch.float64))
        self.register_buffer("y_scale", torch.ones(layout.outputs, dtype=torch.float64))

    def forward(self, scaled: Tensor) -> Tensor:
        return self._mean(scaled).to(scaled.dtype)

    def in_own_units(self, geometries: Tensor) -> Tensor:
        return self._mean(self._scaled(geometries)) * self.y_scale + self.y_mean

    def at_points(self, geometries: Tensor, points: Tensor, votes: float) -> Tensor:
        """Those outputs of `in_own_units`, as a mean over at most `votes` pairs of a member and an image."""
        features, members = self.inputs(self._scaled(geometries)).to(self.networks[0].precision), len(self.networks)
        count = int(min(votes, members * len(features)))
        images = torch.arange(count) * len(features) // count
        outputs = [
            network(features[images[index::members]].flatten(0, 1), points)
            for index, network in enumerate(self.networks[:count])
        ]
        return torch.cat(outputs).view(count, -1, len(points)).mean(0) * self.y_scale[points] + self.y_mean[points]

    def prepare(self, x: Tensor, y: Tensor, weights: Tensor, earlier: Mapping[str, Tensor]) -> Rows:
        """Make ready to train on these rows, from the weights of an earlier model of this kind if there are any."""
        if earlier:
            scales = {name: tensor for name, tensor in earlier.items() if not name.startswith("members.")}
            for name, tensor in scales.items():
                self.get_buffer(name).copy_(tensor)
        else:
            some = torch.randperm(len(x))[:ROWS_TO_CALIBRATE_ON]
            self._calibrate(x[some], y[some].double())
        outputs = torch.empty(y.shape)
        for part, into in zip(y.split(ROWS_AT_ONCE), outputs.split(ROWS_AT_ONCE), strict=True):
            into.copy_((part - self.y_mean) / self.y_scale)
        shares = weights * self.y_scale**2
        mean, shares = (self.y_mean / self.y_scale).float(), (shares / shares.mean()).float()
        rows = Rows(self.layout, self.inputs(self._scaled(x)), outputs, mean, shares)
        elders = len({name.split(".")[1] for name in earlier if name.startswith("members.")})
        for index, network in enumerate(self.networks):
            prefix = f"members.{index % max(elders, 1)}."
            own = {name.removeprefix(prefix): tensor for name, tensor in earlier.items() if name.startswith(prefix)}
            network.start(rows.some(ROWS_TO_STUDY), own)
        return rows

    def _mean(self, scaled: Tensor) -> Tensor:
        features = self.inputs(scaled).flatten(0, 1).to(self.networks[0].precision)
        outputs = torch.stack([network(features) for network in self.networks])
        return outputs.view(len(outputs) * self.layout.images, len(scaled), self.layout.outputs).mean(0)

    def _scaled(self, geometries: Tensor) -> Tensor:
        return (geometries - self.inputs.centre) / self.inputs.half_range

    def _calibrate(self, x: Tensor, y: Tensor) -> None:
        self.inputs.calibrate(self._scaled(x))
        self.y_mean.copy_(y.mean(0))
        pairs = zip(self.layout.blocks, y.var(0, correction=0).split(self.layout.sizes), strict=True)
        scale = torch.cat([part.mean().expand_as(part) if block.axis else part for block, part in pairs]).sqrt()
        self.y_scale.copy_(torch.where(scale > 0, scale, max(1e-6 * float(scale.max()), 1e-30)))
