"""Q-learning with a reference-advantage decomposition."""

import math
from typing import Any

import numpy as np

from ots_agents.api.settings import Count, Table, Tally
from ots_agents.tabular.counts import Counts
from ots_agents.tabular.episodic.online import ModelFreeAgent, full_values, keep_optimism
from ots_agents.tabular.hooks import Move
from ots_gym import checks

# Where a pair's sums lie. _N and _M each start a count, a sum and a sum of squares.
_N = 0  # of the reward plus the next reference value, over all visits
_M = 3  # of the next advantage, over this stage
_TARGET = 6  # the sum of the reward plus the next value, over this stage
_LAST_STAGE = 7  # its length


class UCBAdvantage(ModelFreeAgent):
    """Updates Q only when a stage of visits ends; stages start at H and grow by 1 + 1/H.

    Q is the lesser of two bounds: one from the m visits of the stage alone, and one that takes a
    reference value from all n visits and only the advantage over it from the stage. A state's
    reference is fixed at its value after `reference_visits`. The bonuses, times `scale`, are

        b1 = sqrt(steps_left / m) + 4 steps_left / n
        b2 = 3 sqrt(Var reference / n) + 3 sqrt(Var advantage / m) + 4 steps_left / n

    These constants are ours, and Q may rise again, since with them a low bound can be wrong.

    References
    ----------
    Zhang, Zhou and Ji (2020), "Almost Optimal Model-Free Reinforcement Learning via
    Reference-Advantage Decomposition".
    """

    reference_visits: Count = 500
    references: Table
    state_visits: Tally
    sums: Table

    def setup(self) -> None:
        checks.table_size("horizon x states x actions x sums", *self.stats[:3], _LAST_STAGE + 1)
        super().setup()
        self.references = full_values(self.stats, self.stats.n_states)
        self.state_visits = np.zeros(self.values.shape)
        self.sums = np.zeros((*self.q.shape, _LAST_STAGE + 1))

    def widened(self, old: Counts) -> None:
        super().widened(old)
        keep_optimism(self.references, old, self.stats)
        self.sums[..., :_LAST_STAGE] = 0

    def update(self, lane: Any, move: Move) -> None:
        step, state, horizon = move.step, move.state, self.stats.horizon
        sums = self.sums[step, state, move.action]
        target = move.reward + self.next_value(self.values, move)
        reference = move.reward + self.next_value(self.references, move)
        for first, value in ((_N, reference), (_M, target - reference)):
            sums[first] += 1
            sums[first + 1] += value
            sums[first + 2] += value * value
        sums[_TARGET] += target
        if sums[_M] >= max(horizon, sums[_LAST_STAGE] + sums[_LAST_STAGE] // horizon):
            self.q[step, state, move.action] = self.bound(sums, horizon - step)
            self.values[step, state] = max(self.q[step, state])
            sums[_LAST_STAGE] = sums[_M]
            sums[_M:_LAST_STAGE] = 0
        self.state_visits[step, state] += 1
        if self.state_visits[step, state] == self.reference_visits:
            self.references[step, state] = self.values[step, state]

    def bound(self, sums: np.ndarray, steps_left: int) -> float:
        """Return a pair's Q at the end of a stage."""
        plain = sums[_TARGET] / sums[_M] + self.scale * math.sqrt(steps_left / sums[_M])
        split = 0.0
        for first in (_N, _M):
            mean = sums[first + 1] / sums[first]
            variance = max(sums[first + 2] / sums[first] - mean * mean, 0.0)
            split += mean + self.scale * 3 * math.sqrt(variance / sums[first])
        return min(min(plain, split) + self.scale * 4 * steps_left / sums[_N], steps_left)
