"""A Gaussian process, for very few rows: a length scale for each feature, fitted by the marginal likelihood."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from metatui.engine.surrogate.networks import Network
from metatui.engine.surrogate.recipe import MOST_KERNEL_CENTRES, Layout, Recipe
from metatui.engine.surrogate.training import Rows

CENTRES_TO_TUNE_ON = 400
COMPONENTS_TO_TUNE_ON = 32
TUNING_STEPS = 60
FIRST_STRIDE, LONGEST_STRIDE = 0.2, 0.6
LEAST_NOISE = 1e-11


class Kernel(Network):
    """A smooth and a rough kernel, summed. It works in float64, as a close fit needs that."""

    centres: Tensor
    precision = torch.float64

    def __init__(self, size: int, layout: Layout, recipe: Recipe) -> None:  # noqa: ARG002
        super().__init__()
        # Each feature's length, then the rough kernel's share and rate, then the noise.
        first = [(size / 2) ** 0.5] * size + [0.1, 1.0, 1e-3]
        self.logarithms = nn.Parameter(torch.tensor(first, dtype=torch.float64).log())
        self.register_buffer("centres", torch.zeros(0, size, dtype=torch.float64))
        self.weights = nn.Parameter(torch.zeros(0, layout.outputs, dtype=torch.float64), requires_grad=False)

    def covariance(self, features: Tensor, centres: Tensor) -> Tensor:
        lengths, (rough_share, rough_rate, _) = self.logarithms.exp().split([features.shape[1], 3])
        distances = torch.cdist(features / lengths, centres / lengths, compute_mode="donot_use_mm_for_euclid_dist")
        smooth = (-distances.square() / 2).exp()
        distances = rough_rate * distances
        return torch.addcmul(smooth, rough_share * (1 + distances), (-distances).exp())

    def factor(self, features: Tensor) -> Tensor:
        """The Cholesky factor of the covariance between rows (images, rows, size), averaged over their images."""
        images, rows, _ = features.shape
        flat = features.flatten(0, 1)
        matrix = self.covariance(flat, flat).view(images, rows, images, rows).mean((0, 2))
        noise = (self.logarithms[-1].exp() + LEAST_NOISE) * matrix.diagonal().mean()
        factor: Tensor = torch.linalg.cholesky(matrix + noise * torch.eye(rows))
        return factor

    def forward(self, features: Tensor, points: Tensor | None = None) -> Tensor:
        near = self.covariance(features, self.centres).view(len(features), -1, len(self.weights)).mean(1)
        return near @ (self.weights if points is None else self.weights[:, points])

    def inherit(self, earlier: Mapping[str, Tensor]) -> None:
        """Scales that suited fewer rows are a trap, and tuning afresh is quick."""

    def _load_from_state_dict(self, state: dict[str, Tensor], prefix: str, *rest: Any) -> None:
        self.centres = torch.empty_like(state[f"{prefix}centres"])
        self.weights.data = torch.empty_like(state[f"{prefix}weights"])
        super()._load_from_state_dict(state, prefix, *rest)

    def trainer(self, rows: Rows, recipe: Recipe) -> "KernelTrainer":  # noqa: ARG002
        return KernelTrainer(self, rows)


class KernelTrainer:
    def __init__(self, kernel: Kernel, rows: Rows) -> None:
        self._kernel, self._rows = kernel, rows
        some = rows.some(max(2, CENTRES_TO_TUNE_ON // len(rows.features)))
        self._features = some.features
        directions, sizes, _ = torch.linalg.svd(some.outputs.double() * rows.weights.sqrt(), full_matrices=False)
        self._components = (directions * sizes)[:, :COMPONENTS_TO_TUNE_ON]
        self._signs = torch.zeros_like(kernel.logarithms)
        self._strides = torch.full_like(kernel.logarithms, FIRST_STRIDE)
        self._steps = 0
        self.loss = None

    def step(self, progress: float) -> bool:  # noqa: ARG002
        """One step of Rprop, which needs no rate. torch.optim would take a second to import."""
        factor = self._kernel.factor(self._features)
        misfit = torch.linalg.solve_triangular(factor, self._components, upper=False).square().sum()
        # The negative log likelihood, with the kernel's height at its best value.
        loss = (misfit + 1e-300).log() / 2 + factor.diagonal().log().mean()
        signs = torch.autograd.grad(loss, self._kernel.logarithms)[0].sign()
        self._strides = (self._strides * torch.where(signs * self._signs < 0, 0.5, 1.2)).clamp(max=LONGEST_STRIDE)
        self._signs = signs
        self._kernel.logarithms.data.sub_(signs * self._strides).clamp_(-25, 8)
        self._steps += 1
        return self._steps < TUNING_STEPS

    @torch.no_grad()
    def finish(self) -> None:
        rows = self._rows.some(MOST_KERNEL_CENTRES // len(self._rows.features))
        features = rows.features
        self._kernel.centres = features.flatten(0, 1)
        self._kernel.weights.data = torch.cholesky_solve(rows.outputs.double(), self._kernel.factor(features))
