"""Sums of next-state values over the transitions seen: the expensive part of planning.

Values are summed as differences from a nearby `origin`, which keeps float32 accurate enough
for a variance.
"""

import numpy as np
from numpy import float32, int32, uint64

from ots_agents.tabular.counts import (
    ARRIVED,
    BLOCK,
    ENDED,
    UNSEEN,
    VECTOR,
    Counts,
    row_of,
)
from ots_gym.jit.compiled import disjoint, kernel, reduction

_EDGE_COST = 16  # sweeping one edge takes about as long as this many dense entries
_HOP_COST = 64  # and following one link of a chain, as this many
_LOWEST, _HIGHEST = int32(-(2**31)), int32(2**31 - 1)


@kernel
def settle(
    stats: Counts, layer: uint64, values: np.ndarray, after_the_end: float32
) -> tuple[float32, float32]:
    """Give terminal states their value. Return the worst and best value that `layer` reaches."""
    worst, best = float32(np.inf), float32(-np.inf)
    arrivals = stats.arrivals[layer]
    if len(arrivals) > 2 * VECTOR:
        return _settle_many(arrivals, values, after_the_end)
    for state in range(len(arrivals)):
        if arrivals[state] == ENDED:
            values[state] = after_the_end
        if arrivals[state] != UNSEEN:
            worst, best = min(worst, values[state]), max(best, values[state])
    return (worst, best) if best > -np.inf else (float32(0), float32(0))


@disjoint
def _settle_many(
    arrivals: np.ndarray, values: np.ndarray, after_the_end: float32
) -> tuple[float32, float32]:
    """Compare floats as integers, which is slower for a few but vectorises."""
    worst, best = _HIGHEST, _LOWEST
    for state in range(len(arrivals)):
        value = after_the_end if arrivals[state] == ENDED else values[state]
        values[state], key = value, _in_order(float32(value).view(int32))
        # All ones if UNSEEN. LLVM would turn an `if` here into a form that it cannot vectorise.
        unseen = (int32(arrivals[state]) - ARRIVED) >> 31
        worst = min(worst, max(key, int32(unseen ^ _LOWEST)))
        best = max(best, min(key, int32(unseen ^ _HIGHEST)))
    worst, best = (_in_order(worst), _in_order(best)) if worst <= best else (int32(0), int32(0))
    return int32(worst).view(float32), int32(best).view(float32)


@kernel
def _in_order(bits: int32) -> int32:
    """Map a float's bits to an integer of the same order, or back."""
    return int32(bits ^ ((bits >> 31) & _HIGHEST))


@kernel
def sweep(
    stats: Counts, layer: uint64, values: np.ndarray, origin: float32, totals: np.ndarray
) -> None:
    """Set `totals[:, pair]` to the sum of a pair's next values and of their squares."""
    dense = stats.dense[layer]
    if 0 < dense.size < _EDGE_COST * (stats.n_edges[layer] + VECTOR):
        _sweep_block(dense, values, 0, origin, totals, False)
        for first in range(BLOCK, len(dense), BLOCK):
            _sweep_block(dense, values, first, origin, totals, True)
        return
    clear(totals)
    for index in range(stats.n_edges[layer]):
        edge = stats.edges[layer, index]
        pair, value = edge.pair, values[edge.state] - origin
        weighted = float32(edge.count) * value
        totals[0, pair] += weighted
        totals[1, pair] += weighted * value


@kernel
def clear(totals: np.ndarray) -> None:
    """Set `totals` to what `sweep` gives when nothing lies ahead."""
    for pair in range(totals.shape[1]):
        totals[0, pair] = totals[1, pair] = 0


@disjoint
def _sweep_block(
    dense: np.ndarray,
    values: np.ndarray,
    first: int,
    origin: float32,
    totals: np.ndarray,
    add: bool,
) -> None:
    for pair in range(totals.shape[1]):
        total = totals[0, pair] if add else float32(-0.0)
        squares = totals[1, pair] if add else float32(-0.0)
        for offset in range(BLOCK):
            state = uint64(first + offset)
            value = values[state] - origin
            weighted = dense[state, pair] * value
            total += weighted
            squares += weighted * value
        totals[0, pair], totals[1, pair] = total, squares


@kernel
def sum_one(
    stats: Counts, layer: uint64, pair: uint64, values: np.ndarray, origin: float32
) -> tuple[float32, float32]:
    """Return what `sweep` would give for one pair."""
    rows = stats.dense_rows[layer]
    if 0 < rows.size < _HOP_COST * stats.n_edges[layer]:
        return _sum_row(rows[row_of(stats, pair)], values, origin)
    total = squares = float32(0)
    link = uint64(stats.links[layer, 0, pair])
    while link:
        edge = stats.edges[layer, link - uint64(1)]
        value = values[edge.state] - origin
        weighted = float32(edge.count) * value
        total, squares, link = total + weighted, squares + weighted * value, edge.link
    return total, squares


@reduction
def _sum_row(row: np.ndarray, values: np.ndarray, origin: float32) -> tuple[float32, float32]:
    total = squares = float32(0)
    for state in range(len(values)):
        value = values[state] - origin
        weighted = row[state] * value
        total, squares = total + weighted, squares + weighted * value
    return total, squares
