"""What the forward stage may still spend. Every decision passes through here, whoever made it."""

import math
from dataclasses import dataclass

from metatui.engine.agents.forecast import learning_curve, samples_for
from metatui.engine.agents.judgements import Situation
from metatui.engine.agents.splits import BLOCK
from metatui.engine.records.plan import Plan
from metatui.engine.records.rounds import Action, Decision, Forecast
from metatui.engine.state import RunState
from metatui.engine.wording import counted

MOST_VALUES = 100_000_000  # in the responses of a run that was given no max_samples: 800 MB
SHORTEST_ROUND = 6.0  # seconds; less would all go on starting the candidate
LONGEST_OPEN_ENDED_ROUND = 900.0
MOST_STRETCH = 8  # of the usual time, for a round on few rows
FAILED_SEARCHES = 3
SEARCH_TIME = 1.5  # of a round that trains one script
MODEL_SEARCH_TIME = 2.5  # a language model's scripts come on top of the recipes


@dataclass(frozen=True)
class Budgets:
    state: RunState
    samples: int
    calls: int
    seconds_per_sample: float
    can_grow: bool
    response_size: int

    @property
    def plan(self) -> Plan:
        assert self.state.plan is not None
        return self.state.plan

    @property
    def seconds_left(self) -> float:
        return (
            math.inf if self.plan.max_minutes is None else 60 * self.plan.max_minutes - self.state.spent.forward_seconds
        )

    @property
    def largest_size(self) -> int:
        """The most samples that the budget of calls allows."""
        if not self.can_grow:
            return self.samples
        if self.plan.max_samples is None:
            return max(self.samples, self.plan.initial_samples, MOST_VALUES // max(self.response_size, 1000))
        return self.samples + max(0, self.plan.max_samples - self.calls)

    @property
    def affordable_size(self) -> int:
        """The most samples that also leave time to train on them."""
        left = max(0.0, self.seconds_left)
        for_simulating = max(0.3 * left, min(0.9 * left, left - SHORTEST_ROUND))
        in_time = self.samples + for_simulating / max(self.seconds_per_sample, 1e-9)
        return int(min(self.largest_size, max(in_time, BLOCK)))

    @property
    def spent_budget(self) -> str | None:
        """Why the stage must end now, if it must."""
        if self.state.best_node is None:
            return "No candidate worked." if self._since_stop >= FAILED_SEARCHES else None
        rounds = sum(row.action in ("generate", "test") for row in self.state.history)
        if self.plan.max_rounds is not None and rounds >= self.plan.max_rounds:
            return f"The budget of {counted(self.plan.max_rounds, 'round')} (forward.max_rounds) is spent."
        if self.seconds_left < SHORTEST_ROUND:
            return f"The budget of {counted(self.plan.max_minutes or 0, 'minute')} (forward.max_minutes) is spent."
        return None

    def situation(self, *, target_reached: bool) -> Situation:
        best = self.state.best_node
        actions: tuple[Action, ...] = ("generate", "end")
        if best:
            actions = ("generate", "test", "done", "end") if self._has_simulator else ("generate", "done", "end")
        return Situation(
            plan=self.plan,
            history=self.state.history,
            actions=actions,
            samples=self.samples,
            best_mse=best.score.mse if best and best.score else None,
            forecast=self._forecast(),
            seconds_left=None if math.isinf(self.seconds_left) else self.seconds_left,
            target_reached=target_reached,
            largest_size=self.affordable_size,
            seconds_per_sample=self.seconds_per_sample,
        )

    def hold(self, decision: Decision) -> Decision:
        """The decision within the budgets, with its cost."""
        action, reason = decision.action, decision.reason
        if action in ("done", "end"):
            return Decision(action=action, dataset_size=self.samples, reason=reason, by=decision.by)
        if self.state.best_node is None or not self._has_simulator:
            action = "generate"
        size = max(self.samples, min(decision.dataset_size, self.affordable_size))
        if size < decision.dataset_size:
            reason += f" (Held to {size:,} samples by the budget.)"
        simulating = (size - self.samples) * self.seconds_per_sample
        return Decision(
            action=action,
            dataset_size=size,
            reason=reason,
            by=decision.by,
            new_calls=size - self.samples,
            simulating_seconds=simulating,
            training_seconds=self._training_seconds(action, size, self.seconds_left - simulating),
            forecast=self._forecast(),
        )

    def resumed(self, decision: Decision) -> Decision:
        """A decision that a stop cut short. It keeps the training that its samples earned, though they are in hand."""
        held = self.hold(decision)
        earned = min(decision.training_seconds, self.seconds_left - held.simulating_seconds)
        return held.but(training_seconds=max(held.training_seconds, earned))

    def at_most_what_is_left(self, seconds: float) -> float:
        return max(SHORTEST_ROUND, min(seconds, self.seconds_left))

    @property
    def _has_simulator(self) -> bool:
        return self.state.problem is not None and self.state.problem.can_simulate

    @property
    def _since_stop(self) -> int:
        recent = [row.action in ("done", "end") for row in reversed(self.state.history)]
        return recent.index(True) if True in recent else len(recent)

    @property
    def _search_time(self) -> float:
        task = self.state.task
        if task and task.llm and task.llm.scripts_per_round:
            return SEARCH_TIME * MODEL_SEARCH_TIME
        # Named kinds spare the first search most of its drafts. A targeted plan's first search is short already.
        spared = task and task.forward.recipes and not self.state.history and not self.plan.targeted
        return 1 if spared else SEARCH_TIME

    def _training_seconds(self, action: Action, size: int, available: float) -> float:
        # Training is the cheap way to use samples that were dear.
        dear = min(0.3 * (size - self.samples) * self.seconds_per_sample, LONGEST_OPEN_ENDED_ROUND)
        seconds = _usual_seconds(size, self.response_size) * (self._search_time if action == "generate" else 1)
        last = next((row for row in reversed(self.state.history) if row.training_seconds), None)
        if last and not self.plan.targeted:
            longer = last.training_seconds * (2 if size == last.dataset_size else 1)
            return self._later_round(max(seconds, dear, longer), size, available)
        if self.plan.targeted and last is None:
            seconds /= 2  # its first rows are too few to repay a whole search
        share = 1 if self.plan.max_rounds == 1 else 0.3
        return max(SHORTEST_ROUND, min(max(seconds, min(dear, MOST_STRETCH * seconds)), share * available))

    def _later_round(self, seconds: float, size: int, available: float) -> float:
        """A global surrogate's last round matters most, and takes all that is left."""
        if math.isinf(available):
            return min(seconds, LONGEST_OPEN_ENDED_ROUND)
        forecast = self._forecast()
        may_suffice = forecast and forecast.samples_needed and size >= forecast.samples_needed
        is_last = available < (1.5 if may_suffice else 2.5) * seconds
        return max(SHORTEST_ROUND, 0.98 * available if is_last else seconds)

    def _forecast(self) -> Forecast | None:
        curve = learning_curve(self.state.history)
        if curve is None or self.plan.target_mse is None or self.plan.targeted or not self._has_simulator:
            return None
        needed = samples_for(curve, self.plan.target_mse)
        simulating = max(0, needed - self.samples) * self.seconds_per_sample
        seconds = simulating + _usual_seconds(needed, self.response_size)
        reachable = needed <= self.largest_size and simulating <= self.seconds_left
        return curve.but(samples_needed=needed, seconds_needed=seconds, reachable=reachable)


def _usual_seconds(rows: int, response_size: int) -> float:
    """Time for a fair first fit: 20 s for 500 spectra of 200 points, and growing more slowly than the data."""
    return float(max(SHORTEST_ROUND, 20 * (rows / 500) ** 0.35 * ((response_size + 200) / 400) ** 0.4))
