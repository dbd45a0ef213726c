"""Networks from features (rows, size) to scaled outputs (rows, outputs)."""

from collections.abc import Mapping
from itertools import accumulate

import torch
from torch import Tensor, nn
from torch.nn import functional

from metatui.engine.surrogate.recipe import Layout, Recipe
from metatui.engine.surrogate.training import Rows, SoapTrainer, Trainer

COMPONENTS_A_UNIT = 2  # of the trunk's width
WAVE_GAIN = 8
REACH = 3  # of a block's inputs, which are mostly under 1


def quiet_linear(inputs: int, outputs: int, gain: float = 0.0) -> nn.Linear:
    """A layer that starts by adding little or nothing."""
    layer = nn.Linear(inputs, outputs)
    layer.weight.data *= gain
    layer.bias.data.zero_()
    return layer


class GatedBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.gate, self.value = nn.Linear(width, width), nn.Linear(width, width)
        self.out = quiet_linear(width, width)

    def forward(self, hidden: Tensor) -> Tensor:
        # Each block squares its input, so without a bound a rare geometry's response would explode.
        bounded = REACH * torch.tanh(hidden / REACH)
        change: Tensor = self.out(functional.silu(self.gate(bounded)) * self.value(bounded))
        return hidden + change


class Trunk(nn.Module):
    """A residual MLP of gated blocks. Learnt sines of the inputs suit responses with fringes."""

    def __init__(self, size: int, recipe: Recipe) -> None:
        super().__init__()
        self.waves = nn.Linear(size, recipe.waves) if recipe.waves else None
        self.wave_entry = quiet_linear(2 * recipe.waves, recipe.width) if recipe.waves else None
        self.entry = nn.Linear(size, recipe.width)
        self.blocks = nn.Sequential(*(GatedBlock(recipe.width) for _ in range(recipe.depth)))

    def forward(self, features: Tensor) -> Tensor:
        hidden: Tensor = self.entry(features)
        if self.waves is not None and self.wave_entry is not None:
            angles = WAVE_GAIN * self.waves(features)
            hidden = hidden + self.wave_entry(torch.cat([angles.sin(), angles.cos()], dim=1))
        deep: Tensor = self.blocks(hidden)
        return deep


class Network(nn.Module):
    """`points` picks some of each block's outputs, which is all that training or searching a long axis needs."""

    precision = torch.float32

    def study(self, rows: Rows) -> None:
        """Take a starting point from the data."""

    def start(self, rows: Rows, earlier: Mapping[str, Tensor]) -> None:
        self.study(rows)
        self.inherit(earlier)

    def inherit(self, earlier: Mapping[str, Tensor]) -> None:
        """Take over the weights of a network that may be smaller. Old units ignore new ones, so it gives the same."""
        for name, tensor in self.state_dict().items():
            if (old := earlier.get(name)) is not None:
                corner = tuple(slice(min(sides)) for sides in zip(tensor.shape, old.shape, strict=True))
                tensor[corner[:1]] = 0
                tensor[corner] = old[corner]

    def trainer(self, rows: Rows, recipe: Recipe) -> Trainer:
        return SoapTrainer(self, rows, recipe)

    def forward(self, features: Tensor, points: Tensor | None = None) -> Tensor:
        raise NotImplementedError


class Mlp(Network):
    """Predicts the response as a sum of the data's principal components."""

    basis: Tensor

    def __init__(self, size: int, layout: Layout, recipe: Recipe) -> None:
        super().__init__()
        self.trunk: nn.Module = Trunk(size, recipe)
        rank = min(layout.outputs, COMPONENTS_A_UNIT * recipe.width)
        self.head = quiet_linear(recipe.width, rank)
        self.register_buffer("basis", torch.zeros(rank, layout.outputs))

    def start(self, rows: Rows, earlier: Mapping[str, Tensor]) -> None:
        self.inherit(earlier)
        components = torch.linalg.svd(rows.outputs, full_matrices=False).Vh[: len(self.basis)]
        components = functional.pad(components, (0, 0, 0, len(self.basis) - len(components)))
        gain = (self.basis.shape[1] / len(self.basis)) ** 0.5
        change = components @ self.basis.T / gain
        self.head.weight.data, self.head.bias.data = change @ self.head.weight.data, change @ self.head.bias.data
        self.basis = gain * components

    def forward(self, features: Tensor, points: Tensor | None = None) -> Tensor:
        coefficients: Tensor = self.head(self.trunk(features))
        return coefficients @ (self.basis if points is None else self.basis[:, points])


class SpectralNetwork(Network):
    """A trunk with a head of its own kind for spectra, and a linear one for outputs that have no axis."""

    def __init__(self, size: int, layout: Layout, recipe: Recipe) -> None:
        super().__init__()
        self.layout = layout
        self.trunk = Trunk(size, recipe)
        self.spectral = [index for index, block in enumerate(layout.blocks) if block.is_spectrum]
        others = [index for index in range(len(layout.blocks)) if index not in self.spectral]
        self.others = nn.ModuleDict({str(index): quiet_linear(recipe.width, layout.sizes[index]) for index in others})
        self._sampled_sizes = [block.sampled_size for block in layout.blocks]

    def spectra(self, features: Tensor, hidden: Tensor, points: list[Tensor]) -> dict[int, Tensor]:
        """By its index, each block that is a spectrum, at that block's `points`."""
        raise NotImplementedError

    def forward(self, features: Tensor, points: Tensor | None = None) -> Tensor:
        if points is None:
            own = [torch.arange(size, device=features.device) for size in self.layout.sizes]
        else:
            edges = list(accumulate(self.layout.sizes, initial=0))
            # A GPU replays a training step, so no size in it may be read from a tensor.
            sizes = (
                self._sampled_sizes if self.training else torch.bucketize(torch.tensor(edges), points).diff().tolist()
            )
            own = [part - start for part, start in zip(points.split(sizes), edges, strict=False)]
        hidden = self.trunk(features)
        blocks = {int(index): head(hidden)[:, own[int(index)]] for index, head in self.others.items()}
        blocks |= self.spectra(features, hidden, own)
        return torch.cat([blocks[index] for index in sorted(blocks)], dim=1)
