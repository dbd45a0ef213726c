"""When a response counts as meeting its target."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from metatui.engine.inverse.goals import Goals
from metatui.engine.records.design import BandVerdict
from metatui.engine.spectra import colour
from metatui.engine.spectra.response import Response
from metatui.engine.spectra.target import Band, Target
from metatui.engine.values import Array

SHARE_OF_VARIANCE = 0.01
JUST_NOTICEABLE = 2.0  # in ΔE


@dataclass(frozen=True)
class Aim:
    target: Target
    response: Response
    variation: Array  # each point's standard deviation across designs
    target_mse: float | None = None  # the person's own criterion, which replaces the others

    @cached_property
    def goal(self) -> Goals:
        return Goals.of(self.response, [self.target])

    @cached_property
    def variance(self) -> float:
        return float(np.square(self.variation) @ self.goal.weights[0])

    @property
    def enough(self) -> float:
        """The error that counts as a match."""
        return self.target_mse or SHARE_OF_VARIANCE * self.variance

    @cached_property
    def is_colour(self) -> bool:
        return colour.is_colour(self.response) and bool((self.goal.exact & (self.goal.weights > 0)).all())

    def errors(self, values: Array) -> Array:
        return self.goal.errors(values, 0)

    def met(self, values: Array) -> NDArray[np.bool_]:
        """For each row of `values`."""
        if self.target_mse is None and self.is_colour:
            return self.delta_e(values) <= JUST_NOTICEABLE
        if self.target_mse is None and self.target.bands:
            return np.asarray(np.all([self._band_met(band, values) for band in self.target.bands], axis=0))
        return self.errors(values) <= self.enough

    def delta_e(self, values: Array) -> Array:
        return np.asarray(colour.delta_e(values, self.goal.table[0, 0]))

    def band_verdicts(self, values: Array) -> tuple[BandVerdict, ...]:
        verdicts = []
        for band in self.target.bands:
            points = list(band.points)
            excess = self._excess(band, values)
            met = bool(self._band_met(band, values))
            verdicts.append(BandVerdict(label=band.label, met=met, worst=values[points][np.argmax(excess)]))
        return tuple(verdicts)

    def _band_met(self, band: Band, values: Array) -> NDArray[np.bool_]:
        """A range must hold at every point. No design equals a value exactly, so there the mean square decides."""
        excess, points = self._excess(band, values), list(band.points)
        if band.lower < band.upper:
            return np.asarray((excess <= 0).all(axis=-1))
        enough = self.target_mse or SHARE_OF_VARIANCE * np.square(self.variation[points]).mean()
        return np.asarray(np.square(excess).mean(axis=-1) <= enough)

    def _excess(self, band: Band, values: Array) -> Array:
        """How far outside the band each of its points lies; negative inside."""
        values = self.response.turned_towards(values, band.lower, band.upper)
        outside = np.abs(self.response.difference(values, np.clip(values, band.lower, band.upper)))
        inside = np.minimum(values - band.lower, band.upper - values)
        return np.where(outside > 0, outside, -inside)[..., list(band.points)]
