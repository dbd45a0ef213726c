import numpy as np
import pytest
import torch

from metatui.engine.surrogate.alignment import GRID, shift_rates
from metatui.engine.surrogate.networks import Trunk
from metatui.engine.surrogate.poles import PoleSum
from metatui.engine.surrogate.recipe import Recipe
from metatui.engine.surrogate.soap import Soap


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_the_compiled_poles_agree_with_complex_arithmetic_in_value_and_gradient():
    poles, axis, slope = (torch.rand(4, 3, 5) + 0.5).requires_grad_(), torch.linspace(-1, 2, 17), torch.randn(3, 17)
    centre, sharpness, a, b = poles[..., None]
    expected = (torch.complex(a, b) / (1 + 1j * (axis - centre) * sharpness)).real.sum(1)
    found = PoleSum(may_compile=True)(poles, axis, training=True)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad(each, poles, slope) for each in (found, expected)))


def test_the_shift_of_a_comb_of_peaks_is_found_from_the_data():
    features, rates = 2 * torch.rand(300, 3) - 1, torch.tensor([0.2, -0.1, 0.0])
    axis = torch.linspace(-1, 1, GRID) - (features @ rates)[:, None]
    spectra = sum(1 / (1 + ((axis - place) / 0.02) ** 2) for place in (-0.7, -0.45, -0.1, 0.3, 0.8))
    assert shift_rates(features, spectra[:, None]).tolist() == pytest.approx(rates.tolist(), abs=0.01)


def test_soap_solves_an_ill_conditioned_least_squares_problem():
    x, y = torch.randn(200, 6) @ torch.diag(torch.logspace(0, -1.5, 6)) @ torch.randn(6, 6), torch.randn(200, 4) / 100
    y += x @ torch.randn(6, 4)
    layer = torch.nn.Linear(6, 4)
    optimiser = Soap(layer.parameters(), decay=0)
    for step in range(1500):
        optimiser.set_rate(0.1 * (1 - step / 1500))
        optimiser.step(torch.autograd.grad((layer(x) - y).square().sum(), optimiser.parameters))
        optimiser.adapt()
    least = np.linalg.lstsq(np.c_[x.numpy(), np.ones(200)], y.numpy())[1].sum()
    assert (layer(x) - y).square().sum().item() == pytest.approx(least, rel=0.02)


def test_a_deep_trunk_does_not_explode_far_from_its_data():
    torch.manual_seed(0)
    trunk = Trunk(3, Recipe(width=16, depth=8))
    for block in trunk.blocks:
        torch.nn.init.normal_(block.out.weight, std=0.3)
    assert trunk(torch.full((1, 3), 20.0)).abs().max() < 200
