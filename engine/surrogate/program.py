"""The program that trains a recipe's model by the clock, and saves it."""

import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from metatui.engine.surrogate.clock import Clock
from metatui.engine.surrogate.hardware import best_device, own_queue, use_fast_products
from metatui.engine.surrogate.model import Surrogate
from metatui.engine.surrogate.recipe import MOST_THREADS

HOLD_OUT_EVERY = 50
MOST_HELD_OUT = 32
SECONDS_TO_SAVE = 0.1
FEWEST_STEPS = 20
LEAST_SHARE_FOR_STEPS = 0.75  # of its time, however long it took to compile and to study the data


class HoldOut:
    """A few rows that show progress. They are swapped to the front, so that the rest need no copy to train on."""

    def __init__(self, model: Surrogate, x: Tensor, y: Tensor, weights: Tensor) -> None:
        rows = range(0, len(x) if len(x) > 1 else 0, HOLD_OUT_EVERY)[:MOST_HELD_OUT]
        for place, row in enumerate(rows):
            x[[place, row]], y[[place, row]] = x[[row, place]], y[[row, place]]
        self.count = len(rows)
        self._model, self._data = model, (x[: self.count], y[: self.count], weights)

    @torch.no_grad()
    def mse(self) -> float:
        x, y, weights = (part.to(self._model.y_mean.device) for part in self._data)
        return float(((self._model.in_own_units(x) - y).square() @ weights).mean())


def train(model: Surrogate, x: Tensor, y: Tensor, weights: Tensor, clock: Clock, threads: int) -> float:
    """The members share the threads, and step in turn. Returns the MSE on the hold-out."""
    held = HoldOut(model, x, y, weights)
    earlier = torch.load("start.pth", weights_only=True) if Path("start.pth").exists() else {}
    device = "cpu" if model.recipe.cautious or model.recipe.kind == "kernel" else best_device(clock.left())
    rows = model.prepare(x[held.count :], y[held.count :], weights, earlier).to(device)
    variance = float(weights @ model.y_scale**2)
    model.to(device)
    queues = [own_queue(device) for _ in range(min(threads, MOST_THREADS, len(model.networks)))]
    trainers = []
    for index, network in enumerate(model.networks):
        with queues[index % len(queues)]():
            trainers.append(network.trainer(rows, model.recipe))
            trainers[-1].step(0)  # whatever it compiles is then not taken from the schedule
    start, span = clock.spent(), max(clock.left() - SECONDS_TO_SAVE, LEAST_SHARE_FOR_STEPS * clock.seconds)

    def learn(thread: int) -> None:
        torch.set_num_threads(threads if model.recipe.kind == "kernel" else 1)
        torch.set_flush_denormal(True)
        own, steps = trainers[thread :: len(queues)], 0
        with queues[thread]():
            while (progress := min((clock.spent() - start) / span, steps / FEWEST_STEPS)) < 1:
                if not all(trainer.step(progress) for trainer in own):
                    break
                steps += 1
                if thread == 0 and own[0].loss is not None and clock.report_is_due():
                    clock.report(float(own[0].loss) * variance, held.mse())
            for trainer in own:
                trainer.finish()
        place = "GPU" if device == "cuda" else "CPU"
        print(f"Thread {thread + 1} trained {len(own)} of the members for {steps:,} steps on the {place}.", flush=True)

    with ThreadPoolExecutor(len(queues)) as pool:
        list(pool.map(learn, range(len(queues))))
    return held.mse()


def save(model: Surrogate) -> None:
    import joblib
    from sklearn.preprocessing import StandardScaler

    torch.save({name: tensor.clone() for name, tensor in model.cpu().state_dict().items()}, "model_final.pth")
    scalings = {"x": (model.inputs.centre, model.inputs.half_range), "y": (model.y_mean, model.y_scale)}
    for name, (mean, scale) in scalings.items():
        joblib.dump(StandardScaler().fit(torch.stack([mean - scale, mean + scale]).numpy()), f"{name}_scaler.save")


def main(make: Callable[[], Surrogate]) -> None:
    job = json.loads(Path("job.json").read_text()) if Path("job.json").exists() else {}
    clock = Clock(job.get("seconds", 60))
    torch.manual_seed(job.get("seed", 0))
    torch.set_num_threads(1)  # the matrices are small, and threads that wait for each other lose more than they gain
    use_fast_products()
    model = make()
    with np.load("train.npz") as data:
        x, y, weights = (torch.from_numpy(data[name]) for name in ("x", "y", "weights"))
    mse = train(model, x, y, weights, clock, job.get("threads", 1))
    save(model)
    print(f"Final Validation MSE: {mse:.6g}")
