"""IMED-RL: the indexed minimum empirical divergence, for MDPs without a horizon."""

import math
from typing import Any

import numpy as np
from numpy import float32, uint64

from ots_agents.tabular.counts import REWARD_MEAN, VISITS, Counts, pair_of
from ots_agents.tabular.episodic.base import MDPAgent
from ots_agents.tabular.pair import Pair
from ots_gym.jit.compiled import kernel
from ots_gym.jit.sampling import log32

_RARELY_TRIED = float32(-1e30)


class IMEDRL(MDPAgent, finite_horizon=False):
    """IMED-RL: play the action with the least evidence against its being the best.

        action = argmin over actions of (n K + ln n)
        K = max over 0 <= c < 1 / (top - V) of the mean of ln(1 - c (outcome - V))

    A pair has had n visits. An outcome is its mean reward, scaled to [0, 1], plus the value of a
    next state seen; `top` is 1 plus the best next value. Each pair also has one imaginary outcome
    of top / 2. The state's value V comes from the pairs with at least ln(N / A)^2 of their state's
    N visits. The authors' code has the most played action's visits for N / A, a uniform move for
    the imaginary one, and works out V at every step, where this does so on `PSRL`'s schedule.

    It takes the arguments of `Agent`, such as `env` and `gamma`, and these settings.

    Parameters
    ----------
    n_episodes : int or None, default None
        The run's length. This rule does not use it.

    References
    ----------
    Pesquerel and Maillard (2022), "IMED-RL: Regret optimal learning of ergodic Markov decision
    processes".

    Examples
    --------
    >>> import math
    >>> import gymnasium as gym
    >>> from ots_agents import IMEDRL
    >>> env = gym.make("OTS/RiverSwim-v0", n_states=3, horizon=math.inf)
    >>> IMEDRL("MlpPolicy", env, seed=0).learn(3000).greedy_policy.tolist()
    [1, 1, 1]
    """

    def draw(self, lane: Any) -> None:
        pass

    def rule(self, pair: Pair) -> Any:
        root = log32(float32(max(pair.state_visits / self.stats.n_actions, 1)))
        mean = pair.mean + (pair.steps_left / 2 - pair.mean) / (pair.visits + 1)
        return mean if pair.visits >= root * root else _RARELY_TRIED

    def score(self, lane: Any, step: int, state: int, action: int) -> Any:
        pair = pair_of(self.stats, state, action)
        visits = self.stats.sums[0, VISITS, pair]
        if visits == 0:
            return math.inf
        ahead, target = lane.values[0], lane.values[1, state]
        if lane.q[1, pair] >= target:
            return -math.log(visits)
        return -evidence(self.stats, pair, ahead, target, lane.top[0]) - math.log(visits)


@kernel
def evidence(stats: Counts, pair: uint64, ahead: np.ndarray, target: float, top: float) -> float:
    """Return n K: the log-likelihood ratio against a pair's mean outcome reaching `target`."""
    shift = stats.estimates[0, REWARD_MEAN, pair] - target
    low, high, total = 0.0, 1 / max(top - target, 1e-6), 0.0
    for _ in range(12):  # the sum is concave in c, so bisect on its slope
        c, excess, link = (low + high) / 2, top / 2 - target, uint64(stats.links[0, 0, pair])
        slope, total = -excess / (1 - c * excess), math.log(1 - c * excess)  # the imaginary outcome
        while link:
            edge = stats.edges[0, link - uint64(1)]
            excess = shift + ahead[edge.state]
            margin = max(1 - c * excess, 1e-9)
            slope -= edge.count * excess / margin
            total, link = total + edge.count * log32(float32(margin)), edge.link
        low, high = (c, high) if slope > 0 else (low, c)
    return max(total, 0.0)
