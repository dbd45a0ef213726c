"""The code search: asks a coder for scripts, trains them side by side, and keeps the solution tree."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass, replace
from pathlib import Path

from metatui.engine import events
from metatui.engine.files import read_text
from metatui.engine.gate import Gate
from metatui.engine.records.node import INTERRUPTED, SCRIPT, Node, best_of, node_folder
from metatui.engine.runlog import RunLog
from metatui.engine.search.coder import Brief, Coder, Modifier, Proposal
from metatui.engine.search.data import TrainingData
from metatui.engine.search.recipes import RecipeCoder, retrained
from metatui.engine.search.trials import Trials
from metatui.engine.serving.client import ModelWorker
from metatui.engine.space.space import Space
from metatui.engine.spectra.response import Response
from metatui.engine.workers.supervisor import Supervisor, cores

MOST_NODES_A_ROUND = 40
FAIR_SECONDS = 20.0  # for a script whose coder names no time
FAIR_SHARE = 1 / 4
LEAST_CHARGE = 1 / 3  # of a fair time, so that scripts which fail at once cannot ask a model without end
MODIFIER_TRIES = 3
MODIFIER_TOLERANCE = 1.5  # two trainings of one script differ by about this much
MOST_LANES = 8
FAR_AHEAD = 1 / 2


@dataclass
class _Round:
    first_node: int
    seconds: float
    deadline: float
    waiting: bool = False  # for a coder, with nothing in training


class Search:
    def __init__(
        self,
        log: RunLog,
        gate: Gate,
        supervisor: Supervisor,
        models: ModelWorker,
        space: Space,
        response: Response,
        coder: Coder,
        modifier: Modifier | None,
    ) -> None:
        self._log, self._gate, self._supervisor, self._models = log, gate, supervisor, models
        self._space, self._response, self._coder, self._modifier = space, response, coder, modifier
        self._trials = Trials(log, gate, supervisor, models, space, response)
        self._cores = min(cores(), MOST_LANES)
        self._round = _Round(0, 0, 0)

    def warm_up(self) -> None:
        """Start the candidates' processes, so that they import torch while the engine does other things."""
        self._trials.lanes.warm_up(self._cores if isinstance(self._coder, RecipeCoder) else 1)

    async def generate(self, data: TrainingData, seconds: float, description: str) -> Node | None:
        """Search for new code, and return the best node of this round."""
        self.warm_up()
        async with self._within(data, seconds, "Searching for a model"):
            await self._explore(self._coder, description)
        return self._best_of_round()

    async def retrain(self, data: TrainingData, seconds: float) -> Node | None:
        """Train the best code on these data, starting from its weights. None if there is none, or if it fails."""
        async with self._within(data, seconds, "Training the best model"):
            if best := self._log.state.best_node:
                await self._try(self._again(best), self._left())
        return self._best_of_round()

    async def adopt(self, script: Path, data: TrainingData, seconds: float) -> Node | None:
        """Train the person's own script as a node of the tree."""
        proposal = Proposal("draft", None, script.name, "Your own script.", read_text(script), "user")
        async with self._within(data, seconds, "Training your script"):
            await self._try(proposal, self._left())
        return self._best_of_round()

    def stop(self, node: int) -> None:
        self._trials.stop(node)

    async def close(self) -> None:
        """End the processes that wait for more candidates. A later round starts new ones."""
        await self._trials.close()

    @contextlib.asynccontextmanager
    async def _within(self, data: TrainingData, seconds: float, label: str) -> AsyncIterator[None]:
        self._round = _Round(len(self._log.state.nodes), seconds, self._supervisor.clock() + seconds)
        self._trials.lanes.warm_up(1)
        background = [asyncio.create_task(self._models.warm_up()), asyncio.create_task(self._show(label))]
        try:
            await self._trials.use(data)
            await self._bring_up_to_date(data)
            yield
        finally:
            background[1].cancel()
            await asyncio.gather(*background, return_exceptions=True)
            await self._trials.lanes.keep(1)
        self._log.working("")

    async def _bring_up_to_date(self, data: TrainingData) -> None:
        for node in self._log.state.nodes:
            if node.status == "empty":
                self._trials.record(node.but(status="buggy", error=INTERRUPTED))
        best = self._log.state.best_node
        if data.cross_validated or not best or not best.score or best.score.rows == data.scored_rows:
            return
        # Scores from the time of cross-validation count more rows, and would outrank every new one.
        for node in self._log.state.nodes:
            if node.score and node.score.rows >= data.scored_rows and node.id != best.id:
                self._trials.record(node.but(score=None))
        await self._trials.rescore(best)

    async def _show(self, label: str) -> None:
        while True:
            await self._gate.checkpoint()
            if self._round.waiting:
                self._log.working("Waiting for the next script")
            else:
                left = max(self._left(), 0)
                self._log.working(label, 1 - left / max(self._round.seconds, left, 1e-9), left)
            await asyncio.sleep(1)

    async def _explore(self, coder: Coder, description: str) -> None:
        running: dict[asyncio.Task[None], int] = {}
        try:
            while True:
                await self._gate.checkpoint()
                proposal = None
                if sum(running.values()) < self._cores and self._has_time():
                    async with self._uncharged(not running):
                        proposal = await coder.propose(self._brief(description))
                if proposal is not None:
                    if self._log.state.chosen_node is not None:
                        self._log.append(events.NodeChosen(node=None))
                    node = self._trials.plant(proposal)
                    running[asyncio.create_task(self._grow(node, proposal))] = proposal.cores or self._cores
                elif running:
                    for task in (await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED))[0]:
                        del running[task]
                        task.result()
                else:
                    return
        finally:
            for task in running:
                task.cancel()
            await asyncio.gather(*running, return_exceptions=True)

    async def _try(self, proposal: Proposal, seconds: float) -> None:
        proposal = replace(proposal, seconds=seconds)
        await self._grow(self._trials.plant(proposal), proposal)

    async def _grow(self, node: Node, proposal: Proposal) -> None:
        fair = max(FAIR_SECONDS, FAIR_SHARE * self._round.seconds)
        seconds = proposal.seconds or (fair if self._left() > 1.5 * fair else self._left())
        seconds = min(seconds, max(self._left(), 0.1))
        outcome = await self._trials.grow(node, proposal, seconds)
        if proposal.seconds is None:
            self._round.deadline -= max(0, LEAST_CHARGE * seconds - outcome.node.seconds)
        if outcome.broken is None or proposal.recipe is not None or self._modifier is None:
            return
        original = outcome.broken.score
        limit = MODIFIER_TOLERANCE * (original.mse + 2 * original.standard_error) if original else float("inf")
        for _ in range(MODIFIER_TRIES):
            fault = f"{outcome.node.error}\n{outcome.details}".strip()
            async with self._uncharged(True):
                code = await self._modifier.refactor(proposal.code, fault)
            if code is None:
                return
            plan = f"Rewritten to meet the contract: {outcome.node.error}"
            proposal = Proposal("modify", outcome.node.id, node.title, plan, code, "model")
            outcome = await self._trials.grow(self._trials.plant(proposal), proposal, seconds, limit)
            if outcome.node.status == "valid" or outcome.stopped:
                return

    @contextlib.asynccontextmanager
    async def _uncharged(self, idle: bool) -> AsyncIterator[None]:
        """The time that a language model takes to answer is not taken from its scripts."""
        began, self._round.waiting = self._supervisor.clock(), idle
        if idle:
            self._trials.lanes.warm_up(1)
        yield
        self._round.waiting = False
        self._round.deadline += (self._supervisor.clock() - began) * idle

    def _again(self, best: Node) -> Proposal:
        if best.recipe is not None:
            return retrained(best, self._brief(""))
        code = (node_folder(self._log.folder, best.id) / SCRIPT).read_text(encoding="utf-8")
        warm = not self._brief("").should_start_afresh(best)
        return Proposal("retrain", best.id, best.title, "The same script, on today's data.", code, best.by, warm=warm)

    def _brief(self, description: str) -> Brief:
        state, data = self._log.state, self._trials.data
        chosen = state.chosen_node
        return Brief(
            description=description,
            space=self._space,
            response=self._response,
            training_rows=len(data.train),
            nodes=state.nodes,
            round_nodes=state.nodes[self._round.first_node :],
            improve=state.nodes[chosen] if chosen is not None and 0 <= chosen < len(state.nodes) else None,
            seconds_left=self._left(),
            round_seconds=self._round.seconds,
            cores=self._cores,
            cross_validated=data.cross_validated,
            samples=data.samples,
        )

    def _left(self) -> float:
        return self._round.deadline - self._supervisor.clock()

    def _has_time(self) -> bool:
        count = len(self._log.state.nodes) - self._round.first_node
        if count == 0:
            return True
        return (
            count < MOST_NODES_A_ROUND and self._left() > max(1.0, 0.08 * self._round.seconds) and not self._far_ahead()
        )

    def _far_ahead(self) -> bool:
        """Whether this round has beaten the target by so much that the rest of it would be waste."""
        best, plan = self._best_of_round(), self._log.state.plan
        if not (best and best.score and plan and plan.target_mse) or plan.targeted:
            return False
        return best.score.mse + best.score.standard_error <= FAR_AHEAD * plan.target_mse

    def _best_of_round(self) -> Node | None:
        return best_of(self._log.state.nodes[self._round.first_node :])
