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
    """Single seed randomisation: plan with one Gaussian draw that all values share.

        Q = mean + scale * sigma * z
        practical, bernstein:  sigma = 1.3 error
        practical, hoeffding:  sigma = 0.4 range / sqrt(n)
        theory, bernstein:     sigma = sqrt(16 L Var V / m) + 65 H L / m + sqrt(L / m)
        theory, hoeffding:     sigma = H sqrt(L / m) + H / m

    Before each episode it works out Q backwards from the last step, and then plays the action with
    the highest Q. `mean` is a state-action pair's average reward plus the expected value of its
    next state, from its n visits, with rewards scaled to [0, 1]. z is one standard normal for the
    whole episode. `error` is sqrt(variance / n + (headroom / n)^2), where the variance is that of
    the reward plus that of the next value, and headroom = 1 + best next value - mean. `range` is 1
    + best next value - worst next value. A state's value is kept within twice the steps left, on
    either side of 0. The MDP has H steps, S states and A actions.

    With "theory", means divide by m = n + 1, untried actions get no priority, Var V is the variance
    of the next value, and L = ln(2 H S A k^2) in episode k.

    It takes the arguments of `Agent`, such as `env` and `seed`, and these settings.

    Parameters
    ----------
    scale : float, default 1.0
        Multiplies the noise. Larger values explore more.
    constants : "practical" or "theory", default "practical"
        "theory" uses the published constants, which are made for proofs and explore far more;
        "practical" uses smaller ones, found by experiment.
    bonus : "bernstein" or "hoeffding", default "bernstein"
        Whether the noise grows with the variance of the outcomes, or with their range.
    n_episodes : int or None, default None
        The run's length. This rule does not use it.

    References
    ----------
    Xiong, Shen, Cui, Fazel and Du (2022), "Near-Optimal Randomized Exploration for Tabular
    Markov Decision Processes".

    Examples
    --------
    >>> import gymnasium as gym
    >>> from ots_agents import SSR
    >>> env = gym.make("OTS/GridWorld-v0", map="SG", horizon=3)
    >>> model = SSR("MlpPolicy", env, seed=0).learn(3000)
    >>> model.greedy_policy[0, 0].item()  # from the start, move right to the goal
    2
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
