"""Optimistic Thompson Sampling for MDPs whose noise fits itself to the data.

The rule is this project's own and has no proved bound; its constants were found by experiment.
"""

import math
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy import float32, uint64

from ots_agents.api.settings import NonNegative, Table, Tally
from ots_agents.tabular.choice import best_action
from ots_agents.tabular.counts import (
    EPISODES,
    REWARD_VARIANCE,
    SHRINK,
    STEPS,
    VISITS,
    Counts,
    has_one_successor,
    layer_of,
    pair_of,
    vectors,
)
from ots_agents.tabular.episodic.base import MDPAgent
from ots_agents.tabular.hooks import Move
from ots_agents.tabular.pair import Outlook, Pair, describe
from ots_gym.jit.compiled import kernel
from ots_gym.jit.sampling import log32

_TINY = float32(1e-15)  # keeps 0 / 0 away


@kernel
def deviation(z: Any, neglect: Any, importance: Any, ceiling: Any) -> Any:
    """Return a draw over a floor that rises with neglect, and faster in an important state."""
    slope = min(float32(0.5) + float32(1.5) * importance, float32(1.4))
    square = float32(0.5) + slope * log32(max(neglect, float32(1)))
    return max(float32(0.4) * z, math.sqrt(min(square, ceiling)))


@kernel
def third_moment(pair: Pair) -> Any:
    """Estimate the third central moment, as if reward and next value took only their extremes."""
    ahead = pair.mean - pair.reward
    of_reward = pair.reward_variance * (float32(1) - float32(2) * pair.reward)
    tilt = (pair.best_next - ahead) + (pair.worst_next - ahead)
    return of_reward + (pair.variance - pair.reward_variance) * tilt


class Neighbours(NamedTuple):
    """Scratch space: for each pair of one step, sums over the actions of its state."""

    visits: np.ndarray
    scatter: np.ndarray  # visits times the variance of the next value


class AdaptiveOTSMDP(MDPAgent):
    """O-TS-MDP that takes the size of its noise from the pair and from its neighbours.

    In episode k, for a pair with n of its state's N visits and a standard normal z,

        Q = mean + scale * x sqrt(doubt / n) (1 + x skewness / (2 sqrt(n)))
        x = max(0.4 z, sqrt(min(0.5 + slope ln(neglect), max(7, 0.6 ln(k + 3)))))
        slope = min(0.5 + 1.5 (traffic + 1 / S), 1.4)
        neglect = max(1, (N + k / S) / (4 n))
        doubt = variance + prior / n
        prior = max(17 noise, w chance) (1 - reward)^2 ln(k + 3) / 9 + 3 w spread

    `skewness` is `third_moment` / doubt^1.5, kept within [0, 3]. `traffic` is the state's share of
    its step's visits, `spread` the variance of the next value averaged over those visits,
    w = 0.25 + 14 / (S + 2), and `noise` the mean variance of a reward. `chance` is the share of
    repeated pairs whose outcomes have varied, so a deterministic world is explored once.

    An action that has always led to one state may only have been unlucky, and is played again while

        n max(1, -2.5 ln(1 - p)) < 1.5 + ln min(N, k) + 3 ln chance

    where p is how often it would have to pay 1 and reach the best next state to be the best action.

    It takes the arguments of `Agent`, such as `env` and `seed`, and these settings.

    Parameters
    ----------
    scale : float, default 1.0
        Multiplies the bonus. Larger values explore more.
    constants : "practical", default "practical"
        This rule has only constants that were found by experiment.
    n_episodes : int or None, default None
        The run's length. This rule does not use it.

    Examples
    --------
    >>> import gymnasium as gym
    >>> from ots_agents import AdaptiveOTSMDP
    >>> env = gym.make("OTS/GridWorld-v0", map="SG", horizon=3)
    >>> model = AdaptiveOTSMDP("MlpPolicy", env, seed=0).learn(3000)
    >>> model.greedy_policy[0, 0].item()  # from the start, move right to the goal
    2
    """

    constants: Literal["practical"] = "practical"
    scale: NonNegative = 1.0
    chance: Tally
    noise: Tally
    next_survey: Table  # the step count at which to estimate those two again
    neighbours: Neighbours

    def setup(self) -> None:
        super().setup()
        self.chance, self.noise, self.next_survey = np.array([[0.5], [0.0], [0.0]])

    def prepare(self) -> None:
        self.neighbours = Neighbours(*vectors(2, self.stats.sums.shape[2]))

    def widened(self, old: Counts) -> None:
        self.next_survey[0] = 0

    def rate(self, outlook: Outlook, totals: np.ndarray, z: np.ndarray, q: np.ndarray) -> None:
        stats, near = self.stats, self.neighbours
        for i in range(len(q)):
            pair = describe(stats, outlook, i, totals[0, i], totals[1, i], z[i], q[i])
            near.visits[i] = pair.visits
            near.scatter[i] = float32(pair.visits) * (pair.variance - pair.reward_variance)
        sum_over_actions(stats, near)
        weight, fair_share = 0.25 + 14 / (stats.n_states + 2), 1 / stats.n_states
        age = log32(float32(outlook.episode + 3))
        reward_weight = float32(max(17 * self.noise[0], weight * self.chance[0]) * age / 9)
        ceiling = max(float32(7), float32(0.6) * age)
        per_visit = float32(len(stats.sums) / (stats.totals[STEPS] + 1))
        # A state that looks poor is avoided, so its own visits would never raise its floors.
        missed_visits = float32(fair_share * outlook.episode)
        for i in range(len(q)):
            pair = describe(stats, outlook, i, totals[0, i], totals[1, i], z[i], q[i])
            visits, share = near.visits[i], pair.shrink * pair.shrink
            neglect = (visits + missed_visits) * share * float32(1 / 4)
            x = deviation(pair.z, neglect, visits * per_visit + float32(fair_share), ceiling)
            headroom = float32(1) - pair.reward
            prior = reward_weight * headroom * headroom
            prior += float32(3 * weight) * near.scatter[i] / visits
            doubt, reach = pair.variance + prior * share, x * pair.shrink
            error = math.sqrt(doubt)
            # Where the good outcomes are the rare ones, bad luck hides some of the variance too.
            lean = min(max(third_moment(pair), float32(0)) / (doubt + _TINY), float32(3) * error)
            bonus = float32(self.scale) * reach * (error + float32(0.5) * reach * lean)
            q[i] = pair.mean + bonus if pair.shrink > 0 else pair.steps_left

    def choose(self, lane: Any, step: int, state: int) -> int:
        stats, action = self.stats, best_action(self, lane, step, state)
        if step + 1 == stats.horizon or self.is_due(lane, step, state, action):
            return action
        return self.unlucky_action(lane, step, state, action)

    def unlucky_action(self, lane: Any, step: int, state: int, otherwise: int) -> int:
        """Return an action that has earned another try; of several, that with least against it."""
        stats, layer, after = self.stats, layer_of(self.stats, step), self.stats.horizon - 1 - step
        stakes = min(state_visits(stats, layer, state), stats.totals[EPISODES] + 1)
        least = 1.5 + log32(float32(stakes * self.chance[0] ** 3))
        top = float32(1) + max(lane.values[after])
        margin = max(top - lane.values[after + 1, state], _TINY)
        for action in range(stats.n_actions):
            pair = pair_of(stats, state, action)
            visits = stats.sums[layer, VISITS, pair]
            if visits < least:
                odds = max(top - lane.q[after, pair], _TINY) / margin  # 1 / (1 - p)
                evidence = visits * max(1, 2.5 * log32(odds))
                if evidence < least and has_one_successor(stats, layer, pair):
                    least, otherwise = evidence, action
        return otherwise

    def update(self, lane: Any, move: Move) -> None:
        if self.stats.totals[STEPS] >= self.next_survey[0]:
            self.next_survey[0] = 1.1 * self.stats.totals[STEPS]
            self.survey()

    def survey(self) -> None:
        """Estimate `chance` and `noise` from all pairs."""
        stats = self.stats
        n_tried = n_repeated = n_noisy = n_edges = 0
        variances, n_shown = 0.0, 1.0
        for layer in range(len(stats.sums)):
            n_edges += stats.n_edges[layer]
            for pair in range(stats.sums.shape[2]):
                if stats.sums[layer, VISITS, pair] > 0:
                    variance = stats.estimates[layer, REWARD_VARIANCE, pair]
                    n_tried += 1
                    n_repeated += stats.sums[layer, VISITS, pair] > 1
                    n_noisy += variance > 1e-9
                    variances += variance
                    # n outcomes show (n - 1) / n of their variance.
                    n_shown += 1 - stats.estimates[layer, SHRINK, pair] ** 2
        n_varied = min(n_noisy + max(n_edges - n_tried, 0), n_repeated)
        self.chance[0] = (n_varied + 1) / (n_repeated + 2)
        self.noise[0] = variances / n_shown


@kernel
def sum_over_actions(stats: Counts, near: Neighbours) -> None:
    """Replace each pair's entries by the sums over its state's actions."""
    for state in range(stats.n_states):
        visits = scatter = float32(0)
        for action in range(stats.n_actions):
            pair = pair_of(stats, state, action)
            visits, scatter = visits + near.visits[pair], scatter + near.scatter[pair]
        for action in range(stats.n_actions):
            pair = pair_of(stats, state, action)
            near.visits[pair], near.scatter[pair] = visits, scatter


@kernel
def state_visits(stats: Counts, layer: uint64, state: int) -> float:
    """Return how often any action has been played in a state."""
    total = 0.0
    for action in range(stats.n_actions):
        total += stats.sums[layer, VISITS, pair_of(stats, state, action)]
    return total
