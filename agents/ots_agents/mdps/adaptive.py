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
    has_one_successor,
    layer_of,
    pair_of,
    vectors,
)
from ots_agents.engine.hooks import Move
from ots_agents.engine.pair import Outlook, Pair, describe
from ots_agents.engine.settings import NonNegative
from ots_agents.mdps.base import MDPAgent
from ots_gym.compiled import kernel
from ots_gym.sampling import log32

_NEVER_DUE = 40  # visits: more than the logarithm of any count


@kernel
def adaptive_bonus(pair: Pair, state_visits: Any, prior: Any) -> Any:
    """Return what is added to a pair's mean. The floor rises as the pair is neglected."""
    share = pair.shrink * pair.shrink
    neglect = log32(max(state_visits * share, float32(1)))
    floor = math.sqrt(max(min(neglect, float32(1)), float32(1.4) * neglect - float32(1.5)))
    x = max(float32(0.6) * pair.z, floor)
    return x * pair.shrink * math.sqrt(pair.variance + (x * x + float32(2)) * prior * share)


class Neighbours(NamedTuple):
    """Scratch space, with an entry for each pair of one step."""

    variances: np.ndarray
    state_visits: np.ndarray
    state_variances: np.ndarray


class AdaptiveOTSMDP(MDPAgent):
    """O-TS-MDP that takes the size of its noise from the pair and from its neighbours.

    For a pair with n of its state's N visits, L = ln(N / n), and a standard normal z,

        x = max(0.6 z, sqrt(max(min(L, 1), 1.4 L - 1.5)))
        Q = mean + scale * x sqrt((variance + (x^2 + 2) prior / n) / n)
        prior = (0.1 + 3 / S) state's variance + 0.15 step's variance + 0.06 chance

    `chance` is the share of repeated pairs whose outcomes have varied, so a deterministic world
    is explored once. An action that has always led to the same state is played again while
    n < ln(chance * min(N, episodes)) - 2.2, in case it has only been unlucky.
    """

    constants: Literal["practical"] = "practical"
    scale: NonNegative = 1.0
    chance: np.ndarray
    next_survey: np.ndarray  # the step count at which to estimate `chance` again
    neighbours: Neighbours

    def setup(self) -> None:
        super().setup()
        self.chance, self.next_survey = np.array([0.5]), np.zeros(1)

    def prepare(self) -> None:
        self.neighbours = Neighbours(*vectors(3, self.stats.sums.shape[2]))

    def rate(self, outlook: Outlook, totals: np.ndarray, z: np.ndarray, q: np.ndarray) -> None:
        near = self.neighbours
        for i in range(len(q)):
            near.variances[i] = describe(
                self.stats, outlook, i, totals[0, i], totals[1, i], z[i], q[i]
            ).variance
        shared = float32(0.15 * self.pool_variances(outlook.layer) + 0.06 * self.chance[0])
        weight = float32(0.1 + 3 / self.stats.n_states)
        for i in range(len(q)):
            pair = describe(self.stats, outlook, i, totals[0, i], totals[1, i], z[i], q[i])
            prior = weight * near.state_variances[i] + shared
            bonus = float32(self.scale) * adaptive_bonus(pair, near.state_visits[i], prior)
            q[i] = pair.mean + bonus if pair.shrink > 0 else pair.steps_left

    def pool_variances(self, layer: uint64) -> Any:
        """Average the variances over each state's visits. Return their mean over the step."""
        stats, near = self.stats, self.neighbours
        n_states, visits, weighted = stats.n_states, near.state_visits, near.state_variances
        for i in range(len(visits)):
            visits[i] = stats.sums[layer, VISITS, i]
            weighted[i] = visits[i] * near.variances[i]
        n_pairs: Any = 0  # in 1/256ths, since sums of whole numbers vectorise
        for i in range(len(visits)):
            shrink = stats.estimates[layer, SHRINK, i]
            # n outcomes show (n - 1) / n of their variance.
            n_pairs += np.int32(
                float32(256) * (float32(shrink > 0) - shrink * shrink) + float32(0.5)
            )
        for table in (visits, weighted, near.variances):
            for action in range(1, stats.n_actions):
                for state in range(n_states):
                    table[state] += table[pair_of(stats, state, action)]
        total = float32(0)
        for state in range(n_states):
            total += near.variances[state]
        for state in range(n_states):
            weighted[state] /= max(visits[state], float32(1))
        for action in range(1, stats.n_actions):
            for state in range(n_states):
                pair = pair_of(stats, state, action)
                visits[pair], weighted[pair] = visits[state], weighted[state]
        return total / (1 + n_pairs / 256)

    def is_due(self, step: int, state: int, action: int) -> bool:
        stats, layer = self.stats, layer_of(self.stats, step)
        pair, state_visits = pair_of(stats, state, action), 0.0
        visits = stats.sums[layer, VISITS, pair]
        if not 0 < visits < _NEVER_DUE or step + 1 == stats.horizon:
            return visits == 0
        for other in range(stats.n_actions):
            state_visits += stats.sums[layer, VISITS, pair_of(stats, state, other)]
        stakes = self.chance[0] * min(state_visits, stats.totals[EPISODES] + 1)
        return visits < log32(float32(stakes)) - 2.2 and has_one_successor(stats, layer, pair)

    def update(self, lane: Any, move: Move) -> None:
        stats = self.stats
        if stats.totals[STEPS] < self.next_survey[0]:
            return
        n_tried = n_repeated = n_noisy = n_edges = 0
        for layer in range(len(stats.sums)):
            n_edges += stats.n_edges[layer]
            for pair in range(stats.sums.shape[2]):
                n_tried += stats.sums[layer, VISITS, pair] >= 1
                n_repeated += stats.sums[layer, VISITS, pair] >= 2
                n_noisy += stats.estimates[layer, REWARD_VARIANCE, pair] > 1e-9
        n_varied = min(n_noisy + max(n_edges - n_tried, 0), n_repeated)
        self.chance[0] = (n_varied + 1) / (n_repeated + 2)
        self.next_survey[0] = 1.1 * stats.totals[STEPS]
