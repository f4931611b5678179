"""Tables of probabilities, dense or sparse: checked, and rescaled to exact distributions."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ots_gym import checks

_ROUNDING = 1e-5  # how far from 1 a sum of float32 probabilities may be
_EXACT = 1e-14  # and how far needs no rescaling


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
    """Return checked transitions with a row for each of `pairs` ([..., S, A]) that sums to 1."""
    sparse = hasattr(transitions, "tocsr")
    rows: Any = _sparse_rows(transitions, pairs) if sparse else _dense_rows(transitions, pairs)
    sums = (rows @ np.ones(pairs[-2])).reshape(pairs)
    errors = np.abs(sums - 1)
    if not copy and errors.max() <= _EXACT:
        return rows
    valid = (errors <= _ROUNDING) | (may_be_empty & (sums == 0))
    checks.require(valid, "the sum of transitions", sums, "is not 1")
    sums = np.where(sums == 0, 1, sums).ravel()
    if not sparse:
        return np.divide(rows, sums[:, None], order="C")
    rows.data /= np.repeat(sums, np.diff(rows.indptr))
    return rows


def from_outcomes(next_states: np.ndarray, chances: ArrayLike, n_states: int) -> Any:
    """Return sparse transitions from each pair's outcomes [..., outcome], which may repeat."""
    from scipy.sparse import csr_array

    next_states, chances = np.broadcast_arrays(next_states, chances)
    starts = np.arange(0, chances.size + 1, chances.shape[-1])
    return csr_array(
        (chances.flatten(), next_states.flatten(), starts), (len(starts) - 1, n_states)
    )


def _dense_rows(transitions: ArrayLike, pairs: tuple[int, ...]) -> np.ndarray:
    shape = (*pairs, pairs[-2])
    checks.table_size("dense transitions", *shape)
    array = checks.as_floats("transitions", transitions)
    if array.shape != shape:
        raise ValueError(
            f"transitions must have shape {shape} to match rewards of shape {pairs}, "
            f"got {array.shape}"
        )
    if not array.min() >= 0:  # one pass, and NaN fails it too
        checks.require(array >= 0, "transitions", array, "is not a probability")
    return array.reshape(-1, pairs[-2])


def _sparse_rows(transitions: Any, pairs: tuple[int, ...]) -> Any:
    from scipy.sparse import csr_array

    shape = (math.prod(pairs), pairs[-2])
    if transitions.shape != shape:
        raise ValueError(
            f"sparse transitions must have shape {shape}, a row for each entry of rewards, "
            f"got {transitions.shape}"
        )
    rows = csr_array(transitions, dtype=np.float64, copy=True)
    rows.sum_duplicates()
    rows.eliminate_zeros()
    valid = np.isfinite(rows.data) & (rows.data >= 0)
    if not valid.all():
        first = np.argmin(valid)
        pair = np.unravel_index(np.searchsorted(rows.indptr, first, "right") - 1, pairs)
        name = checks.entry("transitions", (*pair, rows.indices[first]))
        raise ValueError(f"{name} = {rows.data[first]} is not a probability")
    return rows
