"""The inverse results: each target, the designs for it, and a design that the person nudges."""

from functools import partial

import numpy as np
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Container

from metatui.engine import commands
from metatui.engine.errors import RunError
from metatui.engine.records.design import Design, TargetResult
from metatui.engine.space.feasible import broken_constraints
from metatui.engine.space.space import Space
from metatui.engine.state import RunState
from metatui.engine.wording import counted
from metatui.tui.cells import spread
from metatui.tui.keymap import Keymap, bindings
from metatui.tui.nudging import Parameters, nudged
from metatui.tui.runs import Run
from metatui.tui.sketches import system_sketch_text
from metatui.tui.spectra import histogram_text, response_text
from metatui.tui.standings import Standings, errors_line
from metatui.tui.text import one_line, plain
from metatui.tui.widgets.design_table import DesignTable
from metatui.tui.widgets.figure import Figure
from metatui.tui.widgets.pane import Label, Pane, tab_strip

COLUMNS_FOR_SIDE_TABLE = 74
MOST_TABS = 7


class DesignsPane(Pane, can_focus=True):
    TITLE = "Designs"
    BINDINGS = bindings("designs")

    def __init__(self, run: Run, keymap: Keymap) -> None:
        super().__init__("designs", run, keymap)
        self.figure, self.table = Figure(), DesignTable()
        self._header, self._errors = Label(id="header"), Label(id="errors")
        self._body = Container(self.figure, self.table, id="results")
        self._target = self._design = self._channel = 0
        self._view = "response"
        self._wanted: Parameters | None = None  # where the nudges have got to
        self._draft: Design | None = None  # the latest of them that the surrogate has answered for
        self._predicting = False

    def compose(self) -> ComposeResult:
        yield from (self._header, self._errors, self._body)

    def on_mount(self) -> None:
        self._draw()

    def resized(self) -> None:
        self.table.stacked = self.size.width < COLUMNS_FOR_SIDE_TABLE
        self._body.set_class(self.table.stacked, "-stacked")
        self._draw()

    @property
    def _result(self) -> TargetResult | None:
        return self.state.results.get(self._target)

    @property
    def _designs(self) -> tuple[Design, ...]:
        return self._result.designs if self._result else ()

    @property
    def _space(self) -> Space:
        assert self.state.problem
        return self.state.problem.space

    @property
    def design(self) -> Design | None:
        return self._draft or (self._designs[self._design] if self._designs else None)

    def redraw(self, before: RunState) -> None:
        if not self.changed(before, "targets", "results", "problem", "forward_finished", "confirmed", "stage"):
            return
        if len(self.state.targets) != len(before.targets):
            self._select(len(before.targets) if len(self.state.targets) > len(before.targets) else 0, 0)
        elif (earlier := before.results.get(self._target)) is not self._result:
            # Stay with the design in view, which a verification may have moved or brought into the list.
            kept = self._wanted or (earlier.designs[self._design].parameters if earlier and earlier.designs else None)
            self._select(self._target, next((i for i, d in enumerate(self._designs) if d.parameters == kept), 0))
        self.summarise(Standings(self.state).summary)
        self._draw()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        design, problem, ranked = self.design, self.state.problem, len(self.state.results) > 1
        if action == "toggle_view":
            drawable = bool(design and self.state.task and self.state.task.system)
            return ranked if parameters == ("overview",) else drawable
        if action == "verify":
            simulable = bool(problem and problem.can_simulate) and not self.read_only
            return simulable and design is not None and design.simulated_mse is None
        return {
            "design": len(self._designs) > 1,
            "target": len(self.state.targets) > 1,
            "rank": ranked,
            "channel": bool(self.state.targets and self.response and len(self.response.channels) > 1),
            "nudge": design is not None and not self.read_only,
            "reset": self._wanted is not None,
        }.get(action, design is not None)

    def action_page(self, direction: int) -> None:
        self.table.page(direction)

    def action_design(self, step: int) -> None:
        self._select(self._target, (self._design + step) % len(self._designs))

    def action_number(self, number: str) -> None:
        self._select(self._target, int(number) - 1)

    def action_target(self, step: int) -> None:
        self._select((self._target + step) % len(self.state.targets), 0)

    def action_rank(self, rank: str) -> None:
        self._view = "response"
        self._select(Standings(self.state).ranked.get(rank, self._target), 0)

    def action_reset(self) -> None:
        self._select(self._target, self._design)

    def action_parameter(self, step: int) -> None:
        self.table.point_at(self.table.cursor + step)

    def action_channel(self) -> None:
        self._channel += 1
        self._draw()

    def action_toggle_view(self, view: str) -> None:
        self._view = "response" if self._view == view else view
        self._draw()

    def action_nudge(self, direction: int) -> None:
        start = self._wanted or self._designs[self._design].parameters
        if (wanted := nudged(self._space, start, self.table.cursor, direction)) != start:
            self._wanted = wanted
            self._draw()
            if not self._predicting:
                self._predicting = True
                self.run_worker(self._predict)  # type: ignore[arg-type]

    def action_verify(self) -> None:
        parameters = self._wanted or self._designs[self._design].parameters
        if broken := broken_constraints(self._space, self._space.row(parameters)):
            self.notify(one_line(f"This design breaks {broken[0]}. Nudge it back."), severity="error", markup=False)
        else:
            self.run.send(commands.VerifyDesign(target=self._target, parameters=dict(parameters)))

    def action_copy(self) -> None:
        if design := self.design:
            self.app.copy_to_clipboard("\n".join(f"{name} = {value!r}" for name, value in design.parameters.items()))
            self.notify(f"Copied {counted(len(design.parameters), 'parameter')}.")

    def _select(self, target: int, design: int) -> None:
        self._target, self._design, self._wanted, self._draft = target, design, None, None
        self._draw()

    async def _predict(self) -> None:
        """Follow the nudges, skipping those that were made while the surrogate was busy."""
        try:
            while (wanted := self._wanted) and self.response and not (self._draft and self._draft.parameters == wanted):
                predicted = (await self.run.predict(self._space.row(wanted)[None]))[0]
                if self._wanted:
                    error = float(self.state.targets[self._target].error(self.response, np.asarray(predicted)))
                    self._draft = Design(parameters=dict(wanted), surrogate_mse=error, predicted=tuple(predicted))
                    self._draw()
        except RunError as error:
            self.action_reset()
            self.notify(plain(str(error)), severity="error", markup=False)
        finally:
            self._predicting = False

    def _draw(self) -> None:
        design, listed = self.design, self.design is not None and self._view != "overview"
        self._header.display, self.table.display = bool(self.state.targets), listed
        self._errors.display = design is not None
        self._draw_figure()
        if self.state.targets:
            self._header.show(self._heading_line())
        if design and self._result:
            overview = self._view == "overview"
            self._errors.show(Standings(self.state).line if overview else errors_line(design, self._wanted))
            shown = design.but(parameters=self._wanted) if self._wanted else design
            self.table.update(self._space, shown, "" if self._wanted else self._result.verdict)
        self.refresh_bindings()

    def _heading_line(self) -> Text:
        count = len(self.state.targets)
        place = f"{self._target + 1}/{count:,} " * (count > 1)
        name = Text.assemble((place, "dim"), (one_line(self.state.targets[self._target].name), "bold"))
        if bands := self.design and self.design.bands:
            met = sum(band.met for band in bands)
            name.append(f"  {met}/{len(bands)} met", "green" if met == len(bands) else "red")
        first = min(max(self._design - MOST_TABS // 2, 0), max(len(self._designs) - MOST_TABS, 0))
        numbers = tuple(str(number + 1) for number in range(len(self._designs))[first : first + MOST_TABS])
        return spread(name, tab_strip(numbers, str(self._design + 1), "number"), self.size.width)

    def _draw_figure(self) -> None:
        state, design = self.state, self.design
        if not (state.targets and self.response):
            ready = state.has_model and not self.read_only
            offer = f"The surrogate is ready. {self.keymap.label('run.target')} designs for a target."
            self.figure.note(offer if ready else "The target will show here, and then the designs that meet it.")
        elif self._view == "overview" and (standings := Standings(state)).errors:
            self.figure.draw(partial(histogram_text, list(standings.errors.values()), standings.kind))
        elif self._view == "sketch" and design and state.task and state.task.system:
            self.figure.draw(partial(system_sketch_text, state.task.system, self._wanted or design.parameters))
        else:
            rows = {"before": self._designs[self._design].predicted} if self._draft else {}
            rows |= {"surrogate": design.predicted} if design else {}
            rows |= {"simulated": design.simulated} if design and design.simulated else {}
            self.figure.draw(partial(response_text, self.response, self._channel, state.targets[self._target], rows))
