import numpy as np

from metatui.engine import api
from metatui.engine.agents.rowfiles import KNOWN_ROWS, load_rows
from metatui.engine.space.sampling import sample


def test_half_of_the_growth_is_chosen_and_only_trains(tmp_path):
    forward = {"sampling": "active", "initial_samples": 150, "max_samples": 250, "max_rounds": 2, "target_mse": 1e-12}
    run = api.run({"system": "plasmonic-shell", "forward": forward | {"max_minutes": 0.5}}, tmp_path / "run")
    assert (run.result["forward"]["samples"], run.state.spent.calls, run.state.drawn) == (250, 250, 200)
    known, sequence = load_rows(run.folder / KNOWN_ROWS), sample(run.space, 200, 0)
    in_sequence = np.isin(known.geometries[:, 0], sequence[:, 0])
    assert ((~in_sequence).sum(), in_sequence.sum(), len(run.state.forward.test_errors)) == (50, 180, 20)
