"""Planning in the estimated model with no noise and no bonus, in float64."""

from pathlib import Path

import numpy as np
lazy from scipy.sparse import csr_array

from ots_agents.tabular import counts, masks
from ots_agents.tabular.counts import (
    ENDED,
    REWARD_SUM,
    VISITS,
    Counts,
    by_state,
    layer_of,
    pair_of,
    stored_reward,
)
from ots_agents.tabular.history import transitions
from ots_agents.tabular.masks import is_forbidden
from ots_gym.jit.compiled import entry_point
from ots_gym.planning import policy_iteration

_NEARLY_ONE = 1 - 1e-7
_SOURCES = Path(counts.__file__), Path(masks.__file__), Path(__file__)


def solve(stats: Counts, discount: float, keep_q: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return action values [H or 1, S, A] in the env's units, and the greedy policy [H, S].

    An untried pair is worth the least that could be earned, and is never preferred to a tried one.
    """
    if stats.endless:
        return _solve_endless(stats)
    q = np.empty((stats.horizon if keep_q else 1, stats.n_states, stats.n_actions))
    policy = np.zeros((stats.horizon, stats.n_states), np.int64)
    scratch = np.zeros(stats.n_states + 1), np.empty(stats.sums.shape[2])
    arguments = stats, discount, q, policy, *scratch
    entry_point(_solve, *arguments, sources=_SOURCES)(*arguments)
    return q, policy


def _solve_endless(stats: Counts) -> tuple[np.ndarray, np.ndarray]:
    """For the average reward, values are relative to the best, under a tiny discount."""
    end, n_actions, gamma = stats.n_states, stats.n_actions, min(stats.gamma, _NEARLY_ONE)
    visits, paid, forbidden = (
        by_state(stats, table)[0]
        for table in (stats.sums[:, VISITS], stats.sums[:, REWARD_SUM], stats.forbidden)
    )
    tried, least = (visits > 0) & ~forbidden, min(stats.low, 0.0)
    # A state with nothing tried holds the agent at the least reward, and the end holds it at 0.
    rewards = np.where(tried, stats.low + stats.width * paid / visits.clip(1), -np.inf)
    rewards[~tried.any(axis=1)] = least
    _, states, actions, reached, n_moves = transitions(stats).T
    pairs, unplayed = (
        states * n_actions + actions,
        np.flatnonzero(np.append(visits, [0] * n_actions) == 0),
    )
    shares = np.append(n_moves / visits[states, actions], np.ones(len(unplayed)))
    places = np.append(pairs, unplayed), np.append(reached, unplayed // n_actions)
    rows = csr_array((shares, places), ((end + 1) * n_actions, end + 1))
    q = policy_iteration(rows, np.vstack([rewards, np.zeros(n_actions)]), gamma).q[:end]
    q = np.where(tried, q, min(least / (1 - gamma), q[tried].min(initial=0)))
    ranks = np.where(forbidden, -np.inf, np.where(tried, q, -np.finfo(float).max))
    origin = q[tried].max() if stats.gamma == 1 and tried.any() else 0.0
    return np.where(forbidden, -np.inf, q - origin)[None], ranks.argmax(axis=1)[None]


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
            while is_forbidden(stats, step, state, policy[step, state]):
                policy[step, state] += 1
            for action in range(stats.n_actions):
                pair = pair_of(stats, state, action)
                visits, value = stats.sums[layer, VISITS, pair], untried
                if is_forbidden(stats, step, state, action):
                    value = -np.inf
                elif visits > 0:
                    reward = stats.low + stats.width * (
                        stats.sums[layer, REWARD_SUM, pair] / visits
                    )
                    value = reward + discount * (totals[pair] / visits)
                    if value > best:
                        best, policy[step, state] = value, action
                q[min(step, len(q) - 1), state, action] = value
            values[state] = best if best > -np.inf else untried
