"""What the built-in coder tries, given made-up scores."""

import numpy as np
import pytest

from metatui.engine.records.node import Node, Score
from metatui.engine.search.coder import Brief
from metatui.engine.search.data import Rows, folds
from metatui.engine.search.recipes import RecipeCoder, retrained
from metatui.engine.space.space import Parameter, Space
from metatui.engine.spectra.response import Channel, Response

SPACE = Space(parameters=(Parameter(name="a", min=0, max=1), Parameter(name="b", min=0, max=1)))
SPECTRUM = Response(channels=(Channel(axis=tuple(range(1, 41)), unit="nm"),))
COLOUR = Response(channels=(Channel(labels=("X", "Y", "Z")),))


async def searched(score, *, response=SPECTRUM, rows=400, first=(), seconds=200.0):
    """One round on one core. `score` gives a recipe's MSE, or None for a failure."""
    nodes, left = [], seconds
    while left > 0:
        brief = Brief("", SPACE, response, rows, tuple(nodes), tuple(nodes), None, left, seconds)
        if (proposal := await RecipeCoder(first).propose(brief)) is None:
            break
        mse = score(proposal.recipe)
        fields = {name: getattr(proposal, name) for name in ("parent", "step", "title", "plan", "by", "recipe")}
        outcome = (
            {"status": "valid", "score": Score(mse=mse, standard_error=0, rows=50)} if mse else {"status": "buggy"}
        )
        nodes.append(Node(id=len(nodes), samples=rows, **fields, **outcome))
        left -= proposal.seconds
    return nodes


def drafted(nodes):
    return [node.recipe["kind"] for node in nodes if node.step == "draft"]


async def test_every_kind_is_drafted_and_the_best_goes_on_with_the_changes_that_paid():
    def score(recipe):
        return (0.1 if recipe["kind"] == "convolution" else 1) * (0.5 if recipe["decay"] < 100 else 1)

    nodes = await searched(score)
    assert set(drafted(nodes)) == {"resonant", "kernel", "fourier", "mlp", "convolution", "transformer"}
    assert (nodes[-1].step, nodes[-1].recipe["kind"], nodes[-1].recipe["decay"]) == ("improve", "convolution", 25)


async def test_a_failed_recipe_is_debugged_once():
    nodes = await searched(lambda recipe: None if recipe["kind"] == "resonant" else 1)
    assert [(node.parent, node.recipe["cautious"]) for node in nodes if node.step == "debug"] == [(0, True)]


async def test_kinds_that_do_not_suit_the_problem_are_left_out():
    assert set(drafted(await searched(lambda _: 1, response=COLOUR, rows=9000))) == {"fourier", "mlp", "transformer"}


async def test_memory_shortens_the_drafting():
    assert drafted(await searched(lambda _: 1, first=("fourier",))) == ["fourier", "resonant"]


def test_symmetric_rows_are_left_out_together():
    x = np.random.default_rng(0).uniform(size=(10, 2))
    masks = folds(SPACE.but(symmetries=({"a": "b", "b": "a"},)), Rows(np.vstack([x, x[:, ::-1]]), np.zeros((20, 1))))
    assert np.sum(masks, axis=0).tolist() == [1] * 20
    assert all((mask[:10] == mask[10:]).all() for mask in masks)


@pytest.mark.parametrize(("samples", "seconds", "warm"), [(700, 30, True), (900, 30, False), (900, 5, True)])
async def test_weights_are_kept_until_the_data_outgrow_them_and_there_is_time_to_start_afresh(samples, seconds, warm):
    first = (await searched(lambda _: 1, rows=500))[0]
    second = first.but(id=1, parent=0, samples=650, warm=True, seconds=20)
    brief = Brief("", SPACE, SPECTRUM, samples, (first, second), (), None, seconds, seconds, samples=samples)
    assert retrained(second, brief).warm == warm


@pytest.mark.parametrize(("longer_mse", "members"), [(0.5, 2), (0.95, 8), (1.2, 8)])
async def test_time_that_one_network_cannot_use_goes_to_more_members(longer_mse, members):
    draft = (await searched(lambda _: 1, rows=500))[0].but(seconds=5)
    longer = draft.but(id=1, parent=0, warm=True, score=Score(mse=longer_mse, standard_error=0, rows=50))
    brief = Brief("", SPACE, SPECTRUM, 600, (draft, longer), (), None, 100, 100, cores=2, samples=700)
    proposal = retrained(draft, brief)
    assert (proposal.recipe["members"], proposal.warm) == (members, members == 2)
