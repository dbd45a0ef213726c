"""A sum of resonances, (a + b z) / (1 + z²) with z = (x - centre) * sharpness, and its gradient."""

import functools
import sys
from typing import Any

import numpy as np
import torch
from torch import Tensor

TERMS_WORTH_COMPILING = 3e8  # plain torch takes as long over these as numba takes to compile
TERMS_AT_ONCE = 1 << 18  # on a CPU, to stay in its cache


def _add_up(poles: Any, axis: Any, out: Any) -> None:
    one = np.float32(1)
    for row in range(poles.shape[1]):
        for pole in range(poles.shape[2]):
            centre, sharpness, a, b = poles[0, row, pole], poles[1, row, pole], poles[2, row, pole], poles[3, row, pole]
            for point in range(len(axis)):
                z = (axis[point] - centre) * sharpness
                out[row, point] += (a + b * z) / (one + z * z)


def _pull_back(poles: Any, axis: Any, slope: Any, out: Any) -> None:
    one = np.float32(1)
    for row in range(poles.shape[1]):
        for pole in range(poles.shape[2]):
            centre, sharpness, a, b = poles[0, row, pole], poles[1, row, pole], poles[2, row, pole], poles[3, row, pole]
            even = odd = even_squared = odd_squared = np.float32(0)
            for point in range(len(axis)):
                z = (axis[point] - centre) * sharpness
                peak = one / (one + z * z)
                once = slope[row, point] * peak
                even += once
                odd += once * z
                even_squared += once * peak
                odd_squared += once * peak * z
            out[0, row, pole] = sharpness * (2 * a * odd_squared - b * (2 * even_squared - even))
            out[1, row, pole] = (b * (2 * odd_squared - odd) - 2 * a * (even - even_squared)) / sharpness
            out[2, row, pole] = even
            out[3, row, pole] = odd


@functools.cache
def compiled_loops() -> Any:
    """They are kept beyond this script's life, as one process runs many scripts."""
    import numba

    kept = vars(sys).setdefault("_compiled_loops", {})
    jit = numba.njit(fastmath=True, nogil=True, error_model="numpy")
    return [kept.setdefault(loop.__code__.co_code, jit(loop)) for loop in (_add_up, _pull_back)]


class _CompiledSum(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, poles: Tensor, axis: Tensor) -> Tensor:
        context.save_for_backward(poles, axis)
        out = poles.new_zeros(poles.shape[1], len(axis))
        compiled_loops()[0](poles.detach().numpy(), axis.numpy(), out.numpy())
        return out

    @staticmethod
    def backward(context: Any, slope: Tensor) -> tuple[Tensor, None]:
        poles, axis = context.saved_tensors
        out = torch.empty_like(poles)
        compiled_loops()[1](poles.detach().numpy(), axis.numpy(), slope.contiguous().numpy(), out.numpy())
        return out, None


class PoleSum:
    """Maps poles (4, rows, count), as centres, sharpnesses, a and b, to spectra (rows, points).

    Compiled loops are tens of times faster than plain torch, but take a second to make. So training uses them at
    once, and a saved model only when it has done enough work to pay for them.
    """

    terms_so_far = 0

    def __init__(self, may_compile: bool) -> None:
        self.may_compile = may_compile

    def __call__(self, poles: Tensor, axis: Tensor, training: bool) -> Tensor:
        if not poles.is_cpu:
            return _plain_sum(poles, axis)
        terms = poles.shape[2] * max(len(axis), 1)
        PoleSum.terms_so_far += poles.shape[1] * terms
        if self.may_compile and (training or PoleSum.terms_so_far > TERMS_WORTH_COMPILING):
            spectra: Tensor = _CompiledSum.apply(poles, axis)  # type: ignore[no-untyped-call]
            return spectra
        return torch.cat([_plain_sum(part, axis) for part in poles.split(max(1, TERMS_AT_ONCE // terms), dim=1)])


def _plain_sum(poles: Tensor, axis: Tensor) -> Tensor:
    centre, sharpness, a, b = poles[..., None]
    z = (axis - centre) * sharpness
    return torch.sum(torch.addcmul(a, b, z) / (1 + z * z), dim=1)
