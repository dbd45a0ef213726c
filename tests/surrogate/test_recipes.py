"""Each recipe's script, run as a person would run code_aideml.py."""

import itertools
import json
import runpy
import shutil
import time
from dataclasses import replace

import joblib
import numpy as np
import pytest
import torch

from metatui.engine.search import library
from metatui.engine.search.assembly import assemble
from metatui.engine.search.data import Rows, write_rows
from metatui.engine.space.space import Parameter, Space
from metatui.engine.spectra.response import PHASE, Channel, Response
from metatui.engine.surrogate.recipe import Recipe
from metatui.engine.surrogate.saved import SavedModel

AXIS = np.linspace(400, 800, 41)
SPACE = Space(parameters=(Parameter(name="a", min=450, max=750), Parameter(name="b", min=450, max=750)))
RESPONSE = Response(channels=(Channel(axis=tuple(AXIS), unit="nm"),))


def peaks(rows):
    return sum(1 / (1 + ((AXIS - rows[:, [column]]) / 70) ** 2) for column in (0, 1))


def geometries(count, seed, space=SPACE):
    return np.random.default_rng(seed).uniform(space.lower, space.upper, (count, len(space.parameters)))


@pytest.fixture
def train(tmp_path, monkeypatch):
    def train(recipe, x, y, space=SPACE, response=RESPONSE, steps=150):
        (tmp_path / "code_aideml.py").write_text(assemble(recipe, space, response), encoding="utf-8")
        (tmp_path / "job.json").write_text(json.dumps({"seconds": steps / 100}))
        write_rows(tmp_path / "train.npz", Rows(x, y), response)
        with monkeypatch.context() as patch:
            patch.chdir(tmp_path)
            # A clock that counts its readings gives the same training on any machine.
            patch.setattr(time, "monotonic", itertools.count(0, 0.01).__next__)
            runpy.run_path("code_aideml.py", run_name="__main__")
        return SavedModel(tmp_path, response)

    return train


def predicted(model, rows):
    return model(torch.tensor(rows)).numpy()


@pytest.mark.parametrize("kind", library.KINDS)
def test_a_script_learns_and_keeps_the_contract(train, tmp_path, capsys, kind):
    x, new = geometries(200, 0), geometries(50, 1)
    model = train(replace(library.drafted(kind), width=32, poles=16), x, peaks(x), steps=500 if kind == "mlp" else 150)
    assert np.mean((predicted(model, new) - peaks(new)) ** 2) < 0.1 * peaks(new).var(axis=0).mean()
    assert float(capsys.readouterr().out.splitlines()[-1].removeprefix("Final Validation MSE: ")) < 0.02
    assert "import metatui" not in (tmp_path / "code_aideml.py").read_text(encoding="utf-8").partition("\n")[2]

    network = runpy.run_path(str(tmp_path / "code_aideml.py"))["forward_model"]().eval()
    network.load_state_dict(torch.load(tmp_path / "model_final.pth"))
    scaled = torch.tensor(joblib.load(tmp_path / "x_scaler.save").transform(new), dtype=torch.float32)
    by_scalers = joblib.load(tmp_path / "y_scaler.save").inverse_transform(network(scaled).detach().numpy())
    assert by_scalers == pytest.approx(predicted(model, new), abs=1e-4)

    point = torch.tensor(new[:1], requires_grad=True)
    (gradient,) = torch.autograd.grad(model(point)[0, :20].sum(), point)
    differences = [
        np.subtract(*predicted(model, new[:1] + np.array([step, -step]))[:, :20].sum(1)) for step in np.eye(2) / 2
    ]
    assert gradient[0].tolist() == pytest.approx(differences, abs=1e-3)


@pytest.mark.parametrize("kind", ["resonant", "kernel"])
def test_a_declared_symmetry_holds_exactly(train, kind):
    space = SPACE.but(symmetries=({"a": "b", "b": "a"},), features=("sqrt(a * b)",))
    x, new = geometries(60, 0), geometries(5, 1)
    model = train(Recipe(kind=kind, width=16, poles=8), x, peaks(x), space, steps=30)
    assert predicted(model, new) == pytest.approx(predicted(model, new[:, ::-1].copy()), abs=1e-5)


def test_a_phase_is_learnt_across_its_jump_beside_a_choice_and_a_fixed_parameter(train):
    space = Space(
        parameters=(
            Parameter(name="turn", min=0, max=9),
            Parameter(name="metal", min=0, max=2, step=1, choices=("Au", "Ag", "Al")),
            Parameter(name="fixed", min=3, max=3),
        )
    )
    response = Response(channels=(Channel(name="phase", quantity=PHASE, labels=("p",)), Channel(labels=("q",))))

    def rows(count, seed):
        x = geometries(count, seed, space)
        x[:, 1] = x[:, 1].round()
        return x, np.c_[np.angle(np.exp(1j * x[:, 0])), np.take([1.0, -1.0, 0.5], x[:, 1].astype(int))]

    model, (new, wanted) = train(Recipe(kind="kernel"), *rows(80, 0), space, response), rows(40, 1)
    assert response.mse(predicted(model, new), wanted).max() < 1e-3


@pytest.mark.parametrize("kind", ["resonant", "mlp"])
def test_a_larger_model_starts_where_the_smaller_one_ended(train, tmp_path, kind):
    x, small = geometries(200, 0), Recipe(kind=kind, width=32, poles=16)
    before = predicted(train(small, x, peaks(x), steps=60), x)
    shutil.copyfile(tmp_path / "model_final.pth", tmp_path / "start.pth")
    larger = replace(small, width=48, depth=4, poles=24, waves=4, members=2, rate=0)
    assert predicted(train(larger, x, peaks(x), steps=20), x) == pytest.approx(before, abs=1e-3)


@pytest.mark.parametrize(("offset", "scale"), [(0, 1e-18), (1e3, 1e-3), (0, 1e12)])
def test_the_units_of_the_response_do_not_matter(train, offset, scale):
    x = geometries(300, 0)
    model = train(library.drafted("fourier"), x, offset + scale * peaks(x))
    assert np.mean(((predicted(model, x) - offset) / scale - peaks(x)) ** 2) < 0.1 * peaks(x).var(axis=0).mean()


def test_a_training_that_runs_away_goes_back_and_on_at_a_lower_rate(train):
    x = geometries(300, 0)
    model = train(Recipe(waves=8, rate=0.5, decay=0), x, peaks(x), steps=600)
    assert np.mean((predicted(model, x) - peaks(x)) ** 2) < 0.2 * peaks(x).var(axis=0).mean()


@pytest.mark.parametrize("kind", library.KINDS)
def test_some_points_alone_are_those_of_the_whole_response(train, kind):
    channels = (*RESPONSE.channels, Channel(name="angle", quantity=PHASE, axis=tuple(AXIS)), Channel(labels=("q",)))
    response, x = Response(channels=channels), geometries(40, 0)
    recipe = replace(library.drafted(kind), width=16, poles=8, members=2)
    space = SPACE.but(symmetries=({"a": "b", "b": "a"},))
    model = train(recipe, x, np.c_[peaks(x), 3 * peaks(x) - 2, x[:, 0] / 500], space, response, steps=20)
    rows = torch.tensor(geometries(3, 1))
    for points in ([0, 7, 40, 41, 60, 82], [5, 6]):
        assert model.at(np.array(points), rows, 8)(rows) == pytest.approx(model(rows)[:, points], abs=1e-4)
        assert model.at(np.array(points), rows, 1)(rows).shape == (3, len(points))
