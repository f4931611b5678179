"""Epsilon-greedy."""

from typing import Any

from ots_agents.api.settings import Probability
from ots_agents.tabular.bandits.base import BanditAgent
from ots_agents.tabular.choice import epsilon_greedy
from ots_agents.tabular.pair import Pair


class EpsilonGreedy(BanditAgent, with_states="QLearning"):
    """A uniformly random arm with probability `epsilon`, and otherwise the best mean.

    Its regret is linear. An arm with no mean yet counts as the best.

    References
    ----------
    Zhang (2023), algorithm 3.1.
    """

    epsilon: Probability = 0.1

    def draw(self, lane: Any) -> None:
        pass

    def rule(self, pair: Pair) -> Any:
        return pair.mean

    def choose(self, lane: Any, step: int, state: int) -> int:
        return epsilon_greedy(self, lane, step, state)
