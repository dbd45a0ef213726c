"""Keeping geometries within their limits, on their grids and inside their constraints."""

import numpy as np
from numpy.typing import NDArray

from metatui.engine.space.expressions import Comparison, parse_comparisons
from metatui.engine.space.space import Space
from metatui.engine.values import Array

ROUNDING = 1e-9  # relative: what floating point may add to a value that lies exactly on a grid or a constraint
PROJECTION_STEPS = 50
GRID_ATTEMPTS = 96


def comparisons(space: Space) -> list[Comparison]:
    return [comparison for text in space.constraints for comparison in parse_comparisons(text)]


def steps(space: Space) -> Array:
    """Each parameter's grid step, or zero where it is continuous."""
    return np.array([1.0 if p.choices else p.step or 0.0 for p in space.parameters])


def levels(space: Space) -> Array:
    """How many values each parameter can take: infinity where it is continuous."""
    span, step = space.upper - space.lower, steps(space)
    on_grid = np.floor(span / np.where(step > 0, step, 1) + ROUNDING) + 1
    return np.where((step > 0) | (span == 0), on_grid, np.inf)


def snap(space: Space, geometries: Array) -> Array:
    lower, upper, step = space.lower, space.upper, steps(space)
    snapped = np.clip(geometries, lower, upper)
    for column, count in enumerate(levels(space)):
        if step[column]:
            index = np.minimum(np.round((snapped[..., column] - lower[column]) / step[column]), count - 1)
            # Rounding gives 0.3 where the sum gives 0.30000000000000004.
            digits = 12 - int(np.ceil(np.log10(max(abs(lower[column]), abs(upper[column]), step[column]))))
            snapped[..., column] = np.round(lower[column] + index * step[column], digits) + 0.0
    return np.clip(snapped, lower, upper)


def excess(space: Space, geometries: Array) -> Array:
    """By how much each geometry (..., parameters) passes each comparison (..., comparisons). Zero or less holds."""
    signed = _signed_excess(space, geometries)
    return np.where([comparison.equality for comparison in comparisons(space)], np.abs(signed), signed)


def is_feasible(space: Space, geometries: Array) -> NDArray[np.bool_]:
    slack = ROUNDING * steps(space)
    feasible: NDArray[np.bool_] = np.all(np.abs(snap(space, geometries) - geometries) <= slack, axis=-1)
    if space.constraints:
        feasible &= np.all(excess(space, geometries) <= _allowed_excess(space), axis=-1)
    return feasible


def broken_constraints(space: Space, geometry: Array) -> list[str]:
    return [text for text in space.constraints if not is_feasible(space.but(constraints=(text,)), geometry)]


def repair(space: Space, geometries: Array) -> Array:
    """A nearby feasible geometry for each row, or a row of NaN where none is found."""
    repaired = snap(space, geometries)
    if not space.constraints:
        return repaired
    broken = np.flatnonzero(~is_feasible(space, repaired))
    repaired[broken] = np.nan
    step, span = steps(space), space.upper - space.lower
    projected = _project(space, np.clip(geometries[broken], space.lower, space.upper), span)
    # Snapping can break a constraint again, so try other roundings, the nearest first.
    jitter = np.random.default_rng(0).uniform(-1, 1, (GRID_ATTEMPTS, len(step))) * step * _constrained(space)
    for attempt, offset in enumerate(jitter if jitter.any() else jitter[:1]):
        if not len(broken):
            break
        reach = 0 if attempt == 0 else 0.5 + attempt / 32
        trial = _project(space, snap(space, projected + reach * offset), np.where(step > 0, 0, span))
        found = is_feasible(space, trial)
        repaired[broken[found]] = trial[found]
        broken, projected = broken[~found], projected[~found]
    return repaired


def _signed_excess(space: Space, geometries: Array) -> Array:
    rules, columns = comparisons(space), space.columns(geometries)
    values = np.empty((*geometries.shape[:-1], len(rules)))
    for index, rule in enumerate(rules):
        values[..., index] = np.real(rule.excess.evaluate(columns))
    return np.where(np.isnan(values), np.inf, values)


def _constrained(space: Space) -> NDArray[np.bool_]:
    used = {name for rule in comparisons(space) for name in rule.excess.names}
    return np.array([name in used for name in space.names])


def _scales(space: Space) -> Array:
    """The typical size of each comparison's two sides' difference."""
    spread = np.random.default_rng(0).uniform(space.lower, space.upper, (16, len(space.parameters)))
    sizes = np.abs(_signed_excess(space, spread))
    typical = np.median(np.where(np.isfinite(sizes), sizes, 0), axis=0)
    return np.where(typical > 0, typical, np.abs(space.upper).max())


def _allowed_excess(space: Space) -> Array:
    """Exactly zero where a continuous parameter can make room, and otherwise what rounding needs."""
    movable = {name for name, count in zip(space.names, levels(space), strict=True) if np.isinf(count)}
    signs = [
        -1 if rule.strict else 1 if rule.equality or not rule.excess.names & movable else 0
        for rule in comparisons(space)
    ]
    return np.asarray(np.array(signs) * ROUNDING * 1e-2 * _scales(space))


def _project(space: Space, geometries: Array, span: Array) -> Array:
    """Gauss-Newton steps onto the constraints, moving each parameter in proportion to its `span`."""
    span = span * _constrained(space)
    if not span.any():
        return geometries
    equality = np.array([rule.equality for rule in comparisons(space)])
    lower, upper, scales, nudge = space.lower, space.upper, _scales(space), 1e-6
    projected, rows = geometries.copy(), np.arange(len(geometries))
    for _ in range(PROJECTION_STEPS):
        value = _signed_excess(space, projected[rows]) / scales
        unsettled = np.where(equality, np.abs(value) > 1e-13, value > -ROUNDING / 10)
        keep = unsettled.any(axis=1) & np.isfinite(value).all(axis=1)
        rows, value, unsettled = rows[keep], value[keep], unsettled[keep]
        if not len(rows):
            break
        here = projected[rows]
        nudged = _signed_excess(space, here[:, None] + nudge * np.diag(span)) / scales
        slope = np.nan_to_num((nudged - value[:, None]) / nudge, posinf=0) * unsettled[:, None]
        wanted = -np.where(equality, value, value + ROUNDING) * unsettled
        move = _least_move(slope, wanted)
        blocked = ((here <= lower) & (move < 0)) | ((here >= upper) & (move > 0))
        projected[rows] = np.clip(here + span * _least_move(slope * ~blocked[..., None], wanted), lower, upper)
    return projected


def _least_move(slope: Array, wanted: Array) -> Array:
    move: Array = np.einsum("ncp,nc->np", np.linalg.pinv(slope, rcond=1e-8), wanted)
    return move
