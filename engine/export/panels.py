"""One response beside its prediction and its target, with a panel for each channel."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from metatui.engine.spectra.colour import is_colour, xyz_to_hex
from metatui.engine.spectra.response import PHASE, SINGLE, Channel, Response
from metatui.engine.spectra.target import Target
from metatui.engine.spectra.units import axis_title
from metatui.engine.values import Array

TARGET, SURROGATE, SIMULATED, ACCENT = "#6b7280", "#d55e00", "#0072b2", "#009e73"  # told apart with any colour vision
Values = Sequence[float]


def draw_response(
    panels: np.ndarray, response: Response, simulated: Values | None, predicted: Values, target: Target | None = None
) -> None:
    if is_colour(response):
        wanted = target.lower if target and target.lower == target.upper else None
        _draw_colours(panels[0], {"target": wanted, "simulated": simulated, "surrogate": predicted})
        return
    for panel, channel, part in zip(panels, response.channels, response.slices, strict=False):
        _draw_curves(panel, channel, simulated and simulated[part], predicted[part])
        if target:
            _draw_target(panel, channel, np.array(target.lower[part]), np.array(target.upper[part]))


def _draw_colours(panel: Axes, colours: dict[str, Values | None]) -> None:
    shown = {name: xyz for name, xyz in colours.items() if xyz}
    labels = ["\n".join([name, *(f"{value:.4f}" for value in xyz)]) for name, xyz in shown.items()]
    panel.bar(labels, 1, width=1, color=[xyz_to_hex(xyz) for xyz in shown.values()])
    panel.set(yticks=[], xmargin=0, ymargin=0, xlabel="X, Y and Z")
    panel.spines[:].set_visible(True)


def _draw_curves(panel: Axes, channel: Channel, simulated: Values | None, predicted: Values) -> None:
    x, is_curve = channel.axis or channel.labels, len(channel.axis) > 1
    if simulated:
        panel.plot(x, simulated, "-" if is_curve else "o", color=SIMULATED, linewidth=1.5, label="simulated")
    panel.plot(x, predicted, "--" if is_curve else "x", color=SURROGATE, linewidth=1.1, label="surrogate")
    name = channel.title.capitalize() if channel.name == SINGLE else channel.name
    panel.set(
        xlabel=axis_title(channel.unit) if channel.axis else "", ylabel=name + " (rad)" * (channel.quantity == PHASE)
    )
    panel.margins(x=0 if is_curve else 0.25)
    if not channel.axis:
        panel.xaxis.set_major_locator(MaxNLocator(8, integer=True))


def _draw_target(panel: Axes, channel: Channel, lower: Array, upper: Array) -> None:
    """A line where a value is asked for, and a shaded mask over what a band rules out."""
    x, exact = np.array(channel.axis or range(channel.size)), lower == upper
    if exact.any():
        alone = _alone(exact, channel)
        (line,) = panel.plot(x, np.where(exact, lower, np.nan), "-" * bool(channel.axis) + "o" * bool(alone.any()))
        line.set(color=TARGET, alpha=0.35, zorder=1, linewidth=5, label="target")
        line.set(markevery=alone.tolist(), markersize=11, markeredgewidth=0)
    bounds = [np.where(np.isfinite(edge) & ~exact, edge, np.nan) for edge in (lower, upper)]
    for bound in bounds:
        panel.plot(x, bound, "-" if channel.axis else " ", color=TARGET, linewidth=1)
    limits = panel.get_ylim()
    for bound, end in zip(bounds, limits, strict=True):
        if (asked := ~np.isnan(bound)).any():
            alone = _alone(asked, channel)
            panel.fill_between(x, bound, end, where=~alone, color=TARGET, alpha=0.2, linewidth=0, label="ruled out")
            panel.vlines(x[alone], bound[alone], end, color=TARGET, alpha=0.2, linewidth=8)
    panel.set_ylim(limits)


def _alone(asked: NDArray[np.bool_], channel: Channel) -> NDArray[np.bool_]:
    """The points that no line would show."""
    return asked & ~np.r_[asked[1:], False] & ~np.r_[False, asked[:-1]] if channel.axis else asked
