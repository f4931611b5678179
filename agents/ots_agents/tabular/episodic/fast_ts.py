"""Fast-TS: O-TS-MDP with greedy updates in place of planning."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy import float32

from ots_agents.api.settings import Table
from ots_agents.tabular.backups import settle, sum_one
from ots_agents.tabular.choice import best_action
from ots_agents.tabular.counts import (
    EPISODES,
    Counts,
    layer_of,
    pair_of,
    value_after_the_end,
    vectors,
)
from ots_agents.tabular.episodic.online import discount, full_values, keep_optimism, steps_from
from ots_agents.tabular.episodic.thompson import TSMDP
from ots_agents.tabular.hooks import Move
from ots_agents.tabular.masks import is_forbidden
from ots_agents.tabular.noise import Noise, advance, new_noise
from ots_agents.tabular.pair import Outlook, Pair, describe
from ots_agents.tabular.retries import counts_as_untried, least_visits


class Lookahead(NamedTuple):
    """A lane with the action values of the state where it last chose."""

    rng: np.ndarray
    noise: Noise
    q: np.ndarray
    ranks: np.ndarray  # q, but infinite for untried actions
    place: np.ndarray  # 1 + step * S + state, or 0 once `update` has used q


class FastTS(TSMDP):
    """Optimistic Thompson sampling for MDPs that updates only the states it visits.

        Q = mean + scale * sigma * max(z, 0)
        practical:  sigma = 1.1 error,                     V = min(max Q, steps left)
        theory:     sigma = steps left * sqrt(S H / n),    V = min(max Q, V)

    In place of planning, it keeps the state values V between episodes, works out Q for the current
    state, and plays the highest: O(A S H) an episode. `mean` is a state-action pair's average
    reward plus the expected value of its next state, from its n visits, with rewards scaled to [0,
    1]. z is a standard normal. `error` is sqrt(variance / n + (headroom / n)^2), where the variance
    is that of the reward plus that of the next value, and headroom = 1 + best next value - mean.
    The MDP has H steps, S states and A actions.

    The "theory" update, as printed, loses optimism for good after one low draw. The thesis gives
    the variance only up to logarithms; the sigma above is our reading.

    It takes the arguments of `Agent`, such as `env` and `seed`, and these settings.

    Parameters
    ----------
    scale : float, default 1.0
        Multiplies the noise. Larger values explore more.
    constants : "practical" or "theory", default "practical"
        "theory" uses the published constants, which are made for proofs and explore far more;
        "practical" uses smaller ones, found by experiment.
    n_episodes : int or None, default None
        The run's length. This rule does not use it.

    References
    ----------
    Zhang (2023), algorithm 6.1.

    Examples
    --------
    >>> import gymnasium as gym
    >>> from ots_agents import FastTS
    >>> env = gym.make("OTS/GridWorld-v0", map="SG", horizon=3)
    >>> model = FastTS("MlpPolicy", env, seed=0).learn(3000)
    >>> model.greedy_policy[0, 0].item()  # from the start, move right to the goal
    2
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
        cap = self.values[step, state] if self.theory else steps_from(self.stats, step)
        self.values[step, state], lane.place[0] = min(cap, max(lane.q)), 0
        if self.stats.endless:
            self.values[1, state] = discount(self.stats) * self.values[0, state]

    def look_ahead(self, lane: Any, step: int, state: int) -> None:
        """Draw the value of each action in one state."""
        stats, ahead = self.stats, self.values[step + 1]
        layer, steps_left = layer_of(stats, step), float32(steps_from(stats, step))
        after, zero = stats.horizon - step - 1, float32(0)
        after_the_end = float32(value_after_the_end(stats, steps_left - 1))
        worst, best = settle(stats, layer, ahead, after_the_end) if after else (zero, zero)
        episode, least = float(stats.totals[EPISODES] + 1), least_visits(stats)
        outlook = Outlook(
            layer, steps_left, episode, best, worst, best, least if self.retries else zero
        )
        advance(lane.noise, lane.rng)
        for action in range(stats.n_actions):
            index, z = (
                pair_of(stats, state, action),
                lane.noise.draws[lane.noise.current[0], 0, action],
            )
            total, squares = sum_one(stats, layer, index, ahead, best) if after else (zero, zero)
            z *= steps_left if self.theory else float32(1)
            pair = describe(stats, outlook, index, total, squares, z, float32(math.inf))
            is_new = counts_as_untried(stats, outlook, index)
            lane.q[action] = self.untried(pair) if is_new else self.rule(pair)
            if is_forbidden(stats, step, state, action):
                lane.q[action] = -math.inf
            lane.ranks[action] = math.inf if is_new else lane.q[action]
        lane.place[0] = 1 + step * stats.n_states + state
