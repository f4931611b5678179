"""Planning in the estimated model with no noise and no bonus, in float64."""

import numpy as np

from ots_agents.tabular.counts import (
    ENDED,
    REWARD_SUM,
    VISITS,
    Counts,
    layer_of,
    pair_of,
    stored_reward,
)
from ots_agents.tabular.history import SOURCES
from ots_gym.jit.compiled import entry_point


def solve(stats: Counts, discount: float, keep_q: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return action values [H or 1, S, A] in the env's units, and the greedy policy [H, S].

    An untried pair is worth the least that could be earned, and is never preferred to a tried one.
    """
    q = np.empty((stats.horizon if keep_q else 1, stats.n_states, stats.n_actions))
    policy = np.zeros((stats.horizon, stats.n_states), np.int64)
    scratch = np.zeros(stats.n_states + 1), np.empty(stats.sums.shape[2])
    arguments = stats, discount, q, policy, *scratch
    entry_point(_solve, *arguments, sources=SOURCES)(*arguments)
    return q, policy


def _solve(
    stats: Counts,
    discount: float,
    q: np.ndarray,
    policy: np.ndarray,
    values: np.ndarray,
    totals: np.ndarray,
) -> None:
    least = stats.low if stored_reward(stats, 0.0) > 0 else 0.0
    for step in range(stats.horizon - 1, -1, -1):
        layer = layer_of(stats, step)
        totals[:] = 0.0
        for index in range(stats.n_edges[layer]):
            edge = stats.edges[layer, index]
            if stats.arrivals[layer, edge.state] != ENDED:
                totals[edge.pair] += edge.count * values[edge.state]
        for state in range(stats.n_states):
            best, untried = -np.inf, least * (stats.horizon - step)
            for action in range(stats.n_actions):
                pair = pair_of(stats, state, action)
                visits, value = stats.sums[layer, VISITS, pair], untried
                if visits > 0:
                    reward = stats.low + stats.width * (
                        stats.sums[layer, REWARD_SUM, pair] / visits
                    )
                    value = reward + discount * (totals[pair] / visits)
                    if value > best:
                        best, policy[step, state] = value, action
                q[min(step, len(q) - 1), state, action] = value
            values[state] = best if best > -np.inf else untried
