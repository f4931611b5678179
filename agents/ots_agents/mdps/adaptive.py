"""Optimistic Thompson Sampling for MDPs whose noise fits itself to the data.

The rule is this project's own and has no proved bound; its constants were found by experiment.
"""

import math
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy import float32, uint64

from ots_agents.engine.counts import (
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
from ots_agents.engine.hooks import Move
from ots_agents.engine.pair import Outlook, describe
from ots_agents.engine.settings import NonNegative
from ots_agents.mdps.base import MDPAgent
from ots_gym.compiled import kernel
from ots_gym.sampling import log32


@kernel
def deviation(z: Any, neglect: Any, traffic: Any) -> Any:
    """Return a draw over a floor that rises with neglect, and faster in a busy state."""
    slope = min(float32(0.3) + float32(3.5) * traffic, float32(1.1))
    floor = math.sqrt(float32(0.6) + slope * log32(max(neglect, float32(1))))
    return max(float32(0.4) * z, floor)


class Neighbours(NamedTuple):
    """Scratch space: for each pair of one step, sums over the actions of its state."""

    visits: np.ndarray
    scatter: np.ndarray  # visits times the variance of the next value


class AdaptiveOTSMDP(MDPAgent):
    """O-TS-MDP that takes the size of its noise from the pair and from its neighbours.

    In episode k, for a pair with n of its state's N visits and a standard normal z,

        Q = mean + scale * x sqrt((variance + prior / n) / n)
        x = max(0.4 z, sqrt(0.6 + min(0.3 + 3.5 traffic, 1.1) ln((N + 3 sqrt(k)) / n)))
        prior = 5 variance + max(22 noise, w chance) (1 - reward)^2 + 4 w spread

    `traffic` is the state's share of its step's visits, `spread` the variance of the next value
    averaged over those visits, w = 0.25 + 12 / (S + 2), and `noise` the mean variance of a reward.
    `chance` is the share of repeated pairs whose outcomes have varied, so a deterministic world
    is explored once. An action that has always led to the same state may only have been unlucky,
    and is played again while

        n max(1, -2 ln(1 - p)) < 1.3 + 0.8 ln min(N, k) + 2 ln chance

    where p is how often it would have to pay 1 and reach the best next state to be the best action.
    """

    constants: Literal["practical"] = "practical"
    scale: NonNegative = 1.0
    chance: np.ndarray
    noise: np.ndarray
    next_survey: np.ndarray  # the step count at which to estimate those two again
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
        weight, scale = 0.25 + 12 / (stats.n_states + 2), float32(self.scale)
        reward_weight = float32(max(22 * self.noise[0], weight * self.chance[0]))
        per_visit = float32(len(stats.sums) / (stats.totals[STEPS] + 1))
        # A state that looks poor is avoided, so its own visits would never raise its floors.
        missed_visits = float32(3 * math.sqrt(outlook.episode))
        for i in range(len(q)):
            pair = describe(stats, outlook, i, totals[0, i], totals[1, i], z[i], q[i])
            visits, share = near.visits[i], pair.shrink * pair.shrink
            x = deviation(pair.z, (visits + missed_visits) * share, visits * per_visit)
            headroom = float32(1) - pair.reward
            prior = float32(5) * pair.variance + reward_weight * headroom * headroom
            prior += float32(4 * weight) * near.scatter[i] / visits
            bonus = scale * x * pair.shrink * math.sqrt(pair.variance + prior * share)
            q[i] = pair.mean + bonus if pair.shrink > 0 else pair.steps_left

    def is_due(self, lane: Any, step: int, state: int, action: int) -> bool:
        stats, layer = self.stats, layer_of(self.stats, step)
        pair, after = pair_of(stats, state, action), stats.horizon - 1 - step
        visits, most = stats.sums[layer, VISITS, pair], self.tries(stats.totals[EPISODES] + 1)
        if not (0 < visits < most and after and has_one_successor(stats, layer, pair)):
            return visits == 0
        q, top = lane.q[after, pair], float32(1) + max(lane.values[after])
        p = max(lane.values[after + 1, state] - q, float32(0)) / max(top - q, float32(1e-9))
        evidence = visits * max(1, -2 * log32(max(float32(1) - p, float32(1e-30))))
        return evidence < most and evidence < self.tries(state_visits(stats, layer, state))

    def tries(self, stakes: Any) -> Any:
        """Return the evidence that it takes to give up on an action, after so many decisions."""
        return 1.3 + 0.8 * log32(float32(stakes)) + 2 * log32(float32(self.chance[0]))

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
