"""The Optimistic Thompson Sampling family for MDPs: one draw over different floors.

Each adds x standard deviations to a pair's estimated value, where z is a standard normal:

    TSMDP       x = z
    OTSMDP      x = max(z, 0)
    OTSMDPPlus  x = max(z, 2)

References
----------
Hu, Zhang, Hegde and Schmidt (2023), "Optimistic Thompson Sampling-based algorithms for episodic
reinforcement learning", UAI; algorithms 5.1 and 5.2 of Zhang's thesis (2023).
"""

import math
from typing import Any

from numpy import float32

from ots_agents.api.settings import Constants, NonNegative, Switch
from ots_agents.tabular.episodic.base import MDPAgent
from ots_agents.tabular.episodic.published import standard_error
from ots_agents.tabular.pair import Pair

_LARGE = 10  # standard deviations: more than any draw


class TSMDP(MDPAgent):
    """Thompson sampling for MDPs: Gaussian noise on each reward, with no floor.

    The standard deviation is `standard_error(pair)` in practice. In theory it is

        sqrt(S H) * 5 H ln(H / delta) / sqrt(n),  delta = 1 / (A S H^2 K^2)

    for a run of K = `n_episodes`, and values are not clipped.
    """

    constants: Constants = "practical"
    scale: NonNegative = 1.0
    sigma: float32  # what multiplies the standard error, or 1 / sqrt(n)
    theory: Switch

    _practical_sigma = 1.0

    def setup(self) -> None:
        super().setup()
        self.theory = self.constants == "theory"
        self.replans = not self.theory
        sigma = self.theory_sigma() if self.theory else self._practical_sigma
        self.sigma, self.capped = float32(self.scale * sigma), not self.theory

    def counts_by_step(self) -> bool:
        return self.constants == "theory"

    def theory_sigma(self) -> float:
        """Return the published standard deviation at n = 1."""
        horizon, n_states, n_actions = self.stats[:3]
        delta = 1 / (
            n_actions * n_states * horizon**2 * self.run_length("its theory constants") ** 2
        )
        return math.sqrt(n_states * horizon) * 5 * horizon * math.log(horizon / delta)

    def deviation(self, pair: Pair) -> Any:
        """Return how many standard deviations above its mean a pair is rated."""
        return pair.z

    def rule(self, pair: Pair) -> Any:
        spread = pair.shrink if self.theory else standard_error(pair)
        return pair.mean + self.sigma * self.deviation(pair) * spread

    def untried(self, pair: Pair) -> Any:
        # The paper's "large constant" must outweigh the noise of all later steps together.
        return pair.steps_left * float32(1 + _LARGE * self.sigma if self.theory else 1)


class OTSMDP(TSMDP):
    """O-TS-MDP: the draw of `TSMDP`, raised to the mean."""

    def deviation(self, pair: Pair) -> Any:
        return max(pair.z, float32(0))


class OTSMDPPlus(TSMDP):
    """O-TS-MDP+: a narrower draw, raised to an upper confidence bound two deviations up.

    Its theory constant lacks the factor sqrt(S H).
    """

    _practical_sigma = 0.8

    def theory_sigma(self) -> float:
        return super().theory_sigma() / math.sqrt(self.stats.n_states * self.stats.horizon)

    def deviation(self, pair: Pair) -> Any:
        return max(pair.z, float32(2))
