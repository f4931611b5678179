"""Minimax optimal Thompson sampling."""

import math
from typing import Any

from numpy import float32

from ots_agents.api.settings import NonNegative, Positive
from ots_agents.tabular.bandits.base import BanditAgent
from ots_agents.tabular.pair import Pair
from ots_gym.jit.sampling import log32


class MOTS(BanditAgent):
    """Minimax optimal Thompson sampling for bandits: a Gaussian draw with an upper limit.

        index = mean + scale * min(z / sqrt(rho), sqrt(alpha max(0, ln(T / (A n))))) / sqrt(n)

    Each arm is played once, and then the one with the highest index. `mean` averages the arm's n
    rewards, scaled to [0, 1], and z is a standard normal. There are A arms and T rounds.

    It takes the arguments of `Agent`, such as `env` and `seed`, and these settings.

    Parameters
    ----------
    alpha : float, default 2.0
        Sets the height of the upper limit.
    rho : float, default 0.9999
        Divides the variance of the draw.
    scale : float, default 1.0
        Multiplies the noise. Larger values explore more.
    n_episodes : int or None, default None
        The run's length in rounds, T. If None, the current round stands for it.

    References
    ----------
    Jin, Xu, Shi, Xiao and Gu (2021), "MOTS: Minimax Optimal Thompson Sampling".

    Examples
    --------
    >>> import gymnasium as gym
    >>> from ots_agents import MOTS
    >>> env = gym.make("OTS/BernoulliBandit-v0", means=[0.1, 0.9])
    >>> model = MOTS("MlpPolicy", env, seed=0).learn(500)
    >>> model.greedy_policy.item()  # the arm that it has found best
    1
    """

    rho: Positive = 0.9999
    alpha: Positive = 2.0
    scale: NonNegative = 1.0

    def rule(self, pair: Pair) -> Any:
        fair_share = float32((self.n_episodes or pair.episode) / self.stats.n_actions)
        ceiling = math.sqrt(self.alpha * max(0.0, float(log32(fair_share * pair.shrink**2))))
        return pair.mean + self.scale * min(pair.z * self.rho**-0.5, ceiling) * pair.shrink
