"""Thompson sampling with Gaussian priors, and its relatives: one draw over different floors.

With n pulls of an arm in t rounds, and z a standard normal, the index is mean + x / sqrt(n):

    TS      x = z
    OTS     x = max(z, 0)
    OTSPlus x = max(z, sqrt(c ln t))
    UCB1    x = sqrt(2 ln t)

References
----------
Zhang (2023), "Optimistic Thompson Sampling: Strategic Exploration in Bandits and Reinforcement
Learning", MSc thesis, University of British Columbia, algorithms 3.2 to 3.5.
"""

import math
from typing import Any

from numpy import float32

from ots_agents.api.settings import NonNegative
from ots_agents.tabular.bandits.base import BanditAgent
from ots_agents.tabular.pair import Pair


class TS(BanditAgent, with_states="TSMDP"):
    """Thompson sampling with Gaussian priors: a draw from N(mean, 1/n).

    `scale` multiplies the standard deviation.
    """

    scale: NonNegative = 1.0

    def deviation(self, pair: Pair) -> Any:
        """Return how many standard deviations above its mean an arm is rated."""
        return pair.z

    def rule(self, pair: Pair) -> Any:
        return pair.mean + float32(self.scale) * self.deviation(pair) * pair.shrink


class OTS(TS, with_states="OTSMDP"):
    """Optimistic Thompson sampling: the draw of `TS`, raised to the mean."""

    def deviation(self, pair: Pair) -> Any:
        return max(pair.z, float32(0))


class OTSPlus(TS, with_states="OTSMDPPlus"):
    """O-TS+: the draw of `TS`, raised to an upper confidence bound.

    `c` is 1.5 in Hu et al. (2023), and 3 in the thesis.
    """

    c: NonNegative = 1.5

    def deviation(self, pair: Pair) -> Any:
        return max(pair.z, float32(math.sqrt(self.c * math.log(pair.episode))))


class UCB1(TS, with_states="UCBVI"):
    """The upper confidence bound mean + sqrt(2 ln t / n), with no draw."""

    def draw(self, lane: Any) -> None:
        pass

    def deviation(self, pair: Pair) -> Any:
        return float32(math.sqrt(2 * math.log(pair.episode)))
