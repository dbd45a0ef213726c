"""Drawings of responses: a target with what a design gives, colours, test fits, and errors across targets."""

from collections.abc import Mapping, Sequence

import numpy as np
from rich.text import Text

from metatui.engine.records.rounds import Fit
from metatui.engine.spectra.colour import delta_e, is_colour, xyz_to_hex
from metatui.engine.spectra.response import Channel, Response
from metatui.engine.spectra.target import Target
from metatui.engine.values import Array
from metatui.engine.wording import counted, scientific
from metatui.tui.cells import fitted, spread
from metatui.tui.plots import Chart, Series, chart_text
from metatui.tui.text import one_line

Rows = Mapping[str, Sequence[float]]  # whole responses, by a key of _STYLES
_STYLES = {"target": "yellow", "before": "dim", "surrogate": "magenta", "simulated": "cyan"}
_MARKS = {"target": ("•", 7), "surrogate": ("×", 11)}  # with the columns between them
_EIGHTHS = " ▁▂▃▄▅▆▇█"
MOST_LISTED = 12  # named numbers; more are plotted by position


def response_text(response: Response, turn: int, target: Target | None, rows: Rows, width: int, height: int) -> Text:
    """One channel of some responses, against the target. Each `turn` shows the next channel."""
    index = turn % len(response.channels)
    channel, part = response.channels[index], response.slices[index]
    values = {name: np.asarray(row, dtype=float)[part] for name, row in rows.items()}
    lower, upper = _wishes(target, response)[:, part]
    if channel.axis or channel.size > MOST_LISTED:
        return chart_text(_spectrum_chart(channel, lower, upper, values), width, height)
    listing = _listing(channel, lower, upper, values)
    if not is_colour(Response(channels=(channel,))):
        return listing
    wanted = {"target": lower} if np.array_equal(lower, upper) else {}
    roomy = height >= 12
    swatches = _swatches(wanted | values, width, min(height - (8 if roomy else 3), 10))
    return Text("\n\n").join([swatches, listing]) if roomy else swatches


def fits_text(response: Response, turn: int, fits: Sequence[Fit], width: int, height: int) -> Text:
    """The best, median and worst test rows, or one of them at each `turn` where there is no room."""
    ordered = sorted(fits, key=lambda fit: fit.mse)
    shown = {"best": ordered[0], "median": ordered[len(ordered) // 2], "worst": ordered[-1]}
    if height < 27:
        name = ("median", "worst", "best")[turn // len(response.channels) % 3]
        shown = {name: shown[name]}
    parts = []
    for name, fit in shown.items():
        rows = {"surrogate": fit.predicted, "simulated": fit.simulated}
        parts.append(Text.assemble((f"{name} test row", "bold"), f" · MSE {scientific(fit.mse)}"))
        parts.append(response_text(response, turn, None, rows, width, height // len(shown) - 1))
    return Text("\n").join(parts)


def histogram_text(errors: Sequence[float], kind: str, width: int, height: int) -> Text:
    """How many targets were met how well, on a log axis."""
    logs = np.log10(np.clip(np.nan_to_num(errors, nan=1e30), 1e-30, 1e30))
    bar = 4 if width < 60 else 6
    counts, edges = np.histogram(logs, bins=max(1, min((width - 5) // bar, 5 + len(errors) // 4)))
    rows = max(height - 3, 1)
    eighths = np.ceil(counts / counts.max() * rows * 8).astype(int)
    lines = [fitted(Text(f"{kind} MSE of {counted(len(errors), 'target')}", "dim"), width)]
    for row in reversed(range(rows)):
        bars = "".join(_EIGHTHS[filled] * (bar - 1) + " " for filled in np.clip(eighths - 8 * row, 0, 8))
        axis = f"{counts.max():4}┤" if row == rows - 1 else "    │"
        lines.append(Text.assemble((axis, "dim"), (bars, "cyan")))
    low, high = (Text(scientific(10**edge, 2), "dim") for edge in (edges[0], edges[-1]))
    lines += [Text("    └" + "─" * bar * len(counts), "dim"), Text("    ") + spread(low, high, bar * len(counts) + 1)]
    return Text("\n").join(lines)


def _wishes(target: Target | None, response: Response) -> Array:
    """The target's lower and upper bounds (2, size), with NaN where it asks for nothing."""
    if target is None:
        return np.full((2, response.size), np.nan)
    bounds = np.array([target.lower, target.upper])
    return np.where((np.array(target.weights) > 0) & np.isfinite(bounds), bounds, np.nan)


def _spectrum_chart(channel: Channel, lower: Array, upper: Array, values: Mapping[str, Array]) -> Chart:
    x = np.array(channel.axis or range(channel.size), dtype=float)
    exact = lower == upper
    wanted, floor, ceiling = np.where(exact, lower, np.nan), *np.where(exact, np.nan, [lower, upper])
    curves = ({"target": wanted} if exact.any() else {}) | dict(values)
    # Curves that agree cover each other, so the lower ones are also marked on top.
    covered = [name for name in list(curves)[:-1] if name in _MARKS]
    series = [
        Series(x, y, name * (name not in covered), _STYLES[name], joined=name != "before") for name, y in curves.items()
    ]
    series += [
        Series(x, curves[name], name, _STYLES[name], _MARKS[name][0], False, _MARKS[name][1]) for name in covered
    ]
    series += [Series(x, floor, "above", "yellow", "▲", False, 1), Series(x, ceiling, "below", "yellow", "▼", False, 1)]
    drawn = tuple(each for each in series if np.isfinite(each.y).any())
    return Chart(drawn, caption=channel.title, x_label=channel.unit or "", x_range=(x.min(), x.max()))


def _listing(channel: Channel, lower: Array, upper: Array, values: Mapping[str, Array]) -> Text:
    columns = {name: [f"{value:.4g}" for value in row] for name, row in values.items()}
    if np.isfinite([lower, upper]).any():
        columns = {"target": [_wish(low, high) for low, high in zip(lower, upper, strict=True)]} | columns
    labels = [Text(one_line(label), "bold") for label in ("", *channel.labels)]
    lines = [fitted(label, min(max(each.cell_len for each in labels), 12)) for label in labels]
    for name, cells in columns.items():
        for line, cell in zip(lines, (name, *cells), strict=True):
            line.append(cell.rjust(11), f"not bold {_STYLES[name]}")
    return Text("\n").join(lines)


def _wish(lower: float, upper: float) -> str:
    if lower == upper:
        return f"{lower:.4g}"
    bounds = [f"{sign}{bound:.3g}" for sign, bound in (("≥", lower), ("≤", upper)) if np.isfinite(bound)]
    return " ".join(bounds) or "any"


def _swatches(colours: Mapping[str, Array], width: int, height: int) -> Text:
    """Blocks of colour side by side, each with its name, its hex code and its ΔE from the first."""
    reference = colours.get("target", colours.get("simulated"))
    wide = min(width // max(len(colours), 1), 22)
    lines = [Text() for _ in range(max(height, 1) + 3)]
    for name, xyz in colours.items():
        code = xyz_to_hex(xyz)
        difference = "" if reference is None or xyz is reference else f"ΔE {delta_e(xyz, reference):.2f}"
        block = [Text("█" * (wide - 1), code)] * max(height, 1)
        for line, cell in zip(
            lines, [Text(name, _STYLES[name]), *block, Text(code), Text(difference, "bold")], strict=True
        ):
            line.append_text(fitted(cell, wide))
    return Text("\n").join(lines)
