"""UCB-VI on binary-tree counters."""

import math
from typing import Any

import numpy as np
from numpy import float32

from ots_agents.tabular.pair import Pair
from ots_agents.tabular.private.base import PrivateAgent

_DIGITS = 8  # the counters are read when the number of episodes has this few significant bits
_MOST_EPISODES = 10**9


class PrivateUCBVI(PrivateAgent):
    """UCB-VI that is (epsilon, delta)-differentially private in each episode, by tree counters.

        Q = mean + 0.15 scale sqrt(1 + ln k) sqrt(error^2 + (range noise / n)^2)

    Each node of a binary tree over the episodes has Gaussian noise of its own. The sums after k
    episodes add up one node for each 1 in k's binary digits, and `noise` is their standard
    deviation. A person is in one node of each level, so the noise grows with the tree's depth.

    It departs from the paper, in the baseline's favour: the noise is Gaussian and not Laplace, and
    the bonus is the practical Bernstein one of `UCBVI`. To save time, it reads the counters only
    when the episodes have grown by under 1%. A saved file holds the raw sums of the whole run, but
    that of `released()` does not. Otherwise it is used as `PrivateOTSMDP` is.

    It takes the arguments of `Agent`, such as `env` and `seed`, and these settings.

    Parameters
    ----------
    epsilon : float, default 1.0
        The privacy budget. Smaller values are more private, and learn more slowly.
    delta : float, default 1e-06
        The chance that is allowed beyond it. Keep it well below 1 over the number of people.
    scale : float, default 1.0
        Multiplies the bonus. Larger values explore more. It has no effect on privacy.
    n_episodes : int or None, default None
        The run's length, which sets the tree's depth. None allows for 10^9.

    References
    ----------
    Chowdhury and Zhou (2022), "Differentially Private Regret Minimization in Episodic Markov
    Decision Processes".

    Examples
    --------
    >>> from ots_agents import PrivateUCBVI
    >>> model = PrivateUCBVI("MlpPolicy", "OTS/Bandit5-v0", epsilon=1, seed=0).learn(300_000)
    >>> model.greedy_policy.item()
    0
    """

    depth: int

    def setup(self) -> None:
        super().setup()
        self.depth = (self.n_episodes or _MOST_EPISODES).bit_length()
        self.sigma *= math.sqrt(self.depth)
        self.raw = self.new_raw(1 + _DIGITS)  # the sums, then the noise of the nodes in use

    def next_release(self, n_episodes: int) -> int:
        shift = max(n_episodes.bit_length() - _DIGITS, 0)
        return ((n_episodes >> shift) + 1) << shift

    def release(self, n_episodes: int, noise: np.ndarray, sums: Any, variances: Any) -> None:
        if n_episodes.bit_length() > self.depth:
            raise ValueError(
                f"the privacy budget is spent: it was for n_episodes={self.n_episodes}"
            )
        slots = [1 + level % _DIGITS for level in range(self.depth) if n_episodes >> level & 1]
        self.raw[slots[0]] = noise  # the lowest node has just been filled
        sums[...] = self.raw[[0, *slots]].sum(axis=0)
        variances[...] = len(slots) * self.sigma**2

    def forget_raw(self, sums: np.ndarray) -> None:
        self.raw[0], self.raw[1:] = sums, 0

    def rule(self, pair: Pair) -> Any:
        weight = 0.15 * self.scale * math.sqrt(1 + math.log(pair.episode))
        return pair.mean + float32(weight) * self.doubt(pair)
