"""Single seed randomisation."""

import math
from typing import Any, Literal

from numpy import float32

from ots_agents.api.settings import Constants, NonNegative, Switch
from ots_agents.tabular.episodic.base import MDPAgent
from ots_agents.tabular.episodic.published import standard_error, value_range
from ots_agents.tabular.pair import Pair
from ots_gym.jit.sampling import normal


class SSR(MDPAgent):
    """Q = mean + sigma z, with one normal z for the whole episode, and V within 2 x steps left.

    In practice sigma is `1.3 standard_error(pair)` for "bernstein", or
    `0.4 value_range(pair) / sqrt(n)` for "hoeffding". In theory means divide by m = n + 1, untried
    actions get no priority, and with L = ln(2 H S A k^2) in episode k,

        bernstein:  sigma = sqrt(16 L Var V / m) + 65 H L / m + sqrt(L / m)
        hoeffding:  sigma = H sqrt(L / m) + H / m

    References
    ----------
    Xiong, Shen, Cui, Fazel and Du (2022), "Near-Optimal Randomized Exploration for Tabular
    Markov Decision Processes".
    """

    constants: Constants = "practical"
    scale: NonNegative = 1.0
    bonus: Literal["bernstein", "hoeffding"] = "bernstein"
    bernstein: Switch
    theory: Switch

    def setup(self) -> None:
        super().setup()
        self.theory = self.constants == "theory"
        self.replans = not self.theory
        self.bernstein, self.untried_first = self.bonus == "bernstein", not self.theory

    def counts_by_step(self) -> bool:
        return self.constants == "theory"

    def draw(self, lane: Any) -> None:
        lane.noise.draws[lane.noise.current[0]] = normal(lane.rng)

    def rule(self, pair: Pair) -> Any:
        if self.theory:
            return self.theory_value(pair)
        spread = standard_error(pair) if self.bernstein else value_range(pair) * pair.shrink
        return pair.mean + float32(self.scale * (1.3 if self.bernstein else 0.4)) * pair.z * spread

    def untried(self, pair: Pair) -> Any:
        return self.theory_value(pair) if self.theory else pair.steps_left

    def clip(self, value: Any, steps_left: Any) -> Any:
        return max(min(value, steps_left + steps_left), -steps_left - steps_left)

    def theory_value(self, pair: Pair) -> Any:
        """Return the published Q, which holds for an untried pair too."""
        horizon, n_states, n_actions = self.stats[:3]
        log_term = math.log(2 * horizon * n_states * n_actions * pair.episode**2)
        share = float32(1) / float32(pair.visits + 1)
        if self.bernstein:
            spread = float32(4) * math.sqrt(pair.variance - pair.reward_variance) + float32(1)
            offset = float32(65 * horizon * log_term)
        else:
            spread, offset = float32(horizon), float32(horizon)
        sigma = spread * math.sqrt(float32(log_term) * share) + offset * share
        return (float32(1) - share) * pair.mean + float32(self.scale) * sigma * pair.z
