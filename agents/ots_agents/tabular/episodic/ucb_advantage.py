"""Q-learning with a reference-advantage decomposition."""

import math
from typing import Any

import numpy as np

from ots_agents.api.settings import Count, Table, Tally
from ots_agents.tabular.counts import Counts
from ots_agents.tabular.episodic.online import ModelFreeAgent, full_values, keep_optimism
from ots_agents.tabular.hooks import Move
from ots_agents.tabular.masks import is_forbidden
from ots_gym import checks

# Where a pair's sums lie. _N and _M each start a count, a sum and a sum of squares.
_N = 0  # of the reward plus the next reference value, over all visits
_M = 3  # of the next advantage, over this stage
_TARGET = 6  # the sum of the reward plus the next value, over this stage
_LAST_STAGE = 7  # its length


class UCBAdvantage(ModelFreeAgent):
    """Optimistic Q-learning that lowers its variance by learning around a reference value.

        Q = min(stage mean of (reward + V) + scale * b1,
                mean of (reward + reference) + stage mean of (V - reference) + scale * b2,
                steps left)
        b1 = sqrt(steps left / m) + 4 steps left / n
        b2 = 3 sqrt(Var(reward + reference) / n) + 3 sqrt(Var(V - reference) / m) + 4 steps left / n

    A state-action pair's n visits are split into stages, and its Q changes only when a stage, of m
    visits, ends. For a horizon of H, stages start at H visits and grow by a factor 1 + 1/H. V is
    the next state's highest Q, and `reference` is an earlier V of that state, which is set once.

    These constants are ours, and Q may rise again, since with them a low bound can be wrong.

    It takes the arguments of `Agent`, such as `env` and `seed`, and these settings.

    Parameters
    ----------
    reference_visits : int, default 500
        After how many visits a state's value becomes its reference.
    scale : float, default 1.0
        Multiplies the bonus. Larger values explore more.
    constants : "practical", default "practical"
        This rule has only constants that were found by experiment.
    n_episodes : int or None, default None
        The run's length. This rule does not use it.

    References
    ----------
    Zhang, Zhou and Ji (2020), "Almost Optimal Model-Free Reinforcement Learning via
    Reference-Advantage Decomposition".

    Examples
    --------
    >>> import gymnasium as gym
    >>> from ots_agents import UCBAdvantage
    >>> env = gym.make("OTS/GridWorld-v0", map="SG", horizon=3)
    >>> model = UCBAdvantage("MlpPolicy", env, seed=0).learn(3000)
    >>> model.greedy_policy[0, 0].item()  # from the start, move right to the goal
    2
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
            self.values[step, state] = self.q[step, state, move.action]
            for action in range(self.stats.n_actions):
                if not is_forbidden(self.stats, step, state, action):
                    self.values[step, state] = max(
                        self.values[step, state], self.q[step, state, action]
                    )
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
