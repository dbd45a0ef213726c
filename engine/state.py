"""The state of a run, as a pure fold over its events. Every view, and resuming, use this one fold."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from metatui.engine import events
from metatui.engine.commands import Control
from metatui.engine.records.design import TargetResult, Trial
from metatui.engine.records.dialogue import Message, Question
from metatui.engine.records.node import Node, TrainingPoint, best_of
from metatui.engine.records.plan import Plan, Problem, Stage
from metatui.engine.records.rounds import Decision, Forecast, ForwardResult, Round
from metatui.engine.spectra.target import Target
from metatui.engine.task import Inverse, Task
from metatui.engine.wording import scientific


@dataclass(frozen=True)
class RunState:
    """A field that an event leaves alone keeps its identity, so a view can tell with `is` what to redraw."""

    versions: Mapping[str, str] = field(default_factory=dict)
    ended: events.Ended | None = None
    paused: events.Paused | None = None
    control: Control = "countdown"
    stage: Stage | None = None
    working: events.Working | None = None
    spent: events.Spent = field(default_factory=lambda: events.Spent(forward_seconds=0, calls=0))
    tokens: int = 0

    transcript: tuple[Message, ...] = ()
    streaming: str = ""
    question: Question | None = None
    answers: Mapping[str, str] = field(default_factory=dict)

    task: Task | None = None
    revision: int = 0  # how often the task has been set
    problem: Problem | None = None
    plan: Plan | None = None
    confirmed: bool = False

    proposal: Decision | None = None  # waiting at the gate
    countdown: int | None = None
    decision: Decision | None = None  # taken, and being carried out
    forecast: Forecast | None = None
    history: tuple[Round, ...] = ()
    rounds_over: bool = False
    drawn: int = 0
    nodes: tuple[Node, ...] = ()  # a node's id is its index
    curves: Mapping[int, tuple[TrainingPoint, ...]] = field(default_factory=dict)
    chosen_node: int | None = None
    forward: ForwardResult | None = None
    forward_finished: bool = False

    targets: tuple[Target, ...] = ()
    target_settings: tuple[Inverse, ...] = ()  # one for each target
    trials: Mapping[int, tuple[Trial, ...]] = field(default_factory=dict)  # by target
    results: Mapping[int, TargetResult] = field(default_factory=dict)
    outdated_results: frozenset[int] = frozenset()

    @property
    def best_node(self) -> Node | None:
        return best_of(self.nodes)

    @property
    def pending_targets(self) -> tuple[int, ...]:
        return tuple(i for i in range(len(self.targets)) if i not in self.results or i in self.outdated_results)

    @property
    def has_model(self) -> bool:
        return self.forward is not None or bool(self.confirmed and self.task and self.task.inverse.model)

    @property
    def policy(self) -> str:
        return self.task.llm.model if self.task and self.task.llm else "built-in"


def fold(state: RunState, event: events.Event) -> RunState:
    changes = _activity(state, event) or _dialogue(state, event) or _planning(state, event) or _rounds(state, event)
    return replace(state, **(changes or _search(state, event)))


def fold_all(state: RunState, story: Iterable[events.Event]) -> RunState:
    """The same as folding each in turn. Training points are most of a long log, so they are added in one go."""
    points: dict[int, list[TrainingPoint]] = {}
    for event in story:
        if isinstance(event, events.NodeTrained):
            points.setdefault(event.node, []).append(event.point)
        else:
            state = fold(state, event)
    longer = {node: (*state.curves.get(node, ()), *more) for node, more in points.items()}
    return replace(state, curves={**state.curves, **longer}) if longer else state


def _activity(state: RunState, event: events.Event) -> dict[str, Any]:
    idle = dict.fromkeys(("working", "paused", "question", "proposal", "countdown")) | {"streaming": ""}
    match event:
        case events.Working():
            return {"working": event if event.label else None}
        case events.Spent():
            return {"spent": event}
        case events.Opened():
            return idle | {"ended": None, "versions": event.versions}
        case events.Ended():
            return idle | {"ended": event, "stage": None}
        case events.Paused():
            return {"paused": event}
        case events.Resumed():
            return {"paused": None}
        case events.ControlSet():
            return {"control": event.control}
        case events.TokensUsed():
            return {"tokens": state.tokens + event.tokens}
    return {}


def _dialogue(state: RunState, event: events.Event) -> dict[str, Any]:
    match event:
        case events.Said():
            return {"transcript": (*state.transcript, event.message), "streaming": ""}
        case events.Streamed():
            return {"streaming": state.streaming + event.text}
        case events.Asked():
            return {"question": event.question}
        case events.Answered():
            exchange = _exchange(state.question, event.text) if state.question else ()
            answers = {**state.answers, event.key: event.text}
            return {"question": None, "answers": answers, "transcript": state.transcript + exchange}
        case events.AnswersWithdrawn():
            return {"question": None, "answers": {k: v for k, v in state.answers.items() if k not in event.keys}}
    return {}


def _exchange(question: Question, answer: str) -> tuple[Message, Message]:
    shown = next((choice.label for choice in question.choices if choice.value == answer), answer or "(nothing)")
    return Message(speaker=question.speaker, text=question.text), Message(speaker="You", text=shown, by="user")


def _planning(state: RunState, event: events.Event) -> dict[str, Any]:
    match event:
        case events.TaskSet():
            return {"task": event.task, "revision": state.revision + 1}
        case events.Verified() if state.confirmed:
            return {"problem": event.problem}
        case events.Verified():
            return {"problem": event.problem, "plan": None, "targets": (), "target_settings": (), "drawn": 0}
        case events.PlanSet():
            return {"plan": event.plan}
        case events.PlanConfirmed():
            return {"confirmed": True}
        case events.StageStarted():
            return {"stage": event.stage, "ended": None}
        case events.TargetsAdded():
            settings = state.target_settings + (event.settings,) * len(event.targets)
            return {"targets": state.targets + event.targets, "target_settings": settings}
        case events.Designed():
            results = {**state.results, event.result.target: event.result}
            return {"results": results, "outdated_results": state.outdated_results - {event.result.target}}
        case events.DesignsReopened():
            return {"outdated_results": frozenset(state.results)}
    return {}


def _rounds(state: RunState, event: events.Event) -> dict[str, Any]:
    match event:
        case events.DecisionProposed():
            return {"proposal": event.decision, "forecast": event.decision.forecast or state.forecast}
        case events.CountdownSet():
            return {"countdown": event.seconds_left}
        case events.DecisionTaken():
            return {"proposal": None, "countdown": None, "decision": event.decision}
        case events.RoundFinished():
            over = event.round.action in ("done", "end")
            told = {"transcript": (*state.transcript, _account(event.round))}
            return told | {"decision": None, "history": (*state.history, event.round), "rounds_over": over}
        case events.Drawn():
            return {"drawn": event.count}
        case events.ForwardFinished():
            return {"forward": event.result, "forward_finished": True}
        case events.ForwardReopened():
            return {"forward_finished": False, "rounds_over": False}
    return {}


def _account(row: Round) -> Message:
    text = f"{row.action} at {row.dataset_size:,} samples, MSE {scientific(row.mse)}. {row.reason}"
    return Message(speaker="Controller", text=text, by=row.by)


def _search(state: RunState, event: events.Event) -> dict[str, Any]:
    match event:
        case events.NodeTrained():
            return {"curves": {**state.curves, event.node: (*state.curves.get(event.node, ()), event.point)}}
        case events.NodeChanged(node=node):
            return {"nodes": (*state.nodes[: node.id], node, *state.nodes[node.id + 1 :])}
        case events.Tried():
            trials = dict(state.trials)
            for trial in event.trials:
                trials[trial.target] = (*trials.get(trial.target, ()), trial)
            return {"trials": trials}
        case events.NodeChosen():
            return {"chosen_node": event.node}
    raise AssertionError(f"{type(event).__name__} has no place in the fold")
