"""Tabular Q-learning, with a table for each step."""

import math
from typing import Annotated, Any

import numpy as np

from ots_agents.api.settings import NonNegative, OnlyWith, Probability, Tally
from ots_agents.tabular.choice import best_action, epsilon_greedy
from ots_agents.tabular.counts import EPISODES, STEPS
from ots_agents.tabular.episodic.online import ModelFreeAgent, steps_from
from ots_agents.tabular.hooks import Move
from ots_agents.tabular.masks import is_forbidden


class QLearning(ModelFreeAgent, endless=True):
    """Tabular Q-learning, with a table of action values for each of the H steps.

        Q += (H + 1) / (H + n) * (reward + V(next state) - Q)    at a pair's n-th visit
        bonus = scale * steps left * (0.03 sqrt(d) + 0.3 d),  d = (1 + ln k) / n in episode k

    By default Q starts at its lowest, V is a state's highest Q, and a share `epsilon` of actions
    are random, so regret is linear. With `optimistic=True`, Q starts at the steps left, and both
    the actions and V follow Q plus the bonus. The paper adds its bonus inside the update, and
    leaves the constant open.

    It takes the arguments of `Agent`, such as `env` and `seed`, and these settings.

    Parameters
    ----------
    epsilon : float, default 0.1
        The chance of a random action. Only with `optimistic=False`.
    optimistic : bool, default False
        Whether to explore by the bonus, in place of random actions.
    scale : float, default 1.0
        Multiplies the bonus. Only with `optimistic=True`.
    constants : "practical", default "practical"
        This rule has only constants that were found by experiment.
    n_episodes : int or None, default None
        The run's length. This rule does not use it.

    References
    ----------
    Jin, Allen-Zhu, Bubeck and Jordan (2018), "Is Q-learning Provably Efficient?".

    Examples
    --------
    >>> import gymnasium as gym
    >>> from ots_agents import QLearning
    >>> env = gym.make("OTS/GridWorld-v0", map="SG", horizon=3)
    >>> model = QLearning("MlpPolicy", env, seed=0).learn(3000)
    >>> model.greedy_policy[0, 0].item()  # from the start, move right to the goal
    2
    """

    optimistic: bool = False
    epsilon: Annotated[Probability, OnlyWith(optimistic=False)] = 0.1
    scale: Annotated[NonNegative, OnlyWith(optimistic=True)] = 1.0
    visits: Tally

    def setup(self) -> None:
        super().setup()
        self.visits = np.zeros(self.q.shape)
        if not self.optimistic:
            self.q[...] = self.values[...] = 0

    def score(self, lane: Any, step: int, state: int, action: int) -> Any:
        if not self.optimistic:
            return self.q[step, state, action]
        visits = self.visits[step, state, action]
        age = self.stats.totals[STEPS if self.stats.endless else EPISODES]
        doubt = (1 + math.log(age + 1)) / visits
        bonus = self.scale * steps_from(self.stats, step) * (0.03 * math.sqrt(doubt) + 0.3 * doubt)
        return self.q[step, state, action] + bonus if visits else math.inf

    def choose(self, lane: Any, step: int, state: int) -> int:
        if self.optimistic:
            return best_action(self, lane, step, state)
        return epsilon_greedy(self, lane, step, state)

    def update(self, lane: Any, move: Move) -> None:
        pair, horizon = (move.step, move.state, move.action), steps_from(self.stats, 0)
        self.visits[pair] += 1
        error = move.reward + self.next_value(self.values, move) - self.q[pair]
        self.q[pair] += (horizon + 1) / (horizon + self.visits[pair]) * error
        best = -math.inf
        for action in range(self.stats.n_actions):
            if not is_forbidden(self.stats, move.step, move.state, action):
                best = max(best, self.score(lane, move.step, move.state, action))
        self.values[move.step, move.state] = min(best, horizon - move.step)
