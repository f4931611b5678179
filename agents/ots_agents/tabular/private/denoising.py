"""Turns released sums, which may be negative, into counts that a planner can use.

Sums are [layer, S, A, cell]. A cell for each next state counts the moves to it, END those that
ended the episode, and REWARD adds up the stored rewards, each less a half.
"""

import numpy as np

from ots_agents.tabular import history
from ots_agents.tabular.counts import ARRIVED, ENDED, Counts

END, REWARD = -2, -1
_SURE = 2.0  # standard deviations


def stands_out(sums: np.ndarray, variance: np.ndarray | float) -> np.ndarray:
    """Return which pairs have more visits than noise of this variance in each cell would give."""
    moves = sums[..., :REWARD]
    return moves.sum(axis=-1) > np.maximum(_SURE * np.sqrt(moves.shape[-1] * variance), 0.5)


def as_counts(empty: Counts, sums: np.ndarray, totals: np.ndarray) -> Counts:
    """Fill empty counts with the whole, positive numbers that are nearest to the sums."""
    moves = _projected(sums[..., :REWARD]).round()
    visits = moves.sum(axis=-1)
    means = 0.5 + sums[..., REWARD] / sums[..., :REWARD].sum(axis=-1).clip(0.5)
    rewards = visits * means.clip(0, 1)
    arrivals = ARRIVED * moves.any(axis=(1, 2))
    arrivals[:, -1] *= ENDED
    seen = np.column_stack([np.argwhere(moves), moves[moves > 0]])
    arrays = {
        "visits": visits,
        "reward_sums": rewards,
        "reward_squares": rewards,  # squares are not released, so assume the most: a coin's
        "arrivals": arrivals,
        "totals": totals,
        "transitions": seen if empty.horizon > 1 else seen[:0],
    }
    return history.restored(empty, arrays)


def _projected(counts: np.ndarray) -> np.ndarray:
    """Return the nearest rows with the same sums and no negative entry: all lowered alike."""
    running = np.sort(counts)[..., ::-1].cumsum(axis=-1)
    levels = (running - running[..., -1:].clip(0)) / np.arange(1, counts.shape[-1] + 1)
    return (counts - levels.max(axis=-1, keepdims=True)).clip(0)
