"""Fast-TS: O-TS-MDP with greedy updates in place of planning."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy import float32

from ots_agents.api.settings import Table
from ots_agents.tabular.backups import settle, sum_one
from ots_agents.tabular.choice import best_action
from ots_agents.tabular.counts import EPISODES, Counts, layer_of, pair_of, vectors
from ots_agents.tabular.episodic.online import full_values, keep_optimism
from ots_agents.tabular.episodic.thompson import TSMDP
from ots_agents.tabular.hooks import Move
from ots_agents.tabular.noise import Noise, advance, new_noise
from ots_agents.tabular.pair import Outlook, Pair, describe


class Lookahead(NamedTuple):
    """A lane with the action values of the state where it last chose."""

    rng: np.ndarray
    noise: Noise
    q: np.ndarray
    ranks: np.ndarray  # q, but infinite for untried actions
    place: np.ndarray  # 1 + step * S + state, or 0 once `update` has used q


class FastTS(TSMDP):
    """Backs up only the states it visits, from values kept between episodes: O(A S H) an episode.

    In practice the rule is that of `OTSMDP`, and V = min(max Q, steps left). In theory, as printed,
    V = min(max Q, V), which loses optimism for good after one low draw. The thesis gives the
    variance up to logarithms; we take S H (steps left)^2 / n.

    References
    ----------
    Zhang (2023), algorithm 6.1.
    """

    values: Table  # [step, state]

    _practical_sigma = 1.1
    reads_by_pair = True

    def setup(self) -> None:
        super().setup()
        self.values = full_values(self.stats, self.stats.n_states + 1)

    def theory_sigma(self) -> float:
        return math.sqrt(self.stats.n_states * self.stats.horizon)

    def deviation(self, pair: Pair) -> Any:
        return max(pair.z, float32(0))

    def new_lane(self, rng: np.ndarray) -> Any:
        n_actions = self.stats.n_actions
        scratch = vectors(n_actions), vectors(n_actions), np.zeros(1, np.int64)
        return Lookahead(rng, new_noise(1, n_actions), *scratch)

    def widened(self, old: Counts) -> None:
        keep_optimism(self.values, old, self.stats)

    def draw(self, lane: Any) -> None:
        pass

    def plan(self, lane: Any, step: int) -> None:
        pass

    def outdated(self, lane: Any, step: int, state: int, action: int) -> bool:
        return False

    def score(self, lane: Any, step: int, state: int, action: int) -> Any:
        return lane.ranks[action]

    def choose(self, lane: Any, step: int, state: int) -> int:
        self.look_ahead(lane, step, state)
        return best_action(self, lane, step, state)

    def update(self, lane: Any, move: Move) -> None:
        step, state = move.step, move.state
        if lane.place[0] != 1 + step * self.stats.n_states + state:  # not our own choice
            self.look_ahead(lane, step, state)
        cap = self.values[step, state] if self.theory else self.stats.horizon - step
        self.values[step, state], lane.place[0] = min(cap, max(lane.q)), 0

    def look_ahead(self, lane: Any, step: int, state: int) -> None:
        """Draw the value of each action in one state."""
        stats, ahead = self.stats, self.values[step + 1]
        layer, steps_left = layer_of(stats, step), float32(stats.horizon - step)
        after, zero = stats.horizon - step - 1, float32(0)
        worst, best = settle(stats, layer, ahead, after) if after else (zero, zero)
        outlook = Outlook(layer, steps_left, float(stats.totals[EPISODES] + 1), best, worst, best)
        advance(lane.noise, lane.rng)
        for action in range(stats.n_actions):
            index, z = (
                pair_of(stats, state, action),
                lane.noise.draws[lane.noise.current[0], 0, action],
            )
            total, squares = sum_one(stats, layer, index, ahead, best) if after else (zero, zero)
            z *= steps_left if self.theory else float32(1)
            pair = describe(stats, outlook, index, total, squares, z, float32(math.inf))
            lane.q[action] = self.rule(pair) if pair.shrink > 0 else self.untried(pair)
            lane.ranks[action] = lane.q[action] if pair.shrink > 0 else math.inf
        lane.place[0] = 1 + step * stats.n_states + state
