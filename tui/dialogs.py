"""Questions that the person opens themselves: a budget, or another target."""

import math
from collections.abc import Callable
from typing import get_args

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.screen import ModalScreen

from metatui.engine import commands
from metatui.engine.agents import answers
from metatui.engine.errors import InputError
from metatui.engine.llm.endpoint import token_cap
from metatui.engine.records.dialogue import Choice, Question
from metatui.engine.state import RunState
from metatui.tui.text import plain
from metatui.tui.widgets.pane import Label
from metatui.tui.widgets.prompt import Prompt

Step = Callable[[Question, str], Question | commands.Command]  # from an answer; raises InputError to ask again


class Dialog(ModalScreen[commands.Command | None]):
    BINDINGS = [Binding("escape", "dismiss")]

    def __init__(self, question: Question, step: Step) -> None:
        super().__init__()
        self._prompt, self._fault, self._step = Prompt(talkative=False), Label(id="fault"), step
        self._prompt.question = question

    def compose(self) -> ComposeResult:
        box = Vertical(self._prompt, self._fault, classes="dialog")
        box.border_subtitle = "esc cancels"
        yield box

    def on_prompt_commanded(self, notice: Prompt.Commanded) -> None:
        if not (isinstance(notice.command, commands.Answer) and notice.command.text and self._prompt.question):
            return
        try:
            outcome = self._step(self._prompt.question, notice.command.text)
        except InputError as error:
            self._fault.show(Text(plain(str(error)), "red"))
            self._prompt.type(notice.command.text)
            return
        if isinstance(outcome, Question):
            self._prompt.ask(outcome)
        elif self.is_active:
            self.dismiss(outcome)


def target_dialog() -> Dialog:
    text = "Design for which target? Give a spectrum, a table or a file of bands, or a colour as #rrggbb."
    return Dialog(Question(key="target", text=text, kind="path"), lambda _, answer: commands.DesignFor(target=answer))


def budget_dialog(state: RunState) -> Dialog:
    now = {name: "no limit" if value is None else f"{value:,.10g}" for name, value in _budgets(state).items()}
    choices = tuple(Choice(value=name, label=commands.BUDGETS[name], detail=value) for name, value in now.items())

    def step(question: Question, answer: str) -> Question | commands.Command:
        name = next(name for name in get_args(commands.Budget) if name in (question.key, answer))
        if question.key != name:
            return Question(key=name, text=f"{commands.BUDGETS[name]} (now {now[name]})")
        return commands.ChangeBudget(budget=name, value=_amount(answer, name))

    text = "Change which budget? A run that ended at a budget goes on when you raise it."
    return Dialog(Question(key="budget", text=text, kind="choice", choices=choices), step)


def _budgets(state: RunState) -> dict[commands.Budget, float | None]:
    """Those that apply to this run."""
    plan, llm = state.plan, state.task and state.task.llm
    assert plan and state.problem
    forward, simulates = "forward" in plan.stages, state.problem.can_simulate
    applies = {
        "target_mse": forward and not plan.targeted,
        "max_samples": forward and simulates and not plan.targeted,
        "total_calls": plan.targeted,
        "simulator_calls": simulates and bool(state.targets),
        "max_tokens": llm is not None,
    }
    values = plan.model_dump() | {"max_tokens": token_cap(llm) if llm else None}
    return {name: values[name] for name in commands.BUDGETS if applies.get(name, forward)}


def _amount(text: str, budget: commands.Budget) -> float:
    whole = budget not in ("target_mse", "max_minutes")
    try:
        value = (answers.minutes if budget == "max_minutes" else answers.number)(text)
    except InputError:
        value = math.nan
    if not (0 < value < 1e15 or (value == 0 and budget == "simulator_calls")) or (whole and not value.is_integer()):
        raise InputError(
            "Give a whole number, such as 5000." if whole else "Give a number above 0, such as 2.5 or 1e-3."
        )
    return value
