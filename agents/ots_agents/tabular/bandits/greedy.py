"""Epsilon-greedy."""

from typing import Any

from ots_agents.api.settings import Probability
from ots_agents.tabular.bandits.base import BanditAgent
from ots_agents.tabular.choice import epsilon_greedy
from ots_agents.tabular.pair import Pair


class EpsilonGreedy(BanditAgent, with_states="QLearning"):
    """Play the arm with the best mean reward, except for a fixed share of random rounds.

        arm = a uniformly random one with probability epsilon, and otherwise argmax of mean

    An arm that has not been played counts as the best. It never stops exploring, so its regret is
    linear.

    It takes the arguments of `Agent`, such as `env` and `seed`, and these settings.

    Parameters
    ----------
    epsilon : float, default 0.1
        The chance of a random arm in each round.
    n_episodes : int or None, default None
        The run's length. This rule does not use it.

    References
    ----------
    Zhang (2023), algorithm 3.1.

    Examples
    --------
    >>> import gymnasium as gym
    >>> from ots_agents import EpsilonGreedy
    >>> env = gym.make("OTS/BernoulliBandit-v0", means=[0.1, 0.9])
    >>> model = EpsilonGreedy("MlpPolicy", env, seed=0).learn(500)
    >>> model.greedy_policy.item()  # the arm that it has found best
    1
    """

    epsilon: Probability = 0.1

    def draw(self, lane: Any) -> None:
        pass

    def rule(self, pair: Pair) -> Any:
        return pair.mean

    def choose(self, lane: Any, step: int, state: int) -> int:
        return epsilon_greedy(self, lane, step, state)
