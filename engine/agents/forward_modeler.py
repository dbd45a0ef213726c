"""The Forward Modeler: Algorithm 1 of the paper."""

import asyncio

from metatui.engine import events
from metatui.engine.agents import forward_result
from metatui.engine.agents.active import grow_actively
from metatui.engine.agents.budgets import Budgets
from metatui.engine.agents.judgements import Team
from metatui.engine.agents.plans import UNAPPROVED_SECONDS, replan
from metatui.engine.agents.samples import Samples
from metatui.engine.agents.targeted import pursue_targets, targets_met
from metatui.engine.agents.workbench import Workbench
from metatui.engine.commands import Override
from metatui.engine.errors import InputError
from metatui.engine.meter import Meter
from metatui.engine.records.node import Node, node_folder
from metatui.engine.records.rounds import Decision, Round
from metatui.engine.search.tree import Search
from metatui.engine.wording import duration


class ForwardModeler:
    def __init__(self, bench: Workbench, team: Team, samples: Samples, meter: Meter, description: str) -> None:
        self._bench, self._team, self._samples, self._meter = bench, team, samples, meter
        self._description = description
        self.search = Search(
            bench.log,
            bench.gate,
            bench.supervisor,
            bench.models,
            bench.space,
            bench.response,
            team.coder,
            team.modifier,
        )

    async def run(self) -> None:
        try:
            await self._rounds()
        finally:
            await self.search.close()
        await forward_result.finish(self._bench, self._team.planner, self._samples)

    async def _rounds(self) -> None:
        bench = self._bench
        self.search.warm_up()
        await self._samples.grow()
        while not bench.state.rounds_over:
            await bench.gate.checkpoint()
            decision = self._budgets().resumed(bench.state.decision) if bench.state.decision else await self._decide()
            bench.log.append(events.DecisionTaken(decision=decision))
            if not self._stops(decision):
                await self._grow(decision)
            if self._stops(decision) or (bench.plan.targeted and self._target_reached()):
                node = bench.state.best_node
            elif decision.action == "generate":
                node = await self._generate(decision)
            else:
                node = await self._test(decision)
            self._meter.record()
            bench.log.append(events.RoundFinished(round=self._round(decision, node)))

    async def _decide(self) -> Decision:
        bench, budgets = self._bench, self._budgets()
        if not bench.state.history:
            size = max(len(self._samples), bench.plan.initial_samples)
            proposal = Decision(action="generate", dataset_size=size, reason="The first search for code.")
        elif (spent := budgets.spent_budget) and not self._target_reached():
            proposal = Decision(action="end", dataset_size=0, reason=spent)
        elif spent:
            proposal = Decision(action="done", dataset_size=0, reason="The target is met.")
        else:
            proposal = await self._team.controller.decide(budgets.situation(target_reached=self._target_reached()))
        proposal = budgets.hold(proposal)
        needs_approval = self._needs_approval(proposal)
        if not (bench.state.history or needs_approval):
            return proposal  # the person has just confirmed it, as part of the plan
        ruling = await bench.gate.review(proposal, needs_approval=needs_approval)
        return self._overridden(proposal, ruling)

    def _needs_approval(self, decision: Decision) -> bool:
        task = self._bench.task
        given = task.forward.max_samples or task.forward.max_minutes or task.inverse.total_calls
        seconds = decision.simulating_seconds + decision.training_seconds
        if given or seconds <= UNAPPROVED_SECONDS:
            return False
        if not self._bench.gate.attended:
            key = "inverse.total_calls" if self._bench.plan.targeted else "forward.max_samples"
            raise InputError(
                f"The next step, {decision.new_calls:,} simulations, would take {duration(seconds)}, and the task "
                f"gives no budget. Set {key} or forward.max_minutes in {self._bench.log.folder / 'task.toml'}, "
                "then resume the run."
            )
        return True

    def _overridden(self, proposal: Decision, ruling: Override) -> Decision:
        size = ruling.dataset_size or proposal.dataset_size
        action = ruling.action or ("test" if ruling.dataset_size and self._stops(proposal) else proposal.action)
        budgets = self._budgets()
        if (action, size) == (proposal.action, proposal.dataset_size):
            return budgets.hold(proposal)
        reason = f"Your choice, in place of {proposal.action} at {proposal.dataset_size:,} samples."
        return budgets.hold(Decision(action=action, dataset_size=size, reason=reason, by="user"))

    @staticmethod
    def _stops(decision: Decision) -> bool:
        return decision.action in ("done", "end")

    async def _grow(self, decision: Decision) -> None:
        bench, samples, best = self._bench, self._samples, self._bench.state.best_node
        if bench.plan.targeted and best and decision.new_calls:
            model = node_folder(bench.log.folder, best.id)
            if not await pursue_targets(bench, model, samples.known_rows(), decision.new_calls):
                samples.exhausted = True
            await samples.grow()
        elif bench.task.forward.sampling == "active" and best and decision.new_calls:
            await grow_actively(bench, samples, node_folder(bench.log.folder, best.id), decision.dataset_size)
        elif decision.new_calls:
            await samples.grow(decision.new_calls)
        if bench.plan.variance is None and len(samples):
            replan(bench.log, variance=samples.variance())

    async def _generate(self, decision: Decision) -> Node | None:
        data = await asyncio.to_thread(self._samples.training_data)
        own_script = self._bench.task.forward.script
        if own_script and not self._bench.state.history:
            await self.search.adopt(own_script, data, self._seconds(decision))
        return await self.search.generate(data, self._seconds(decision), self._description)

    async def _test(self, decision: Decision) -> Node | None:
        return await self.search.retrain(await asyncio.to_thread(self._samples.training_data), self._seconds(decision))

    def _seconds(self, decision: Decision) -> float:
        """Simulating may have taken longer than was thought."""
        self._meter.record()
        return self._budgets().at_most_what_is_left(decision.training_seconds)

    def _round(self, decision: Decision, node: Node | None) -> Round:
        size, mse = len(self._samples), node.score.mse if node and node.score else None
        last = next((row for row in reversed(self._bench.state.history) if row.mse is not None), None)
        gain = None
        if last and last.mse is not None and mse is not None and size > last.dataset_size:
            gain = (last.mse - mse) / (size - last.dataset_size)
        return Round(
            **decision.model_dump(include={"action", "reason", "by", "training_seconds"}),
            dataset_size=size,
            mse=mse,
            improvement_per_sample=gain,
            node=node.id if node else None,
        )

    def _target_reached(self) -> bool:
        if self._bench.plan.targeted:
            return targets_met(self._bench, self._samples.known_rows())
        return forward_result.target_reached(self._bench.state)

    def _budgets(self) -> Budgets:
        bench, samples = self._bench, self._samples
        by_hand = bench.state.problem and bench.state.problem.by_hand
        seconds_per_sample = 0 if by_hand or not bench.pool else bench.pool.seconds_per_sample or 0
        return Budgets(
            bench.state, len(samples), samples.calls, seconds_per_sample, not samples.exhausted, bench.response.size
        )
