"""The recipes: which suit a problem, how large each should be, and the changes worth trying on one."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from metatui.engine.surrogate.recipe import MOST_KERNEL_CENTRES, MOST_THREADS, Kind, Layout, Recipe

MOST_MEMBERS = 8
MOST_TOKENS = 64
WAVES = 16


@dataclass(frozen=True)
class Family:
    title: str  # for the tree
    idea: str
    module: str  # of the surrogate package
    network: str  # its class there


# In the order in which they are tried.
KINDS: dict[Kind, Family] = {
    "resonant": Family(
        "Resonant head",
        "A gated MLP places resonances on an axis that slides as the data show it to.",
        "resonant",
        "Resonant",
    ),
    "kernel": Family(
        "Gaussian process", "A kernel model with a length scale for each parameter, for few rows.", "kernel", "Kernel"
    ),
    "fourier": Family(
        "Fourier MLP",
        "A gated residual MLP that also reads learnt sines of the parameters, for fringes.",
        "networks",
        "Mlp",
    ),
    "mlp": Family(
        "Residual MLP", "A gated residual MLP predicts the response's principal components.", "networks", "Mlp"
    ),
    "convolution": Family(
        "MLP + convolutions",
        "A gated MLP draws a coarse spectrum, and 1-D convolutions sharpen it.",
        "convolution",
        "Convolutional",
    ),
    "transformer": Family(
        "Transformer",
        "A four-layer transformer encoder over the parameters feeds a residual MLP.",
        "transformer",
        "Transformer",
    ),
}


@dataclass(frozen=True)
class Change:
    title: str
    plan: str
    setting: str
    value: float

    def on(self, recipe: Recipe) -> Recipe:
        return replace(recipe, **{self.setting: self.value})  # type: ignore[arg-type]


def suitable(layout: Layout, rows: int) -> list[Kind]:
    spectral = any(block.is_spectrum for block in layout.blocks)
    applies = {
        "resonant": spectral,
        "convolution": spectral,
        "kernel": rows * layout.images <= MOST_KERNEL_CENTRES,
        "transformer": _inputs(layout) <= MOST_TOKENS,
    }
    return [kind for kind in KINDS if applies.get(kind, True)]


def drafted(kind: Kind) -> Recipe:
    return Recipe(kind=kind, waves=WAVES if kind == "fourier" else 0)


def grown(recipe: Recipe, layout: Layout, rows: int, seconds: float, cores: int, enough: float = math.inf) -> Recipe:
    """The recipe at the size that these rows can fill and these seconds can train. Its networks never shrink.

    Time beyond the seconds that are `enough` for one network goes to more members.
    """
    if recipe.kind == "kernel":
        return recipe
    threads = min(cores, MOST_THREADS)
    turns = int(min(max(seconds // enough, 1), MOST_MEMBERS // threads))
    seconds /= turns
    examples = rows * layout.images
    level = min(sum(seconds >= limit for limit in (45, 200)), sum(examples >= limit for limit in (3000, 12_000)))
    width = max((64, 96, 128)[level], 32 * min(4, _inputs(layout) // 12))
    return replace(
        recipe,
        width=max(recipe.width, width),
        depth=max(recipe.depth, (3, 3, 4)[level]),
        poles=max(recipe.poles, (128, 192, 256)[level]),
        members=threads * turns,
    )


def changes(recipe: Recipe) -> Iterator[Change]:
    if recipe.kind == "kernel":
        return
    yield Change("more decay", "Shrink the weights harder, in case it overfits.", "decay", recipe.decay * 4)
    yield Change("less decay", "Shrink the weights less, for a closer fit.", "decay", recipe.decay / 4)
    if not recipe.waves:
        yield Change("sines", "Add learnt sines of the parameters, for fringes.", "waves", WAVES)
    if recipe.depth < 8:
        yield Change("deeper", "Add two residual blocks.", "depth", recipe.depth + 2)
    if recipe.width < 256:
        yield Change("wider", "Widen the trunk by half.", "width", recipe.width * 3 // 2)


def made_safe(recipe: Recipe) -> Recipe:
    return replace(recipe, rate=recipe.rate / 4, cautious=True)


def _inputs(layout: Layout) -> int:
    triples = zip(layout.lower, layout.upper, layout.choices, strict=True)
    return sum(choices or upper > lower for lower, upper, choices in triples)
