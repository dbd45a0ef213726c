"""The built-in Controller and the budgets, played against learning curves that are known."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from metatui.engine import events
from metatui.engine.agents.budgets import SHORTEST_ROUND, Budgets
from metatui.engine.agents.controller import judge
from metatui.engine.agents.forecast import learning_curve, samples_for
from metatui.engine.records.node import Node, Score
from metatui.engine.records.plan import Plan, Problem
from metatui.engine.records.rounds import Decision, Round
from metatui.engine.space.space import Space
from metatui.engine.state import RunState
from metatui.engine.task import Forward, Task


def row(size, mse, action="test", **more):
    return Round(
        **{"reason": "", "by": "built-in"} | more,
        action=action,
        dataset_size=size,
        mse=mse,
        improvement_per_sample=None,
    )


def play(curve, seconds_per_sample=0.001, can_simulate=True, task=None, **budgets):
    """The history, and the seconds that it took."""
    plan = Plan(stages=("forward",), **{"initial_samples": 500} | budgets)
    problem = Problem(space=Space(parameters=()), response=None, source="", can_simulate=can_simulate)
    state, samples = RunState(task=task, plan=plan, problem=problem), 0 if can_simulate else plan.initial_samples
    while not (state.history and state.history[-1].action in ("done", "end")):
        assert len(state.history) < 200
        left = Budgets(state, samples, samples, seconds_per_sample, can_simulate, 201)
        reached = bool(samples and plan.target_mse and curve(samples) <= plan.target_mse)
        if not state.history:
            decision = Decision(action="generate", dataset_size=plan.initial_samples, reason="")
        elif left.spent_budget:
            decision = Decision(action="end", dataset_size=0, reason=left.spent_budget)
        else:
            decision = judge(left.situation(target_reached=reached))
        decision = left.hold(decision)
        samples, seconds = decision.dataset_size, decision.simulating_seconds + decision.training_seconds
        score = Score(mse=curve(samples), standard_error=0, rows=samples)
        node = Node(id=0, parent=None, step="draft", title="", plan="", by="built-in", samples=samples, score=score)
        made = row(
            samples, score.mse, decision.action, reason=decision.reason, training_seconds=decision.training_seconds
        )
        spent = events.Spent(forward_seconds=state.spent.forward_seconds + seconds, calls=samples)
        state = replace(state, history=(*state.history, made), nodes=(node,), spent=spent)
    return state.history, state.spent.forward_seconds


@pytest.mark.parametrize("exponent", [0.5, 1.0, 1.5])
def test_it_reaches_a_target_without_buying_far_more_than_that_needs(exponent):
    history, _ = play(lambda n: (n / 4000) ** -exponent * 1e-3, 1.0, target_mse=1e-3, max_samples=50_000)
    assert history[-1].action == "done"
    assert 4000 <= history[-1].dataset_size <= 6500


def test_it_says_when_the_target_is_out_of_reach():
    history, _ = play(lambda n: n**-0.3, target_mse=1e-6, max_samples=20_000)
    assert any("out of reach" in entry.reason for entry in history[:4])


def test_a_flat_curve_makes_it_search_for_code():
    history, _ = play(lambda n: 0.01, target_mse=1e-3, max_samples=50_000)
    assert [entry.action for entry in history[:3]] == ["generate", "test", "generate"]


def test_a_fixed_data_set_is_searched_while_it_pays():
    history, _ = play(lambda n: 0.01, can_simulate=False, max_minutes=600)
    assert [entry.action for entry in history] == ["generate"] * 3 + ["done"]


@given(
    exponent=st.floats(0, 2),
    cost=st.sampled_from([1e-4, 0.01, 1]),
    max_samples=st.integers(500, 100_000),
    minutes=st.floats(0.5, 600),
    rounds=st.integers(1, 20),
)
def test_no_budget_is_passed(exponent, cost, max_samples, minutes, rounds):
    budgets = {"max_samples": max_samples, "max_minutes": minutes, "max_rounds": rounds}
    history, seconds = play(lambda n: n**-exponent, cost, target_mse=1e-12, **budgets)
    assert history[-1].dataset_size <= max_samples
    assert len(history) - 1 <= rounds
    assert seconds <= 60 * minutes + SHORTEST_ROUND


def test_the_forecast_recovers_a_power_law():
    curve = learning_curve([row(size, 3 * size**-0.6) for size in (500, 1000, 2000, 4000)])
    assert curve.exponent == pytest.approx(0.6, abs=0.01)
    assert samples_for(curve, 3 * 32_000**-0.6) == pytest.approx(32_000, rel=0.05)


def test_the_forecast_beats_no_change_on_the_authors_logged_runs(reference_data):
    ours, unchanged = [], []
    for path in sorted((reference_data / "controller-histories").glob("*.json")):
        history = [row(entry["size"], entry["mse"]) for entry in json.loads(path.read_text()) if entry["mse"]]
        for seen in range(3, len(history)):
            curve = learning_curve(history[:seen])
            if later := next((entry for entry in history[seen:] if entry.dataset_size >= 2 * curve.samples), None):
                ours.append(abs(np.log(curve.mse_at(later.dataset_size) / later.mse)))
                unchanged.append(abs(np.log(curve.mse / later.mse)))
    assert len(ours) > 20
    assert np.mean(ours) < 0.6 * np.mean(unchanged)


def test_the_last_round_buys_all_that_it_needs_if_samples_are_cheap():
    for seconds_per_sample, bought in ((1e-4, 30_000), (1, 1000)):
        history, _ = play(lambda n: 1 / n, seconds_per_sample, target_mse=1e-6, max_samples=30_000, max_rounds=2)
        assert history[-1].dataset_size == bought


def test_a_search_that_gained_nothing_is_not_repeated_at_every_doubling():
    history, _ = play(lambda n: n**-0.5, 1, target_mse=0.012, max_samples=8000)
    assert [row.dataset_size for row in history if row.action == "generate"] == [500, 1000]


def test_remembered_recipes_shorten_the_first_search_alone():
    tasks = None, Task(system="shell", forward=Forward(recipes=("fourier",)))
    plain, guided = (play(lambda n: 0.01, task=task, target_mse=1e-3, max_samples=50_000)[0] for task in tasks)
    assert guided[0].training_seconds == pytest.approx(plain[0].training_seconds * 2 / 3)
    assert (guided[2].action, guided[2].training_seconds) == ("generate", plain[2].training_seconds)


def test_a_round_that_is_resumed_with_its_samples_in_hand_trains_as_long_as_the_budget_still_allows():
    def budgets(samples, spent):
        plan = Plan(stages=("forward",), initial_samples=3000, max_minutes=120)
        state = RunState(plan=plan, spent=events.Spent(forward_seconds=spent, calls=samples))
        return Budgets(state, samples, samples, 0.5, True, 201)

    decision = budgets(0, 0).hold(Decision(action="generate", dataset_size=3000, reason=""))
    later = budgets(3000, 1500)
    assert later.resumed(decision).training_seconds == decision.training_seconds > later.hold(decision).training_seconds
    assert budgets(3000, 7100).resumed(decision).training_seconds == 100


def test_steps_that_fall_short_grow_longer():
    history, _ = play(lambda n: (n / 500) ** -3 + 1.02e-2 * (n < 30_000), target_mse=1e-2, max_samples=50_000)
    assert history[-1].action == "done"
    assert len(history) <= 9
