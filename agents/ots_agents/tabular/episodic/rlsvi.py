"""Randomised least-squares value iteration, in its tabular form."""

import math
from typing import Annotated, Any

from numpy import float32

from ots_agents.api.settings import Constants, NonNegative, OnlyWith, Switch
from ots_agents.tabular.episodic.base import MDPAgent
from ots_agents.tabular.episodic.published import value_range
from ots_agents.tabular.pair import Pair


class RLSVI(MDPAgent):
    """Randomised least-squares value iteration, in its tabular form: plan with Gaussian noise.

        Q = mean + scale * sigma * z / sqrt(n + 1)
        practical:  sigma = 0.4 range
        theory:     sigma = sqrt(S H^3 ln(2 H S A k) / 2)

    Before each episode it works out Q backwards from the last step, and then plays the action with
    the highest Q. `mean` is a state-action pair's average reward plus the expected value of its
    next state, from its n visits, with rewards scaled to [0, 1]. z is a standard normal, drawn for
    each pair, and k is the episode. `range` is 1 + best next value - worst next value. The MDP has
    H steps, S states and A actions. With "theory", an untried pair has mean 0 and no priority, and
    values are not capped.

    It takes the arguments of `Agent`, such as `env` and `seed`, and these settings.

    Parameters
    ----------
    clipped : bool, default False
        Whether to run C-RLSVI, in which a pair is worth the steps left until it has more than
        `threshold * ln k` visits. Not with `constants="theory"`.
    scale : float, default 1.0
        Multiplies the noise. Larger values explore more.
    threshold : float, default 0.5
        Sets that number of visits. Only with `clipped=True`.
    constants : "practical" or "theory", default "practical"
        "theory" uses the published constants, which are made for proofs and explore far more;
        "practical" uses smaller ones, found by experiment.
    n_episodes : int or None, default None
        The run's length. This rule does not use it.

    References
    ----------
    Russo (2019), "Worst-Case Regret Bounds for Exploration via Randomized Value Functions".
    Agrawal, Chen and Jiang (2021), "Improved Worst-Case Regret Bounds for Randomized
    Least-Squares Value Iteration".

    Examples
    --------
    >>> import gymnasium as gym
    >>> from ots_agents import RLSVI
    >>> env = gym.make("OTS/GridWorld-v0", map="SG", horizon=3)
    >>> model = RLSVI("MlpPolicy", env, seed=0).learn(3000)
    >>> model.greedy_policy[0, 0].item()  # from the start, move right to the goal
    2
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
