"""Minimax optimal Thompson sampling."""

import math
from typing import Any

from numpy import float32

from ots_agents.api.settings import NonNegative, Positive
from ots_agents.tabular.bandits.base import BanditAgent
from ots_agents.tabular.pair import Pair
from ots_gym.jit.sampling import log32


class MOTS(BanditAgent):
    """A Gaussian draw with a ceiling, where O-TS has a floor.

        index = mean + scale * min(z / sqrt(rho), sqrt(alpha max(0, ln(T / (A n))))) / sqrt(n)

    T is `n_episodes`, or else the current round. The formula and the defaults have not been
    checked against the paper.

    References
    ----------
    Jin, Xu, Shi, Xiao and Gu (2021), "MOTS: Minimax Optimal Thompson Sampling".
    """

    rho: Positive = 0.9999
    alpha: Positive = 2.0
    scale: NonNegative = 1.0

    def rule(self, pair: Pair) -> Any:
        fair_share = float32((self.n_episodes or pair.episode) / self.stats.n_actions)
        ceiling = math.sqrt(self.alpha * max(0.0, float(log32(fair_share * pair.shrink**2))))
        return pair.mean + self.scale * min(pair.z * self.rho**-0.5, ceiling) * pair.shrink
