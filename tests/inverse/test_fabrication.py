import asyncio
import itertools

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from metatui.engine.inverse.cube import Cube
from metatui.engine.space.space import Parameter, Space
from metatui.engine.spectra.response import Channel, Response
from metatui.engine.spectra.specs import Reading
from metatui.engine.spectra.target import Target
from metatui.engine.spectra.targets import read_targets
from tests.inverse.rig import AXIS, RESPONSE, SPACE, Pool, Rig, changed, peak, respond, spectrum

RULES = {
    "centre + 2 * width <= 700": lambda centre, width, height: centre + 2 * width <= 700,
    "width * height > 25": lambda centre, width, height: width * height > 25,
    "centre == 400 + 4 * width": lambda centre, width, height: abs(centre - 400 - 4 * width) < 1e-6,
}
STEPS = st.fixed_dictionaries(
    {
        "centre": st.sampled_from([{}, {"step": 1}, {"step": 10}]),
        "width": st.sampled_from([{}, {"step": 2.5}, {"min": 40, "max": 40}]),
        "height": st.sampled_from([{}, {"step": 0.03}, {"min": 0.7, "max": 0.7}]),
    }
)


@settings(max_examples=16)
@given(
    limits=STEPS,
    rules=st.sets(st.sampled_from(sorted(RULES))),
    wanted=st.tuples(st.floats(400, 800), st.floats(10, 120), st.floats(0.1, 1.3)),
    calls=st.sampled_from([0, 1, 8]),
)
def test_no_design_and_no_call_breaks_a_limit_a_grid_or_a_constraint(tmp_path_factory, limits, rules, wanted, calls):
    space, pool = changed(SPACE, sorted(rules), **limits), Pool(peak)
    target = spectrum(respond(peak, wanted))
    rig = Rig(tmp_path_factory.mktemp("run"), [target], pool, space=space, designs=2, simulator_calls=calls)
    (result,) = asyncio.run(rig.design())
    assert result.designs
    assert pool.calls() <= calls
    for geometry in [*(list(design.parameters.values()) for design in result.designs), *pool.geometries()]:
        assert all(RULES[rule](*geometry) for rule in rules)
        for parameter, value in zip(space.parameters, geometry, strict=True):
            assert parameter.min <= value <= parameter.max
            if parameter.step:
                steps = (value - parameter.min) / parameter.step
                assert steps == pytest.approx(round(steps), abs=1e-9)
    for design in result.designs[:calls]:
        assert design.simulated == pytest.approx(respond(peak, list(design.parameters.values()))[0], abs=1e-12)


UNITS = {"um": lambda nm: nm / 1e3, "THz": lambda nm: 299_792.458 / nm, "1/cm": lambda nm: 1e7 / nm}
SCALES = {"%": lambda value: 100 * value, "dB": lambda value: 10 * np.log10(value)}


@settings(max_examples=4)
@given(
    wanted=st.tuples(st.integers(470, 730), st.integers(25, 75), st.integers(3, 9).map(lambda tenths: tenths / 10)),
    unit=st.sampled_from(sorted(UNITS)),
    scale=st.sampled_from(sorted(SCALES)),
)
@pytest.mark.parametrize("name", ["spectrum.csv", "bands.toml"])
def test_the_same_target_in_other_units_gives_the_same_design(tmp_path_factory, name, wanted, unit, scale):
    def designed(unit, position, scale, level):
        centre, _, height = wanted
        rows = zip(position(AXIS), level(respond(peak, wanted)[0].round(6)), strict=True)
        texts = {
            "spectrum.csv": f"x ({unit}),T {scale}\n" + "".join(f"{x},{y}\n" for x, y in rows),
            "bands.toml": f'unit = "{unit}"\n[[band]]\nfrom = {position(centre - 10)}\nto = {position(centre + 10)}\n'
            f'above = "{level(height)} {scale}"\n[[band]]\nbelow = "{level(0.8 * height)} {scale}"\n',
        }
        folder = tmp_path_factory.mktemp("run")
        (folder / name).write_text(texts[name])
        targets = read_targets(str(folder / name), RESPONSE, Reading())
        (result,) = asyncio.run(Rig(folder, targets, Pool(peak), designs=1, simulator_calls=3).design())
        return result.designs[0].parameters

    assert designed(unit, UNITS[unit], scale, SCALES[scale]) == designed("nm", lambda nm: nm, "", lambda value: value)


async def test_the_best_point_of_a_grid_is_found_where_rounding_misses_it(tmp_path):
    def valley(geometries):
        first, second, third = geometries.T
        return torch.stack([first + 0.37 * second + 0.71 * third, 0.02 * second, 0.02 * third], dim=1)

    space = Space(parameters=tuple(Parameter(name=name, min=0, max=30, step=1) for name in "abc"))
    response = Response(channels=(Channel(labels=("p", "q", "r")),))
    wanted = respond(valley, (10.4, 12.4, 17.4))
    grid = np.array(list(itertools.product(range(31), repeat=3)))
    errors = np.square(respond(valley, *grid) - wanted).mean(axis=1)
    rig = Rig(tmp_path, [spectrum(wanted)], surrogate=valley, space=space, response=response)
    (result,) = await rig.design()
    assert list(result.designs[0].parameters.values()) == grid[errors.argmin()].tolist() != [10, 12, 17]


async def test_a_material_is_chosen_with_the_geometry(tmp_path):
    def coated(geometries):
        return peak(geometries) + 0.1 * (geometries[:, 3:] == 1) - 0.1 * (geometries[:, 3:] == 2)

    coat = Parameter(name="coat", min=0, max=2, choices=("Au", "Ag", "Al"))
    space, target = SPACE.but(parameters=(*SPACE.parameters, coat)), spectrum(respond(coated, (640, 50, 0.5, 1)))
    rig = Rig(tmp_path, [target], Pool(coated), surrogate=lambda g: coated(g) + 0.02, space=space, simulator_calls=20)
    (result,) = await rig.design()
    *numbers, coat = result.designs[0].parameters.values()
    assert (numbers, coat) == (pytest.approx([640, 50, 0.5], rel=1e-3), "Ag")


async def test_more_combinations_of_materials_than_can_be_listed_are_searched(tmp_path):
    def striped(geometries):
        return peak(geometries) + torch.nn.functional.pad(geometries[:, 3:], (0, len(AXIS) - 15))

    coats = [Parameter(name=f"coat{index}", min=0, max=1, choices=("Au", "Ag")) for index in range(15)]
    wanted = np.random.default_rng(0).integers(2, size=(6, 15))
    targets = [spectrum(respond(striped, (640, 50, 0.5, *row))) for row in wanted]
    rig = Rig(tmp_path, targets, surrogate=striped, space=SPACE.but(parameters=(*SPACE.parameters, *coats)))
    found = [[value == "Ag" for value in result.designs[0].parameters.values()][3:] for result in await rig.design()]
    assert found == wanted.tolist()


@pytest.mark.parametrize("seed", range(3))
def test_the_search_does_not_start_from_the_geometries_that_a_person_draws_with_its_seed(seed):
    cube, drawn = Cube(SPACE), np.random.default_rng(seed).uniform(size=(500, 3))
    assert not np.isin(cube.random(500, seed).round(9), drawn.round(9)).any()


async def test_symmetric_copies_are_not_offered_as_different_designs(tmp_path):
    def pair(geometries):
        rest = torch.tensor([[30.0, 0.5]]).expand(len(geometries), 2)
        return sum(peak(torch.cat([centre[:, None], rest], dim=1)) for centre in geometries.T)

    parameters = tuple(Parameter(name=name, min=450, max=750) for name in "ab")
    space = Space(parameters=parameters, symmetries=({"a": "b", "b": "a"},))
    (result,) = await Rig(tmp_path, [spectrum(respond(pair, (500, 700)))], surrogate=pair, space=space).design()
    assert sorted(result.designs[0].parameters.values()) == pytest.approx([500, 700], abs=0.1)
    assert result.designs[1].surrogate_mse > 1e-4


async def test_tolerance_agrees_with_the_closed_form_of_a_linear_response(tmp_path):
    parameters = (Parameter(name="a", min=0, max=1, spread=0.02), Parameter(name="b", min=0, max=1, spread=0.01))
    response = Response(channels=(Channel(labels=("p", "q")),))
    # p must stay within one standard deviation of 1.5, which 68% of normal copies do.
    target = Target(name="window", lower=(1.44, 0.5), upper=(1.56, 0.5), weights=(0.5, 0.5))
    options = {
        "space": Space(parameters=parameters),
        "response": response,
        "surrogate": lambda g: g * torch.tensor([3, 1]),
    }
    (exact,) = await Rig(tmp_path / "exact", [spectrum([1.5, 0.5])], **options).design()
    tolerance = exact.designs[0].tolerance
    assert tolerance.sensitivity == pytest.approx({"a": 0.06**2 / 2, "b": 0.01**2 / 2}, rel=1e-3)
    assert tolerance.expected_mse == pytest.approx((0.06**2 + 0.01**2) / 2, rel=1e-3)
    target = target.but(weights=(1, 0))
    (window,) = await Rig(tmp_path / "window", [target], robust=True, target_mse=1e-12, **options).design()
    assert window.designs[0].tolerance.yield_fraction == pytest.approx(0.68, abs=0.08)
    assert "yield of" in window.verdict


@pytest.mark.parametrize("calls", [0, 12])
async def test_a_robust_design_leaves_a_sharp_optimum_for_a_broad_one(tmp_path, calls):
    def two_wells(geometries):
        return 1 - torch.exp(-(((geometries - 0.2) / 0.03) ** 2)) - 0.9 * torch.exp(-(((geometries - 0.7) / 0.2) ** 2))

    space = Space(parameters=(Parameter(name="a", min=0, max=1, spread=0.03),))
    options = {"space": space, "response": Response(channels=(Channel(labels=("loss",)),)), "surrogate": two_wells}
    found = {}
    for robust in (False, True):
        settings = {"robust": robust, "designs": 1, "simulator_calls": calls}
        (result,) = await Rig(tmp_path / str(robust), [spectrum([0])], Pool(two_wells), **options, **settings).design()
        found[robust] = result.designs[0]
    assert [design.parameters["a"] for design in found.values()] == pytest.approx([0.2, 0.7], abs=0.01)
    assert found[True].tolerance.expected_mse < found[False].tolerance.expected_mse / 5
