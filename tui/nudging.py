"""Moving one parameter of a design by a small step."""

import math
from collections.abc import Mapping

from metatui.engine.space.feasible import snap
from metatui.engine.space.space import Parameter, Space

Parameters = Mapping[str, float | str]


def nudged(space: Space, parameters: Parameters, index: int, direction: int) -> dict[str, float | str]:
    """One step on, within the limits and on the grid. A choice goes round its list."""
    geometry, parameter = space.row(parameters), space.parameters[index]
    if parameter.choices:
        geometry[index] = (geometry[index] + direction) % len(parameter.choices)
    elif not parameter.fixed:
        geometry[index] += direction * _step(parameter)
    return space.named(snap(space, geometry))


def _step(parameter: Parameter) -> float:
    """A round number near a hundredth of the range, in whole steps of the grid."""
    hundredth = (parameter.max - parameter.min) / 100
    if parameter.step:
        return parameter.step * max(1, round(hundredth / parameter.step))
    power = 10.0 ** math.floor(math.log10(hundredth))
    return next(multiple * power for multiple in (1, 2, 5, 10) if multiple * power >= 0.999 * hundredth)
