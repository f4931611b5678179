"""Thompson sampling with Gaussian priors, and relatives that put a lower limit on its draw.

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
    """Thompson sampling for bandits: rate each arm by a Gaussian draw around its mean.

        index = mean + scale * z / sqrt(n)

    Each arm is played once, and then the one with the highest index. `mean` averages the arm's n
    rewards, scaled to [0, 1], and z is a standard normal, drawn for each arm in each round.

    It takes the arguments of `Agent`, such as `env` and `seed`, and these settings.

    Parameters
    ----------
    scale : float, default 1.0
        Multiplies the noise. Larger values explore more.
    n_episodes : int or None, default None
        The run's length. This rule does not use it.

    References
    ----------
    Zhang (2023), "Optimistic Thompson Sampling: Strategic Exploration in Bandits and Reinforcement
    Learning", MSc thesis, algorithms 3.2 to 3.5.

    Examples
    --------
    >>> import gymnasium as gym
    >>> from ots_agents import TS
    >>> env = gym.make("OTS/BernoulliBandit-v0", means=[0.1, 0.9])
    >>> model = TS("MlpPolicy", env, seed=0).learn(500)
    >>> model.greedy_policy.item()  # the arm that it has found best
    1
    """

    scale: NonNegative = 1.0

    def deviation(self, pair: Pair) -> Any:
        """Return how many standard deviations above its mean an arm is rated."""
        return pair.z

    def rule(self, pair: Pair) -> Any:
        return pair.mean + float32(self.scale) * self.deviation(pair) * pair.shrink


class OTS(TS, with_states="OTSMDP"):
    """Optimistic Thompson sampling for bandits: a Gaussian draw that never falls below the mean.

        index = mean + scale * max(z, 0) / sqrt(n)

    Each arm is played once, and then the one with the highest index. `mean` averages the arm's n
    rewards, scaled to [0, 1], and z is a standard normal, drawn for each arm in each round.

    It takes the arguments of `Agent`, such as `env` and `seed`, and these settings.

    Parameters
    ----------
    scale : float, default 1.0
        Multiplies the noise. Larger values explore more.
    n_episodes : int or None, default None
        The run's length. This rule does not use it.

    References
    ----------
    Zhang (2023), "Optimistic Thompson Sampling: Strategic Exploration in Bandits and Reinforcement
    Learning", MSc thesis, algorithms 3.2 to 3.5.

    Examples
    --------
    >>> import gymnasium as gym
    >>> from ots_agents import OTS
    >>> env = gym.make("OTS/BernoulliBandit-v0", means=[0.1, 0.9])
    >>> model = OTS("MlpPolicy", env, seed=0).learn(500)
    >>> model.greedy_policy.item()  # the arm that it has found best
    1
    """

    def deviation(self, pair: Pair) -> Any:
        return max(pair.z, float32(0))


class OTSPlus(TS, with_states="OTSMDPPlus"):
    """O-TS+ for bandits: a Gaussian draw that never falls below an upper confidence bound.

        index = mean + scale * max(z, sqrt(c ln t)) / sqrt(n)

    Each arm is played once, and then the one with the highest index. `mean` averages the arm's n
    rewards, scaled to [0, 1], and z is a standard normal, drawn for each arm in each round t.

    It takes the arguments of `Agent`, such as `env` and `seed`, and these settings.

    Parameters
    ----------
    c : float, default 1.5
        Sets the height of the bound: 1.5 in Hu et al. (2023), and 3 in the thesis.
    scale : float, default 1.0
        Multiplies the noise. Larger values explore more.
    n_episodes : int or None, default None
        The run's length. This rule does not use it.

    References
    ----------
    Hu, Zhang, Hegde and Schmidt (2023), "Optimistic Thompson Sampling-based algorithms for episodic
    reinforcement learning", UAI.

    Zhang (2023), "Optimistic Thompson Sampling: Strategic Exploration in Bandits and Reinforcement
    Learning", MSc thesis, algorithms 3.2 to 3.5.

    Examples
    --------
    >>> import gymnasium as gym
    >>> from ots_agents import OTSPlus
    >>> env = gym.make("OTS/BernoulliBandit-v0", means=[0.1, 0.9])
    >>> model = OTSPlus("MlpPolicy", env, seed=0).learn(500)
    >>> model.greedy_policy.item()  # the arm that it has found best
    1
    """

    c: NonNegative = 1.5

    def deviation(self, pair: Pair) -> Any:
        return max(pair.z, float32(math.sqrt(self.c * math.log(pair.episode))))


class UCB1(TS, with_states="UCBVI"):
    """Upper confidence bounds for bandits: rate each arm by its mean plus a bonus.

        index = mean + scale * sqrt(2 ln t / n)

    Each arm is played once, and then the one with the highest index. `mean` averages the arm's n
    rewards, scaled to [0, 1], and t is the round.

    It takes the arguments of `Agent`, such as `env` and `seed`, and these settings.

    Parameters
    ----------
    scale : float, default 1.0
        Multiplies the bonus. Larger values explore more.
    n_episodes : int or None, default None
        The run's length. This rule does not use it.

    References
    ----------
    Zhang (2023), "Optimistic Thompson Sampling: Strategic Exploration in Bandits and Reinforcement
    Learning", MSc thesis, algorithms 3.2 to 3.5.

    Examples
    --------
    >>> import gymnasium as gym
    >>> from ots_agents import UCB1
    >>> env = gym.make("OTS/BernoulliBandit-v0", means=[0.1, 0.9])
    >>> model = UCB1("MlpPolicy", env, seed=0).learn(500)
    >>> model.greedy_policy.item()  # the arm that it has found best
    1
    """

    def draw(self, lane: Any) -> None:
        pass

    def deviation(self, pair: Pair) -> Any:
        return float32(math.sqrt(2 * math.log(pair.episode)))
