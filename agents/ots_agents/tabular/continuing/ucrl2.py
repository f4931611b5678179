"""UCRL2: optimism over a set of plausible models."""

import math
from typing import Any

import numpy as np
from numpy import uint64

from ots_agents.api.settings import Failure, NonNegative
from ots_agents.tabular.counts import REWARD_MEAN, STEPS, VISITS, Counts, pair_of
from ots_agents.tabular.episodic.base import MDPAgent
from ots_agents.tabular.pair import Outlook
from ots_gym.jit.compiled import kernel


class UCRL2(MDPAgent, finite_horizon=False):
    """UCRL2: follow the best policy of the best model that the data still allow.

        Q = min(1, reward + scale sqrt(7 ln(2 S A t / delta) / (2 n))) + max over P of P V
        |P - estimated P|_1 <= scale sqrt(14 S ln(2 A t / delta) / n)

    A pair has had n of t steps, and rewards are scaled to [0, 1]. It plans again when a pair's
    visits have doubled. The widths are made for proofs, so the default `scale`, set on
    `scripts/tuning_problems.py`, is small.

    It takes the arguments of `Agent`, such as `env` and `gamma`, and these settings.

    Parameters
    ----------
    scale : float, default 0.05
        Multiplies both confidence widths. At 1 they are as above.
    delta : float, default 0.05
        The chance that the widths, at a scale of 1, are too narrow.
    n_episodes : int or None, default None
        The run's length. This rule does not use it.

    References
    ----------
    Jaksch, Ortner and Auer (2010), "Near-optimal Regret Bounds for Reinforcement Learning".

    Examples
    --------
    >>> import math
    >>> import gymnasium as gym
    >>> from ots_agents import UCRL2
    >>> env = gym.make("OTS/RiverSwim-v0", n_states=3, horizon=math.inf)
    >>> UCRL2("MlpPolicy", env, seed=0).learn(3000).greedy_policy.tolist()
    [1, 1, 1]
    """

    scale: NonNegative = 0.05
    delta: Failure = 0.05

    def draw(self, lane: Any) -> None:
        pass

    def outdated(self, lane: Any, step: int, state: int, action: int) -> bool:
        pair = pair_of(self.stats, state, action)
        return self.stats.sums[0, VISITS, pair] >= max(2 * lane.visits[pair], 1)

    def back_up(self, lane: Any, outlook: Outlook, ahead: np.ndarray, q: np.ndarray) -> None:
        stats = self.stats
        log_term = math.log(2 * stats.n_actions * (stats.totals[STEPS] + 1) / self.delta)
        reward_width = self.scale * math.sqrt(3.5 * (log_term + math.log(stats.n_states)))
        move_width = self.scale * math.sqrt(14 * stats.n_states * log_term)
        for pair in range(stats.n_states * stats.n_actions):
            q[pair], visits = outlook.steps_left, stats.sums[0, VISITS, pair]
            if visits > 0:
                reward = stats.estimates[0, REWARD_MEAN, pair] + reward_width / math.sqrt(visits)
                moved = min(move_width * math.sqrt(visits) / 2, visits)
                total = moved * outlook.best_next + _sum_without_worst(stats, pair, ahead, moved)
                q[pair] = min(reward, 1.0) + total / visits


@kernel
def _sum_without_worst(stats: Counts, pair: int, values: np.ndarray, n_dropped: float) -> float:
    """Sum the values that a pair has led to, but for the `n_dropped` worst visits."""
    total, first = 0.0, uint64(stats.links[0, 0, pair])
    link = first
    while link:
        edge, n_worse, other_link = stats.edges[0, link - uint64(1)], 0.0, first
        while other_link:
            other = stats.edges[0, other_link - uint64(1)]
            if (values[other.state], other_link) < (values[edge.state], link):
                n_worse += other.count
            other_link = other.link
        kept = min(max(n_worse + edge.count - n_dropped, 0.0), edge.count)
        total, link = total + kept * float(values[edge.state]), edge.link
    return total
