"""UCB-VI: value iteration with a deterministic bonus."""

import math
from typing import Annotated, Any, Literal

from numpy import float32

from ots_agents.api.settings import Constants, Failure, NonNegative, OnlyWith, Switch
from ots_agents.tabular.episodic.base import MDPAgent
from ots_agents.tabular.episodic.published import standard_error, value_range
from ots_agents.tabular.pair import Pair


class UCBVI(MDPAgent):
    """Upper confidence bound value iteration: Q = mean + bonus.

    In practice the bonus in episode k is sqrt(1 + ln k) times `0.4 value_range(pair) / sqrt(n)`
    for "hoeffding", or `0.8 standard_error(pair)` for "bernstein". In theory Q never rises nor
    passes the steps left, and with L = ln(5 S A T / delta) for a run of T steps,

        hoeffding:  7 H L / sqrt(n)
        bernstein:  sqrt(8 L Var V / n) + 14 H L / (3 n) + H sqrt(8 / n) + sqrt(L / n)

    Counts by step put S H for S. The last term pays for unknown rewards. The one before is the
    paper's correction at its cap, where it stays for the first 10^4 H S^2 A L^2 visits.

    References
    ----------
    Azar, Osband and Munos (2017), "Minimax Regret Bounds for Reinforcement Learning",
    algorithms 2 to 4.
    """

    constants: Constants = "practical"
    scale: NonNegative = 1.0
    bonus: Literal["hoeffding", "bernstein"] = "hoeffding"
    delta: Annotated[Failure, OnlyWith(constants="theory")] = 0.1
    bernstein: Switch
    log_term: float
    theory: Switch

    def setup(self) -> None:
        super().setup()
        self.theory = self.constants == "theory"
        self.replans = not self.theory
        self.bernstein, self.log_term = self.bonus == "bernstein", 0.0
        if self.theory:
            horizon, n_states, n_actions = self.stats[:3]
            n_pairs = n_states * n_actions * (1 if self.stats.pooled else horizon)
            n_steps = horizon * self.run_length("its theory constants")
            self.log_term = math.log(5 * n_pairs * n_steps / self.delta)

    def rule(self, pair: Pair) -> Any:
        if self.theory:
            bound = pair.mean + self.scale * self.theory_bonus(pair)
            return float32(min(bound, pair.previous, pair.steps_left))
        weight = self.scale * math.sqrt(1 + math.log(pair.episode))
        if self.bernstein:
            return pair.mean + float32(0.8 * weight) * standard_error(pair)
        return pair.mean + float32(0.4 * weight) * value_range(pair) * pair.shrink

    def theory_bonus(self, pair: Pair) -> Any:
        """Return the published bonus."""
        horizon, log_term = self.stats.horizon, self.log_term
        if not self.bernstein:
            return 7 * horizon * log_term * pair.shrink
        leading = math.sqrt(8 * log_term * (pair.variance - pair.reward_variance))
        leading += horizon * math.sqrt(8) + math.sqrt(log_term)
        return (leading + 14 / 3 * horizon * log_term * pair.shrink) * pair.shrink
