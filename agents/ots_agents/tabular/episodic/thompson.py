"""The Optimistic Thompson Sampling family for MDPs: Gaussian noise with a lower limit.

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
    """Thompson sampling for episodic MDPs: plan with Gaussian noise added to each value.

        Q = mean + scale * sigma * z
        practical:  sigma = error
        theory:     sigma = sqrt(S H) * 5 H ln(H / delta) / sqrt(n),  delta = 1 / (A S H^2 K^2)

    Before each episode it works out Q backwards from the last step, and then plays the action with
    the highest Q. `mean` is a state-action pair's average reward plus the expected value of its
    next state, from its n visits, with rewards scaled to [0, 1]. z is a standard normal, drawn for
    each pair. `error` is sqrt(variance / n + (headroom / n)^2), where the variance is that of the
    reward plus that of the next value, and headroom = 1 + best next value - mean. The MDP has H
    steps, S states and A actions. A state's value is its highest Q, capped at the steps left unless
    the constants are "theory".

    It takes the arguments of `Agent`, such as `env` and `seed`, and these settings.

    Parameters
    ----------
    scale : float, default 1.0
        Multiplies the noise. Larger values explore more.
    constants : "practical" or "theory", default "practical"
        "theory" uses the published constants, which are made for proofs and explore far more;
        "practical" uses smaller ones, found by experiment.
    n_episodes : int or None, default None
        The run's length in episodes, K. Needed only with `constants="theory"`.

    References
    ----------
    Hu, Zhang, Hegde and Schmidt (2023), "Optimistic Thompson Sampling-based algorithms for episodic
    reinforcement learning", UAI.

    Examples
    --------
    >>> import gymnasium as gym
    >>> from ots_agents import TSMDP
    >>> env = gym.make("OTS/GridWorld-v0", map="SG", horizon=3)
    >>> model = TSMDP("MlpPolicy", env, seed=0).learn(3000)
    >>> model.greedy_policy[0, 0].item()  # from the start, move right to the goal
    2
    """

    constants: Constants = "practical"
    scale: NonNegative = 1.0
    sigma: float32  # what multiplies the standard error, or 1 / sqrt(n)
    theory: Switch

    _practical_sigma = 1.0

    def setup(self) -> None:
        super().setup()
        self.theory = self.constants == "theory"
        self.replans = self.retries = not self.theory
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
    """Optimistic Thompson sampling for episodic MDPs: plan with noise that only raises values.

        Q = mean + scale * sigma * max(z, 0)
        practical:  sigma = error
        theory:     sigma = sqrt(S H) * 5 H ln(H / delta) / sqrt(n),  delta = 1 / (A S H^2 K^2)

    Before each episode it works out Q backwards from the last step, and then plays the action with
    the highest Q. `mean` is a state-action pair's average reward plus the expected value of its
    next state, from its n visits, with rewards scaled to [0, 1]. z is a standard normal, drawn for
    each pair. `error` is sqrt(variance / n + (headroom / n)^2), where the variance is that of the
    reward plus that of the next value, and headroom = 1 + best next value - mean. The MDP has H
    steps, S states and A actions. A state's value is its highest Q, capped at the steps left unless
    the constants are "theory".

    It takes the arguments of `Agent`, such as `env` and `seed`, and these settings.

    Parameters
    ----------
    scale : float, default 1.0
        Multiplies the noise. Larger values explore more.
    constants : "practical" or "theory", default "practical"
        "theory" uses the published constants, which are made for proofs and explore far more;
        "practical" uses smaller ones, found by experiment.
    n_episodes : int or None, default None
        The run's length in episodes, K. Needed only with `constants="theory"`.

    References
    ----------
    Hu, Zhang, Hegde and Schmidt (2023), "Optimistic Thompson Sampling-based algorithms for episodic
    reinforcement learning", UAI.

    Examples
    --------
    >>> import gymnasium as gym
    >>> from ots_agents import OTSMDP
    >>> env = gym.make("OTS/GridWorld-v0", map="SG", horizon=3)
    >>> model = OTSMDP("MlpPolicy", env, seed=0).learn(3000)
    >>> model.greedy_policy[0, 0].item()  # from the start, move right to the goal
    2
    """

    def deviation(self, pair: Pair) -> Any:
        return max(pair.z, float32(0))


class OTSMDPPlus(TSMDP):
    """O-TS-MDP+ for episodic MDPs: plan with noise of at least two standard deviations.

        Q = mean + scale * sigma * max(z, 2)
        practical:  sigma = 0.8 error
        theory:     sigma = 5 H ln(H / delta) / sqrt(n),  delta = 1 / (A S H^2 K^2)

    Before each episode it works out Q backwards from the last step, and then plays the action with
    the highest Q. `mean` is a state-action pair's average reward plus the expected value of its
    next state, from its n visits, with rewards scaled to [0, 1]. z is a standard normal, drawn for
    each pair. `error` is sqrt(variance / n + (headroom / n)^2), where the variance is that of the
    reward plus that of the next value, and headroom = 1 + best next value - mean. The MDP has H
    steps, S states and A actions. A state's value is its highest Q, capped at the steps left unless
    the constants are "theory".

    It takes the arguments of `Agent`, such as `env` and `seed`, and these settings.

    Parameters
    ----------
    scale : float, default 1.0
        Multiplies the noise. Larger values explore more.
    constants : "practical" or "theory", default "practical"
        "theory" uses the published constants, which are made for proofs and explore far more;
        "practical" uses smaller ones, found by experiment.
    n_episodes : int or None, default None
        The run's length in episodes, K. Needed only with `constants="theory"`.

    References
    ----------
    Hu, Zhang, Hegde and Schmidt (2023), "Optimistic Thompson Sampling-based algorithms for episodic
    reinforcement learning", UAI.

    Examples
    --------
    >>> import gymnasium as gym
    >>> from ots_agents import OTSMDPPlus
    >>> env = gym.make("OTS/GridWorld-v0", map="SG", horizon=3)
    >>> model = OTSMDPPlus("MlpPolicy", env, seed=0).learn(3000)
    >>> model.greedy_policy[0, 0].item()  # from the start, move right to the goal
    2
    """

    _practical_sigma = 0.8

    def theory_sigma(self) -> float:
        return super().theory_sigma() / math.sqrt(self.stats.n_states * self.stats.horizon)

    def deviation(self, pair: Pair) -> Any:
        return max(pair.z, float32(2))
