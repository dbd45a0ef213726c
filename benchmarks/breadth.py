"""Every command and every phase of a run, on a tiny problem and a large one: python -m benchmarks.breadth"""

import argparse
import json
import statistics
import tempfile
from collections import Counter
from itertools import pairwise
from pathlib import Path

import numpy as np
import tomli_w

from benchmarks.product import metatui

PROBLEMS = {  # layers, points, rows and minutes
    "tiny": (2, 41, 100, 0.5),
    "large": (40, 5000, 5000, 2),
}


def film_stack(layers: int, points: int, indices: tuple[float, float] = (2.1, 1.45)) -> dict:
    """A system that is none of the built-in ones."""
    return {
        "unit": "nm",
        "parameters": {f"t{layer}": {"min": 50, "max": 50 + 300 / layers} for layer in range(layers)},
        "response": {"axis": {"start": 400, "stop": 900, "points": points, "unit": "nm"}, "channels": "reflectance"},
        "films": {"layers": [{"material": indices[layer % 2], "thickness": f"t{layer}"} for layer in range(layers)]},
    }


def phases(run: Path) -> Counter[str]:
    """Seconds by what the log says was going on. A candidate's time includes loading and scoring it."""
    records = [json.loads(line) for line in (run / "events.jsonl").read_text(encoding="utf-8").splitlines()]
    seconds, label, training = Counter[str](), "", {}
    for record, following in pairwise(records):
        if record["event"] == "Working":
            label = record["data"]["label"]
        elif record["event"] == "NodeChanged":
            training[record["data"]["node"]["id"]] = "status" not in record["data"]["node"]
        phase = "candidates" if any(training.values()) else label.partition(" ")[0].lower()
        seconds[phase if phase in ("candidates", "simulating", "designing") else "other"] += (
            following["time"] - record["time"]
        )
    return seconds


def measure(name: str, folder: Path) -> None:
    layers, points, rows, minutes = PROBLEMS[name]

    def timed(*arguments: object, note: str = "") -> float:
        measured = metatui(*arguments, home=folder / "home")
        print(f"{name}, {arguments[0]}{note}: {measured.seconds:.1f} s, {measured.megabytes:.0f} MB", flush=True)
        return measured.seconds

    system, geometries, responses, target, task, run = (
        folder / file for file in ("system.toml", "g.csv", "r.csv", "target.csv", "task.toml", "run")
    )
    system.write_text(tomli_w.dumps(film_stack(layers, points)))
    np.savetxt(geometries, np.random.default_rng(0).uniform(50, 50 + 300 / layers, (rows // 10, layers)))
    timed("simulate", system, geometries, "-o", responses)
    target.write_text("".join(responses.read_text(encoding="utf-8").splitlines(keepends=True)[:2]), encoding="utf-8")
    timed("inspect", target)
    forward = {"target_mse": 1e-30, "initial_samples": rows, "max_samples": rows, "max_minutes": minutes}
    task.write_text(tomli_w.dumps({"system": system.name, "forward": forward}))
    total, seconds = timed("run", task, "--out", run), phases(run)
    seconds["other"] += total - seconds.total()
    shares = ", ".join(f"{phase} {spent / total:.0%}" for phase, spent in seconds.most_common())
    print(f"{name}, run: {total / (60 * minutes):.0%} of max_minutes; {shares}")
    timed("predict", run, geometries, "-o", folder / "predicted.csv")
    timed("design", run, target, "--designs", 1, "--simulator-calls", 1, note=", one, verified")
    timed("design", run, target, note=", five, refined")
    timed("resume", run)
    timed("report", run)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", default=list(PROBLEMS))
    with tempfile.TemporaryDirectory() as scratch:
        seconds = statistics.median(metatui("--help", home=Path(scratch)).seconds for _ in range(5))
    print(f"--help: {seconds:.2f} s")
    for name in parser.parse_args().problems:
        with tempfile.TemporaryDirectory() as scratch:
            measure(name, Path(scratch))


if __name__ == "__main__":
    main()
