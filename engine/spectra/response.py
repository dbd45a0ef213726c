"""What a simulator returns: one or more channels, laid end to end in a row of numbers."""

from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import NDArray

from metatui.engine.values import Array, Value

PHASE = "phase"
PHASE_WEIGHT = 1 / (2 * np.pi) ** 2  # a whole turn then counts as much as the whole range of a power
SINGLE = "response"  # the name of a lone channel


class Channel(Value):
    """A spectrum on an axis, or a few named numbers such as X, Y and Z."""

    name: str = SINGLE
    quantity: str | None = None  # powers are fractions, and a phase is in radians
    axis: tuple[float, ...] = ()
    unit: str | None = None  # of the axis
    labels: tuple[str, ...] = ()  # in place of an axis
    weight: float = 1.0

    @property
    def size(self) -> int:
        return len(self.axis) or len(self.labels)

    @property
    def blocks(self) -> int:
        """How many runs of a model's outputs it takes: a phase is learnt as its cosines and its sines."""
        return 2 if self.quantity == PHASE else 1

    @property
    def title(self) -> str:
        return (self.quantity or SINGLE) if self.name == SINGLE else self.name


def wrapped(phases: Array) -> Array:
    """The same angles, from -π up to π."""
    return np.asarray((phases + np.pi) % (2 * np.pi) - np.pi)


class Response(Value):
    """The layout of a response row. Arrays of responses have shape (..., size)."""

    channels: tuple[Channel, ...]

    @property
    def size(self) -> int:
        return sum(channel.size for channel in self.channels)

    @property
    def slices(self) -> tuple[slice, ...]:
        edges = accumulate((channel.size for channel in self.channels), initial=0)
        return tuple(slice(start, stop) for start, stop in pairwise(edges))

    @property
    def weights(self) -> Array:
        """Each point's share of the MSE. They sum to one."""
        weights = np.concatenate([np.full(channel.size, channel.weight) for channel in self.channels])
        return np.asarray(weights / weights.sum())

    @property
    def periodic(self) -> NDArray[np.bool_]:
        """Which points are phases."""
        return np.concatenate([np.full(channel.size, channel.quantity == PHASE) for channel in self.channels])

    def split(self, points: NDArray[np.intp]) -> list[NDArray[np.intp]]:
        """Rising places in a row, as places in each channel."""
        return [points[(part.start <= points) & (points < part.stop)] - part.start for part in self.slices]

    def at(self, points: NDArray[np.intp]) -> "Response":
        """The layout of `values[..., points]`."""
        channels = (
            channel.but(axis=tuple(channel.axis[place] for place in own))
            if channel.axis
            else channel.but(labels=tuple(channel.labels[place] for place in own))
            for channel, own in zip(self.channels, self.split(points), strict=True)
        )
        return Response(channels=tuple(channels))

    def difference(self, values: Array, reference: Array) -> Array:
        """`values - reference`, with phases compared the short way round."""
        difference = values - reference
        for channel, part in zip(self.channels, self.slices, strict=True):
            if channel.quantity == PHASE:
                difference[..., part] = wrapped(difference[..., part])
        return difference

    def shortfall(self, values: Array, lower: Array | float, upper: Array | float) -> Array:
        """How far each value lies outside its interval, with its sign."""
        values = self.turned_towards(values, lower, upper)
        return self.difference(values, np.clip(values, lower, upper))

    def turned_towards(self, values: Array, lower: Array | float, upper: Array | float) -> Array:
        """With each phase on the turn that is nearest its interval, which may straddle ±π."""
        if not (periodic := self.periodic).any():
            return values
        closed = periodic & np.isfinite(lower) & np.isfinite(upper)
        middle = (np.where(closed, lower, 0) + np.where(closed, upper, 0)) / 2
        return np.where(closed, middle + wrapped(values - middle), values)

    def mse(self, values: Array, reference: Array) -> Array:
        """The weighted mean squared error of each row, in the response's own units."""
        return np.square(self.difference(values, reference)) @ self.weights

    def channel_mse(self, values: Array, reference: Array) -> dict[str, float]:
        squares = np.square(self.difference(values, reference))
        return {c.name: float(squares[..., part].mean()) for c, part in zip(self.channels, self.slices, strict=True)}
