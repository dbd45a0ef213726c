"""Saying plainly whether a target was reached and, if not, what stands in the way."""

from collections.abc import Mapping

import numpy as np

from metatui.engine.inverse.aim import JUST_NOTICEABLE, Aim
from metatui.engine.inverse.cube import Cube
from metatui.engine.records.design import Design
from metatui.engine.space.expressions import parse_comparisons
from metatui.engine.space.feasible import broken_constraints, snap
from metatui.engine.space.space import Space
from metatui.engine.values import Array
from metatui.engine.wording import counted, scientific

PRESSING = 2e-3  # of a parameter's range
MOST_NAMED = 6


def broken_rule(space: Space, parameters: Mapping[str, float | str]) -> str | None:
    """Why these parameters, once snapped to their grids, are no design."""
    if parameters.keys() != set(space.names):
        return f"it must give exactly {_listed(list(space.names))}"
    for parameter in space.parameters:
        value = parameters[parameter.name]
        if parameter.choices and value not in parameter.choices:
            return f"{parameter.name} must be one of {', '.join(parameter.choices)}"
        if not parameter.choices and (isinstance(value, str) or not parameter.min <= value <= parameter.max):
            return f"{parameter.label} must be a number from {parameter.min:g} to {parameter.max:g}"
    return next((f"it breaks {text}" for text in broken_constraints(space, snap(space, space.row(parameters)))), None)


def limits_pressed(cube: Cube, geometry: Array) -> tuple[str, ...]:
    point, pressed = cube.points(geometry), []
    for column in cube.movable:
        parameter = cube.space.parameters[column]
        if min(point[column], 1 - point[column]) <= PRESSING:
            end, value = ("minimum", parameter.min) if point[column] < 0.5 else ("maximum", parameter.max)
            pressed.append(f"{parameter.name} at its {end} of {value:g} {parameter.unit or ''}".strip())
    excess, normals = (part[0] for part in cube.constraints(point[None]))
    # On a grid, a constraint binds if one more step would break it.
    reach = (np.abs(normals) * np.maximum(0.999 * cube.steps, PRESSING))[:, cube.movable].max(axis=1, initial=0)
    texts = [text for text in cube.space.constraints for _ in parse_comparisons(text)]
    binding = (excess + reach > 0) & ~cube.equalities
    return (*pressed, *dict.fromkeys(text for text, binds in zip(texts, binding, strict=True) if binds))


def verdict(aim: Aim, best: Design | None, finer: Array | None, failed_calls: int) -> tuple[bool, str]:
    """Only a simulation can show that a target is reached. `finer` is the best design's response at finer settings."""
    failures = [f"{counted(failed_calls, 'simulation')} failed."] if failed_calls else []
    if best is None:
        return False, " ".join(["Not reached: no design is left to offer.", *failures])
    met = bool(aim.met(np.array(best.simulated or best.predicted)))
    holds = finer is None or bool(aim.met(finer))
    if best.simulated is None:
        opening = f"Unverified: by the surrogate alone the best design {'meets' if met else 'misses'} the target, with"
    elif met:
        opening = f"{'Reached' if holds else 'Not confirmed'}: the best design has"
    else:
        opening = "Not reached: the nearest design has"
    sentences = [f"{opening} {_measures(aim, best)}.", *_bands(best)]
    if finer is not None:
        doubt = ", which misses the target: raise the truncation" if met and not holds else ""
        sentences.append(f"At finer solver settings its MSE is {scientific(best.finer_mse)}{doubt}.")
    if not met and best.at_limits:
        sentences.append(f"It presses on {_listed(list(best.at_limits))}, so more room there may help.")
    if best.tolerance and best.tolerance.yield_fraction is not None:
        expected, share = scientific(best.tolerance.expected_mse), best.tolerance.yield_fraction
        sentences.append(f"With fabrication error, expect an MSE of {expected} and a yield of {share:.0%}.")
    return met and holds and best.simulated is not None, " ".join(sentences + failures)


def _measures(aim: Aim, design: Design) -> str:
    error = f"a predicted MSE of {scientific(design.surrogate_mse)}"
    if design.simulated_mse is not None:
        error = f"a simulated MSE of {scientific(design.simulated_mse)}"
    if design.delta_e is not None:
        if aim.target_mse is None:
            return f"{error} and ΔE = {design.delta_e:.2f} (a match is {JUST_NOTICEABLE:g} or less)"
        return f"ΔE = {design.delta_e:.2f} and {error} (inverse.target_mse is {scientific(aim.target_mse)})"
    if aim.target_mse is not None:
        return f"{error} (inverse.target_mse is {scientific(aim.target_mse)})"
    return error if design.bands else f"{error} (a match is {scientific(aim.enough)} or less)"


def _bands(design: Design) -> list[str]:
    missed = [f"{band.label} (worst {band.worst:.4g})" for band in design.bands if not band.met]
    if missed:
        return [f"It misses {len(missed)} of {counted(len(design.bands), 'band')}: {_listed(missed)}."]
    return ["Every band is met."] if design.bands else []


def _listed(items: list[str]) -> str:
    more = [f"{len(items) - MOST_NAMED} more"] if len(items) > MOST_NAMED else []
    *others, last = items[:MOST_NAMED] + more
    return f"{', '.join(others)} and {last}" if others else last
