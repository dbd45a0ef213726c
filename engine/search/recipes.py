"""The built-in coder. It drafts each kind of recipe briefly, tries changes on the best, and gives that the rest."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from itertools import chain

from pydantic import TypeAdapter

from metatui.engine.records.node import Node, Step, best_of
from metatui.engine.search import library
from metatui.engine.search.assembly import assemble, layout_of
from metatui.engine.search.coder import Brief, Proposal
from metatui.engine.surrogate.recipe import Kind, Recipe

TRIAL_SHARE = 0.055  # of a round's seconds on all its cores
SHORTEST_TRIAL, LONGEST_TRIAL = 2.5, 60.0
FIRST_EXPLORING_SHARE, LATER_EXPLORING_SHARE = 0.6, 0.35
RIVAL = 3  # a kind whose draft was within this factor of the best draft is tried again on more data
CLEAR_GAIN = 0.95
GAIN_WORTH_TIME = 0.85
LEAST_MEMBER_SECONDS = 8.0
FINAL, CONTROL = "full training", "unchanged"


def recipe_of(node: Node) -> Recipe:
    return TypeAdapter(Recipe).validate_python(node.recipe)


def retrained(best: Node, brief: Brief) -> Proposal:
    """The best recipe on today's data, grown to suit them."""
    tree = _Tree(brief)
    if recipe_of(best).kind in tree.kinds:
        return tree.final("retrain", best, recipe_of(best))
    elder = best_of(node for node in tree.nodes if recipe_of(node).kind in tree.kinds)
    return tree.final("retrain", elder, recipe_of(elder) if elder else library.drafted(tree.kinds[0]))


class RecipeCoder:
    def __init__(self, first: Sequence[str] = ()) -> None:
        """`first` names kinds that won on similar problems. The first round then drafts few others."""
        self._first = first

    async def propose(self, brief: Brief) -> Proposal | None:
        tree = _Tree(brief)
        if urgent := next(tree.wanted(), None) or next(tree.repairs(), None):
            return urgent
        exploring = not tree.now or tree.leader is None or tree.may_explore()
        trial = next(chain(tree.drafts(self._first), tree.variations()), None) if exploring else None
        return trial or tree.conclusion()


class _Tree:
    """The recipes' part of the solution tree, and what could be added to it."""

    def __init__(self, brief: Brief) -> None:
        self.brief = brief
        self.layout = layout_of(brief.space, brief.response)
        self.kinds = library.suitable(self.layout, brief.training_rows)
        self.nodes = [node for node in brief.nodes if node.recipe is not None]
        self.now = [node for node in brief.round_nodes if node.recipe is not None]
        self.earlier = [node for node in self.nodes if not self.now or node.id < self.now[0].id]
        self.leader = best_of(node for node in self.nodes if recipe_of(node).kind in self.kinds)
        self.busy = any(node.status == "empty" for node in self.now)
        seconds = min(max(TRIAL_SHARE * brief.round_seconds * min(brief.cores, 2), SHORTEST_TRIAL), LONGEST_TRIAL)
        self.trial_seconds = seconds * (2 if brief.cross_validated else 1)

    def may_explore(self) -> bool:
        share = LATER_EXPLORING_SHARE if self.earlier else FIRST_EXPLORING_SHARE
        spent = self.brief.round_seconds - self.brief.seconds_left
        return self.busy_for_a_moment() or spent + self.trial_seconds / 2 <= share * self.brief.round_seconds

    def busy_for_a_moment(self) -> bool:
        """Whether a core would otherwise stand idle beside a trial that has only just begun."""
        return self.busy and len(self.now) % self.brief.cores > 0 and self.now[-1].status == "empty"

    def wanted(self) -> Iterator[Proposal]:
        """The node that the person chose: with a change that it has not had yet or, failing that, for longer."""
        if (node := self.brief.improve) is not None and node.recipe is not None:
            if node.status == "buggy":
                yield self._repair(node)
            yield from self._changed(node)
            yield self._trial("improve", node, recipe_of(node), CONTROL, "Train it for longer.")

    def repairs(self) -> Iterator[Proposal]:
        for node in self.now:
            if node.faulty and not recipe_of(node).cautious and not any(other.parent == node.id for other in self.now):
                yield self._repair(node)

    def drafts(self, first: Sequence[str]) -> Iterator[Proposal]:
        kinds = sorted(self.kinds, key=lambda kind: [*first, kind].index(kind))
        if self.earlier:
            kinds = [kind for kind in kinds if self._deserves_another_draft(kind)]
        elif set(first) & set(kinds) and (self.leader or self.busy or not self.now):
            kinds = [kind for kind in kinds if kind in (*first, self.kinds[0])]
        for kind in kinds:
            if not any(node.step == "draft" and recipe_of(node).kind == kind for node in self.now):
                recipe = library.grown(library.drafted(kind), self.layout, self.brief.training_rows, 0, 1)
                yield self._trial("draft", None, recipe, "", library.KINDS[kind].idea)

    def variations(self) -> Iterator[Proposal]:
        """Siblings that train for as long as each other from one parent, the first of them unchanged."""
        control = self._control()
        parent = self.brief.nodes[control.parent] if control and control.parent is not None else self._best_network()
        if parent is not None and parent.status == "valid":
            if control is None:
                yield self._trial("improve", parent, recipe_of(parent), CONTROL, "The yardstick for its siblings.")
            yield from self._changed(parent)

    def conclusion(self) -> Proposal | None:
        """The rest of the round, on all cores, for the best network with each change that paid."""
        best = self._best_network()
        if self.busy or best is None or any(node.title.endswith(FINAL) for node in self.now):
            return None
        assert best.score and self.leader and self.leader.score
        if best.score.mse > RIVAL**2 * self.leader.score.mse:
            return None  # it will not catch up with the kernel model
        control = self._control()
        if not (control and control.score and control.parent is not None):
            return self.final("improve", best, recipe_of(best))
        parent = self.brief.nodes[control.parent]
        if recipe_of(parent).kind != recipe_of(best).kind:
            return self.final("improve", best, recipe_of(best))
        recipe, siblings = recipe_of(parent), [node for node in self.now if node.parent == parent.id and node.score]
        for node in sorted(siblings, key=_mse, reverse=True):
            for change in library.changes(recipe_of(parent)):
                if node.title.endswith(change.title) and _mse(node) < CLEAR_GAIN * _mse(control):
                    recipe = change.on(recipe)
        # A trial carries on one member alone, so an ensemble goes on from its own weights.
        same_size = all(getattr(recipe, size) >= getattr(recipe_of(best), size) for size in ("width", "depth", "waves"))
        return self.final("improve", best if recipe.members == 1 and same_size else parent, recipe)

    def final(self, step: Step, parent: Node | None, recipe: Recipe) -> Proposal:
        brief = self.brief
        seconds = 0 if brief.cross_validated else brief.seconds_left
        enough = self._enough_seconds(recipe.kind)
        recipe = library.grown(recipe, self.layout, brief.training_rows, seconds, brief.cores, enough)
        # Where training is quickly over, old weights save nothing, and would make the members alike.
        afresh = parent is not None and (seconds >= enough or brief.should_start_afresh(parent))
        plan = f"Fit it {'afresh ' * afresh}to {brief.training_rows:,} rows"
        if recipe.kind != "kernel":
            plan += f" for {brief.seconds_left:.0f} s: {recipe.depth} blocks, {recipe.width} wide"
            plan += f", as an ensemble of {recipe.members}" * (recipe.members > 1)
        proposal = self._proposal(step, parent, recipe, FINAL, f"{plan}.", brief.seconds_left, brief.cores)
        return replace(proposal, warm=proposal.warm and not afresh)

    def _enough_seconds(self, kind: Kind) -> float:
        """For one network on today's rows, if the latest that was trained on for longer gained next to nothing."""
        scored = [node for node in self.nodes if node.score and recipe_of(node).kind == kind]
        for parent in reversed(scored):
            longer = [
                node
                for node in scored
                if (node.parent, node.samples, node.warm) == (parent.id, parent.samples, True)
                and recipe_of(node).members >= recipe_of(parent).members
            ]
            if not longer:
                continue
            if (best := best_of([parent, *longer])) and _mse(best) < GAIN_WORTH_TIME * _mse(parent):
                break
            each = min(node.seconds * min(1, self.brief.cores / recipe_of(node).members) for node in (parent, *longer))
            return max(each * self.brief.samples / parent.samples, LEAST_MEMBER_SECONDS)
        return math.inf

    def _best_network(self) -> Node | None:
        return best_of(node for node in self.nodes if recipe_of(node).kind != "kernel")

    def _control(self) -> Node | None:
        return next((node for node in self.now if node.title.endswith(CONTROL)), None)

    def _deserves_another_draft(self, kind: Kind) -> bool:
        drafts = [node for node in self.earlier if node.step in ("draft", "debug") and node.score]
        own = [node for node in drafts if recipe_of(node).kind == kind]
        if not own:
            return not any(recipe_of(node).kind == kind and recipe_of(node).cautious for node in self.earlier)
        last, leading = own[-1], self.leader is not None and recipe_of(self.leader).kind == kind
        # Only drafts are a fair match, but the leading kind may have had none on those rows.
        bar = min(
            RIVAL ** (1 if node in drafts else 2) * _mse(node)
            for node in self.earlier
            if node.score and node.samples == last.samples
        )
        more_data = self.brief.training_rows > last.samples
        return more_data and _mse(last) <= bar and (kind == "kernel" or not leading)

    def _changed(self, parent: Node) -> Iterator[Proposal]:
        children = [node.title for node in self.now if node.parent == parent.id]
        for change in library.changes(recipe_of(parent)):
            if not any(title.endswith(change.title) for title in children):
                yield self._trial("improve", parent, change.on(recipe_of(parent)), change.title, change.plan)

    def _repair(self, node: Node) -> Proposal:
        recipe = library.made_safe(recipe_of(node))
        plan = "It failed, so try a lower rate and plain torch on the CPU."
        seconds, cores = (self.brief.seconds_left, self.brief.cores) if node.title.endswith(FINAL) else (None, 1)
        return self._proposal("debug", node, recipe, "cautious", plan, seconds or self.trial_seconds, cores)

    def _trial(self, step: Step, parent: Node | None, recipe: Recipe, note: str, plan: str) -> Proposal:
        return self._proposal(step, parent, replace(recipe, members=1), note, plan, self.trial_seconds, 1)

    def _proposal(
        self, step: Step, parent: Node | None, recipe: Recipe, note: str, plan: str, seconds: float, cores: int
    ) -> Proposal:
        return Proposal(
            step=step,
            parent=parent.id if parent else None,
            title=", ".join(filter(None, (library.KINDS[recipe.kind].title, note))),
            plan=plan,
            code=assemble(recipe, self.brief.space, self.brief.response),
            by="built-in",
            recipe=asdict(recipe),
            seconds=seconds,
            cores=cores,
            warm=parent is not None and parent.status == "valid",
        )


def _mse(node: Node) -> float:
    assert node.score is not None
    return node.score.mse
