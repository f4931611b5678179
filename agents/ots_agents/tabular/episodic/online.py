"""Value tables for agents that update as they go, instead of planning."""

from typing import Any, Literal

import numpy as np

from ots_agents.api.settings import NonNegative, Table
from ots_agents.tabular.agent import TabularAgent
from ots_agents.tabular.counts import Counts, value_after_the_end
from ots_agents.tabular.hooks import Move
from ots_gym.jit.compiled import kernel


@kernel
def steps_from(stats: Counts, step: int) -> float:
    """Return the steps left. With no horizon, that is 1 / (1 - gamma) at step 0, and 1 less after.

    These tables cannot follow a horizon that grows, so the average reward gets a long, fixed one.
    """
    if not stats.endless:
        return float(stats.horizon - step)
    return (1 / (1 - stats.gamma) if stats.gamma < 1 else 100.0 + 10 * stats.n_states) - step


@kernel
def discount(stats: Counts) -> float:
    """Return the discount that goes with `steps_from`, where there is no horizon."""
    return 1 - 1 / steps_from(stats, 0)


def full_values(stats: Counts, *shape: int) -> np.ndarray:
    """Return a table [H + 1, *shape] that holds the most that each step can still earn."""
    table = np.empty((stats.horizon + 1, *shape), np.float32)
    table.T[...] = [steps_from(stats, step) for step in range(stats.horizon + 1)]
    return table


def keep_optimism(table: np.ndarray, old: Counts, new: Counts) -> None:
    """Convert a table of optimistic values to a wider stored scale, so that they stay optimistic.

    If the lowest reward fell, the entries are converted exactly. If the highest rose, they are left
    as they are, and so stand for larger values than before.
    """
    full = full_values(new, *table.shape[1:])
    table[...] = full - (full - table) * (old.width / (old.width + (old.low - new.low)))


class ModelFreeAgent(TabularAgent):
    """Acts on a table of action values for each step, whether or not the counts are pooled."""

    constants: Literal["practical"] = "practical"
    scale: NonNegative = 1.0
    q: Table  # [step, state, action]
    values: Table  # [step, state]

    def setup(self) -> None:
        self.q = full_values(self.stats, self.stats.n_states, self.stats.n_actions)
        self.values = full_values(self.stats, self.stats.n_states)

    def widened(self, old: Counts) -> None:
        keep_optimism(self.q, old, self.stats)
        keep_optimism(self.values, old, self.stats)

    def score(self, lane: Any, step: int, state: int, action: int) -> Any:
        return self.q[step, state, action]

    def next_value(self, values: np.ndarray, move: Move) -> Any:
        """Return the entry of `values` for where a move led."""
        if move.ended:
            return value_after_the_end(self.stats, steps_from(self.stats, move.step + 1))
        if self.stats.endless:
            return discount(self.stats) * values[0, move.next_state]
        return values[move.step + 1, move.next_state]
