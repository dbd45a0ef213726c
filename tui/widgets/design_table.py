"""A design in numbers: its errors, its parameters within their limits, and what else is known of it."""

from rich.text import Text
from textual import events

from metatui.engine.records.design import Design
from metatui.engine.space.feasible import broken_constraints
from metatui.engine.space.space import Parameter, Space
from metatui.engine.wording import scientific
from metatui.tui.cells import fitted
from metatui.tui.text import one_line
from metatui.tui.widgets.lines import Lines, wrap


class DesignTable(Lines):
    def __init__(self) -> None:
        super().__init__()
        self.cursor = 0  # the parameter that a nudge moves
        self.stacked = False  # under the figure, where rows are scarce
        self._abreast = 1  # parameters to a line
        self._shown: tuple[Space, Design, str] | None = None

    def update(self, space: Space, design: Design, verdict: str) -> None:
        self._shown = (space, design, verdict)
        self.cursor %= len(space.parameters)
        names = min(max(Text(one_line(name)).cell_len for name in space.names), max(self.columns // 3, 4))
        self._abreast = self.columns // (names + 16) if self.stacked and len(space.names) > 4 else 1
        self._abreast = max(self._abreast, 1)
        cells = [self._cell(index, parameter, design, names) for index, parameter in enumerate(space.parameters)]
        lines = [Text().join(cells[first : first + self._abreast]) for first in range(0, len(cells), self._abreast)]
        lines += [Text()] * (not self.stacked)
        for note in _notes(space, design, verdict):
            lines += wrap(note, self.columns, self.app.console)
        self.show(lines)

    def point_at(self, cursor: int) -> None:
        self.cursor = cursor
        self.on_lines_rewidened()
        self.keep_in_view(self.cursor // self._abreast)

    def on_click(self, event: events.Click) -> None:
        index = (self.scroll_offset.y + event.y) * self._abreast + event.x * self._abreast // self.size.width
        if self._shown and index < len(self._shown[0].parameters):
            self.point_at(index)

    def on_lines_rewidened(self) -> None:
        if self._shown:
            self.update(*self._shown)

    def _cell(self, index: int, parameter: Parameter, design: Design, names: int) -> Text:
        value, here = design.parameters[parameter.name], index == self.cursor
        shown = value if isinstance(value, str) else f"{value:.6g} {parameter.unit or ''}"
        name = fitted(Text(one_line(parameter.name)), names)
        line = Text.assemble(("❯ " if here else "  ", "cyan"), name, f" {one_line(shown):<12}")
        room = min(self.columns // self._abreast - line.cell_len - 1, 21)
        if room >= 5 and not isinstance(value, str) and not parameter.fixed:
            share = min(max((value - parameter.min) / (parameter.max - parameter.min), 0), 1)
            mark = round(share * (room - 1))
            line += Text.assemble((" " + "─" * mark, "dim"), ("●", "cyan"), ("─" * (room - 1 - mark), "dim"))
        line.style = "bold" if here else ""
        return fitted(line, self.columns // self._abreast)


def _notes(space: Space, design: Design, verdict: str) -> list[Text]:
    broken = broken_constraints(space, space.row(design.parameters))
    notes = [Text(f"✗ Breaks {one_line(rule)}", "red") for rule in broken]
    for band in design.bands:
        mark = ("✓ ", "green") if band.met else ("✗ ", "red")
        notes.append(Text.assemble(mark, one_line(band.label), (f" (worst {band.worst:.3g})", "dim")))
    if design.finer_mse is not None:
        notes.append(Text(f"At finer solver settings: {scientific(design.finer_mse)}"))
    if tolerance := design.tolerance:
        good = "" if tolerance.yield_fraction is None else f", yield {tolerance.yield_fraction:.0%}"
        notes.append(Text(f"With fabrication error: {scientific(tolerance.expected_mse)}{good}"))
    if design.at_limits:
        notes.append(Text(f"At a limit: {one_line(', '.join(design.at_limits))}", "yellow"))
    if design.file:
        notes.append(Text(f"Project: {one_line(design.file)}", "dim"))
    notes += [Text(one_line(verdict), "dim")] * bool(verdict)
    return notes
