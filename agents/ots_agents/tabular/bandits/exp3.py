"""Exponential weights for adversarial bandits."""

import math
from typing import Any, NamedTuple

import numpy as np

from ots_agents.api.settings import Table
from ots_agents.tabular.bandits.base import BanditAgent
from ots_agents.tabular.counts import STEPS, Counts
from ots_agents.tabular.hooks import Move
from ots_agents.tabular.masks import is_forbidden
from ots_gym.jit.sampling import uniform


class ChanceLane(NamedTuple):
    """A lane with the chance of playing each arm, and the round that they are for."""

    rng: np.ndarray
    chances: np.ndarray
    round: np.ndarray


class Exp3(BanditAgent, has_index=False, bounded_rewards=True):
    """Exponential weights, for bandits whose rewards may be chosen by an adversary.

        P(arm a) = (1 - g) w_a / sum(w) + g / A
        w_a = exp(g G_a / A),  g = min(1, sqrt(A ln A / ((e - 1) T)))

    There are A arms and T rounds. G_a sums the arm's rewards, each divided by the arm's probability
    when the reward is observed.

    It takes the arguments of `Agent`, such as `env` and `seed`, and these settings.

    Parameters
    ----------
    n_episodes : int or None, default None
        The run's length in rounds, T. If None, the current round stands for it.

    References
    ----------
    Auer, Cesa-Bianchi, Freund and Schapire (2002), "The Nonstochastic Multiarmed Bandit Problem".

    Examples
    --------
    >>> import gymnasium as gym
    >>> from ots_agents import Exp3
    >>> env = gym.make("OTS/BernoulliBandit-v0", means=[0.1, 0.9])
    >>> model = Exp3("MlpPolicy", env, seed=0).learn(500)
    >>> model.greedy_policy.item()  # the arm that it has found best
    1
    """

    gains: Table

    def setup(self) -> None:
        self.gains = np.zeros(self.stats.n_actions)

    def new_lane(self, rng: np.ndarray) -> Any:
        return ChanceLane(rng, np.zeros(self.stats.n_actions), np.zeros(1, np.int64))

    def widened(self, old: Counts) -> None:
        self.gains *= old.width / self.stats.width  # a shift is the same for every arm on average

    def draw(self, lane: Any) -> None:
        lane.round[0] = 0  # the mask may have changed
        self.weigh(lane, self.stats.totals[STEPS] + 1)

    def choose(self, lane: Any, step: int, state: int) -> int:
        remaining, choice = uniform(lane.rng), 0
        for action in range(len(lane.chances)):
            if remaining >= 0 and lane.chances[action] > 0:
                remaining, choice = remaining - lane.chances[action], action
        return choice

    def update(self, lane: Any, move: Move) -> None:
        self.weigh(lane, self.stats.totals[STEPS])
        # A late outcome's arm may have no chance in this round.
        self.gains[move.action] += move.reward / (lane.chances[move.action] or 1.0)

    def weigh(self, lane: Any, round: int) -> None:
        """Work out the chances for a round, unless the lane has them."""
        if lane.round[0] == round:
            return
        stats, top, total, n_arms = self.stats, -math.inf, 0.0, 0
        for action in range(stats.n_actions):
            if not is_forbidden(stats, 0, 0, action):
                top, n_arms = max(top, self.gains[action]), n_arms + 1
        lane.round[0], n_rounds = round, self.n_episodes or round
        mix = min(1.0, math.sqrt(n_arms * math.log(n_arms) / ((math.e - 1) * n_rounds)))
        for action in range(stats.n_actions):
            weight = math.exp(mix / n_arms * min(self.gains[action] - top, 0.0))
            lane.chances[action] = 0.0 if is_forbidden(stats, 0, 0, action) else weight
            total += lane.chances[action]
        for action in range(stats.n_actions):
            if not is_forbidden(stats, 0, 0, action):
                lane.chances[action] = (1 - mix) / total * lane.chances[action] + mix / n_arms
