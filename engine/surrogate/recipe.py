"""The two values that are written into a recipe's script: the shape of the problem, and the model's settings."""

import math
from dataclasses import dataclass
from typing import Literal

Kind = Literal["resonant", "mlp", "fourier", "kernel", "convolution", "transformer"]
FEWEST_SPECTRUM_POINTS = 16
POINTS_PER_STEP = 256
MOST_IMAGES = 16
MOST_THREADS = 4  # that train an ensemble: they share Python's lock, so more would mostly wait
MOST_KERNEL_CENTRES = 2000


@dataclass(frozen=True)
class Block:
    """A run of outputs: a channel, or the cosines or the sines of a phase."""

    size: int
    axis: tuple[float, ...] = ()

    @property
    def is_spectrum(self) -> bool:
        return len(set(self.axis)) >= FEWEST_SPECTRUM_POINTS

    @property
    def sampled_size(self) -> int:
        """How many of its points one training step sees."""
        return math.ceil(self.size / math.ceil(self.size / POINTS_PER_STEP))


@dataclass(frozen=True)
class Layout:
    lower: tuple[float, ...]
    upper: tuple[float, ...]
    choices: tuple[int, ...]  # how many each parameter has; 0 for a number
    blocks: tuple[Block, ...]
    symmetries: tuple[tuple[tuple[float, ...], ...], ...] = ()  # each image of x is matrix @ (x, 1)

    @property
    def sizes(self) -> list[int]:
        return [block.size for block in self.blocks]

    @property
    def outputs(self) -> int:
        return sum(self.sizes)

    @property
    def images(self) -> int:
        """How many symmetric images of a geometry a model averages over."""
        return min(MOST_IMAGES, max(1, len(self.symmetries)))


@dataclass(frozen=True)
class Recipe:
    kind: Kind = "mlp"
    width: int = 64
    depth: int = 3
    poles: int = 128  # on each axis of a resonant head
    waves: int = 0  # learnt sines of the inputs
    members: int = 1  # of an ensemble
    rate: float = 1e-2
    decay: float = 100  # of the weights, shared among the rows: more data need less
    batch: int = 128
    cautious: bool = False  # plain torch on the CPU, with nothing compiled
