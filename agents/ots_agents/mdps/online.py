"""Value tables for agents that update as they go, instead of planning."""

import numpy as np

from ots_agents.engine.counts import Counts


def full_values(stats: Counts, *shape: int) -> np.ndarray:
    """Return a table [H + 1, *shape] that holds the most that each step can still earn."""
    table = np.empty((stats.horizon + 1, *shape), np.float32)
    table.T[...] = np.arange(stats.horizon, -1, -1)
    return table


def keep_optimism(table: np.ndarray, old: Counts, new: Counts) -> None:
    """Move a table to a wider reward scale, without lowering what any entry promises.

    A lower bottom converts exactly. A higher top leaves the entries, so they promise more.
    """
    full = full_values(new, *table.shape[1:])
    table[...] = full - (full - table) * (old.width / (old.width + old.low - new.low))
