"""The search on a long axis."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from metatui.engine.inverse.cube import Cube
from metatui.engine.inverse.goals import Goals
from metatui.engine.inverse.search import Request, Searcher
from metatui.engine.inverse.thinning import telling_points, thinned
from metatui.engine.serving.network import Network
from metatui.engine.space.space import Parameter, Space
from metatui.engine.spectra.response import Channel, Response

SIZE = 4000
AXIS = np.linspace(0, 1, SIZE)
RESPONSE = Response(channels=(Channel(axis=tuple(AXIS)),))


@given(st.lists(st.tuples(st.integers(0, SIZE - 1), st.integers(1, 900), st.floats(0.1, 1)), min_size=1, max_size=5))
def test_every_band_keeps_its_weight_however_narrow_it_is(bands):
    table = np.array([np.full(SIZE, -np.inf), np.full(SIZE, np.inf), np.zeros(SIZE)])
    for start, length, level in bands:
        table[0, start : start + length], table[2, start : start + length] = level, 1 / SIZE
    goals = Goals(RESPONSE, table[None])
    points = telling_points(goals)
    assert len(points) < SIZE / 10
    assert thinned(goals, points).errors(np.zeros(len(points)), 0) == pytest.approx(goals.errors(np.zeros(SIZE), 0))


def test_a_line_that_is_narrower_than_the_even_spacing_is_found():
    def line(geometries):
        centre, height = geometries.T[:, :, None]
        return height / (1 + ((torch.tensor(AXIS) - centre) / 0.001) ** 2)

    space = Space(parameters=(Parameter(name="centre", min=0.4, max=0.6), Parameter(name="height", min=0.2, max=1)))
    network, wanted = Network(line, space, RESPONSE), np.array([[0.5123, 0.7]])
    (target,) = network.predict(wanted)
    goals = Goals(RESPONSE, np.array([[target, target, RESPONSE.weights]]))
    request = Request(count=2, model_mse=1e-9)
    ((found, _),) = Searcher(network, Cube(space)).candidates(goals, np.array([[[0.4, 1]]]), np.ones(SIZE), request)
    assert found[:1] == pytest.approx(wanted, abs=1e-4)
