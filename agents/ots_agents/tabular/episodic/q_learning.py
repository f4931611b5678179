"""Tabular Q-learning, with a table for each step."""

import math
from typing import Annotated, Any

import numpy as np

from ots_agents.api.settings import NonNegative, OnlyWith, Probability, Tally
from ots_agents.tabular.choice import best_action, epsilon_greedy
from ots_agents.tabular.counts import EPISODES
from ots_agents.tabular.episodic.online import ModelFreeAgent
from ots_agents.tabular.hooks import Move


class QLearning(ModelFreeAgent):
    """Moves Q towards reward + V(next state), by (H + 1) / (H + n) at the n-th visit.

    By default Q starts at its lowest, and a share `epsilon` of actions are random: linear regret.
    With `optimistic=True` it starts at the steps left, and actions and V follow Q plus the bonus
    `scale * steps left * (0.03 sqrt(d) + 0.3 d)`, where d = (1 + ln k) / n in episode k. The paper
    adds its bonus inside the update, and leaves the constant open.

    References
    ----------
    Jin, Allen-Zhu, Bubeck and Jordan (2018), "Is Q-learning Provably Efficient?".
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
        doubt = (1 + math.log(self.stats.totals[EPISODES] + 1)) / visits
        bonus = self.scale * (self.stats.horizon - step) * (0.03 * math.sqrt(doubt) + 0.3 * doubt)
        return self.q[step, state, action] + bonus if visits else math.inf

    def choose(self, lane: Any, step: int, state: int) -> int:
        if self.optimistic:
            return best_action(self, lane, step, state)
        return epsilon_greedy(self, lane, step, state)

    def update(self, lane: Any, move: Move) -> None:
        pair, horizon = (move.step, move.state, move.action), self.stats.horizon
        self.visits[pair] += 1
        error = move.reward + self.next_value(self.values, move) - self.q[pair]
        self.q[pair] += (horizon + 1) / (horizon + self.visits[pair]) * error
        best = -math.inf
        for action in range(self.stats.n_actions):
            best = max(best, self.score(lane, move.step, move.state, action))
        self.values[move.step, move.state] = min(best, horizon - move.step)
