"""A trained candidate, loaded from its folder. This runs the candidate's code, so it belongs in a confined worker."""

import contextlib
import importlib.util
import math
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from metatui.engine.records.node import SCRIPT
from metatui.engine.spectra.response import PHASE, Response
from metatui.engine.surrogate.contract import PUBLISHED_SCRIPT, WEIGHTS, X_SCALER, Y_SCALER


class SavedModel:
    """Maps geometries (n, d) to responses (n, size), both in their own units and in float64, differentiably."""

    def __init__(self, folder: Path, response: Response) -> None:
        script = folder / SCRIPT if (folder / SCRIPT).is_file() else folder / PUBLISHED_SCRIPT
        model = _import(script).forward_model()
        model.load_state_dict(torch.load(folder / WEIGHTS, map_location="cpu", weights_only=True))
        self.parameters = sum(parameter.numel() for parameter in model.parameters())
        model.cpu().eval().requires_grad_(False)
        # A recipe's model knows its own scaling, which saves the seconds that scikit-learn takes to import.
        self._model = getattr(model, "in_own_units", None) or _between_scalers(model, folder)
        self._module, self._response = model, response

    def __call__(self, geometries: Tensor) -> Tensor:
        return _responses(self._model(geometries.double()), len(geometries), self._response)

    def at(self, points: NDArray[np.intp], probe: Tensor, votes: float) -> Callable[[Tensor], Tensor] | None:
        """The model at those points alone, if its script can leave the others out and then agrees on `probe`."""
        outputs, start = [], 0
        for channel, own in zip(self._response.channels, self._response.split(points), strict=True):
            for _ in range(channel.blocks):
                outputs.append(start + own)
                start += channel.size
        wanted, thin = torch.from_numpy(np.concatenate(outputs)), self._response.at(points)

        def predict(geometries: Tensor, votes: float = votes) -> Tensor:
            return _responses(self._module.at_points(geometries.double(), wanted, votes), len(geometries), thin)

        with contextlib.suppress(Exception):  # a script need not offer this, and may have changed the part that does
            whole = self(probe)[:, points]
            if torch.allclose(predict(probe, math.inf), whole, atol=1e-4 * float(whole.abs().max())):
                return predict
        return None


def _responses(outputs: Tensor, rows: int, response: Response) -> Tensor:
    sizes = [channel.size * channel.blocks for channel in response.channels]
    if outputs.shape != (wanted := (rows, sum(sizes))):
        raise ValueError(f"forward_model returned shape {tuple(outputs.shape)} in place of {wanted}")
    parts = list(outputs.split(sizes, dim=1))
    for index, channel in enumerate(response.channels):
        if channel.quantity == PHASE:
            cosine, sine = parts[index].chunk(2, dim=1)
            parts[index] = torch.atan2(sine, cosine)
    return torch.cat(parts, dim=1) if len(parts) > 1 else parts[0]


def _import(script: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location("candidate", script)
    assert spec is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    # Compiled here, so that no cached bytecode is read from the folder or written to it.
    exec(compile(script.read_bytes(), script, "exec"), vars(module))
    return module


def _between_scalers(model: torch.nn.Module, folder: Path) -> Callable[[Tensor], Tensor]:
    x_gain, x_offset = _affine(folder / X_SCALER, "transform")
    y_gain, y_offset = _affine(folder / Y_SCALER, "inverse_transform")
    dtype = next((parameter.dtype for parameter in model.parameters()), torch.float32)

    def predict(geometries: Tensor) -> Tensor:
        outputs: Tensor = model((geometries * x_gain + x_offset).to(dtype))
        if outputs.shape != (wanted := (len(geometries), len(y_gain))):
            raise ValueError(f"forward_model returned shape {tuple(outputs.shape)} in place of {wanted}")
        return outputs.double() * y_gain + y_offset

    return predict


def _affine(path: Path, method: str) -> tuple[Tensor, Tensor]:
    """A scaler's method as a gain and an offset for each column, so that gradients pass through it."""
    import joblib

    scaler = joblib.load(path)
    probes = np.outer([0.0, 1.0, -2.5], np.ones(scaler.n_features_in_))
    offset, one, other = np.asarray(getattr(scaler, method)(probes), dtype=float)
    gain = one - offset
    if not np.allclose(other, offset - 2.5 * gain, rtol=1e-5, atol=1e-5 * np.abs(gain)):
        raise ValueError(f"{path.name} is not affine. Use StandardScaler or MinMaxScaler.")
    return torch.tensor(gain), torch.tensor(offset)
