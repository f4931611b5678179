"""UCB-VI: value iteration with a deterministic bonus."""

import math
from typing import Annotated, Any, Literal

from numpy import float32

from ots_agents.api.settings import Constants, Failure, NonNegative, OnlyWith, Switch
from ots_agents.tabular.episodic.base import MDPAgent
from ots_agents.tabular.episodic.published import standard_error, value_range
from ots_agents.tabular.pair import Pair


class UCBVI(MDPAgent):
    """Upper confidence bound value iteration: plan with a bonus for rarely tried actions.

        Q = mean + scale * bonus
        practical, hoeffding:  bonus = 0.4 range sqrt((1 + ln k) / n)
        practical, bernstein:  bonus = 0.8 error sqrt(1 + ln k)
        theory, hoeffding:     bonus = 7 H L / sqrt(n)
        theory, bernstein:     bonus = sqrt(8 L Var V / n) + 14 H L / (3 n)
                                       + H sqrt(8 / n) + sqrt(L / n)

    Before each episode it works out Q backwards from the last step, and then plays the action with
    the highest Q. `mean` is a state-action pair's average reward plus the expected value of its
    next state, from its n visits, with rewards scaled to [0, 1]. k is the episode. `range` is 1 +
    best next value - worst next value. `error` is sqrt(variance / n + (headroom / n)^2), where the
    variance is that of the reward plus that of the next value, and headroom = 1 + best next value -
    mean. The MDP has H steps, S states and A actions.

    With "theory", Q never rises nor passes the steps left, Var V is the variance of the next value,
    and L = ln(5 S A H K / delta), with S H in place of S if each step has its own counts. The last
    Bernstein term pays for unknown rewards. The one before is the paper's correction at its cap,
    where it stays for the first 10^4 H S^2 A L^2 visits.

    It takes the arguments of `Agent`, such as `env` and `seed`, and these settings.

    Parameters
    ----------
    delta : float, default 0.1
        The chance that a confidence bound may fail. Only with `constants="theory"`.
    scale : float, default 1.0
        Multiplies the bonus. Larger values explore more.
    constants : "practical" or "theory", default "practical"
        "theory" uses the published constants, which are made for proofs and explore far more;
        "practical" uses smaller ones, found by experiment.
    bonus : "hoeffding" or "bernstein", default "hoeffding"
        Whether the bonus grows with the range of the outcomes, or with their variance.
    n_episodes : int or None, default None
        The run's length in episodes, K. Needed only with `constants="theory"`.

    References
    ----------
    Azar, Osband and Munos (2017), "Minimax Regret Bounds for Reinforcement Learning",
    algorithms 2 to 4.

    Examples
    --------
    >>> import gymnasium as gym
    >>> from ots_agents import UCBVI
    >>> env = gym.make("OTS/GridWorld-v0", map="SG", horizon=3)
    >>> model = UCBVI("MlpPolicy", env, seed=0).learn(3000)
    >>> model.greedy_policy[0, 0].item()  # from the start, move right to the goal
    2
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
