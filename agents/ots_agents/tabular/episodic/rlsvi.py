"""Randomised least-squares value iteration, in its tabular form."""

import math
from typing import Annotated, Any

from numpy import float32

from ots_agents.api.settings import Constants, NonNegative, OnlyWith, Switch
from ots_agents.tabular.episodic.base import MDPAgent
from ots_agents.tabular.episodic.published import value_range
from ots_agents.tabular.pair import Pair


class RLSVI(MDPAgent):
    """Q = mean + sigma z / sqrt(n + 1), with an independent normal z for each pair.

    In practice sigma is `0.4 value_range(pair)`. In theory sigma^2 = S H^3 ln(2 H S A k) / 2 in
    episode k, an untried pair has mean 0 and no priority, and nothing is clipped.

    `clipped=True` is C-RLSVI: a pair is worth the steps left until it has more than
    `threshold * ln k` visits. It has no theory constants here.

    References
    ----------
    Russo (2019), "Worst-Case Regret Bounds for Exploration via Randomized Value Functions".
    Agrawal, Chen and Jiang (2021), "Improved Worst-Case Regret Bounds for Randomized
    Least-Squares Value Iteration".
    """

    constants: Constants = "practical"
    scale: NonNegative = 1.0
    clipped: bool = False
    threshold: Annotated[NonNegative, OnlyWith(clipped=True)] = 0.5
    theory: Switch

    def setup(self) -> None:
        super().setup()
        self.theory = self.constants == "theory"
        self.replans = not self.theory
        if self.theory and self.clipped:
            raise ValueError("RLSVI(clipped=True) has no checked theory constants: use 'practical'")
        self.untried_first, self.capped = not self.theory, not self.theory

    def counts_by_step(self) -> bool:
        return self.constants == "theory"

    def noise(self, pair: Pair) -> Any:
        """Return what is added to a pair's mean."""
        horizon, n_states, n_actions = self.stats[:3]
        sigma = float32(0.4) * value_range(pair)
        if self.theory:
            log_term = math.log(2 * horizon * n_states * n_actions * pair.episode)
            sigma = float32(math.sqrt(n_states * horizon**3 * log_term / 2))
        return float32(self.scale) * sigma * pair.z / math.sqrt(float32(pair.visits + 1))

    def rule(self, pair: Pair) -> Any:
        if self.clipped and pair.visits <= self.threshold * math.log(pair.episode):
            return pair.steps_left
        return pair.mean + self.noise(pair)

    def untried(self, pair: Pair) -> Any:
        return self.noise(pair) if self.theory else pair.steps_left
