"""Tables of probabilities, dense or sparse: checked, and rescaled to exact distributions."""

import functools
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.sparse import csr_array

from ots_gym import checks
from ots_gym.jit.compiled import entry_point, reduction

_ROUNDING = 1e-5  # how far from 1 a sum of float32 probabilities may be
_EXACT = 1e-14  # a sum this close to 1 needs no rescaling


def distribution(name: str, probabilities: ArrayLike, size: int) -> np.ndarray:
    """Return a checked copy of one distribution, rescaled to sum to 1."""
    array = checks.float_array(name, probabilities)
    if array.shape != (size,):
        raise ValueError(f"{name} must have shape ({size},), got {array.shape}")
    checks.require(array >= 0, name, array, "is negative")
    if abs((total := array.sum()) - 1) > _ROUNDING:
        raise ValueError(f"{name} sums to {total:g}, not 1")
    return array / total


def transition_rows(
    transitions: Any, pairs: tuple[int, ...], may_be_empty: Any = False, copy: bool = True
) -> Any:
    """Return a checked row that sums to 1 for each of `pairs` ([..., S, A]). Shapes must match."""
    sparse = hasattr(transitions, "tocsr")
    rows, sums = _sparse_rows(transitions, pairs) if sparse else _dense_rows(transitions, pairs)
    sums = sums.reshape(pairs)
    errors = np.abs(sums - 1)
    if not copy and errors.max() <= _EXACT:
        return rows
    valid = (errors <= _ROUNDING) | (may_be_empty & (sums == 0))
    checks.require(valid, "the sum of transitions", sums, "is not 1")
    sums = np.where(sums == 0, 1, sums).ravel()
    if not sparse:
        return np.divide(rows, sums[:, None])
    rows.data /= np.repeat(sums, np.diff(rows.indptr))
    return rows


def from_outcomes(next_states: np.ndarray, chances: ArrayLike, n_states: int) -> Any:
    """Return sparse transitions from each pair's outcomes [..., outcome], which may repeat."""
    next_states, chances = np.broadcast_arrays(next_states, chances)
    starts = np.arange(0, chances.size + 1, chances.shape[-1])
    return csr_array(
        (chances.flatten(), next_states.flatten(), starts), (len(starts) - 1, n_states)
    )


def _dense_rows(transitions: ArrayLike, pairs: tuple[int, ...]) -> tuple[Any, np.ndarray]:
    array = checks.as_floats("transitions", transitions)
    rows, sums = np.ascontiguousarray(array).reshape(-1, pairs[-2]), np.empty(math.prod(pairs))
    if _compiled_sum_rows()(rows, sums):
        checks.require(array >= 0, "transitions", array, "is not a probability")
    return rows, sums


@functools.cache
def _compiled_sum_rows() -> Callable[[np.ndarray, np.ndarray], bool]:
    return entry_point(_sum_rows, np.empty((0, 0)), np.empty(0), sources=(Path(__file__),))


def _sum_rows(rows: np.ndarray, sums: np.ndarray) -> bool:
    """Set `sums`, and return whether an entry may be negative or NaN, in one pass over memory."""
    quarter, last, suspect = -(-len(rows) // 4), len(rows) - 1, False
    for i in range(quarter):  # reading four distant rows at once is faster than one at a time
        j, k, m = min(i + quarter, last), min(i + 2 * quarter, last), min(i + 3 * quarter, last)
        sums[i], sums[j], sums[k], sums[m], bits = _sum_four(rows[i], rows[j], rows[k], rows[m])
        suspect |= bits < 0 or math.isnan(sums[i] + sums[j] + sums[k] + sums[m])
    return suspect


@reduction
def _sum_four(a: np.ndarray, b: np.ndarray, c: np.ndarray, d: np.ndarray) -> tuple[Any, ...]:
    """Return four sums, and the OR of all entries' bits, whose top one is the sign."""
    totals, bits = (0.0, 0.0, 0.0, 0.0), 0
    for i in range(len(a)):
        totals = totals[0] + a[i], totals[1] + b[i], totals[2] + c[i], totals[3] + d[i]
        for entry in (a[i], b[i], c[i], d[i]):
            bits |= int(np.float64(entry).view(np.int64))
    return *totals, bits


def _sparse_rows(transitions: Any, pairs: tuple[int, ...]) -> tuple[Any, np.ndarray]:
    rows = csr_array(transitions, dtype=np.float64, copy=True)
    rows.sum_duplicates()
    rows.eliminate_zeros()
    valid = np.isfinite(rows.data) & (rows.data >= 0)
    if not valid.all():
        first = np.argmin(valid)
        pair = np.unravel_index(np.searchsorted(rows.indptr, first, "right") - 1, pairs)
        name = checks.entry("transitions", (*pair, rows.indices[first]))
        raise ValueError(f"{name} = {rows.data[first]} is not a probability")
    return rows, rows.sum(axis=1)
