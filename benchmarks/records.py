"""The published records, each through metatui's own commands, scored on fresh random geometries.

python -m benchmarks.records shell-samples --seeds 3
python -m benchmarks.records shell shell-inverse --keep /somewhere/outside/the/repository
"""

import argparse
import hashlib
import json
import os
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tomli_w

from benchmarks.product import metatui
from metatui.engine import api


@dataclass(frozen=True)
class Forward:
    system: str
    target_mse: float
    max_samples: int | None
    max_minutes: float
    fresh: int = 2000
    after: str | None = None  # a row whose run goes on with these budgets, which spares its simulations


@dataclass(frozen=True)
class Inverse:
    model: str  # the forward row whose surrogate it uses
    calls: tuple[int, ...]
    targets: int = 200


FORWARD = {
    "main-job": Forward("shell", 2e-3, 10_000, 5),
    "shell": Forward("shell", 5e-5, 50_000, 20),
    "shell-samples": Forward("shell", 1.22e-3, 2500, 5),
    # These two ask for less error than their goals: a run stops on its own held-out rows, which are few.
    "colour-filter": Forward("colour-filter", 5e-7, None, 10),
    "stack": Forward("stack", 3.5e-9, 50_000, 10),
    "adm-samples": Forward("adm-benchmark", 2e-3, 5600, 120, fresh=200),
    "adm": Forward("adm-benchmark", 1.2e-3, 15_000, 240, fresh=200, after="adm-samples"),
}
INVERSE = {
    "main-job-inverse": Inverse("main-job", (100,), targets=10),
    "shell-inverse": Inverse("shell", (0, 200)),
    "stack-inverse": Inverse("stack", (0,)),
    "adm-inverse": Inverse("adm", (1, 30)),
}


def table(path: Path) -> np.ndarray:
    return np.loadtxt(path, delimiter=",", skiprows=1, ndmin=2, encoding="utf-8")


class Trial:
    """One seed of one forward row, in a folder of its own, with an empty memory."""

    def __init__(self, root: Path, name: str, seed: int) -> None:
        self.row, self.seed, self.folder = FORWARD[name], seed, root / f"{name}-{seed}"
        self.run = self.folder / "run"

    def call(self, *arguments: object):
        return metatui(*arguments, home=self.folder / "home")

    def train(self) -> dict:
        if (kept := self.folder / "figures.json").exists():
            return json.loads(kept.read_text())
        self.folder.mkdir(parents=True, exist_ok=True)
        budget = {key: getattr(self.row, key) for key in ("target_mse", "max_samples", "max_minutes")}
        task = {"system": self.row.system, "seed": self.seed, "forward": {k: v for k, v in budget.items() if v}}
        task["forward"]["initial_samples"] = 500  # as in the paper, and the default for a quick simulator
        (self.folder / "task.toml").write_text(tomli_w.dumps(task))
        if self.row.after and not self.run.exists():
            earlier = Trial(self.folder.parent, self.row.after, self.seed)
            earlier.train()
            shutil.copytree(earlier.run, self.run)
            shutil.copyfile(self.folder / "task.toml", self.run / "task.toml")
        start = ["resume", self.run] if self.run.exists() else ["run", self.folder / "task.toml", "--out", self.run]
        measured = self.call(*start, "--json")
        forward = json.loads(measured.output)["forward"]
        geometries = self.random_geometries("fresh", self.row.fresh, self.seed + 1000)
        figures = {
            "fresh_mse": self.error(geometries, table(self.simulated(geometries))),
            **{key: forward[key] for key in ("test_mse", "samples", "target_reached")},
            "seconds": measured.seconds,
            "megabytes": measured.megabytes,
        }
        kept.write_text(json.dumps(figures))
        return figures

    def error(self, geometries: Path, responses: np.ndarray) -> float:
        self.call("predict", self.run, geometries, "-o", self.folder / "predicted.csv")
        return float(np.mean((table(self.folder / "predicted.csv") - responses) ** 2))

    def random_geometries(self, name: str, count: int, seed: int) -> Path:
        """Uniform, and on the grid of the published samples where the system has one."""
        random, columns = np.random.default_rng(seed), []
        for p in api.load(self.run).space.parameters:
            grid = np.linspace(p.min, p.max, round((p.max - p.min) / p.sample_step) + 1) if p.sample_step else None
            columns.append(random.uniform(p.min, p.max, count) if grid is None else random.choice(grid, count))
        return self.geometry_table(name, np.transpose(columns))

    def geometry_table(self, name: str, rows) -> Path:
        path = self.folder / f"{name}.csv"
        np.savetxt(path, rows, delimiter=",", header=",".join(api.load(self.run).space.names), comments="")
        return path

    def simulated(self, geometries: Path) -> Path:
        key = hashlib.sha256(self.row.system.encode() + geometries.read_bytes()).hexdigest()[:16]
        if not (responses := self.folder.parent / f"{key}.csv").exists():
            self.call("simulate", self.row.system, geometries, "-o", responses)
        return responses

    def invert(self, targets: Path, calls: int) -> dict:
        """The best design for each target is simulated anew, so the figure does not rest on the run's own word."""
        copy = shutil.copytree(self.run, Path(tempfile.mkdtemp(dir=self.folder)) / "run")
        measured = self.call("design", copy, targets, "--simulator-calls", calls, "--designs", 1, "--json")
        shutil.rmtree(copy.parent)
        results = json.loads(measured.output)
        best = self.geometry_table("best", [list(each["designs"][0]["parameters"].values()) for each in results])
        errors = np.mean((table(self.simulated(best)) - table(targets)) ** 2, axis=1)
        return {
            "targets": len(errors),
            "budget": calls,
            "mean_mse": float(errors.mean()),
            "median_mse": float(np.median(errors)),
            "worst_mse": float(errors.max()),
            "mean_calls": float(np.mean([each["simulator_calls"] for each in results])),
            "seconds": measured.seconds,
        }

    def cst_targets(self) -> tuple[Path, float]:
        """The paper's own CST spectra as a table of targets, and the surrogate's error on them."""
        data, path = Path(os.environ["METATUI_REFERENCE_DATA"]) / "adm-cst", self.folder / "cst.csv"
        spectra = np.loadtxt(data / "spectra.csv", delimiter=",")
        header = ",".join(f"{frequency:g} THz" for frequency in np.linspace(100, 500, spectra.shape[1]))
        np.savetxt(path, spectra, delimiter=",", header=header, comments="")
        return path, self.error(data / "geometries.csv", spectra)


def show(name: str, seed: int, figures: dict) -> None:
    cells = (f"{key} {value:.3g}" if isinstance(value, float) else f"{key} {value}" for key, value in figures.items())
    print(f"{name}, seed {seed}: {', '.join(cells)}", flush=True)


def measure(root: Path, name: str, seed: int, budgets: list[int] | None) -> None:
    trial = Trial(root, INVERSE[name].model if name in INVERSE else name, seed)
    figures = trial.train()
    if name in FORWARD:
        show(name, seed, figures)
        return
    if trial.row.system == "adm-benchmark":
        targets, error = trial.cst_targets()
        show(name, seed, {"surrogate_mse_on_cst": error})
    else:
        targets = trial.simulated(trial.random_geometries("targets", INVERSE[name].targets, seed + 2000))
    for calls in budgets or INVERSE[name].calls:
        show(name, seed, trial.invert(targets, calls))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("rows", nargs="+", choices=[*FORWARD, *INVERSE])
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--keep", type=Path, help="a folder for the runs; those that are there already are used again")
    parser.add_argument("--calls", type=int, nargs="+", help="budgets for each target, in place of a row's own")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.rows:
            for seed in range(arguments.seeds):
                measure((arguments.keep or Path(scratch)).resolve(), name, seed, arguments.calls)


if __name__ == "__main__":
    main()
